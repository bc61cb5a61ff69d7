"""The candidates that could matter: the first ranks of every list, and deeper ones on demand."""

from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.progress import stepping
from geofair_db.solver import ties
from geofair_db.solver.indexing import BLOCK, blocks, index_type, places, stable_order
from geofair_db.solver.limits import Limits, Tally
from geofair_db.solver.lists import ListConstraints
from geofair_db.solver.unread import DEEPER_READ, MOST_ADDED, Candidates, Unread

# Beyond k, the first read takes this many ranks.
FIRST_READ = 22
# The usual step between scores is taken from about this many users of a segment.
SPACING_USERS = 500
# Prices are whole multiples of about this part of the scale, which as good as never tips a swap.
PRICE_STEP = 2.0**-40


class Pool:
    """One row per user, with candidates in the plain order. Lists made from it equal those of a full read.

    `score` is the model's, and `worth` is what prices are added to: the score in its user's unit, plus the
    term for ties. A read that finds more candidates replaces the arrays, and moves their columns.
    """

    def __init__(
        self,
        source: Candidates,
        limits: Limits,
        constraints: ListConstraints,
        weights: np.ndarray,
        *,
        relative: bool = False,
    ) -> None:
        # Once glibc has seen a large block freed, it stops handing the pages of our many short-lived arrays
        # back to the system after each step. That saves a tenth of the time. The block is never touched.
        np.empty(24 * 2**20, dtype=np.uint8)
        self.source, self.constraints, self.weights, self.relative = source, constraints, weights, relative
        self.members, self.segment, self.traffic = limits.members, source.segment, source.traffic
        self._groups = [name for _, name in limits.groups]
        self.depth = constraints.k + max(FIRST_READ, constraints.k // 2)
        self.score, self.pattern, self.row = self._padding(self.depth)
        self._frames: list[pl.DataFrame] = []
        self._deep: pl.DataFrame | None = None
        for frame in stepping(source.first(self.depth), "reading candidates"):
            self._place(self._keep(frame), frame["rank"].to_numpy() - 1)
        order = np.argsort(self.segment, kind="stable")
        self.users = np.split(order, np.searchsorted(self.segment[order], np.arange(1, len(limits.segments))))
        best = self.score[:, constraints.protect_top]
        self.units = np.where(best > 0, best, 1.0) if relative else np.ones(len(best))
        # The scale is about the fall in a list's scores that its prices have to bridge.
        self.spacing = np.array([self._spacing(users) for users in self.users])
        self.scale = self.spacing * (constraints.k + 10)
        self.price_step = 2.0 ** np.floor(np.log2(self.scale.min() * PRICE_STEP))
        self.tie_width = self.tie_slope = np.zeros(len(self.users))
        self.plain = self.tally(self.pattern[:, : constraints.k])
        self.unread = Unread(
            self.members, self.users, self.segment, self.scale, self.score[:, -1] / self.units
        )

    @cached_property
    def worth(self) -> np.ndarray:
        worth = self.in_units()
        if self.tie_width.any():
            worth, keys = worth.copy(), ties.pattern_keys(self.members, self._groups)
            rank = pl.concat([frame["rank"] for frame in self._frames]).to_numpy()
            for part in blocks(*worth.shape):
                width, slope = (each[self.segment[part], None] for each in (self.tie_width, self.tie_slope))
                own = self._user_hashes[part, None], keys.take(self.pattern[part]), rank.take(self.row[part])
                worth[part] += ties.tie_term(width, slope, *own, self.constraints.k)
        return worth

    def in_units(self) -> np.ndarray:
        """Return the scores whose loss is to be least."""
        return self.score / self.units[:, None] if self.relative else self.score

    def set_tie_terms(self, width: np.ndarray, slope: np.ndarray) -> None:
        """Set each segment's term for ties."""
        if (width != self.tie_width).any() or (slope != self.tie_slope).any():
            self.tie_width, self.tie_slope = width, slope
            vars(self).pop("worth", None)

    def tally(self, patterns: np.ndarray) -> Tally:
        """Count lists that are given as the pattern at each rank."""
        amounts, totals = np.zeros((2, len(self.users), self.members.groups)), np.zeros((2, len(self.users)))
        measures = np.array([np.ones(self.constraints.k), self.weights / self.weights[0]])
        for segment, users in enumerate(self.users):
            shown = patterns if len(self.users) == 1 else patterns[users]
            traffic = None if self.traffic is None else self.traffic[users]
            by_pattern = counted(shown, traffic, measures, self.members.patterns)
            amounts[:, segment] = [self.members.by_group(measure) for measure in by_pattern]
            totals[:, segment] = by_pattern[:, :-1].sum(axis=1)
        return Tally(amounts, totals)

    def rows(self, numbers: np.ndarray | slice) -> pl.DataFrame:
        """Return the source's rank and other columns for these entries of `row`."""
        return pl.concat(self._frames, rechunk=False)[numbers]

    def read_deeper(self, prices: np.ndarray, cuts: np.ndarray, wanted: np.ndarray | None = None) -> bool:
        """Read the candidates whose priced score could beat their user's cut, and all of the wanted patterns.

        Say whether there were any.
        """
        # The small lift outweighs any rounding in the sums that decide what is read.
        lift = (self.tie_width + self.tie_slope + 1e-9 * self.scale)[self.segment]
        cuts = cuts - lift - 1e-12 * np.abs(np.where(np.isfinite(cuts), cuts, 0))
        order = self.unread.order(prices, cuts, self.unread.complete if wanted is None else wanted)
        # The room doubles from read to read, so that even the deepest need takes few of them.
        room = max(
            self.constraints.k, min(DEEPER_READ, MOST_ADDED // len(cuts)), self.score.shape[1] - self.depth
        )
        found = []
        for frame in (
            stepping(self.source.deeper(self.depth, *order, self.units), "reading deeper") if order else ()
        ):
            if self._deep is not None:
                frame = frame.join(self._deep, on=["user_no", "rank"], how="anti")
            if (frame := self.unread.best(self._possible(frame), self.units, room)).height:
                found.append(self._keep(frame))
        if found:
            self._widen(pl.concat(found if self._deep is None else [self._deep, *found]))
        return bool(found)

    def _possible(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the candidates that a full list of the same pattern comes before: no price can admit them."""
        user, patterns = frame["user_no"].to_numpy().astype(np.int64), self.members.patterns
        # Where a user has few new ones, that is not worth finding out.
        crowded = np.bincount(user, minlength=1) > self.constraints.open_slots
        users, rows = np.flatnonzero(crowded), np.flatnonzero(crowded[user])
        held = (users[:, None] * patterns + self.pattern[users, self.constraints.protect_top :]).ravel()
        key = np.append(held, (user * patterns + frame["pattern"].to_numpy())[rows])
        rank = np.append(0 * held, frame["rank"].to_numpy()[rows])
        order, full = stable_order(key * (rank.max(initial=0) + 1) + rank), self.constraints.open_slots
        key, possible = key.take(order), np.ones(len(user), dtype=bool)
        late = order[full:][key[full:] == key[: len(key) - full]] - len(held)
        possible[rows.take(late[late >= 0])] = False
        return frame.filter(possible)

    def _spacing(self, users: np.ndarray) -> float:
        """Return the usual step between scores around rank k, which masks and wild users leave as it is."""
        users, k, top = (
            users[:: 1 + len(users) // SPACING_USERS],
            self.constraints.k,
            self.constraints.protect_top,
        )
        score = self.score[users, top:] / self.units[users, None]
        steps = -np.diff(np.where(score > -np.inf, score, np.nan))
        for part in (steps[:, max(k // 2 - top, 0) : k + k // 2 - top], steps, np.abs(score)):
            if len(part := part[(part > 0) & (part < np.inf)]):
                return float(np.median(part))
        return 1.0

    @cached_property
    def _user_hashes(self) -> np.ndarray:
        return ties.text_hashes(self.source.user_ids.to_list())

    def _keep(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Hold on to the columns that go back with the lists, and number the rows."""
        first, columns = sum(kept.height for kept in self._frames), frame.to_dict()
        ours = [columns.pop(name) for name in ("user_no", "score", "pattern")]
        # As read, a column keeps the memory of all the others alive.
        self._frames.append(pl.DataFrame(columns).rechunk())
        row = np.arange(first, first + frame.height, dtype=np.uint32)
        return pl.DataFrame([*ours, columns["rank"], pl.Series("row", row)])

    def _widen(self, deep: pl.DataFrame) -> None:
        user, rank = (deep[name].to_numpy().astype(np.int64) for name in ("user_no", "rank"))
        self._deep = deep = deep[stable_order(user * (rank.max() + 1) + rank)]
        columns = self.depth + places(deep["user_no"].to_numpy())
        vars(self).pop("worth", None)
        wider = self._padding(int(columns.max()) + 1)
        for new, old in zip(wider, (self.score, self.pattern, self.row), strict=True):
            new[:, : self.depth] = old[:, : self.depth]
        self.score, self.pattern, self.row = wider
        self._place(deep, columns)

    def _padding(self, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape = len(self.segment), width
        return (
            np.full(shape, -np.inf),
            np.full(shape, self.members.patterns - 1, index_type(self.members.patterns)),
            np.zeros(shape, np.uint32),
        )

    def _place(self, frame: pl.DataFrame, columns: np.ndarray) -> None:
        spots = frame["user_no"].to_numpy().astype(np.intp) * self.score.shape[1] + columns
        for array, name in ((self.score, "score"), (self.pattern, "pattern"), (self.row, "row")):
            array.ravel()[spots] = frame[name].to_numpy()


def counted(cells: np.ndarray, traffic: np.ndarray | None, measures: np.ndarray, size: int) -> np.ndarray:
    """Return each cell's amount in rows of cells, for each measure of amount that a column is worth."""
    counts = np.zeros((len(measures), size))
    for part in blocks(len(cells), max(1, cells.shape[1] * BLOCK // max(size, BLOCK))):
        flat = cells[part].ravel().astype(np.intp)
        weight = np.ones(len(cells[part])) if traffic is None else traffic[part]
        for count, measure in zip(counts, measures, strict=True):
            alike = traffic is None and (measure == 1).all()
            count += np.bincount(flat, None if alike else np.outer(weight, measure).ravel(), size)
    return counts
