"""Keep track of what unread candidates could do, and say which of them to fetch."""

from typing import NamedTuple

import numpy as np
import polars as pl

from geofair_db.solver.base_scores import BaseScores
from geofair_db.solver.indexing import places
from geofair_db.solver.members import Members

# No priced score reaches this threshold, except with the price below, which lifts any score above it.
PROHIBITIVE_THRESHOLD = 1e200
OVERRIDING_PRICE = 1e250
# A fetch goes by prices that are raised, so that small moves need no further one. They are raised by a part
# of the scale, and for a rare group by a part of themselves too, up to some scales. A common group's price
# mostly falls once it has more candidates, and raising it would fetch several times the rows.
HEADROOM_OF_SCALE = 0.1
HEADROOM_OF_PRICE = 0.4
HEADROOM_UP_TO_SCALES = 3


class Fetch(NamedTuple):
    """What to ask of `Candidates.deeper`: a price for each pattern, and a threshold for each user."""

    prices: np.ndarray
    thresholds: np.ndarray


class Unread:
    """Two bounds on the worth of a user's unread candidates.

    1. It is at most that of the last candidate of the first read.
    2. With the price by which the last fetch went, it is below the threshold of that fetch.
    """

    def __init__(
        self,
        members: Members,
        users: list[np.ndarray],
        segment: np.ndarray,
        scale: np.ndarray,
        last_worth: np.ndarray,
        is_rare: np.ndarray,
    ) -> None:
        """`users` and `scale` are by segment, `segment` and `last_worth` by user, and `is_rare` by group."""
        self.members = members
        self.users = users
        self.segment = segment
        self.scale = scale
        self._is_rare_pattern = members.by_pattern(is_rare) > 0
        # It is -inf for a user whose candidates have all been read.
        self.last_worth = last_worth
        # The patterns of which no unread candidate can enter a list at any price. Padding is one.
        self.complete = np.full(members.patterns, (last_worth == -np.inf).all())
        self.complete[-1] = True
        # Of the last fetch: the prices before they were raised, as segments x groups, and the thresholds.
        self.prices = np.zeros((len(users), members.groups))
        self.thresholds = np.full(len(last_worth), np.inf)

    def plan_fetch(self, prices: np.ndarray, thresholds: np.ndarray, scarce: np.ndarray) -> Fetch | None:
        """Return the next fetch, which the caller must make, or None if none is needed.

        It takes in all candidates of the `scarce` patterns, and any other that could beat its user's
        threshold under these admit prices.
        """
        scarce = scarce & ~self.complete
        if not scarce.any():
            at_risk, _ = self._users_at_risk(prices, thresholds, with_headroom=False)
            if not at_risk.any():
                return None
        self.complete |= scarce
        at_risk, pattern_prices = self._users_at_risk(prices, thresholds, with_headroom=True)
        self.prices = prices.copy()
        self.thresholds = thresholds.copy()
        # The other users are read for the scarce patterns alone, or not at all.
        for_scarce_only = (self.last_worth > -np.inf) & scarce.any()
        others_thresholds = np.where(for_scarce_only, PROHIBITIVE_THRESHOLD, np.inf)
        return Fetch(
            prices=np.where(scarce, OVERRIDING_PRICE, pattern_prices),
            thresholds=np.where(at_risk, thresholds, others_thresholds),
        )

    def keep_best(self, frame: pl.DataFrame, base: BaseScores, room: int) -> pl.DataFrame:
        """Keep a fetch's complete patterns, and each user's `room` best others that reach the threshold.

        The rest count as unread, so a user's threshold rises to just above the best of them.
        """
        kept = self.complete.take(frame["pattern"].to_numpy())
        rows = np.flatnonzero(~kept)
        user, pattern, score, rank = (
            frame[name].to_numpy().take(rows) for name in ("user_no", "pattern", "score", "rank")
        )
        # The source had one price for each pattern, the highest of any segment. Use the user's own.
        segment = self.segment.take(user)
        owner, group, weight = self.members.entries(pattern)
        price = np.bincount(owner, self.prices[segment.take(owner), group] * weight, len(user))
        priced = base.of(score, user) + _with_headroom(
            price, self.scale.take(segment), self._is_rare_pattern.take(pattern)
        )
        reaching = np.flatnonzero(priced >= self.thresholds.take(user))
        kept[rows[reaching]] = True

        # Sort the candidates of users who have too many, best first.
        count_by_user = np.bincount(user[reaching], minlength=1)
        crowded = reaching[count_by_user[user[reaching]] > room]
        crowded = crowded[np.lexsort((rank[crowded], -priced[crowded], user[crowded]))]
        place = places(user[crowded])
        kept[rows[crowded[place >= room]]] = False
        # One step up, since a candidate left out at this very score may come before one that is listed.
        best_left_out = crowded[place == room]
        self.thresholds[user[best_left_out]] = np.nextafter(priced[best_left_out], np.inf)
        return frame.filter(kept)

    def _users_at_risk(
        self, prices: np.ndarray, thresholds: np.ndarray, *, with_headroom: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mark the users for whom an unread candidate could beat the threshold under these prices.

        `prices` is segments x groups. The second result is by pattern: its highest price in a segment where
        it could enter a list, or -inf. A pattern could enter if neither of the two bounds rules it out:

            for each user, and each pattern that is not complete:
                rise = price[pattern] - the price by which the last fetch went
                if last_worth[user] + price[pattern] > threshold[user]
                and the last fetch's threshold[user] + rise > threshold[user]:
                    the user is at risk

        Here both users list items down to 5, and the first read ended at 4.5 for one and at 2 for the other.
        A price of 1 could lift an unread candidate of the first:

        >>> members = Members(np.array([0]), np.array([0]), np.array([1.0]), patterns=2, groups=1)
        >>> last_worth, is_rare = np.array([4.5, 2.0]), np.array([True])
        >>> unread = Unread(members, [np.arange(2)], np.zeros(2, int), np.ones(1), last_worth, is_rare)
        >>> at_risk, prices = unread._users_at_risk(np.array([[1.0]]), np.full(2, 5.0), with_headroom=False)
        >>> at_risk.tolist(), prices.tolist()
        ([True, False], [1.0, -inf])
        """
        at_risk = np.zeros(len(thresholds), dtype=bool)
        highest_price = np.full(self.members.patterns, -np.inf)
        for segment, users in enumerate(self.users):
            # 1. By pattern: its price, and how far that has risen since the last fetch.
            scale = self.scale[segment]
            price = self.members.by_pattern(prices[segment])
            if with_headroom:
                price = _with_headroom(price, scale, self._is_rare_pattern)
            price[self.complete] = -np.inf
            last_price = self.members.by_pattern(self.prices[segment])
            rise = price - _with_headroom(last_price, scale, self._is_rare_pattern)

            # 2. By user with unread candidates and an open slot: the price and the rise that it would take.
            users = users[(self.last_worth[users] > -np.inf) & (thresholds[users] < np.inf)]
            price_needed = thresholds[users] - self.last_worth[users]
            rise_needed = thresholds[users] - self.thresholds[users]

            # 3. Find the users for whom some pattern has both.
            found = _highest_rise_above(price, rise, price_needed) > rise_needed
            at_risk[users] = found

            # 4. Fetch the patterns that have the least price and the least rise that any of them needs.
            if found.any():
                could_enter = (price > price_needed[found].min()) & (rise > rise_needed[found].min())
                highest_price = np.where(could_enter, np.maximum(highest_price, price), highest_price)
        return at_risk, highest_price


def _highest_rise_above(price: np.ndarray, rise: np.ndarray, price_needed: np.ndarray) -> np.ndarray:
    """Return `rise[price > needed].max()` for each needed price, or -inf where no price is that high.

    >>> _highest_rise_above(np.array([1.0, 3.0]), np.array([0.9, 0.2]), np.array([0, 2, 4])).tolist()
    [0.9, 0.2, -inf]
    """
    dearest_first = np.argsort(-price)
    highest_of_first_n = np.concatenate([[-np.inf], np.maximum.accumulate(rise[dearest_first])])
    count_above = np.searchsorted(-price[dearest_first], -price_needed)
    return highest_of_first_n[count_above]


def _with_headroom(prices: np.ndarray, scale: np.ndarray, is_rare: np.ndarray) -> np.ndarray:
    capped_prices = np.clip(prices, 0, HEADROOM_UP_TO_SCALES * scale)
    return prices + HEADROOM_OF_SCALE * scale + HEADROOM_OF_PRICE * capped_prices * is_rare
