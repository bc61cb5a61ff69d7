"""Choose the run that leads the page, and the policy that it is judged by."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from geofair_db.policies import audit, reranks
from geofair_db.policies.policy import Policy
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

Row = dict[str, Any]
USUAL = ("majority", "items")
# A file without runs still has groups to show, under the defaults of any run.
NO_RUN = Run(run_id=0, run="", k=1, kind="loaded", users=0, rows=0, ranked_by="input", score_order="flat")


def choose(runs: list[Row], name: str | None, asked: Row, ndcg: Callable[[str], float]) -> Row:
    """Return one of `runs`, oldest first: `name` or its repair, or else the best. Without runs, it is empty.

    A repair leads if one fits the request. Of models that were trained here the most accurate leads, so that
    a study does not open with whichever came last.
    """
    by_name, schemes = {run["run"]: run for run in runs}, asked.get("scheme", [])
    if name is not None and by_name[name]["kind"] == "reranked":
        return by_name[name]
    fitting = [
        run
        for run in runs
        if run["kind"] == "reranked"
        and name in (None, run["parent_run"])
        and {*([schemes] if isinstance(schemes, str) else schemes)} <= {*run["schemes"]}
        and all(asked.get(option, run[option]) == run[option] for option in ("basis", "per_segment"))
        # Yesterday's repair must not hide today's lists.
        and not (run["parent_changed"] and run["parent_run"] in by_name)
    ]
    plain = [run for run in runs if run["kind"] in ("loaded", "recommended")]
    pool = fitting or ([by_name[name]] if name is not None else plain or runs)
    best = max(map(_merit, pool), default=None)
    equals = {run["parent_run"] or run["run"]: run for run in pool if _merit(run) == best}
    newest = sorted(equals, key=lambda model: -equals[model]["run_id"])
    trained = [model for model in newest if by_name.get(model, {}).get("kind") == "recommended"]
    if len(trained) > 1 and trained[0] == newest[0]:
        return equals[max(trained, key=lambda model: ndcg(equals[model]["run"]))]
    return equals[newest[0]] if newest else {}


def _merit(run: Row) -> tuple[bool, ...]:
    """Prefer, in this order: up to date, both passes, targets of the user's own, and the usual policy."""
    usual = (run["scheme"], run["basis"]) == USUAL and not run["per_segment"]
    return not run["stale"], run["passes"] == "both", run["basis"] not in BUILT_IN_BASES, usual


def policy(store: Store, run: Run, asked: Mapping[str, Any]) -> Policy:
    """Return the policy that `gate` would take or, if the file cannot serve that, the nearest it can."""
    schemes = store.rows(f"select distinct scheme from {store.ns}.geofair_groups order by all")
    by_segment = {(name, basis): False for (name,) in schemes for basis in BUILT_IN_BASES}
    by_segment |= audit.own_bases(store)
    found = reranks.policy_for(store, run, asked)
    if by_segment and any((scheme, found.basis) not in by_segment for scheme in found.schemes):
        scheme, basis = USUAL if USUAL in by_segment else next(iter(by_segment))
        found = reranks.policy_for(store, run, {"scheme": scheme, "basis": basis, **asked})
    # Targets that name segments need no flag here.
    if any(by_segment.get((scheme, found.basis)) for scheme in found.schemes):
        found = replace(found, per_segment=True)
    audit.check_policy(store, found, served=run.kind == "served")
    return found
