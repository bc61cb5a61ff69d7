"""The sentences of the page's first screen, which the command prints too.

They word the verdict, and decide nothing. They avoid terms that a manager would not know.
"""

from dataclasses import dataclass

from geofair_db.report.judged_rules import CSS_CLASSES
from geofair_db.report.opening import cautions, cost_summary, headline, rule_lines, summary
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row
from geofair_db.report.wording import by_status
from geofair_db.text import counted, printable

MOST_PRINTED_RULES = 20


@dataclass(frozen=True, kw_only=True)
class Opening:
    # The CSS class of the verdict's box.
    state: str
    headline: str
    # What the verdict leaves out. These sentences stand on its first line.
    qualifications: list[str]
    summary: list[str]
    cautions: list[str]
    # The rules, each with its `title`, its `figures` and a `remark`.
    rules: list[Row]
    cost: cost_summary.CostSummary | None

    def lines(self) -> list[str]:
        """Return what the command prints, but for the cautions. Of many rules, those are the worst."""
        lines = [" ".join([self.headline, *self.qualifications]), " ".join(self.summary)]
        for rule in self.rules[:MOST_PRINTED_RULES]:
            figures = f", {rule['figures']}" if rule["figures"] else ""
            lines.append(f"{rule['title']}: {rule['status']}{figures}. {rule['remark']}".rstrip())
        if len(self.rules) > MOST_PRINTED_RULES:
            others = self.rules[MOST_PRINTED_RULES:]
            lines.append(f"The page has {counted(len(others), 'more rule')}: {by_status(others)}.")
        if self.cost:
            lines.append(str(self.cost))
        return [printable(line) for line in lines if line]


def write(data: ReportData, rules: list[Row], cost: Row | None, other_basis: Row | None) -> Opening:
    """Word the verdict. The arguments come from judged_rules.for_page, costs.cost and groups.other_basis."""
    verdict = data.verdict
    if verdict is None:
        state = "unchecked"
    elif verdict.passed and (verdict.partial or not verdict.coverage.ended):
        state = "partial"
    else:
        state = CSS_CLASSES[verdict.status]
    return Opening(
        state=state,
        headline=headline.headline(data, rules),
        qualifications=verdict.qualifications if verdict else [],
        summary=summary.sentences(data, rules),
        cautions=[printable(caution) for caution in cautions.cautions(data, rules, cost, other_basis)],
        rules=[rule | rule_lines.describe(data, rule) for rule in rules],
        cost=cost_summary.of(data, cost),
    )
