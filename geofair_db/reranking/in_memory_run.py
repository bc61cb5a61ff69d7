"""Hold candidates in memory under the rules of a load."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import open_source
from geofair_db.ingest.candidates import masks
from geofair_db.ingest.candidates.choices import order_of, roles_of
from geofair_db.ingest.candidates.ranking import ListOrder, Ranker, check_ties
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.columns.roles import Role
from geofair_db.ingest.formats.arrays import CandidateMatrix
from geofair_db.ingest.ordering import by_user
from geofair_db.limits import LOWEST_SCORE
from geofair_db.solver.indexing import blocks, leading, places_below
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

# What messages call them.
NAME = "candidates"


@dataclass(frozen=True, kw_only=True)
class Held:
    """Users in the order of their ids. Each has `lengths` spots of `items` and `scores` from `starts` on."""

    user_ids: pl.Series
    starts: np.ndarray
    lengths: np.ndarray
    items: pl.Series
    scores: np.ndarray | None
    by_score: bool
    score_order: Literal["falling", "rising", "flat"]
    notes: tuple[str, ...]
    # The source's own name for each column that was read.
    headers: dict[str, str] = field(default_factory=dict)
    # Arrays are taken as they are, and only the part that can reach a list is searched for repeated items.
    may_repeat: bool = False

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the user, the rank and the spot of each candidate down to rank k."""
        user, place = places_below(np.minimum(self.lengths, k))
        return user, place + 1, self.starts[user] + place

    def scores_of_ranks(self) -> np.ndarray:
        """Return -ln(rank) for each spot, which stands in where scores are missing or ignored."""
        (_, rank, spots), scores = self.top(int(self.lengths.max())), np.zeros(len(self.items))
        scores[spots] = -np.log(rank)
        return scores

    def scores_below(self, protected: int) -> tuple[bool, int]:
        """Say whether unprotected scores vary, and give the deepest rank at which one rises, or else 0."""
        if self.scores is None:
            return False, 0
        if self.score_order == "rising":
            _, rank, spots = self.top(int(self.lengths.max()))
            if len(rises := rank[(rank > protected + 1) & (self.scores[spots] > self.scores[spots - 1])]):
                return True, int(rises.max())
        starts, lengths = self.starts[self.lengths > protected], self.lengths[self.lengths > protected]
        return bool((self.scores[starts + protected] != self.scores[starts + lengths - 1]).any()), 0

    def has_score_below(self, score: float, protected: int) -> bool:
        """Say whether an unprotected candidate has a lower score. Such scores must not rise."""
        last = (self.starts + self.lengths - 1)[self.lengths > protected]
        return self.scores is not None and bool((self.scores[last] < score).any())

    def refuse_repeats(self, places: np.ndarray, real: np.ndarray) -> None:
        """Refuse an integer id that a user has twice, at those of these places that are marked as real."""
        items = self.items.to_numpy().take(self.starts[:, None] + places, mode="clip")
        # Padding gets ids from the bottom of the range, which differ from one another.
        items = np.sort(np.where(real, items, np.iinfo(np.int64).min + np.arange(real.shape[1])))
        user, column = np.nonzero(items[:, 1:] == items[:, :-1])
        if len(user):
            raise InputError(
                f"The {NAME} repeat an item within a list for {counted(len(set(user)), 'user')} (first: user "
                f"{quoted(self.user_ids[int(user[0])])}, item {quoted(items[user[0], column[0]])}). "
                "Give each item once, and pad a short list with the score -inf."
            )


def hold(
    store: Store,
    source: Any,
    grid: CandidateMatrix | None,
    *,
    k: int,
    order: ListOrder | None,
    min_score: float | None,
) -> Held:
    """Return a source's candidates. Arrays are taken as they are, unless a load must look at them."""
    roles = roles_of(defaultdict(type(None)), order, min_score, one_run=False)
    held = _as_they_are(grid, order, min_score) if grid else None
    held = held or _read(store, grid.frame(order) if grid else source, roles, k, order, min_score)
    if not held.by_score or held.scores is None:
        return held
    user, rank, spots = held.top(k + 1)
    rows = {
        "user_no": user,
        "user_id": held.user_ids.gather(user),
        "rank": rank,
        "model_score": held.scores[spots],
    }
    with store.registered(pl.DataFrame(rows)) as name:
        bands = f"from {name} where rank <= {k}", f"from {name}"
        return replace(held, notes=(*held.notes, *check_ties(store, NAME, k, *bands, settled=bool(order))))


