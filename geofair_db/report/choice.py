"""Choose the run that the page judges, and the policy that it is judged by."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from geofair_db.metrics.periods import Period
from geofair_db.metrics.scope import Scope
from geofair_db.policies import audit, reranks
from geofair_db.policies.policy import Policy
from geofair_db.report.rules import Row
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

DEFAULT_SCHEME_AND_BASIS = ("majority", "items")
# A file without runs still has groups to show, under the defaults of any run.
NO_RUN = Run(run_id=0, run="", k=1, kind="loaded", users=0, rows=0, ranked_by="input", score_order="flat")


def default_run(runs: list[Row], asked: Row, ndcg: Callable[[str], float]) -> Row:
    """Return the run to judge if none is named: a repair that fits the options, or else plain lists.

    `runs` are rows of the view `runs`, oldest first. Without any, the result is empty.
    """
    plain = [run for run in runs if run["kind"] in ("loaded", "recommended")]
    preferred = _most_preferred(_fitting_repairs(runs, asked) or plain or runs)
    if not preferred:
        return {}
    # Of models that were trained here the most accurate wins, or a study would open with its last model.
    trained_models = {run["run"] for run in runs if run["kind"] == "recommended"}
    newest_by_model = {run["parent_run"] or run["run"]: run for run in preferred}
    trained = [run for model, run in newest_by_model.items() if model in trained_models]
    newest = preferred[-1]
    if len(trained) > 1 and newest in trained:
        return max(trained, key=lambda run: (ndcg(run["run"]), run["run_id"]))
    return newest


def repair_of(run: Run, runs: list[Row], policy: Policy) -> Row | None:
    """Return the best up-to-date repair of a run for this very policy, if one is stored."""
    wanted = (run.run, policy.k, policy.schemes, policy.basis, policy.per_segment)
    repairs = [
        row
        for row in runs
        if row["kind"] == "reranked"
        and not row["stale"]
        and (row["parent_run"], row["k"], tuple(row["schemes"]), row["basis"], row["per_segment"]) == wanted
    ]
    return _most_preferred(repairs)[-1] if repairs else None


def _fitting_repairs(runs: list[Row], asked: Row) -> list[Row]:
    """Return the repairs that were made for the schemes, basis and segments that were asked for."""
    names = {run["run"] for run in runs}
    schemes = asked.get("scheme", [])
    asked_schemes = {schemes} if isinstance(schemes, str) else set(schemes)

    def fits(repair: Row) -> bool:
        if repair["parent_changed"] and repair["parent_run"] in names:
            return False  # Yesterday's repair must not hide today's lists.
        same_options = all(asked[name] == repair[name] for name in ("basis", "per_segment") if name in asked)
        return same_options and asked_schemes <= set(repair["schemes"])

    return [run for run in runs if run["kind"] == "reranked" and fits(run)]


def _most_preferred(runs: list[Row]) -> list[Row]:
    best = max(map(_preference, runs), default=None)
    return [run for run in runs if _preference(run) == best]


def _preference(run: Row) -> tuple[bool, ...]:
    """Prefer, in this order: up to date, both passes, targets of the user's own, and the default policy."""
    is_default = (run["scheme"], run["basis"]) == DEFAULT_SCHEME_AND_BASIS and not run["per_segment"]
    return not run["stale"], run["passes"] == "both", run["basis"] not in BUILT_IN_BASES, is_default


def scope(store: Store, run: Run, asked: Mapping[str, Any], period: Period) -> Scope:
    """Return what `gate` would check or, if the file has no targets for that, something that it has."""
    schemes = store.rows(f"select distinct scheme from {store.ns}.geofair_groups order by all")
    with_targets = [(scheme, basis) for (scheme,) in schemes for basis in BUILT_IN_BASES]
    with_targets += audit.own_bases(store)
    usual = reranks.policy_for(store, run, asked)
    if with_targets and any((scheme, usual.basis) not in with_targets for scheme in usual.schemes):
        has_default = DEFAULT_SCHEME_AND_BASIS in with_targets
        scheme, basis = DEFAULT_SCHEME_AND_BASIS if has_default else with_targets[0]
        asked = {"scheme": scheme, "basis": basis, **asked}
    found = Scope.of(
        store,
        run,
        scheme=asked.get("scheme"),
        basis=asked.get("basis"),
        per_segment=asked.get("per_segment"),
        period=period,
    )
    # The page draws this tolerance, and prices a repair at it.
    tolerance = asked.get("tolerance", found.policy.tolerance)
    return replace(found, policy=replace(found.policy, tolerance=tolerance))
