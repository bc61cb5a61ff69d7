"""How the lists, and with them each group's slots and exposure, respond to prices."""

from typing import Protocol

import numpy as np

from geofair_db.rerank.lists import arrange, pick, position_weights
from geofair_db.rerank.market import Market
from geofair_db.rerank.slopes import Outlook
from geofair_db.rerank.swaps import Swaps, entry_swaps, order_stakes, order_swaps

# Slopes come from a sample of users as long as every group still needs this many swaps in it.
SAMPLED_SWAPS = 60
# The band of a first look at the swaps comes from every n-th user.
SCOUT = 16


class Response(Protocol):
    """What the search for prices needs to know. Prices and amounts have one row per segment."""

    market: Market

    def lists(self, prices: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Return the columns that these users are shown."""

    def amounts(self, lists: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Return what each group gets from the lists of these users."""

    def slopes(
        self, prices: np.ndarray, lists: np.ndarray, users: np.ndarray, need: np.ndarray
    ) -> np.ndarray:
        """Return the change in amounts per unit of price, over about the distance that `need` asks for."""


class Admission:
    """Pass 1: admit prices decide which items are in a list, and so each group's slots."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self._band: np.ndarray | None = None

    def lists(self, prices: np.ndarray, users: np.ndarray) -> np.ndarray:
        return self.market.admitted(prices, users)

    def amounts(self, lists: np.ndarray, users: np.ndarray) -> np.ndarray:
        return self.market.tally(pick(self.market.cell, lists, users))

    def slopes(
        self, prices: np.ndarray, lists: np.ndarray, users: np.ndarray, need: np.ndarray
    ) -> np.ndarray:
        market = self.market

        def look(stride: int, band: np.ndarray) -> Outlook:
            swaps = entry_swaps(market, prices, band, lists[::stride], users[::stride])
            outlook = Outlook(swaps, market.members, need / stride, 1.0)
            reach, enough = outlook.reach
            self._band = np.where(enough, 2 * reach + 2 * market.nearest_swap, np.inf)
            return outlook

        stride = _stride(need, len(users))
        if self._band is None and stride < SCOUT and len(users) > 50 * SCOUT:
            look(SCOUT, np.full(need.shape, np.inf))
        band = np.full(need.shape, np.inf) if self._band is None else self._band
        outlook = look(stride, band)
        reach, enough = outlook.reach
        # Where the band held too few swaps, let the price go some way past its edge and look again.
        blind = ~enough & np.isfinite(band)
        cautious = np.where(blind, np.abs(need) / (8 * band), 0)[:, :, None] * np.eye(need.shape[1])
        return (
            stride * outlook.slopes(np.where(blind, band, np.maximum(reach, market.nearest_swap))) + cautious
        )


class Ordering:
    """Pass 2: position prices decide the order of the admitted items, and so each group's exposure."""

    def __init__(self, market: Market, admitted: np.ndarray) -> None:
        self.market = market
        self.score, self.cell = pick(market.score, admitted), pick(market.cell, admitted)
        self.weights = position_weights(market.rails.k)

    def lists(self, prices: np.ndarray, users: np.ndarray) -> np.ndarray:
        priced = self.market.cell_prices(prices).take(self.cell.take(users, axis=0))
        priced += self.score.take(users, axis=0)
        return arrange(priced, self.market.rails)

    def amounts(self, lists: np.ndarray, users: np.ndarray) -> np.ndarray:
        return self.market.tally(pick(self.cell, lists, users), self.weights)

    def slopes(
        self, prices: np.ndarray, lists: np.ndarray, users: np.ndarray, need: np.ndarray
    ) -> np.ndarray:
        return _order_slopes(self.market, prices, self.score, self.cell, lists, users, need)


class BothPasses:
    """Both passes at once, for targets that are ranges.

    The prices are each group's premium, which is its admit price less its position price, and then its
    position price. A premium is zero unless visibility is at a limit. Slots count with the exposure of the
    last rank, where newcomers enter, which puts both kinds of amount on one scale.
    """

    def __init__(self, market: Market) -> None:
        self.market = market
        self.admission = Admission(market)
        self.weights = position_weights(market.rails.k)

    @staticmethod
    def admit_prices(prices: np.ndarray) -> np.ndarray:
        premium, position = halves(prices)
        return premium + position

    def lists(self, prices: np.ndarray, users: np.ndarray) -> np.ndarray:
        return self.market.arranged(
            halves(prices)[1], self.market.admitted(self.admit_prices(prices), users), users
        )

    def amounts(self, lists: np.ndarray, users: np.ndarray) -> np.ndarray:
        cells = pick(self.market.cell, lists, users)
        return np.hstack(
            [self.market.tally(cells) * self.weights[-1], self.market.tally(cells, self.weights)]
        )

    def slopes(
        self, prices: np.ndarray, lists: np.ndarray, users: np.ndarray, need: np.ndarray
    ) -> np.ndarray:
        market, last = self.market, self.weights[-1]
        (premium, position), (slots, exposure) = halves(prices), halves(need)
        # Without a premium both passes follow the position price, and share the work.
        follows = (premium == 0) & (slots == 0)
        slots, exposure = np.where(follows, exposure / 2, slots), np.where(follows, exposure / 2, exposure)
        entering = last * self.admission.slopes(premium + position, lists, users, slots / last)
        moving = _order_slopes(market, position, market.score, market.cell, lists, users, exposure)
        return np.block([[entering, entering], [entering, entering + moving]])


def anchored(market: Market, prices: np.ndarray) -> np.ndarray:
    """Return the prices of one pass, or of both side by side, as they count against the anchor's."""
    return np.hstack(
        [market.stored(part) for part in np.hsplit(prices, prices.shape[1] // market.members.groups)]
    )


def halves(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split figures of both passes into those for visibility and those for exposure."""
    middle = joint.shape[1] // 2
    return joint[:, :middle], joint[:, middle:]


def _stride(need: np.ndarray, users: int) -> int:
    smallest = np.abs(need[need != 0]).min(initial=users)
    return max(1, int(min(smallest / SAMPLED_SWAPS, users / (400 * len(need)))))


def _order_slopes(
    market: Market,
    prices: np.ndarray,
    score: np.ndarray,
    cell: np.ndarray,
    lists: np.ndarray,
    users: np.ndarray,
    need: np.ndarray,
) -> np.ndarray:
    stake = float(order_stakes(market.rails)[min(market.rails.protect_top, market.rails.k - 1) :].mean())
    stride = _stride(need / stake, len(users))
    lists, users = lists[::stride], users[::stride]
    swaps = order_swaps(market, prices, pick(score, lists, users), pick(cell, lists, users))
    swaps = _nearer(swaps, market, need / stride, stake)
    outlook = Outlook(swaps, market.members, need / stride, stake)
    return stride * outlook.slopes(np.maximum(outlook.reach[0], market.nearest_swap))


def _nearer(swaps: Swaps, market: Market, need: np.ndarray, stake: float) -> Swaps:
    """Drop the swaps that a sample of them shows to be far beyond their groups' reach."""
    if len(swaps.gap) < 500 * SCOUT * len(need):
        return swaps
    sample = Outlook(Swaps(*(column[::SCOUT] for column in swaps)), market.members, need / SCOUT, stake)
    reach, enough = sample.reach
    near = np.flatnonzero(
        swaps.gap <= market.members.mean(np.where(enough, 2 * reach, 1e100)).take(swaps.cell)
    )
    return Swaps(*(column.take(near) for column in swaps))
