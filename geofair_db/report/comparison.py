"""The runs of a file side by side, where it holds more than the lead and the lists that it was made from."""

from collections.abc import Iterable

from geofair_db.report.choice import Row
from geofair_db.report.report_data import MEASURES, Gaps, ReportData, key
from geofair_db.store.labels import BUILT_IN_BASES

MOST_FAMILIES = 12


def largest(gaps: Gaps, measures: Iterable[str] = MEASURES) -> float | None:
    sizes = [abs(row[f"disparate_{measure}"]) for row in gaps.values() for measure in measures]
    return max(sizes, default=None)


def every_run(data: ReportData) -> Row | None:
    """Return the plain runs and logs under the page's policy, and each repair under its own."""
    if len(data.runs) <= (2 if data.repair and not data.run_row["parent_changed"] else 1):
        return None
    # With a period, the figures of any other log would be for that period too, or missing.
    runs = [run for run in data.runs if run["kind"] != "served" or not data.period or run is data.run_row]
    bases = [data.policy.basis] if data.has_own_targets or not data.has_ratings else BUILT_IN_BASES
    plain, repairs, followed = [], [], data.main_rule and key(data.main_rule)
    for run in runs:
        name = run["run"]
        if run["kind"] == "reranked":
            own = {"schemes": tuple(run["schemes"]), "basis": run["basis"], "per_segment": run["per_segment"]}
            before, now = (data.gaps(name, before=when, **own) for when in (True, False))
            repairs.append(run | {"before": before, "now": now})
        else:
            # One group is followed through all runs, so that signs compare.
            subject = {basis: followed and data.gaps(name, basis=basis).get(followed) for basis in bases}
            plain.append(run | {"subject": subject, "largest": largest(data.gaps(name))})
    return {
        "plain": plain,
        "repairs": sorted(repairs, key=lambda run: (run["parent_run"], run["run"])),
        "accuracy": [data.accuracy[run["run"]] for run in runs if data.accuracy and run["users"]],
        "families": _families(data),
    }


def _families(data: ReportData) -> dict[str, list[tuple[float, float]]]:
    """Return the largest gap and the NDCG of each plain run like the lead, and then of its repairs."""
    aim = data.policy.scheme, data.policy.basis, data.policy.per_segment
    found: dict[str, list[tuple[float, float]]] = {}
    for run in data.runs:
        score, gap = data.ndcg(run["run"]), largest(data.gaps(run["run"]))
        if score is None or gap is None or run["k"] != data.run.k:
            continue
        if run["kind"] != "reranked":
            found[run["run"]] = [(gap, score)]
        elif (run["scheme"], run["basis"], run["per_segment"]) == aim and not run["stale"]:
            found.get(run["parent_run"], []).append((gap, score))
    return dict(sorted(found.items(), key=lambda family: -family[1][0][1])[:MOST_FAMILIES])
