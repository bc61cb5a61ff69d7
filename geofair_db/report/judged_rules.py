"""Add to the rules of the verdict what the page shows beside them. No status is decided here."""

from geofair_db.metrics.scope import MEASURES
from geofair_db.metrics.verdict import MET, NOT_CHECKED, NOT_MET, TOLERATED
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, RuleKey, key, side
from geofair_db.report.wording import decimals
from geofair_db.solver.limits import ROUNDING

CSS_CLASSES = {MET: "met", TOLERATED: "tolerated", NOT_MET: "broken", NOT_CHECKED: "unchecked"}


def for_page(data: ReportData) -> list[Row]:
    """Return every rule of the whole policy, the worst first, with these beside the verdict's columns:

    - `measured` is false if the rule has no figures to show.
    - `has_gap` is true if it is broken, or off its limits by more than rounding.
    - `misses` lists the measures in which it is broken.
    - `decimals` is how many to print, and `state` is the CSS class of its status.
    - `before` has its figures before the judged repair, and `repaired` those in the judged run's own repair.
    - `outcome` is what the judged repair stored about it, which says why it was missed.
    """
    if data.verdict is None:
        return []
    measured = data.rules_with_before()
    outcomes = _stored_outcomes(data)
    repaired = data.rules(data.stored_repair.run.run) if data.stored_repair else {}
    rules = []
    for rule in data.verdict.rules.to_dicts():
        figures = measured.get(key(rule))
        rule["measured"] = figures is not None
        rule["state"] = CSS_CLASSES[rule["status"]]
        rule["has_gap"] = rule["measured"] and _has_gap(rule)
        rule["misses"] = _missed_measures(rule)
        rule["decimals"] = _decimals(rule)
        rule["before"] = figures["before"] if figures else None
        rule["repaired"] = repaired.get(key(rule))
        rule["outcome"] = outcomes.get(key(rule))
        rules.append(rule)
    return sorted(rules, key=_order)


def _has_gap(rule: Row) -> bool:
    return rule["status"] == NOT_MET or any(side(rule, measure) for measure in MEASURES)


def _missed_measures(rule: Row) -> list[str]:
    if rule["status"] != NOT_MET:
        return []
    return [each for each in MEASURES if abs(rule[f"disparate_{each}"]) > rule["tolerance"] + ROUNDING]


def _decimals(rule: Row) -> int | None:
    if not rule["measured"]:
        return None
    gaps = [rule[f"disparate_{measure}"] for measure in MEASURES] if rule["has_gap"] else []
    return decimals(rule, gaps)


def _order(rule: Row) -> tuple[float, ...]:
    """Put broken rules first and unchecked ones next, each from the largest gap down.

    Among rules without a gap, those that had furthest to go come first, and a shortfall before an excess.
    """
    by_status = {NOT_MET: 0, NOT_CHECKED: 1}.get(rule["status"], 2)
    if not rule["measured"]:
        return by_status, 0, 0, 0
    gap_now = abs(rule["gap"]) if rule["has_gap"] else 0
    gap_before = (rule["before"] or rule)["gap"]
    # Rounded, so that floating-point error does not order two opposite gaps.
    return by_status, -round(gap_now, 10), -round(abs(gap_before), 10), gap_before


def _stored_outcomes(data: ReportData) -> dict[RuleKey, Row]:
    """Return the judged repair's own outcomes, if it aimed at the very limits that it is judged by."""
    if not data.repair or data.run_row["stale"] or "make_up" in data.options:
        return {}
    if data.repair.policy != data.policy or not data.policy.both_passes:
        return {}
    outcomes = data.query("select * from {ns}.rerank_outcomes where run = ?", data.run.run)
    return {key(outcome): outcome for outcome in outcomes}
