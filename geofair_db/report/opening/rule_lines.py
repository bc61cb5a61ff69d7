"""The words for one rule: what it asks, its figures, and why it has its status."""

from geofair_db.metrics.scope import MEASURES
from geofair_db.metrics.verdict import MET, NOT_CHECKED, TOLERATED
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import EXACT_SLACK, Row, side
from geofair_db.report.wording import in_points, percent, points
from geofair_db.solver.statuses import MISSED, OUT_OF_REACH


def describe(data: ReportData, rule: Row) -> dict[str, str]:
    """Return a rule's `title`, its `figures` without a final period, and a `remark` in full sentences.

    `brief` stands for the last two in a long list of rules.
    """
    remarks = []
    if rule["status"] == NOT_CHECKED:
        remarks.append(f"{rule['reason'][0].upper()}{rule['reason'][1:]}.")
    if rule["has_gap"]:
        remarks.append(f"{_gap(rule)}{_explanation(data, rule)}.")
    elif rule["status"] == TOLERATED:
        remarks.append(f"It is within {in_points(EXACT_SLACK)} of its target.")
    if rule["has_gap"] and rule.get("within_chance"):
        margin = max(rule[f"{measure}_margin"] for measure in MEASURES)
        remarks.append(f"That is within chance: the 95% margin is {points(margin)} points.")
    if rule["measured"] and rule["repaired"] and rule["status"] != MET:
        remarks.append(f"The repair gives {_both_shares(rule['repaired'], rule['decimals'])}.")
    brief = [f"{_both_shares(rule, rule['decimals'])}."] if rule["measured"] else []
    if rule["has_gap"] or rule["status"] == NOT_CHECKED:
        brief += remarks
    return {
        "title": data.names.rule(rule),
        "figures": _figures(data, rule),
        "remark": " ".join(remarks),
        "brief": " ".join(brief),
    }


def _figures(data: ReportData, rule: Row) -> str:
    if not rule["measured"]:
        return ""
    slots, exposure = (percent(rule[measure], rule["decimals"]) for measure in MEASURES)
    figures = f"{slots} of slots and {exposure} of exposure"
    if rule["before"] and data.repair and data.repair.lists_changed:
        figures += f" (was {_both_shares(rule['before'], rule['decimals'])})"
    return figures


def _both_shares(row: Row, decimals: int) -> str:
    return " and ".join(percent(row[measure], decimals) for measure in MEASURES)


def _gap(rule: Row) -> str:
    """Return how far a rule is off its limit, such as "Its exposure is 2.0 points under its floor"."""
    in_slots = side(rule, "visibility")
    in_exposure = side(rule, "exposure")
    if in_slots and not in_exposure:
        subject = "Its slots are"
    elif in_exposure and not in_slots:
        subject = "Its exposure is"
    else:
        subject = "It is"
    is_under = rule["gap"] < 0
    limit = "floor" if is_under else "cap"
    if rule["min_share"] == rule["max_share"]:
        limit = "target"
    return f"{subject} {points(rule['gap'])} points {'under' if is_under else 'over'} its {limit}"


def _explanation(data: ReportData, rule: Row) -> str:
    """Return the end of the sentence on a gap: why it is allowed, or why the repair left it."""
    if rule["status"] == TOLERATED:
        if rule["tolerance"] > data.policy.tolerance:
            return ", as near as so few slots allow"
        return f", within the tolerance of {in_points(rule['tolerance'])}"
    outcome = rule["outcome"]
    if not outcome or not outcome["reason"]:
        return ""
    if outcome["status"] == OUT_OF_REACH:
        reason = outcome["reason"].replace(", and pass 2 aims at the same share", "")
        return f", and out of reach: {reason}"
    if outcome["status"] == "adjusted":
        return f": {outcome['reason']}"
    if outcome["status"] != MISSED:
        return ""
    if data.options.get("prices_from"):
        return ": the repair was fitted on other lists"
    return ": the repair came no nearer, though other lists may"
