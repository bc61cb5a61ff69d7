"""The rule that makes a re-ranked run's lists, and the expressions that its steps share."""

import math
from dataclasses import dataclass, field

from geofair_db.engines.dialects import Dialect
from geofair_db.rerank import ties
from geofair_db.rerank.lists import Rails


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What the steps around the prices need to know of a run."""

    rails: Rails = field(default_factory=lambda: Rails(10))
    both_passes: bool = True
    # Whether -ln(rank) stands in for the score, and whether the candidates' own ranks give the plain order.
    by_rank: bool
    input_order: bool
    numeric_items: bool
    # Bounds on the admit price of any item, and on the term that parts ties.
    price_range: tuple[float, float] = (0.0, 0.0)
    widest_tie: float = 0.0
    # About how far a user's scores fall over the first few dozen ranks.
    scale: float = 1.0

    @property
    def far_apart(self) -> bool:
        """Whether the prices differ by so much that the lowest and the highest say little about any item."""
        return self.price_range[1] - self.price_range[0] > self.scale

    @property
    def reads_scores(self) -> bool:
        return not (self.by_rank and self.input_order)

    def plain_order(self, d: Dialect) -> str:
        """Return the order of a user's candidates before any repair."""
        item = (
            "cast(item_id as bigint)"
            if self.numeric_items
            else d.by_bytes.format(f"cast(item_id as {d.text})")
        )
        return f"input_rank nulls first, {item}" if self.input_order else f"score desc, {item}"

    def given(self, d: Dialect, candidates: str) -> str:
        """Return a subquery of the columns that the rule reads. A null score is NaN, which sorts first."""
        columns = ["candidates.user_id", "candidates.item_id"]
        if self.reads_scores:
            columns.append(f"coalesce(cast(candidates.score as {d.double}), {d.number(math.nan)}) as score")
        if self.input_order:
            columns.append("candidates.rank as input_rank")
        return f"(\n    select {', '.join(columns)}\n    from {candidates} as candidates\n)"


def text_hash(dialect: Dialect, value: str) -> str:
    """Return `ties.text_hashes` as SQL."""
    return dialect.from_hex.format(f"substr(md5(cast({value} as {dialect.text})), 1, {ties.HASH_DIGITS})")


def numbered(source: str, order: str, name: str, within: str = "user_id") -> str:
    """Return a select that adds each row's place among its user's."""
    return f"select *, row_number() over (partition by {within} order by {order}) as {name}\nfrom {source}"
