"""The runs of a file side by side, if it holds more than the judged run and the one that it was made from."""

from collections.abc import Iterable

from geofair_db.metrics.scope import MEASURES
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, Rules, key
from geofair_db.store.labels import BUILT_IN_BASES

MOST_CHARTED_RUNS = 12


def largest_gap(rules: Rules, measures: Iterable[str] = MEASURES) -> float | None:
    sizes = [abs(rule[f"disparate_{measure}"]) for rule in rules.values() for measure in measures]
    return max(sizes, default=None)


def every_run(data: ReportData) -> Row | None:
    """Return the plain runs and logs under the page's policy, and each repair under its own."""
    already_shown = 2 if data.repair and not data.run_row["parent_changed"] else 1
    if len(data.runs) <= already_shown:
        return None
    runs = data.runs
    if data.period:
        # The figures of any other log would be for that period too, or missing.
        runs = [run for run in runs if run["kind"] != "served" or run is data.run_row]
    repairs = [_under_its_own_policy(data, run) for run in runs if run["kind"] == "reranked"]
    return {
        "plain": [_under_the_pages_policy(data, run) for run in runs if run["kind"] != "reranked"],
        "repairs": sorted(repairs, key=lambda run: (run["parent_run"], run["run"])),
        "accuracy": [data.accuracy[run["run"]] for run in runs if data.accuracy and run["users"]],
        "trade_offs": _trade_offs(data),
    }


def _under_its_own_policy(data: ReportData, repair: Row) -> Row:
    own = {
        "schemes": tuple(repair["schemes"]),
        "basis": repair["basis"],
        "per_segment": repair["per_segment"],
    }
    before = data.rules(repair["run"], before=True, **own)
    now = data.rules(repair["run"], before=False, **own)
    return repair | data.new_items[repair["run"]] | {"before": before, "now": now}


def _under_the_pages_policy(data: ReportData, run: Row) -> Row:
    """Add a run's largest gap, and its figures for the page's main rule on each basis.

    One rule is followed through all runs, so that the signs of their gaps can be compared.
    """
    bases = [data.policy.basis] if data.has_own_targets or not data.has_ratings else BUILT_IN_BASES
    main_rule: dict[str, Row | None] = dict.fromkeys(bases)
    if data.main_rule:
        for basis in bases:
            main_rule[basis] = data.rules(run["run"], basis=basis).get(key(data.main_rule))
    return run | {"main_rule": main_rule, "largest_gap": largest_gap(data.rules(run["run"]))}


def _trade_offs(data: ReportData) -> dict[str, list[tuple[float, float]]]:
    """Return (largest gap, NDCG) for each plain run with the page's k, and then for each of its repairs.

    Only up-to-date repairs for the page's policy count. The most accurate plain runs come first.
    """
    page_policy = (data.policy.scheme, data.policy.basis, data.policy.per_segment)
    points: dict[str, list[tuple[float, float]]] = {}
    for run in data.runs:
        ndcg = data.ndcg(run["run"])
        gap = largest_gap(data.rules(run["run"]))
        if ndcg is None or gap is None or run["k"] != data.run.k:
            continue
        if run["kind"] != "reranked":
            points[run["run"]] = [(gap, ndcg)]
            continue
        same_policy = (run["scheme"], run["basis"], run["per_segment"]) == page_policy
        if same_policy and not run["stale"] and run["parent_run"] in points:
            points[run["parent_run"]].append((gap, ndcg))
    most_accurate = sorted(points, key=lambda name: -(data.ndcg(name) or 0))[:MOST_CHARTED_RUNS]
    return {name: points[name] for name in most_accurate}
