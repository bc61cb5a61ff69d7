"""The pool, and the market that the prices see in it, kept in step as the pool grows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from geofair_db.rerank import ties
from geofair_db.rerank.lists import pick, position_weights
from geofair_db.rerank.market import Market
from geofair_db.rerank.policy import Policy
from geofair_db.rerank.pool import Candidates, Pool
from geofair_db.rerank.swaps import replaceable

# Prices are whole multiples of about this part of the scale of the scores. It is so fine that the rounding,
# which differs with that scale, as good as never tips a swap.
PRICE_STEP = 2.0**-40
# Swaps nearer than this part of the scale count as this near, which keeps slopes finite.
NEAREST_SWAP = 2.0**-28


class Stage:
    """Holds `market`, which `read_deeper` and `part_ties` replace. Pairs are slots, then exposure."""

    def __init__(self, source: Candidates, policy: Policy) -> None:
        # Once glibc has seen a large block freed, it stops handing the pages of our many short-lived arrays
        # back to the system after each step. That saves a tenth of the time. The block is never touched.
        np.empty(24 * 2**20, dtype=np.uint8)
        self.policy = policy
        self.pool = Pool(source, policy)
        self.weights = position_weights(policy.rails.k)
        self.tie_width = np.zeros(len(policy.segments))
        self.has_read_deeper = False
        self._fixed_step: float | None = None
        order = np.argsort(source.segment, kind="stable")
        self._users = np.split(
            order, np.searchsorted(source.segment[order], np.arange(1, len(policy.segments)))
        )
        lengths = (self.pool.score[:, : policy.rails.k] > -np.inf).sum(axis=1)
        self.totals = [
            np.bincount(source.segment, each) for each in (lengths, self.weights.cumsum()[lengths - 1])
        ]
        self._build()
        self.plain_lists = np.broadcast_to(np.arange(policy.rails.k), (len(lengths), policy.rails.k))
        self.plain = self.tallies(self.plain_lists)

    def tallies(self, lists: np.ndarray) -> list[np.ndarray]:
        """Return each segment and group's slots and exposure in these lists."""
        cells = pick(self.pool.cell, lists)
        return [self.market.tally(cells), self.market.tally(cells, self.weights)]

    def has_ties(self) -> bool:
        """Say whether most users share with others the step from their last listed score to the next."""
        k, score = self.policy.rails.k, self.pool.score
        beyond = score[:, k] > -np.inf
        steps = (score[beyond, k - 1] - score[beyond, k]) / self.scale[self.pool.segment[beyond]]
        return 2 * len(np.unique(steps.round(9))) < len(steps)

    def part_ties(self, segments: np.ndarray) -> None:
        """Add the term that parts ties to the scores of these segments."""
        for segment in np.flatnonzero(segments):
            score = self.pool.score[self._users[segment], : ties.FALL_RANKS]
            self.tie_width[segment] = ties.tie_width(score, self.grain[segment])
        self._build()

    def blurred(self, blur: np.ndarray) -> Market:
        """Return the market with a term for ties as wide as this part of each segment's scale."""
        if not blur.any():
            return self.market
        return replace(self.market, score=self._with_tie_term(np.maximum(self.tie_width, blur * self.grain)))

    def adopt(self, price_step: float, tie_width: np.ndarray) -> None:
        """Prepare to apply prices that were fitted elsewhere."""
        self._fixed_step, self.tie_width = price_step, tie_width
        self._build()

    def read_deeper(self, admit_prices: np.ndarray, lists: np.ndarray, *, ahead: bool = False) -> bool:
        """Read the candidates that could enter these lists, and say whether there were any."""
        market = self.market
        table = market.cell_prices(admit_prices)
        listed = pick(market.score, lists) + table.take(pick(market.cell, lists))
        cuts = replaceable(listed, lists, market.rails).min(axis=1)
        return self.cover(table, cuts - self.tie_width[market.segment], ahead=ahead)

    def cover(self, table: np.ndarray, cuts: np.ndarray, *, ahead: bool = False) -> bool:
        """Read the candidates whose score plus their cell's price could beat their user's cut."""
        scale = np.repeat(self.scale, self.policy.members.patterns)
        # The small lift outweighs any rounding in the sums that decide what is read.
        lift = 1e-12 * np.abs(np.where(np.isfinite(cuts), cuts, 0))
        grown = self.pool.cover(
            table, cuts - lift, 0.02 * scale + (0.3 if ahead else 0.1) * np.clip(table, 0, 10 * scale)
        )
        if grown:
            self.has_read_deeper = True
            self._build()
        return grown

    @cached_property
    def _user_hashes(self) -> np.ndarray:
        return ties.text_hashes(self.pool.source.user_ids)

    def _build(self) -> None:
        pool, policy = self.pool, self.policy
        fall = ties.falls(pool.score)
        # The odd factor keeps trial prices off the round numbers at which whole scores tie.
        typical = [np.median(fall[users]) or fall[users].mean() or fall.mean() or 1 for users in self._users]
        self.scale = 0.9871 * np.array(typical)
        # Scores can fall by orders of magnitude less around rank k than over a whole list.
        k = policy.rails.k
        first, last = pool.score[:, k // 2], pool.score[:, min(k + k // 2, pool.depth - 1)]
        around = np.subtract(first, last, out=np.zeros(len(last)), where=last > -np.inf)
        local = [
            np.median(around[users][around[users] > 0]) if around[users].any() else np.inf
            for users in self._users
        ]
        self.grain = np.minimum(self.scale, 5.93 * np.array(local))
        self.widest_fall = np.maximum([fall[users].max() for users in self._users], self.scale)
        self.market = Market(
            score=self._with_tie_term(self.tie_width),
            cell=pool.cell,
            segment=pool.segment,
            segments=len(policy.segments),
            members=policy.members,
            rails=policy.rails,
            price_step=self._fixed_step or 2.0 ** np.floor(np.log2(self.scale.min() * PRICE_STEP)),
            nearest_swap=self.grain.min() * NEAREST_SWAP,
            anchor=policy.anchor * (self._fixed_step is None),
        )
        self.offered = self.market.tally(pool.cell)

    def _with_tie_term(self, widths: np.ndarray) -> np.ndarray:
        pool, policy = self.pool, self.policy
        if not widths.any():
            return pool.score
        keys = ties.pattern_keys(policy.members, ties.group_keys(policy.groups))
        score = pool.score.copy()
        for part in self.market.blocks(pool.segment):
            segment, hashes = pool.segment[part, None], self._user_hashes[part, None]
            pattern = pool.cell[part] - segment * len(keys)
            if len(keys) < pattern.shape[1]:  # Fewer terms to work out, once for each pattern.
                score[part] += pick(ties.tie_term(widths[segment], hashes, keys), pattern)
            else:
                score[part] += ties.tie_term(widths[segment], hashes, keys.take(pattern))
        return score
