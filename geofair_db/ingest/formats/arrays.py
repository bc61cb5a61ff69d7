"""Take candidates as a library returns them: arrays with one row per user."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells, as_ids
from geofair_db.text import quoted

Arrays: TypeAlias = tuple[ArrayLike, ArrayLike] | np.ndarray


@dataclass(frozen=True)
class CandidateMatrix:
    """Item ids and scores of one shape. `in_order` says that the columns are ranks: no score rises."""

    user_ids: pl.Series
    items: np.ndarray
    scores: np.ndarray | None
    dense: bool
    in_order: bool

    @classmethod
    def of(cls, source: object, user_ids: ArrayLike | None, order: str | None) -> Self | None:
        """Return the grid of `(item_ids, scores)`, of a matrix of scores or of a matrix of ids, else None."""
        if not isinstance(source, tuple | np.ndarray):
            if user_ids is not None:
                raise InputError("user_ids names the rows of arrays. Any other source has a column for that.")
            return None
        items, scores = _split(source)
        shape = (items if scores is None else scores).shape
        if len(shape) != 2 or not all(shape) or items.shape not in (shape, shape[1:]):
            raise InputError(
                f"The item ids have the shape {items.shape}, and the scores {shape}. Give both as users x "
                "candidates, or one id for each column of scores."
            )
        if scores is None and not order and items.dtype.kind in "iub":
            raise InputError(
                "A matrix of integers could hold item ids or scores. For ids, best first, pass --order rank. "
                "Give scores as floats."
            )
        dense, items = items.ndim == 1, np.broadcast_to(items, shape)
        if scores is not None and not dense:
            scores = _without_zero_padding(items, scores)
        in_order = not dense and (scores is None or bool((scores[:, 1:] <= scores[:, :-1]).all()))
        if (
            scores is not None
            and not (dense or in_order or order)
            and (scores[:, 1:] >= scores[:, :-1]).all()
        ):
            raise InputError(
                "The scores rise along every row, as distances do. If the first column is best, negate them. "
                "If higher is better, pass --order score."
            )
        return cls(_users(user_ids, shape[0]), items, scores, dense, in_order)

    def frame(self, order: str | None) -> pl.DataFrame:
        """Return one row per cell, with ranks if the columns are in order or are to be trusted."""
        users, depth = self.items.shape
        columns: dict[str, Any] = {
            "user_id": self.user_ids.gather(np.repeat(np.arange(users), depth)),
            "item_id": _series(self.items.ravel()),
        }
        if self.in_order or (order == "rank" and not self.dense):
            columns["rank"] = np.tile(np.arange(1, depth + 1, dtype=np.int32), users)
        if self.scores is None:
            return pl.DataFrame(columns).drop_nulls()  # None pads a short list of text ids.
        return pl.DataFrame(columns | {"score": self.scores.ravel().astype(float, copy=False)})


def _split(source: tuple | np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """A lone array of floats holds scores for the items 0, 1, 2 and so on. Any other holds ids."""
    if isinstance(source, np.ndarray):
        if source.dtype.kind != "f":
            return np.asarray(source), None
        source = np.arange(source.shape[-1] if source.ndim else 0), source
    try:
        items, scores = source
        # A masked cell would come back with whatever lies under its mask.
        scores = np.ma.asarray(scores)
        scores = scores if scores.dtype in (np.float32, np.float64) else scores.astype(float)
        return np.asarray(items), np.asarray(np.ma.filled(scores, -np.inf))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Give the arrays as (item_ids, scores), dense and with rows of one length: {quoted(error)}."
        ) from error


def _without_zero_padding(items: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Mask what sql/loading/zero_padding.sql finds, since it would hide that a row is in order."""
    if items.dtype.kind not in "iu" or not ((items[:, -1] == 0) & (scores[:, -1] == 0)).any():
        return scores
    zeros = (items == 0) & (scores == 0)
    has_other = ((items == 0) & ~zeros).any(axis=1, keepdims=True)
    return np.where(zeros & (has_other | (zeros.cumsum(axis=1) > 1)), -np.inf, scores)


def _users(given: ArrayLike | None, rows: int) -> pl.Series:
    if given is None:
        return pl.Series("user_id", np.arange(rows))
    try:
        users = as_ids(_series(np.asarray(given).ravel())).alias("user_id")
    except BadCells as error:
        raise InputError(f"One of user_ids {error.fault}. {error.remedy}") from error
    if not len(users) == (distinct := users.drop_nulls().n_unique()) == rows:
        raise InputError(
            f"The arrays have {rows:,} rows, and user_ids has {len(users):,} entries, {distinct:,} of them "
            "distinct. Give each row an id of its own."
        )
    return users


def _series(values: np.ndarray) -> pl.Series:
    return pl.Series(values.tolist(), strict=False) if values.dtype == object else pl.Series(values)
