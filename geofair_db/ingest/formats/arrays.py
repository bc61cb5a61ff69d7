"""Take candidates as a library returns them: arrays with one row per user."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells, as_ids
from geofair_db.limits import LOWEST_SCORE
from geofair_db.text import quoted

Arrays: TypeAlias = tuple[ArrayLike, ArrayLike] | np.ndarray
CHOOSE_AN_ORDER = "To keep each list as it is, pass --order rank. To sort it by score, pass --order score."


@dataclass(frozen=True)
class CandidateMatrix:
    """Item ids and scores, both of the shape (users, candidates)."""

    user_ids: pl.Series
    items: np.ndarray
    scores: np.ndarray | None
    # Whether each column is one item, scored for every user.
    dense: bool
    # Whether the columns are ranks: no score rises along its row.
    in_order: bool

    @classmethod
    def of(cls, source: object, user_ids: ArrayLike | None, order: str | None, k: int) -> Self | None:
        """Take `(item_ids, scores)`, a matrix of scores or a matrix of ids. For other sources return None."""
        if not isinstance(source, tuple | np.ndarray):
            if user_ids is not None:
                raise InputError(
                    "user_ids names the rows of arrays. "
                    "For any other source, leave it out: the user ids come from a column."
                )
            return None
        items, scores = _items_and_scores(source)
        shape = _common_shape(items, scores)
        if scores is None and not order and items.dtype.kind in "iub":
            raise InputError(
                "A matrix of integers could hold item ids or scores. For ids, best first, pass --order rank. "
                "Give scores as floats."
            )
        dense = items.ndim == 1
        items = np.broadcast_to(items, shape)
        in_order = not dense
        if scores is not None and not dense:
            scores = _mask_zero_padding(items, scores)
            in_order = bool((scores[:, 1:] <= scores[:, :-1]).all())
            if not in_order and not order and (scores[:, 1:] >= scores[:, :-1]).all():
                raise InputError(
                    "The scores rise along every row, as distances do. If the first column is best, negate "
                    "them. If higher is better, pass --order score."
                )
            if not in_order and not order and shape[1] <= k:
                raise InputError(
                    f"The arrays are no wider than k = {k}, and scores rise along a row, as they do in "
                    f"re-ranked lists. {CHOOSE_AN_ORDER}"
                )
        return cls(_checked_user_ids(user_ids, shape[0]), items, scores, dense, in_order)

    def refuse_unsorted_lists(self) -> None:
        """Refuse rows that could be finished lists as well as unsorted candidates. A mask may be anywhere."""
        if self.in_order or self.dense or self.scores is None:
            return
        unmasked = np.where(self.scores >= LOWEST_SCORE, self.scores, np.inf)
        lowest_so_far = np.minimum.accumulate(unmasked, axis=1)
        if (self.scores[:, 1:] > lowest_so_far[:, :-1]).any():
            raise InputError(f"Scores rise along a row, as they do in re-ranked lists. {CHOOSE_AN_ORDER}")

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


def _items_and_scores(source: tuple | np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """A lone array of floats holds scores for the items 0, 1, 2 and so on. Any other holds ids."""
    if isinstance(source, np.ndarray):
        if source.dtype.kind != "f":
            return np.asarray(source), None
        item_count = source.shape[-1] if source.ndim else 0
        source = (np.arange(item_count), source)
    try:
        items, scores = source
        scores = np.ma.asarray(scores)
        if scores.dtype not in (np.float32, np.float64):
            scores = scores.astype(float)
        # Unless it is filled, a masked cell comes back with whatever lies under its mask.
        return np.asarray(items), np.asarray(np.ma.filled(scores, -np.inf))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Give the arrays as (item_ids, scores), dense and with rows of one length: {quoted(error)}."
        ) from error


def _common_shape(items: np.ndarray, scores: np.ndarray | None) -> tuple[int, ...]:
    shape = items.shape if scores is None else scores.shape
    if len(shape) != 2 or 0 in shape or items.shape not in (shape, shape[1:]):
        raise InputError(
            f"The item ids have the shape {items.shape}, and the scores {shape}. Give both as users x "
            "candidates, or one id for each column of scores."
        )
    return shape


def _mask_zero_padding(items: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Mask what sql/loading/zero_padding.sql finds, since it would hide that a row is in order."""
    if items.dtype.kind not in "iu":
        return scores
    any_row_ends_in_padding = ((items[:, -1] == 0) & (scores[:, -1] == 0)).any()
    if not any_row_ends_in_padding:
        return scores
    like_padding = (items == 0) & (scores == 0)
    # The real item 0 is the one with another score, or else the first.
    row_has_real_zero = ((items == 0) & ~like_padding).any(axis=1, keepdims=True)
    is_repeat = like_padding.cumsum(axis=1) > 1
    return np.where(like_padding & (row_has_real_zero | is_repeat), -np.inf, scores)


def _checked_user_ids(given: ArrayLike | None, rows: int) -> pl.Series:
    if given is None:
        return pl.Series("user_id", np.arange(rows))
    try:
        users = as_ids(_series(np.asarray(given).ravel())).alias("user_id")
    except BadCells as error:
        raise InputError(f"One of user_ids {error.fault}. {error.remedy}") from error
    distinct = users.drop_nulls().n_unique()
    if len(users) != rows or distinct != rows:
        raise InputError(
            f"The arrays have {rows:,} rows, and user_ids has {len(users):,} entries, {distinct:,} of them "
            "distinct. Give each row an id of its own."
        )
    return users


def _series(values: np.ndarray) -> pl.Series:
    return pl.Series(values.tolist(), strict=False) if values.dtype == object else pl.Series(values)
