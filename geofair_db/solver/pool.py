"""The candidates that could matter: the first ranks of every list, and deeper ones on demand.

To read all candidates instead makes a repair take 2.3 to 7.3 times as long.
"""

from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.progress import stepping
from geofair_db.solver import ties
from geofair_db.solver.base_scores import BaseScores
from geofair_db.solver.candidates import Candidates
from geofair_db.solver.counting import count_amounts
from geofair_db.solver.indexing import blocks, index_type, places, stable_order
from geofair_db.solver.limits import Limits, Tally
from geofair_db.solver.lists import ListConstraints
from geofair_db.solver.unread import Unread

# Beyond k, the first read takes this many ranks.
FIRST_READ = 22
# A deeper read adds at most this many candidates per user at first, and about this many in all.
DEEPER_READ = 30
MOST_ADDED = 10**7
# A group with this share is common: it has many candidates, which are long to read.
COMMON_SHARE = 0.03
# The usual step between scores is taken from about this many users of a segment.
SPACING_USERS = 500
# The scale is the fall in scores over k ranks and this many more, from where newcomers tend to come.
SCALE_RANKS = 10
# Prices are whole multiples of about this part of the scale, which as good as never tips a swap.
PRICE_STEP = 2.0**-40
# Thresholds for a read are lowered by these parts of the scale and of themselves, to outweigh any rounding.
SCALE_ROUNDING = 1e-9
THRESHOLD_ROUNDING = 1e-12


