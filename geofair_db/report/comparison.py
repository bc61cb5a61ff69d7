"""The runs of a file side by side, where it holds more than the lead and the lists that it was made from."""

from collections.abc import Iterable

from geofair_db.report.facts import MEASURES, Facts, Gaps, key
from geofair_db.report.lead import Row
from geofair_db.store.labels import BUILT_IN_BASES

MOST_FAMILIES = 12


def largest(gaps: Gaps, measures: Iterable[str] = MEASURES) -> float | None:
    sizes = [abs(row[f"disparate_{measure}"]) for row in gaps.values() for measure in measures]
    return max(sizes, default=None)


def every_run(facts: Facts) -> Row | None:
    """Return the plain runs and logs under the page's policy, and each repair under its own."""
    if len(facts.runs) <= (2 if facts.repair and not facts.run["parent_changed"] else 1):
        return None
    # With a period, the figures of any other log would be for that period too, or missing.
    runs = [run for run in facts.runs if run["kind"] != "served" or not facts.period or run is facts.run]
    bases = [facts.policy.basis] if facts.is_own or not facts.has_ratings else BUILT_IN_BASES
    plain, repairs, followed = [], [], facts.subject and key(facts.subject)
    for run in runs:
        name = run["run"]
        if run["kind"] == "reranked":
            own = {"schemes": tuple(run["schemes"]), "basis": run["basis"], "per_segment": run["per_segment"]}
            before, now = (facts.gaps(name, before=when, **own) for when in (True, False))
            repairs.append(run | {"before": before, "now": now})
        else:
            # One group is followed through all runs, so that signs compare.
            subject = {basis: followed and facts.gaps(name, basis=basis).get(followed) for basis in bases}
            plain.append(run | {"subject": subject, "largest": largest(facts.gaps(name))})
    return {
        "plain": plain,
        "repairs": sorted(repairs, key=lambda run: (run["parent_run"], run["run"])),
        "accuracy": [facts.accuracy[run["run"]] for run in runs if facts.accuracy and run["users"]],
        "families": _families(facts),
    }


def _families(facts: Facts) -> dict[str, list[tuple[float, float]]]:
    """Return the largest gap and the NDCG of each plain run like the lead, and then of its repairs."""
    aim = facts.policy.scheme, facts.policy.basis, facts.policy.per_segment
    found: dict[str, list[tuple[float, float]]] = {}
    for run in facts.runs:
        score, gap = facts.ndcg(run["run"]), largest(facts.gaps(run["run"]))
        if score is None or gap is None or run["k"] != facts.lead.k:
            continue
        if run["kind"] != "reranked":
            found[run["run"]] = [(gap, score)]
        elif (run["scheme"], run["basis"], run["per_segment"]) == aim and not run["stale"]:
            found.get(run["parent_run"], []).append((gap, score))
    return dict(sorted(found.items(), key=lambda family: -family[1][0][1])[:MOST_FAMILIES])
