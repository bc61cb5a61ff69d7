"""Keep the disparity of runs before they, or what they were measured against, go away."""

from collections.abc import Collection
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


def measure_again(store: Store, log: str, days: Collection[date]) -> None:
    """Drop the recorded figures of some days of a log, so that the history reads them live again.

    Those of an earlier log of the same name go too, since a name has one entry for each day.
    """
    store.execute(
        f"""
        delete from {store.ns}.geofair_history
        where run = ? and list_contains(cast(? as date[]), cast(created_at as date))
        """,
        [log, list(days)],
    )
