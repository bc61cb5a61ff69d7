"""What the templates are told about ids, the order of candidates, and a re-ranking."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from geofair_db.policies.policy import Policy

# A number, or the SQL that reads one from a table.
Number = float | str
# Prices that differ by more than this many times the scale of the scores are far apart.
FAR_APART = 1.0
# Up to this many users, Spark sends the prefilter's cutoffs to every executor.
MOST_BROADCAST = 1_000_000
# No user has e^20 times k candidates, and a larger power could overflow.
_LARGEST_EXPONENT = 20


@dataclass(frozen=True)
class IdTypes:
    """The SQL types in which ids are compared, whatever types the user's tables have."""

    item: str
    user: str


@dataclass(frozen=True, kw_only=True)
class PlainOrder:
    """What puts a user's candidates in order before any repair."""

    # Whether -ln(rank) stands in for the score.
    by_rank: bool
    # Whether the candidates' own ranks give the order. If not, scores do, and then item ids.
    input_order: bool
    numeric_items: bool
    # Rows with a lower score are masked.
    min_score: Number | None = None

    @property
    def reads_scores(self) -> bool:
        """Whether the candidates need a column `score`."""
        ranks_are_enough = self.by_rank and self.input_order
        return not ranks_are_enough or self.min_score is not None


@dataclass(frozen=True, kw_only=True)
class RerankSpec(PlainOrder):
    """The policy that a query applies, and the bounds on its prices that the prefilter needs."""

    both_passes: bool
    relative: bool
    log_odds: bool
    per_segment: bool
    k: int
    protect_top: int
    # The most new items in a list, or None if there is no limit.
    newcomers: int | None
    # As SQL, the segment whose prices serve a segment that has none, or 'plain'.
    fallback: str = "''"
    # Whether no price moves a candidate at exactly 0, or the SQL that reads this from a table as 1 or 0.
    holds_zeros: bool | str = False
    price_step: Number = 1.0
    # The key, in the tie term, of an item that no table lists.
    unknown_key: int = 0
    # The lowest and the highest admit price of any item.
    lowest: Number = 0.0
    highest: Number = 0.0
    # The most that the tie term adds to a score.
    widest_tie: Number = 0.0
    tie_falls_with_rank: bool = False
    # Where -ln(rank) is the score, no price lifts a deeper rank into a list.
    deepest: Number = 0
    # Whether the prices differ by so much that the lowest and the highest say little about any item.
    far_apart: bool = False
    # Whether the shortlist must hold the plain lists too. Spark counts them.
    keeps_plain_lists: bool = False
    # About how many users the query will meet. It changes only Spark's plan.
    users: int = 0

    @classmethod
    def of(cls, policy: Policy, **fields: Any) -> Self:
        """Return the spec of a policy, with no prices yet."""
        constraints = policy.constraints
        return cls(
            both_passes=policy.both_passes,
            relative=policy.relative,
            log_odds=policy.log_odds,
            per_segment=policy.per_segment,
            k=policy.k,
            protect_top=constraints.protect_top,
            newcomers=constraints.newcomers if constraints.limits_newcomers else None,
            **fields,
        )

    @property
    def needs_plain_rank(self) -> bool:
        """Whether the sorts read each candidate's rank in the plain order."""
        has_guard_rails = self.protect_top > 0 or self.newcomers is not None
        return has_guard_rails or self.by_rank or self.tie_falls_with_rank or self.keeps_plain_lists

    @property
    def buckets(self) -> int:
        """The prefilter's number of buckets: k or more, and filled evenly by round ids such as 100 or 200."""
        return next(count for count in range(self.k, self.k + 4) if math.gcd(count, 10) == 1)

    @property
    def broadcast_limit(self) -> int | None:
        """The most cutoffs that Spark is to broadcast, or None if it is to shuffle the candidates."""
        return MOST_BROADCAST if self.users <= MOST_BROADCAST else None

    def with_bounds(
        self, lowest: float, highest: float, *, widest_tie: float, tie_falls_with_rank: bool, scale: float
    ) -> Self:
        """Return the spec for such prices. `scale` is about how far scores fall over a few dozen ranks."""
        largest_lift = highest + widest_tie - lowest
        return replace(
            self,
            lowest=lowest,
            highest=highest,
            widest_tie=widest_tie,
            tie_falls_with_rank=tie_falls_with_rank,
            deepest=int(self.k * math.exp(min(largest_lift, _LARGEST_EXPONENT))) + 1,
            far_apart=highest - lowest > FAR_APART * scale,
        )