def _read(
    store: Store, source: Any, roles: list[Role], k: int, order: ListOrder | None, min_score: float | None
) -> Held:
    with open_source(store, source, roles, layout=layouts.candidates_layout, widen=False) as table:
        if "algorithm" in table and table.values(pl.col("algorithm").n_unique()) > (1,):
            column = quoted(table.headers["algorithm"])
            raise InputError(f"Column {column} names several algorithms. Pass the rows of one, or drop it.")
        by, (table, _, notes) = order_of(table, order), masks.leave_out(table, NAME, min_score)
        ranker, scored, headers = Ranker(NAME, table, k), "score" in table, table.headers
        with closing(by_user(table, by)) as groups:
            rows = pl.concat((block.drop("user_no") for block in ranker.ranked(groups)), rechunk=False)
    starts = (rows["rank"] == 1).arg_true().to_numpy().astype(np.int64)
    return Held(
        user_ids=rows["user_id"].gather(starts),
        starts=starts,
        lengths=np.diff(starts, append=rows.height),
        items=rows["item_id"].rechunk(),
        scores=rows["model_score"].to_numpy() if scored else None,
        by_score=by == "score",
        score_order=ranker.score_order,
        headers=dict(headers),
        notes=tuple(notes),
    )


def _as_they_are(grid: CandidateMatrix, order: ListOrder | None, min_score: float | None) -> Held | None:
    """Return None for ids that are not integers, for scores that are not numbers, and for possible masks."""
    items, scores, (users, depth) = grid.items, grid.scores, grid.items.shape
    by_score = order == "score" or not grid.in_order
    if scores is None or not np.can_cast(items.dtype, np.int64) or (by_score and order in ("rank", "rows")):
        return None
    if by_score:
        items, scores = _sorted(items, scores)
    if not (top := scores[:, 0].max()) < np.inf or np.isnan(scores[:, -1]).any():
        return None
    cut, rows = np.float64(max(LOWEST_SCORE, -np.inf if min_score is None else min_score)), np.arange(users)
    lengths = np.full(users, depth)
    if (scores[:, -1] < cut).any():
        lengths = leading(lambda place: scores[rows, place] >= cut, lengths)
    rows = grid.user_ids.arg_sort().to_numpy().astype(np.int64)
    rows = rows[lengths[rows] > 0]
    if not len(rows):
        return None
    last, some = scores[rows, lengths[rows] - 1], scores[rows[:10]]
    above_zero = some[some >= 0].min(initial=np.inf)
    if min_score is None and masks.may_have_gap(float(top), float(last.min()), float(above_zero)):
        return None
    masked = users * depth - int(lengths.sum())
    return Held(
        user_ids=grid.user_ids.gather(rows),
        starts=rows * depth,
        lengths=lengths[rows],
        items=pl.Series(items.ravel()),
        scores=scores.ravel(),
        by_score=by_score,
        score_order="falling" if (last < scores[rows, 0]).any() else "flat",
        may_repeat=True,
        notes=(f"Left out {counted(masked, 'masked row')}.",) if masked else (),
    )


def _sorted(items: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort each row by falling score and then by id. NaN comes last."""
    ids, ranked = np.empty(items.shape, items.dtype), np.empty(scores.shape, scores.dtype)
    for part in blocks(*scores.shape):
        order = np.argsort(-scores[part])
        ranked[part] = falling = np.take_along_axis(scores[part], order, axis=1)
        # A sort on two keys takes several times as long, and the order among masks does not matter.
        tied = ((falling[:, 1:] == falling[:, :-1]) & (falling[:, 1:] >= LOWEST_SCORE)).any(axis=1)
        order[tied] = np.lexsort((items[part][tied], -scores[part][tied]))
        ids[part] = np.take_along_axis(items[part], order, axis=1)
    return ids, ranked
