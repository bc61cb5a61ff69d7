"""What a repair cost or would cost, in a few figures."""

from collections.abc import Iterator
from dataclasses import dataclass

from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.verdict import NOT_CHECKED, NOT_MET, TOLERATED, PolicyVerdict
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row
from geofair_db.report.wording import name, percent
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
    if data.repair:
        return CostSummary("What the repair cost", list(_figures(cost, is_stored=True)))
    if data.stored_repair:
        title = f"What the repair {name(data.stored_repair.run.run)} gives"
        return CostSummary(title, [_rules_held(data.stored_repair), *_figures(cost, is_stored=True)])
    return CostSummary("What a repair would cost", list(_figures(cost, is_stored=False)))


def _rules_held(repaired: PolicyVerdict) -> tuple[str, str]:
    statuses = repaired.covered["status"].to_list()
    holding = len(statuses) - statuses.count(NOT_MET) - statuses.count(NOT_CHECKED)
    meaning = "checked rules met" if repaired.narrowed else "rules met"
    if TOLERATED in statuses:
        meaning += f", {statuses.count(TOLERATED):,} within the tolerance"
    return f"{holding:,} of {len(statuses):,}", meaning


def _figures(cost: Row, *, is_stored: bool) -> Iterator[tuple[str, str]]:
    has_scores = cost["scored_by"] == "score"
    if has_scores and cost["relative_score_loss"] is not None:
        yield percent(cost["relative_score_loss"]), "less predicted relevance overall"
    if has_scores and cost["worst_relative_loss"] is not None:
        yield percent(cost["worst_relative_loss"]), "less for the worst-off user"
    elif is_stored:
        yield counted(cost["most_new_items"], "item"), "replaced for the worst-off user"
    if cost["ndcg"]:
        yield from _accuracy(cost["ndcg"])
    changed = "changed" if is_stored else "would change"
    yield percent(cost["lists_changed"] / cost["users"]), f"of the {counted(cost['users'], 'list')} {changed}"


def _accuracy(ndcg: NdcgChange) -> Iterator[tuple[str, str]]:
    """Call accuracy higher or lower only if the interval of its change excludes zero."""
    if ndcg.low is None or ndcg.high is None:
        return
    if ndcg.low <= 0 <= ndcg.high:
        yield "No clear change", "in accuracy on test ratings"
    elif ndcg.before:
        direction = "lower" if ndcg.change < 0 else "higher"
        yield percent(abs(ndcg.change / ndcg.before)), f"{direction} accuracy on test ratings"
