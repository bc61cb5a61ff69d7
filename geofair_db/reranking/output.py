"""Give lists back to the caller, in the kind of frame or array in which their candidates came."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from geofair_db.ingest.formats.arrays import CandidateMatrix
from geofair_db.reranking import list_rows
from geofair_db.reranking.in_memory_run import InMemoryRun
from geofair_db.reranking.repairing import RepairedRun
from geofair_db.result_frame import ResultFrame, is_pandas, to_pandas

# What fills a short list of integer ids, as in implicit.
NO_ITEM = -1
ID_COLUMNS = ["user_id", "item_id"]


def lists_of(repaired: RepairedRun, run: InMemoryRun) -> pl.DataFrame:
    """Return the repaired lists of a run in memory: user_id, item_id, rank and model_score."""
    rows = list_rows.shown(repaired.prepared, repaired.lists)
    offsets = run.starts[rows["user_no"].to_numpy()] + rows["parent_rank"].to_numpy() - 1
    scores = pl.lit(None) if run.scores is None else pl.Series(run.scores[offsets])
    item_ids = run.items.gather(offsets).alias("item_id")
    return rows.select("user_id", item_ids, "rank", model_score=scores.cast(pl.Float64))


def as_array(lists: pl.DataFrame, matrix: CandidateMatrix, k: int) -> np.ndarray:
    """Return users x k ids, in the matrix's order of rows. Text ids are padded with None."""
    items = lists["item_id"]
    shape = (len(matrix.items), k)
    if items.dtype.is_integer() and not isinstance(matrix.items.flat[0], str):
        is_signed = matrix.items.dtype.kind == "i"
        array = np.full(shape, NO_ITEM, matrix.items.dtype if is_signed else np.int64)
    else:
        array = np.full(shape, None)
        items = items.cast(pl.String)
    rows_by_id = matrix.user_ids.arg_sort()
    sorted_ids = matrix.user_ids.gather(rows_by_id)
    rows = rows_by_id.gather(sorted_ids.search_sorted(lists["user_id"]))
    array[rows.to_numpy(), lists["rank"].to_numpy() - 1] = items.to_numpy()
    return array


def as_frame(rows: pl.DataFrame, source: Any, headers: dict[str, str]) -> Any:
    """Return a pandas frame if the source was one, and else a Polars frame.

    Ids get the type that they had in the source. `headers` has the source's name for each of our columns.
    """
    id_headers = {name: headers[name] for name in ID_COLUMNS if name in rows and name in headers}
    if is_pandas(source):
        return _with_pandas_types(to_pandas(rows), source, id_headers)
    if isinstance(source, pl.DataFrame):
        return _with_polars_types(rows, source.schema, id_headers)
    if isinstance(source, pl.LazyFrame):
        return _with_polars_types(rows, source.collect_schema(), id_headers).lazy()
    return rows


def as_figures(rows: ResultFrame, source: Any, notes: Sequence[str]) -> Any:
    """Return a result in pandas if the source was, with the notes in `attrs`, and else with them under it."""
    if not is_pandas(source):
        return rows.with_notes(notes)
    frame = to_pandas(rows)
    frame.attrs["notes"] = tuple(notes)
    return frame


def _with_pandas_types(frame: Any, source: Any, id_headers: dict[str, str]) -> Any:
    for name, header in id_headers.items():
        if header not in source:
            continue
        first = source[header].iloc[0]
        if np.ndim(first) == 0:  # A column that holds whole lists has no type for one id.
            ids = frame[name].astype(str) if isinstance(first, str) else frame[name]
            frame[name] = ids.astype(source[header].dtype)
    return frame


def _with_polars_types(rows: pl.DataFrame, schema: pl.Schema, id_headers: dict[str, str]) -> pl.DataFrame:
    for name, header in id_headers.items():
        id_type = schema.get(header, pl.Null())
        if id_type.is_numeric():
            rows = rows.cast({name: id_type})
        elif id_type in (pl.String, pl.Categorical, pl.Enum):
            rows = rows.with_columns(pl.col(name).cast(pl.String).cast(id_type))
    return rows
