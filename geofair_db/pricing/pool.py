"""The candidates that could matter: the first ranks of every list, and deeper ones on demand."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from geofair_db.pricing import ties
from geofair_db.pricing.limits import Limits, Tally
from geofair_db.pricing.lists import BLOCK, Rails, blocks, places

# Beyond k, the first read takes this many ranks, and one for prices adds at most this many per user.
FIRST_READ = 22
DEEPER_READ = 30
# The scale of the scores is about their fall over this many ranks, and is taken from this many users.
SCALE_RANKS = 20
SCALE_USERS = 500
# Prices are whole multiples of about this part of the scale, which as good as never tips a swap.
PRICE_STEP = 2.0**-40


class Candidates(Protocol):
    """A source of frames with user_no, rank, score and pattern. Other columns come back with the lists."""

    @property
    def user_ids(self) -> pl.Series:
        """The id of each user."""

    @property
    def segment(self) -> np.ndarray:
        """The number of each user's segment."""

    @property
    def traffic(self) -> np.ndarray | None:
        """Each user's weight, with a mean of 1, or None if all count alike."""

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        """Yield every candidate down to this rank."""

    def deeper(
        self, depth: int, prices: np.ndarray, floors: np.ndarray, units: np.ndarray
    ) -> Iterator[pl.DataFrame]:
        """Yield the candidates below this rank where score / unit + the pattern's price reaches the floor.

        One frame holds all of a user's. A price of -inf or a floor of inf leaves a pattern or a user out.
        """


