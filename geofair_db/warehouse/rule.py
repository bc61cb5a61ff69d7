"""How a query reads and orders candidates, and the expressions that its steps share."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from geofair_db.limits import LOWEST_SCORE
from geofair_db.policies.policy import Policy
from geofair_db.solver import ties
from geofair_db.warehouse.dialects import Dialect

# A number, or the SQL that reads one from a table.
Number = float | str
# Prices that differ by more than this part of the scale of the scores are far apart.
FAR_APART = 1.0


@dataclass(frozen=True, kw_only=True)
class Order:
    """What gives a table of candidates its plain order."""

    # Whether -ln(rank) stands in for the score, and whether the candidates' own ranks give the plain order.
    by_rank: bool
    input_order: bool
    numeric_items: bool
    # Rows with a lower score are masked.
    min_score: Number | None = None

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
            score = f"cast(candidates.score as {d.double})"
            columns.append(f"coalesce({score}, {d.number(math.nan)}) as score")
            cut = LOWEST_SCORE if self.min_score is None else self.min_score
            # Spelt on the bare column, the filter lets a planner see that it keeps most rows.
            unmasked = f"\n    where {score} >= {d.number(cut)} or candidates.score is null"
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
            faults["count(*) over (partition by user_id, input_rank) > 1"] = "has a rank twice"
        return faults


@dataclass(frozen=True, kw_only=True)
class Rule(Order):
    """The policy that a query applies, and bounds on its prices."""

    both_passes: bool
    relative: bool
    per_segment: bool
    k: Number
    protect_top: Number
    # The most new items in a list, or None if that binds nothing.
    newcomers: Number | None
    # A number of heaps, k or more, that round ids such as 100, 200 and 300 fill evenly.
    heaps: Number
    # As SQL, the segment whose prices serve one that has none, or 'plain'.
    fallback: str = "''"
    price_step: Number = 1.0
    # The key, in the term for ties, of an item that no table lists.
    unknown_key: Number = 0
    # Bounds on the admit price of any item and on the term for ties, and whether that term falls with rank.
    lowest: Number = 0.0
    highest: Number = 0.0
    widest_tie: Number = 0.0
    sloped: bool = False
    # Where -ln(rank) is the score, no price lifts a deeper rank into a list.
    deepest: Number = 0
    # Whether the prices differ by so much that the lowest and the highest say little about any item.
    far_apart: bool = False
    # Whether the plain lists are to be counted too.
    counts_plain: bool = False

    @property
    def ranked(self) -> bool:
        """Whether the sorts need each candidate's plain_rank."""
        railed = bool(self.protect_top) or self.newcomers is not None
        return self.by_rank or self.sloped or railed or self.counts_plain

    @classmethod
    def of(cls, policy: Policy, **fields: Any) -> Self:
        """Return the rule of a policy, with no prices yet."""
        k, rails = policy.k, policy.constraints
        return cls(
            both_passes=policy.both_passes,
            relative=policy.relative,
            per_segment=policy.per_segment,
            k=k,
            protect_top=rails.protect_top,
            newcomers=rails.newcomers if rails.limits_newcomers else None,
            heaps=next(n for n in range(k, k + 4) if n % 2 and n % 5),
            **fields,
        )

    def within(self, lowest: float, highest: float, *, widest_tie: float, sloped: bool, scale: float) -> Self:
        """Return the rule for such prices. `scale` is about how far scores fall over a few dozen ranks."""
        # No list is e^20 times as long as k.
        deepest = int(float(self.k) * math.exp(min(highest + widest_tie - lowest, 20))) + 1
        return replace(
            self,
            lowest=lowest,
            highest=highest,
            widest_tie=widest_tie,
            sloped=sloped,
            deepest=deepest,
            far_apart=highest - lowest > FAR_APART * scale,
        )

    def faults(self, d: Dialect) -> dict[str, str]:
        negative = {
            f"score < 0 and rank > {self.protect_top}": "has a negative score, and the loss is relative"
        }
        return super().faults(d) | (negative if self.relative else {})


def text_hash(dialect: Dialect, value: str) -> str:
    """Return `ties.text_hashes` as SQL."""
    return dialect.from_hex.format(f"substr(md5(cast({value} as {dialect.text})), 1, {ties.HASH_DIGITS})")


def numbered(source: str, order: str, name: str, within: str = "user_id") -> str:
    """Return a select that adds each row's place among its user's."""
    return f"select *, row_number() over (partition by {within} order by {order}) as {name}\nfrom {source}"
