"""How a query reads and orders candidates, and the expressions that its steps share."""

import math
from dataclasses import dataclass

from geofair_db.engines.dialects import Dialect
from geofair_db.limits import LOWEST_SCORE
from geofair_db.pricing import ties
from geofair_db.pricing.lists import Rails
from geofair_db.pricing.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Order:
    """What gives a table of candidates its plain order."""

    # Whether -ln(rank) stands in for the score, and whether the candidates' own ranks give the plain order.
    by_rank: bool
    input_order: bool
    numeric_items: bool
    # Rows with a lower score are masked.
    min_score: float | None = None

    @property
    def reads_scores(self) -> bool:
        return not (self.by_rank and self.input_order) or self.min_score is not None

    def plain_order(self, d: Dialect) -> str:
        """Return the order of a user's candidates before any repair."""
        item = (
            "cast(item_id as bigint)"
            if self.numeric_items
            else d.by_bytes.format(f"cast(item_id as {d.text})")
        )
        return f"input_rank nulls first, {item}" if self.input_order else f"score desc, {item}"

    def given(self, d: Dialect, candidates: str) -> str:
        """Return a subquery of the rows and columns that count. A null score is NaN, which sorts first."""
        columns, unmasked = ["candidates.user_id", "candidates.item_id"], ""
        if self.reads_scores:
            score = f"coalesce(cast(candidates.score as {d.double}), {d.number(math.nan)})"
            columns.append(f"{score} as score")
            cut = LOWEST_SCORE if self.min_score is None else self.min_score
            unmasked = f"\n    where {score} >= {d.number(cut)}"
        if self.input_order:
            columns.append("candidates.rank as input_rank")
        return f"(\n    select {', '.join(columns)}\n    from {candidates} as candidates{unmasked}\n)"

    def faults(self, d: Dialect) -> dict[str, str]:
        """Return the tests for rows that a load would refuse, with what to say of their user."""
        faults = {
            "user_id is null or item_id is null": "has a row without an id",
            "count(*) over (partition by user_id, item_id) > 1": "has an item twice",
        }
        if self.reads_scores:
            faults[f"score >= {d.number(math.inf)}"] = "has a score that is null, NaN or infinite"
        if self.input_order:
            faults["input_rank is null"] = "has a row without a rank"
        return faults


@dataclass(frozen=True, kw_only=True)
class Rule(Order):
    """The policy that a query applies, and bounds on its prices."""

    policy: Policy
    # Bounds on the admit price of any item and on the term for ties, and whether that term falls with rank.
    price_range: tuple[float, float] = (0.0, 0.0)
    widest_tie: float = 0.0
    sloped: bool = False
    # About how far a user's scores fall over the first few dozen ranks.
    scale: float = 1.0

    @property
    def rails(self) -> Rails:
        return self.policy.rails

    @property
    def far_apart(self) -> bool:
        """Whether the prices differ by so much that the lowest and the highest say little about any item."""
        return self.price_range[1] - self.price_range[0] > self.scale

    def faults(self, d: Dialect) -> dict[str, str]:
        negative = {
            f"score < 0 and rank > {self.rails.protect_top}": "has a negative score, and the loss is relative"
        }
        return super().faults(d) | (negative if self.policy.relative else {})

    def tie_term(self, width: str, slope: str, key: str) -> str:
        """Return `ties.tie_term` as SQL, for rows with a user_hash and, if it is sloped, a plain_rank."""
        by_user, k = f"{width} * ((user_hash * {key}) % {ties.MODULUS}) / {ties.MODULUS}", self.rails.k
        return f"({by_user} + {slope} * {k} / ({k} + plain_rank))" if self.sloped else by_user


def text_hash(dialect: Dialect, value: str) -> str:
    """Return `ties.text_hashes` as SQL."""
    return dialect.from_hex.format(f"substr(md5(cast({value} as {dialect.text})), 1, {ties.HASH_DIGITS})")


def numbered(source: str, order: str, name: str, within: str = "user_id") -> str:
    """Return a select that adds each row's place among its user's."""
    return f"select *, row_number() over (partition by {within} order by {order}) as {name}\nfrom {source}"
