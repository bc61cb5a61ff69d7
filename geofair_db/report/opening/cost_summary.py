"""What a repair cost or would cost, in a few figures."""

from collections.abc import Iterator
from dataclasses import dataclass

from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.verdict import NOT_CHECKED, NOT_MET, TOLERATED, PolicyVerdict
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row
from geofair_db.report.wording import amount, name, number, percent, places
from geofair_db.text import counted


@dataclass(frozen=True)
class CostSummary:
    title: str
    # Each is a figure, and the words that follow it.
    figures: list[tuple[str, str]]

    def __str__(self) -> str:
        parts = [f"{figure[0].lower()}{figure[1:]} {meaning}" for figure, meaning in self.figures]
        return f"{self.title}: {'; '.join(parts)}."


def of(data: ReportData, cost: Row | None) -> CostSummary | None:
    """Return the figures of `costs.cost`, if there is a repair and it changes a list."""
    if not cost or "refused" in cost or not cost["lists_changed"]:
        return None
    k = cost.get("k", data.run.k)  # A stored repair may have shorter lists than its parent.
    if data.repair:
        title = "What the new order alone cost" if data.lacks_candidates else "What the repair cost"
        return CostSummary(title, list(_figures(cost, k, is_stored=True)))
    if data.stored_repair:
        title = f"What the repair {name(data.stored_repair.run.run)} gives"
        return CostSummary(title, [_rules_held(data.stored_repair), *_figures(cost, k, is_stored=True)])
    return CostSummary("What a repair would cost", list(_figures(cost, k, is_stored=False)))


def _rules_held(repaired: PolicyVerdict) -> tuple[str, str]:
    statuses = repaired.covered["status"].to_list()
    holding = len(statuses) - statuses.count(NOT_MET) - statuses.count(NOT_CHECKED)
    meaning = "checked rules met" if repaired.narrowed else "rules met"
    if TOLERATED in statuses:
        meaning += f", {statuses.count(TOLERATED):,} within the tolerance"
    return f"{holding:,} of {len(statuses):,}", meaning


def _figures(cost: Row, k: int, *, is_stored: bool) -> Iterator[tuple[str, str]]:
    """Lead with the figures that stay the same when the scores are shifted or scaled."""
    yield from _new_items(cost, k)
    if cost["ndcg"]:
        yield from _accuracy(cost["ndcg"])
    changed = "changed" if is_stored else "would change"
    yield percent(cost["lists_changed"] / cost["users"]), f"of the {counted(cost['users'], 'list')} {changed}"
    if cost["scored_by"] == "score":
        yield from _score_lost(cost)


def _new_items(cost: Row, k: int) -> Iterator[tuple[str, str]]:
    if cost["median_old_rank"] is None:
        yield "No new item", "in any list, only a new order"
        return
    mean = cost["mean_new_items"]
    yield (
        f"{mean:.{places(mean / 100)}f} of {k}",
        f"items new in an average list, and at most {cost['most_new_items']}",
    )
    yield (
        f"Rank {number(cost['median_old_rank'], ',g')}",
        f"was a typical new item's place, and the deepest {cost['deepest_old_rank']:,}",
    )


def _score_lost(cost: Row) -> Iterator[tuple[str, str]]:
    """Give the loss as a share of the plain lists' score if that has a meaning, and else in its own units."""
    shares = [cost["relative_score_loss"], cost["worst_relative_loss"]]
    if cost["has_negative_scores"] or None in shares:
        yield amount(cost["mean_loss"]), "units of predicted relevance lost in an average list"
        yield amount(cost["worst_loss"]), "units for the worst-off user"
    else:
        yield percent(cost["relative_score_loss"]), "less predicted relevance overall"
        yield percent(cost["worst_relative_loss"]), "less for the worst-off user"


def _accuracy(ndcg: NdcgChange) -> Iterator[tuple[str, str]]:
    """Call accuracy higher or lower only if the interval of its change excludes zero."""
    if ndcg.low is None or ndcg.high is None:
        return
    if ndcg.low <= 0 <= ndcg.high:
        yield "No clear change", "in accuracy on test ratings"
    elif ndcg.before:
        direction = "lower" if ndcg.change < 0 else "higher"
        yield percent(abs(ndcg.change / ndcg.before)), f"{direction} accuracy on test ratings"
