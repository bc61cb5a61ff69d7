"""Keep the disparity of runs before they, or what they were measured against, go away."""

from datetime import date

from geofair_db.store.store import Store


def record(store: Store, *runs: str, before: date = date.max) -> None:
    """Copy into the history the figures that it lacks, of the named runs or of all, from `before` a day.

    Until then `disparity_history` reads them live, so making a run costs nothing extra.
    """
    if store.value(f"select count(*) from {store.ns}.geofair_runs"):
        only = f"and run in ({', '.join('?' * len(runs))})" if runs else ""
        store.execute(
            f"""
            insert into {store.ns}.geofair_history
            select * from {store.ns}.geofair_pending_history where created_at < ? {only}
            """,
            [before, *runs],
        )