class Pool:
    """One row per user, with candidates in the plain order. Lists made from it equal those of a full read.

    These arrays are users x candidates. A read that finds more replaces them, and moves their columns.

    - `score` is the model's, and -inf marks padding.
    - `worth` is what prices are added to: the base score, plus the term for ties. It is -inf for padding,
      and for a zero that is held: such a zero keeps its slot in a plain list, and is dropped below it.
    - `pattern` gives the candidate's groups.
    - `row` is its number in `rows`.
    """

    def __init__(
        self,
        source: Candidates,
        limits: Limits,
        constraints: ListConstraints,
        weights: np.ndarray,
        *,
        loss: str = "score",
        holds_zeros: bool = False,
    ) -> None:
        # Once glibc has seen a large block freed, it stops handing the pages of our many short-lived arrays
        # back to the system after each step. That saves a tenth of the time. The block is never touched.
        np.empty(24 * 2**20, dtype=np.uint8)
        self.source = source
        self.constraints = constraints
        self.loss = loss
        self.members = limits.members
        self._group_names = [name for _, name in limits.groups]
        # By rank: the weights as given, and with 1 at the top.
        self.weights = weights
        self.exposure = weights / weights[0]
        # By user.
        self.segment = source.segment
        self.traffic = source.traffic
        # The users of each segment.
        self.users = _users_by_segment(self.segment, len(limits.segments))

        k = constraints.k
        self.depth = k + max(FIRST_READ, k // 2)
        self.score, self.pattern, self.row = self._padding(self.depth)
        self._frames: list[pl.DataFrame] = []
        self._deep: pl.DataFrame | None = None
        # Whether no user has a candidate beyond their list, so that a repair can only reorder.
        self.holds_only_top_k = True
        for frame in stepping(source.first(self.depth), "reading candidates"):
            self.holds_only_top_k &= bool((frame["rank"] <= k).all())
            if holds_zeros:
                frame = frame.filter((pl.col("score") != 0) | (pl.col("rank") <= k))
            self._place(self._number_rows(frame), frame["rank"].to_numpy() - 1)
        self.plain = self.tally(self.pattern[:, :k])

        best_score = self.score[:, constraints.protect_top]
        units = np.where(best_score > 0, best_score, 1.0) if loss == "relative" else np.ones(len(best_score))
        self.base = BaseScores(units=units, as_log_odds=loss == "log-odds", holds_zeros=holds_zeros)
        # By segment.
        self.spacing = np.array([self._usual_spacing(users) for users in self.users])
        self.scale = self.spacing * (k + SCALE_RANKS)
        self.tie_width = np.zeros(len(self.users))
        self.tie_slope = np.zeros(len(self.users))

        self.price_step = 2.0 ** np.floor(np.log2(self.scale.min() * PRICE_STEP))
        last_worth = self.base.of(self.score[:, -1], np.arange(len(self.score)))
        is_common = np.nan_to_num(limits.min_share).max(axis=0) >= COMMON_SHARE
        self.unread = Unread(self.members, self.users, self.segment, self.scale, last_worth, ~is_common)

    @property
    def has_tie_terms(self) -> bool:
        return bool(self.tie_width.any())

    @cached_property
    def worth(self) -> np.ndarray:
        if not self.has_tie_terms:
            return self.in_units()
        worth = self.in_units().copy()
        pattern_keys = ties.pattern_keys(self.members, self._group_names)
        rank_of_row = pl.concat([frame["rank"] for frame in self._frames]).to_numpy()
        for block in blocks(*worth.shape):
            worth[block] += ties.tie_term(
                width=self.tie_width[self.segment[block], None],
                slope=self.tie_slope[self.segment[block], None],
                user_hash=self._user_hashes[block, None],
                key=pattern_keys.take(self.pattern[block]),
                rank=rank_of_row.take(self.row[block]),
                k=self.constraints.k,
            )
        return worth

    def in_units(self) -> np.ndarray:
        """Return the scores whose loss is to be least."""
        if self.loss == "score" and not self.base.holds_zeros:
            return self.score
        base_scores = np.empty_like(self.score)
        users = np.arange(len(self.score))
        for block in blocks(*self.score.shape):
            base_scores[block] = self.base.of(self.score[block], users[block, None])
        return base_scores

    def set_tie_terms(self, width: np.ndarray, slope: np.ndarray) -> None:
        """Set each segment's term for ties."""
        if (width != self.tie_width).any() or (slope != self.tie_slope).any():
            self.tie_width = width
            self.tie_slope = slope
            self._forget_worth()

    def tally(self, patterns: np.ndarray) -> Tally:
        """Count lists that are given as users x ranks of patterns."""
        amounts = np.zeros((2, len(self.users), self.members.groups))
        totals = np.zeros((2, len(self.users)))
        rank_weights = np.array([np.ones(self.constraints.k), self.exposure])
        for segment, users in enumerate(self.users):
            shown = patterns if len(self.users) == 1 else patterns[users]
            traffic = None if self.traffic is None else self.traffic[users]
            by_pattern = count_amounts(shown, traffic, rank_weights, self.members.patterns)
            amounts[:, segment] = [self.members.by_group(of_measure) for of_measure in by_pattern]
            # The last pattern is padding.
            totals[:, segment] = by_pattern[:, :-1].sum(axis=1)
        return Tally(amounts, totals)

    def rows(self, numbers: np.ndarray | slice) -> pl.DataFrame:
        """Return the source's rank and other columns for these entries of `row`."""
        return pl.concat(self._frames, rechunk=False)[numbers]

    def values(self, column: str, numbers: np.ndarray) -> pl.Series:
        """Return one column of `rows`."""
        return pl.concat([frame[column] for frame in self._frames], rechunk=False).gather(pl.Series(numbers))

    def has_unread(self, patterns: np.ndarray) -> bool:
        """Say whether any of the marked patterns may have unread candidates that could enter a list."""
        return bool((patterns & ~self.unread.complete).any())

    def read_deeper(
        self, prices: np.ndarray, thresholds: np.ndarray, scarce: np.ndarray | None = None
    ) -> bool:
        """Read the candidates that could beat their user's threshold, and all of the scarce patterns.

        `prices` is segments x groups, and `scarce` marks patterns. Says whether the pool grew.
        """
        if scarce is None:
            scarce = np.zeros(self.members.patterns, dtype=bool)
        fetch = self.unread.plan_fetch(prices, self._lowered(thresholds), scarce)
        if fetch is None:
            return False

        # The room doubles from read to read, so that even the deepest candidates take few reads.
        first_room = min(DEEPER_READ, MOST_ADDED // len(thresholds))
        room = max(self.constraints.k, first_room, self.score.shape[1] - self.depth)
        frames = self.source.deeper(self.depth, fetch.prices, fetch.thresholds, self.base)
        found = []
        for frame in stepping(frames, "reading deeper"):
            if self._deep is not None:
                frame = frame.join(self._deep, on=["user_no", "rank"], how="anti")
            frame = self.unread.keep_best(self._drop_dominated(frame), self.base, room)
            if frame.height:
                found.append(self._number_rows(frame))
        if not found:
            return False
        self._set_deep(pl.concat(found if self._deep is None else [self._deep, *found]))
        return True

    def _lowered(self, thresholds: np.ndarray) -> np.ndarray:
        """Lower the thresholds by the most that the term for ties, and rounding, could add to a score."""
        lift = (self.tie_width + self.tie_slope + SCALE_ROUNDING * self.scale)[self.segment]
        size = np.abs(np.where(np.isfinite(thresholds), thresholds, 0))
        return thresholds - lift - THRESHOLD_ROUNDING * size

    def _drop_dominated(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the candidates that a full list of the same pattern comes before: no price can admit them."""
        open_slots = self.constraints.open_slots
        user = frame["user_no"].to_numpy().astype(np.int64)
        # Where a user has few new candidates, that is not worth finding out.
        crowded = np.bincount(user, minlength=1) > open_slots
        users = np.flatnonzero(crowded)
        new_rows = np.flatnonzero(crowded[user])

        # Sort by user, pattern and rank. The candidates in the pool come first, as if of rank 0.
        old_patterns = self.pattern[users, self.constraints.protect_top :]
        old_keys = (users[:, None] * self.members.patterns + old_patterns).ravel()
        new_keys = (user * self.members.patterns + frame["pattern"].to_numpy())[new_rows]
        key = np.append(old_keys, new_keys)
        rank = np.append(np.zeros_like(old_keys), frame["rank"].to_numpy()[new_rows])
        order = stable_order(key * (rank.max(initial=0) + 1) + rank)
        key = key.take(order)

        # A candidate is dominated if the one a full list before it has the same user and pattern.
        dominated = order[open_slots:][key[open_slots:] == key[: len(key) - open_slots]]
        dominated_new = dominated[dominated >= len(old_keys)] - len(old_keys)
        kept = np.ones(len(user), dtype=bool)
        kept[new_rows.take(dominated_new)] = False
        return frame.filter(kept)

    def _usual_spacing(self, users: np.ndarray) -> float:
        """Return the usual step between scores around rank k, which masks and wild users leave as it is."""
        k = self.constraints.k
        top = self.constraints.protect_top
        sample = users[:: 1 + len(users) // SPACING_USERS]
        score = self.base.of(self.score[sample, top:], sample[:, None])
        steps = -np.diff(np.where(score > -np.inf, score, np.nan))
        steps_around_k = steps[:, max(k // 2 - top, 0) : k + k // 2 - top]
        # If all of those scores are equal, any step will do, and failing that the size of the scores.
        for values in (steps_around_k, steps, np.abs(score)):
            usable = values[(values > 0) & (values < np.inf)]
            if len(usable):
                return float(np.median(usable))
        return 1.0

    @cached_property
    def _user_hashes(self) -> np.ndarray:
        return ties.text_hashes(self.source.user_ids.to_list())

    def _forget_worth(self) -> None:
        vars(self).pop("worth", None)

    def _number_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Put by the columns that go back with the lists. Return the solver's own, with each row's number."""
        first_row = sum(kept.height for kept in self._frames)
        columns = frame.to_dict()
        own_columns = [columns.pop(name) for name in ("user_no", "score", "pattern")]
        # As read, a column keeps the memory of all the others alive.
        self._frames.append(pl.DataFrame(columns).rechunk())
        row = np.arange(first_row, first_row + frame.height, dtype=np.uint32)
        return pl.DataFrame([*own_columns, columns["rank"], pl.Series("row", row)])

    def _set_deep(self, deep: pl.DataFrame) -> None:
        """Put these candidates after those of the first read, in the plain order."""
        user = deep["user_no"].to_numpy().astype(np.int64)
        rank = deep["rank"].to_numpy().astype(np.int64)
        self._deep = deep = deep[stable_order(user * (rank.max() + 1) + rank)]
        columns = self.depth + places(deep["user_no"].to_numpy())
        self._forget_worth()
        wider = self._padding(int(columns.max()) + 1)
        for new, old in zip(wider, (self.score, self.pattern, self.row), strict=True):
            new[:, : self.depth] = old[:, : self.depth]
        self.score, self.pattern, self.row = wider
        self._place(deep, columns)

    def _padding(self, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `score`, `pattern` and `row` for a pool of this width that holds no candidates."""
        shape = (len(self.segment), width)
        return (
            np.full(shape, -np.inf),
            np.full(shape, self.members.patterns - 1, index_type(self.members.patterns)),
            np.zeros(shape, np.uint32),
        )

    def _place(self, frame: pl.DataFrame, columns: np.ndarray) -> None:
        offsets = frame["user_no"].to_numpy().astype(np.intp) * self.score.shape[1] + columns
        self.score.ravel()[offsets] = frame["score"].to_numpy()
        self.pattern.ravel()[offsets] = frame["pattern"].to_numpy()
        self.row.ravel()[offsets] = frame["row"].to_numpy()


def _users_by_segment(segment: np.ndarray, segment_count: int) -> list[np.ndarray]:
    order = np.argsort(segment, kind="stable")
    return np.split(order, np.searchsorted(segment[order], np.arange(1, segment_count)))
