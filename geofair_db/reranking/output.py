"""Give lists back in the kind in which their candidates came."""

import sys
from typing import Any

import numpy as np
import polars as pl

from geofair_db.ingest.formats.arrays import CandidateMatrix

# What fills a short list of integer ids, as in implicit.
NO_ITEM = -1


def as_array(lists: pl.DataFrame, grid: CandidateMatrix, k: int) -> np.ndarray:
    """Return users x k ids, in the grid's order of rows. Text ids are padded with None."""
    items, kind = lists["item_id"], grid.items.dtype
    if items.dtype.is_integer() and not isinstance(grid.items.flat[0], str):
        shown = np.full((len(grid.items), k), NO_ITEM, kind if kind.kind == "i" else np.int64)
    else:
        shown, items = np.full((len(grid.items), k), None), items.cast(pl.String)
    by_id = grid.user_ids.arg_sort()
    rows = by_id.gather(grid.user_ids.gather(by_id).search_sorted(lists["user_id"]))
    shown[rows.to_numpy(), lists["rank"].to_numpy() - 1] = items.to_numpy()
    return shown


def as_frame(rows: pl.DataFrame, source: Any, headers: dict[str, str]) -> Any:
    """Return a pandas frame for pandas, and else one of Polars. Ids get the type that they came in."""
    ids = {name: headers[name] for name in ("user_id", "item_id") if name in rows and name in headers}
    pandas: Any = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        frame = pandas.DataFrame({column.name: column.to_numpy() for column in rows})
        for name, header in ids.items():
            if header in source and np.ndim(first := source[header].iloc[0]) == 0:
                text = frame[name].astype(str) if isinstance(first, str) else frame[name]
                frame[name] = text.astype(source[header].dtype)
        return frame
    if not isinstance(source, pl.DataFrame | pl.LazyFrame):
        return rows
    types = {name: source.collect_schema().get(header, pl.Null()) for name, header in ids.items()}
    for name, kind in types.items():
        if kind.is_numeric():
            rows = rows.cast({name: kind})
        elif kind in (pl.String, pl.Categorical, pl.Enum):
            rows = rows.with_columns(pl.col(name).cast(pl.String).cast(kind))
    return rows.lazy() if isinstance(source, pl.LazyFrame) else rows
