"""Keep the disparity of runs before they, or what they were measured against, go away."""

from datetime import date

from geofair_db.store.store import Store


def record(store: Store, *runs: str, before: date = date.max) -> None:
    """Copy into the history the figures that it lacks, for the named runs or all, and the days `before` one.

    Until then `disparity_history` reads them live, so making a run costs nothing extra.
    """
    if not store.value(f"select count(*) from {store.ns}.geofair_runs"):
        return
    marks = ", ".join("?" for _ in runs)
    of_runs = f"run in ({marks})" if runs else "true"
    store.execute(
        f"""
        insert into {store.ns}.geofair_history
        select * from {store.ns}.geofair_pending_history where created_at < ? and {of_runs}
        """,
        [before, *runs],
    )
