"""List the runs."""

import polars as pl

from geofair_db.report import terminal_tables
from geofair_db.result_frame import ResultFrame
from geofair_db.store.store import Store


def runs(store: Store) -> pl.DataFrame:
    """List the runs, how each was made, and whether its inputs have changed since.

    Returns the rows of the view `runs`, oldest first.
    """
    with store.reading():
        rows = store.frame(f"select * from {store.ns}.runs order by created_at asc, run asc")
    return ResultFrame.of(rows, terminal_tables.of_runs)
