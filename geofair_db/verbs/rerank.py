"""Re-rank a run so that each group gets its share."""

from dataclasses import asdict
from dataclasses import replace as changed
from typing import Literal

import numpy as np
import polars as pl

from geofair_db.errors import InputError, OutOfReachError
from geofair_db.rerank import certificate, outcome, reuse
from geofair_db.rerank.fit import Fit, fit
from geofair_db.store import candidates, ndcg, policies, repairs, reranks, runs
from geofair_db.store.repairs import Repair, Request
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.verbs.rerank_summary import Reranked, shortfalls


def rerank(
    store: Store,
    run: str,
    *,
    into: str | None = None,
    scheme: str | None = None,
    basis: str | None = None,
    k: int | None = None,
    passes: Literal["visibility", "both"] | None = None,
    tolerance: float | None = None,
    per_segment: bool | None = None,
    protect_top: int | None = None,
    max_changes: int | None = None,
    order: Literal["rank", "score"] | None = None,
    prices_from: str | None = None,
    dry_run: bool = False,
    certify: bool = False,
    strict: bool = False,
    allow_unlabelled: bool = False,
    replace: bool = False,
) -> Reranked:
    """Re-rank a run so that each group gets its share, giving up the least score.

    The defaults are scheme `majority`, basis `items`, the run's k and both passes. With `prices_from`, they
    are the options of that run.
    """
    request = Request.among(locals())
    if into is None and not dry_run:
        raise InputError("Name the new run with --into, or pass --dry-run to see the outcome only.")
    if into == run:
        raise InputError(f"--into must differ from {quoted(run)}, whose candidates would be lost.")
    with store.reading() if dry_run else store.writing():
        if into is not None and not dry_run:
            runs.check_free(store, into, replace=replace)
        earlier = None if prices_from is None else reranks.find(store, prices_from)
        if earlier:
            request = _as_earlier(request, *earlier[:2])
        with repairs.prepared(store, run, request, allow_unlabelled=allow_unlabelled) as repair:
            stage = repair.stage
            found = _reuse(repair, *earlier) if earlier else fit(stage, stage.policy)
            outcomes = outcome.outcomes(stage, found, fitted=not earlier)
            if strict and (missed := shortfalls(outcomes)):
                raise OutOfReachError("\n".join([*missed, "Nothing was written, since --strict is on."]))
            lists, displaced = repair.lists(found.lists), repair.displaced(found.lists)
            cost = outcome.cost(stage, found.lists)
            change, withheld = _ndcg_change(store, repair, lists)
            bound = certificate.loss_bound(stage, found) if certify else None
        rule = _rule(store, repair, request, cost, bound)
        if into is not None and not dry_run:
            made = changed(
                repair.parent, run=into, k=stage.policy.rails.k, kind="reranked", ranked_by="input"
            )
            options = {name: value for name, value in asdict(request).items() if value is not None}
            options |= {"prices_from": prices_from} if earlier else {}
            reranks.write(
                store,
                made,
                rule,
                options,
                lists=lists,
                displaced=displaced,
                outcomes=outcomes,
                overwrite=replace,
            )
    return Reranked(
        run=None if dry_run else into,
        parent_run=run,
        scheme=repair.scheme,
        basis=repair.basis,
        coproductions=repair.coproductions,
        k=stage.policy.rails.k,
        scored_by=repair.scored_by,
        users=repair.parent.users,
        short_lists=int(np.isinf(stage.pool.score[:, stage.policy.rails.k - 1]).sum()),
        outcomes=outcomes,
        **asdict(cost),
        loss_bound=bound,
        ndcg=change,
        ndcg_withheld=withheld,
    )


def _rule(
    store: Store, repair: Repair, request: Request, cost: outcome.Cost, bound: float | None
) -> reranks.Rerank:
    policy = repair.stage.policy
    return reranks.Rerank(
        parent_run=repair.parent.run,
        parent_run_id=repair.parent.run_id,
        scheme=repair.scheme,
        basis=repair.basis,
        per_segment=bool(request.per_segment),
        labels_id=repair.labels_id,
        passes=request.passes or "both",
        scored_by=repair.scored_by,
        parent_ranked_by=repair.ranked_by,
        numeric_items=candidates.has_numeric_items(store, repair.parent),
        protect_top=policy.rails.protect_top,
        max_changes=policy.rails.max_changes,
        tolerance=policy.tolerance,
        price_step=repair.stage.market.price_step,
        loss_bound=bound,
        **asdict(cost),
    )


def _ndcg_change(
    store: Store, repair: Repair, lists: pl.DataFrame
) -> tuple[ndcg.NdcgChange | None, str | None]:
    k = repair.stage.policy.rails.k
    return ndcg.unsaved_changes(store, repair.parent, k, repair.plain_lists(), [lists])[0]


def _as_earlier(request: Request, run: runs.Run, rule: reranks.Rerank) -> Request:
    """Take the options of the run whose prices are reused. They are part of what the prices mean."""
    settled = {name: value for name, value in asdict(rule).items() if hasattr(request, name)}
    settled |= {"k": run.k, "order": rule.scored_by}
    for name, value in settled.items():
        if getattr(request, name) not in (None, value):
            option = "--" + name.replace("_", "-")
            raise InputError(
                f"The prices of {quoted(run.run)} were fitted with {option} {quoted(value)}, "
                f"not {quoted(getattr(request, name))}. Leave the option out, or fit new prices."
            )
    # Scores that rise with rank need a decision today, whatever was right on another day.
    settled["order"] = "rank" if rule.scored_by == "rank" else request.order
    return changed(request, **settled)


def _reuse(repair: Repair, run: runs.Run, rule: reranks.Rerank, outcomes: pl.DataFrame) -> Fit:
    stage, policy = repair.stage, repair.stage.policy
    if repair.scored_by != rule.scored_by:
        raise InputError(
            f"The prices of {quoted(run.run)} are in units of score, and this run has no scores."
        )
    columns = "admit_price", "position_price", "tie_width", "visibility_before", "exposure_before"
    admit, position, width, *before = policies.grids(outcomes, policy.segments, policy.groups, *columns)
    stage.adopt(rule.price_step, np.nan_to_num(width).max(axis=1))
    found = reuse.apply_prices(stage, np.nan_to_num(admit), np.nan_to_num(position))
    plain, priced = reuse.distances(stage, found.lists, before[: 1 + policy.both_passes])
    if priced > plain + outcome.MET:
        raise InputError(
            f"The prices of {quoted(run.run)} would leave the lists {priced:.4f} from their targets, "
            f"worse than the {plain:.4f} of no repair. The scale of the scores may have changed. "
            "Fit new prices: leave out --prices-from. Nothing was written."
        )
    return found