class Pool:
    """One row per user, with candidates in the plain order. Lists made from it equal those of a full read.

    `score` is the model's, and `worth` is what prices are added to: the score in its user's unit, plus the
    term for ties. A read that finds more candidates replaces the arrays, and moves their columns.
    """

    def __init__(
        self, source: Candidates, limits: Limits, rails: Rails, weights: np.ndarray, *, relative: bool = False
    ) -> None:
        # Once glibc has seen a large block freed, it stops handing the pages of our many short-lived arrays
        # back to the system after each step. That saves a tenth of the time. The block is never touched.
        np.empty(24 * 2**20, dtype=np.uint8)
        self.source, self.rails, self.weights, self.relative = source, rails, weights, relative
        self.members, self.segment, self.traffic = limits.members, source.segment, source.traffic
        self._groups = [name for _, name in limits.groups]
        self.depth = rails.k + max(FIRST_READ, rails.k // 2)
        self.score, self.pattern, self.row = self._padding(self.depth)
        self._frames: list[pl.DataFrame] = []
        self._deep: pl.DataFrame | None = None
        for frame in source.first(self.depth):
            self._place(self._keep(frame), frame["rank"].to_numpy() - 1)
        order = np.argsort(self.segment, kind="stable")
        self.users = np.split(order, np.searchsorted(self.segment[order], np.arange(1, len(limits.segments))))
        best = self.score[:, rails.protect_top]
        self.units = np.where(best > 0, best, 1.0) if relative else np.ones(len(best))
        self.scale = np.array([self._scale(users) for users in self.users])
        self.price_step = 2.0 ** np.floor(np.log2(self.scale.min() * PRICE_STEP))
        self.tie_width = self.tie_slope = np.zeros(len(self.users))
        self.plain = self.tally(self.pattern[:, : rails.k])
        self._last = self.score[:, -1] / self.units
        # Patterns of which no unread candidate can enter a list at any price.
        self._complete = np.arange(self.members.patterns) == self.members.patterns - 1
        # Under these prices by segment and group, raised a little, no unread candidate reaches its floor.
        self._read_prices, self._read_floors = np.zeros(limits.min_share.shape), self._last

    @cached_property
    def worth(self) -> np.ndarray:
        worth = self.in_units()
        if self.tie_width.any():
            worth, keys = worth.copy(), ties.pattern_keys(self.members, self._groups)
            rank = pl.concat([frame["rank"] for frame in self._frames]).to_numpy()
            for part in blocks(*worth.shape):
                width, slope = (each[self.segment[part], None] for each in (self.tie_width, self.tie_slope))
                own = self._user_hashes[part, None], keys.take(self.pattern[part]), rank.take(self.row[part])
                worth[part] += ties.tie_term(width, slope, *own, self.rails.k)
        return worth

    def in_units(self) -> np.ndarray:
        """Return the scores whose loss is to be least."""
        return self.score / self.units[:, None] if self.relative else self.score

    def part_ties(self, width: np.ndarray, slope: np.ndarray) -> None:
        """Set each segment's term for ties."""
        if (width != self.tie_width).any() or (slope != self.tie_slope).any():
            self.tie_width, self.tie_slope = width, slope
            vars(self).pop("worth", None)

    def tally(self, patterns: np.ndarray) -> Tally:
        """Count lists that are given as the pattern at each rank."""
        amounts, totals = np.zeros((2, len(self.users), self.members.groups)), np.zeros((2, len(self.users)))
        kinds = np.array([np.ones(self.rails.k), self.weights / self.weights[0]])
        for segment, users in enumerate(self.users):
            shown = patterns if len(self.users) == 1 else patterns[users]
            traffic = None if self.traffic is None else self.traffic[users]
            by_pattern = counted(shown, traffic, kinds, self.members.patterns)
            amounts[:, segment] = [self.members.by_group(kind) for kind in by_pattern]
            totals[:, segment] = by_pattern[:, :-1].sum(axis=1)
        return Tally(amounts, totals)

    def rows(self, numbers: np.ndarray) -> pl.DataFrame:
        """Return the source's rank and other columns for these entries of `row`."""
        return pl.concat(self._frames, rechunk=False)[numbers]

    def complete(self, patterns: np.ndarray) -> bool:
        """Read all candidates of these patterns that a list could hold, and say whether any were unread."""
        wanted, floors = patterns & ~self._complete, np.where(self._last > -np.inf, -np.inf, np.inf)
        if not wanted.any():
            return False
        self._complete |= wanted
        self._read(np.where(wanted, 0, -np.inf), floors, self._possible)
        return True

    def unread(self, patterns: np.ndarray) -> bool:
        """Say whether `complete` would have to read."""
        return bool((patterns & ~self._complete).any() and (self._last > -np.inf).any())

    def cover(self, prices: np.ndarray, cuts: np.ndarray) -> bool:
        """Read the candidates whose priced score could beat their user's cut, and say whether there were any.

        It reads as if the prices were a little higher, so that small moves need no further read.
        """
        # The small lift outweighs any rounding in the sums that decide what is read.
        room = (self.tie_width + self.tie_slope + 1e-9 * self.scale)[self.segment]
        cuts = cuts - room - 1e-12 * np.abs(np.where(np.isfinite(cuts), cuts, 0))
        if not self._suspects(prices, cuts, raised=False)[0].any():
            return False
        users, table = self._suspects(prices, cuts, raised=True)
        self._read_prices, self._read_floors = prices.copy(), cuts.copy()
        return self._read(table, np.where(users, cuts, np.inf), self._most_promising)

    def _raised(self, table: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return table + 0.02 * scale + 0.1 * np.clip(table, 0, 10 * scale)

    def _suspects(
        self, prices: np.ndarray, cuts: np.ndarray, *, raised: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mark the users where an unread candidate could beat the cut, and give the top price of its pattern.

        Its score is at most that of the user's last rank read, and at most what the last deeper read allowed.
        """
        suspects, highest = np.zeros(len(cuts), dtype=bool), np.full(self.members.patterns, -np.inf)
        has_read = self._read_floors is not self._last
        for segment, users in enumerate(self.users):
            users = users[(self._last[users] > -np.inf) & (cuts[users] < np.inf)]
            price, before = self.members.mean(prices[segment]), self.members.mean(self._read_prices[segment])
            price = self._raised(price, self.scale[segment]) if raised else price
            price[self._complete] = -np.inf
            rise = price - (self._raised(before, self.scale[segment]) if has_read else 0)
            price_needed, rise_needed = (
                cuts[users] - self._last[users],
                cuts[users] - self._read_floors[users],
            )
            order = np.argsort(-price)
            most_rise = np.concatenate([[-np.inf], np.maximum.accumulate(rise[order])])
            suspects[users] = found = most_rise[np.searchsorted(-price[order], -price_needed)] > rise_needed
            if found.any():
                useful = (price > price_needed[found].min()) & (rise > rise_needed[found].min())
                highest = np.where(useful, np.maximum(highest, price), highest)
        return suspects, highest

    def _read(
        self, table: np.ndarray, floors: np.ndarray, choose: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> bool:
        found = []
        for frame in self.source.deeper(self.depth, table, floors, self.units):
            if self._deep is not None:
                frame = frame.join(self._deep, on=["user_no", "rank"], how="anti")
            if frame.height and (frame := choose(frame)).height:
                found.append(self._keep(frame))
        if found:
            self._widen(pl.concat(found if self._deep is None else [self._deep, *found]))
        return bool(found)

    def _most_promising(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Keep each user's best new candidates that reach the floor, and raise it for users who have more."""
        user = frame["user_no"].to_numpy()
        owner, group, weight = self.members.entries(frame["pattern"].to_numpy())
        price = np.bincount(owner, self._read_prices[self.segment[user[owner]], group] * weight, len(user))
        priced = frame["score"].to_numpy() / self.units[user] + self._raised(
            price, self.scale[self.segment[user]]
        )
        frame = frame.with_columns(priced=priced).filter(priced >= self._read_floors[user])
        # The room doubles from read to read, so that even the deepest need takes few of them.
        room = max(self.rails.k, min(DEEPER_READ, 10**7 // len(self.units)), self.score.shape[1] - self.depth)
        user = frame["user_no"].to_numpy()
        crowded = np.bincount(user, minlength=1)[user] > room
        if not crowded.any():
            return frame.drop("priced")
        part = self._possible(frame.filter(crowded)).sort(
            "user_no", "priced", "rank", descending=[False, True, False]
        )
        place = places(part["user_no"].to_numpy())
        left_out = part.filter(place == room)
        # One step up, since a candidate left out at this very score may come before one that is listed.
        self._read_floors[left_out["user_no"].to_numpy()] = np.nextafter(
            left_out["priced"].to_numpy(), np.inf
        )
        return pl.concat([frame.filter(~crowded), part.filter(place < room)]).drop("priced")

    def _possible(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the candidates that a full list of the same pattern comes before: no price can admit them."""
        users, patterns = frame["user_no"].unique().to_numpy().astype(np.int64), self.members.patterns
        held = np.sort(users[:, None] * patterns + self.pattern[users, self.rails.protect_top :], axis=None)
        key = frame["user_no"].to_numpy().astype(np.int64) * patterns + frame["pattern"].to_numpy()
        order = np.argsort(key * (int(frame["rank"].to_numpy().max()) + 1) + frame["rank"].to_numpy())
        key = key[order]
        before = np.searchsorted(held, key, side="right") - np.searchsorted(held, key) + places(key)
        return frame[order[before < self.rails.open_slots]]

    def _scale(self, users: np.ndarray) -> float:
        """Go by the usual step between scores around rank k, which masks and wild users leave as it is."""
        users, k, top = users[:: 1 + len(users) // SCALE_USERS], self.rails.k, self.rails.protect_top
        score = self.score[users, top:] / self.units[users, None]
        steps = -np.diff(np.where(score > -np.inf, score, np.nan))
        for part in (steps[:, max(k // 2 - top, 0) : k + k // 2 - top], steps, np.abs(score)):
            if len(part := part[(part > 0) & (part < np.inf)]):
                return SCALE_RANKS * float(np.median(part))
        return 1.0

    @cached_property
    def _user_hashes(self) -> np.ndarray:
        return ties.text_hashes(self.source.user_ids.to_list())

    def _keep(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Hold on to the columns that go back with the lists, and number the rows."""
        numbered = frame.with_row_index("row", sum(kept.height for kept in self._frames))
        self._frames.append(frame.drop("user_no", "score", "pattern"))
        return numbered.select("row", "user_no", "rank", "score", "pattern")

    def _widen(self, deep: pl.DataFrame) -> None:
        self._deep = deep = deep.sort(pl.col("user_no").cast(pl.Int64) * 2**32 + pl.col("rank"))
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
            np.full(shape, self.members.patterns - 1, np.int32),
            np.zeros(shape, np.uint32),
        )

    def _place(self, frame: pl.DataFrame, columns: np.ndarray) -> None:
        spots = frame["user_no"].to_numpy().astype(np.intp) * self.score.shape[1] + columns
        for array, name in ((self.score, "score"), (self.pattern, "pattern"), (self.row, "row")):
            array.ravel()[spots] = frame[name].to_numpy()


def counted(cells: np.ndarray, traffic: np.ndarray | None, kinds: np.ndarray, size: int) -> np.ndarray:
    """Return each cell's amount in rows of cells, for each kind of amount that a column is worth."""
    counts = np.zeros((len(kinds), size))
    for part in blocks(len(cells), max(1, cells.shape[1] * BLOCK // max(size, BLOCK))):
        flat = cells[part].ravel().astype(np.intp)
        weight = np.ones(len(cells[part])) if traffic is None else traffic[part]
        for count, kind in zip(counts, kinds, strict=True):
            alike = traffic is None and (kind == 1).all()
            count += np.bincount(flat, None if alike else np.outer(weight, kind).ravel(), size)
    return counts
