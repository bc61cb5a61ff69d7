"""Keep the disparity of runs before they, or what they were measured against, go away."""

from geofair_db.store.store import Store


def record(store: Store, run: str | None = None) -> None:
    """Copy into the history the figures that it lacks, of one run or of all.

    Until then `disparity_history` reads them live, so making a run costs nothing extra.
    """
    if store.value(f"select count(*) from {store.ns}.geofair_runs"):
        only = "" if run is None else "where run = ?"
        store.execute(
            f"insert into {store.ns}.geofair_history select * from {store.ns}.geofair_unrecorded {only}",
            [] if run is None else [run],
        )
