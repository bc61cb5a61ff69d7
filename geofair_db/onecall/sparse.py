"""Take ratings as the sparse matrix of users x items that a model is trained on."""

from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.formats.arrays import CandidateMatrix
from geofair_db.reranking.in_memory_run import InMemoryRun
from geofair_db.text import counted, quoted


def matrix_in(given: Any) -> Any:
    """Return the matrix of `matrix` or of `(matrix, user_ids, item_ids)`, and None for any other source."""
    first = given[0] if isinstance(given, tuple) and given else given
    return first if hasattr(first, "tocsr") else None


def advice(name: str) -> str:
    """Return the way out for ids that are not a matrix's own numbers."""
    return (
        "The rows of a sparse matrix are the users 0, 1, 2 and so on, and its columns the items. "
        f"If they stand for other ids, pass {name}=(matrix, user_ids, item_ids)."
    )


def as_table(given: Any) -> pl.DataFrame:
    """Return user_id, item_id and rating for each cell that is not zero.

    A stored zero is no rating: it is what `matrix[user, item] = 0` leaves behind in a split.
    """
    matrix = matrix_in(given)
    if matrix.ndim != 2 or (matrix is not given and len(given) != 3):
        raise InputError("Give a sparse matrix of users x items alone, or as (matrix, user_ids, item_ids).")
    by_row = matrix.tocsr(copy=True)
    by_row.sum_duplicates()
    by_row.eliminate_zeros()
    cells = by_row.tocoo()
    users = pl.Series(cells.row)
    items = pl.Series(cells.col)
    if matrix is not given:
        users = _ids(given[1], matrix.shape[0], "row").gather(users)
        items = _ids(given[2], matrix.shape[1], "column").gather(items)
    return pl.DataFrame({"user_id": users, "item_id": items, "rating": cells.data.astype(float)})


def check_numbering(
    given: Any, name: str, run: InMemoryRun, arrays: CandidateMatrix | None, *, has_user_ids: bool
) -> None:
    """Refuse candidates whose users and items may not be those of a matrix's rows and columns."""
    if matrix_in(given) is None:
        return
    if matrix_in(given) is not given:
        if arrays and not has_user_ids:
            _check_rows_are_users(given[1], name, len(arrays.user_ids))
        return
    rows, columns = given.shape
    shape = f"The matrix of {name}= has {counted(rows, 'row')} and {counted(columns, 'column')}"
    if arrays and not has_user_ids and len(arrays.user_ids) != rows:
        raise InputError(
            f"{shape}, but the candidates have {counted(len(arrays.user_ids), 'row')}. "
            "Say which of the matrix's rows they are for, with --user-ids."
        )
    for noun, ids, count in (("user", run.user_ids, rows), ("item", run.items, columns)):
        highest = ids.max()  # Below zero there is only padding.
        if not isinstance(highest, int) or highest >= count:
            raise InputError(f"{shape}, but the candidates have the {noun} {quoted(highest)}. {advice(name)}")
    if arrays is None:
        return
    items_are_shuffled = arrays.dense and _is_shuffled(arrays.items[0], columns)
    if items_are_shuffled or _is_shuffled(arrays.user_ids.to_numpy(), rows):
        raise InputError(
            f"{shape}, and the candidates have the same numbers in another order. The matrix could be in "
            f"either, so give the id of each row and column: {name}=(matrix, user_ids, item_ids)."
        )


def _check_rows_are_users(user_ids: Any, name: str, rows_of_arrays: int) -> None:
    """Arrays without `user_ids` are for the users 0, 1, 2 and so on, so those must be a matrix's users."""
    if not np.array_equal(user_ids, np.arange(rows_of_arrays)):
        raise InputError(f"{name}= has ids for its users, but the candidates have none. Pass --user-ids too.")


def _is_shuffled(ids: np.ndarray, count: int) -> bool:
    return len(ids) == count and not np.array_equal(ids, np.arange(count))


def _ids(given: Any, count: int, noun: str) -> pl.Series:
    values = np.asarray(given).ravel()
    ids = pl.Series(values.tolist(), strict=False) if values.dtype == object else pl.Series(values)
    distinct = ids.drop_nulls().n_unique()
    if len(ids) != count or distinct != count:
        raise InputError(
            f"The matrix has {counted(count, noun)}, for which there are {counted(len(ids), 'id')}, "
            f"{distinct:,} of them distinct. Give each {noun} an id of its own."
        )
    return ids
