"""Re-rank a run so that each group gets its share."""

from collections.abc import Sequence
from dataclasses import asdict
from dataclasses import replace as changed
from datetime import date
from typing import Any, Literal

import numpy as np
import polars as pl

from geofair_db.errors import InputError, OutOfReachError
from geofair_db.metrics import ndcg
from geofair_db.policies import grouping, policy_options, reranks
from geofair_db.reranking import making_up, reuse, stored_candidates
from geofair_db.reranking.preparing import Prepared, prepared
from geofair_db.reranking.summary import Reranked
from geofair_db.solver.limits import MET
from geofair_db.solver.repair import apply
from geofair_db.solver.solution import Solution
from geofair_db.store import runs
from geofair_db.store.store import Store
from geofair_db.text import quoted


def rerank(
    store: Store,
    run: str,
    *,
    into: str | None = None,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    k: int | None = None,
    passes: Literal["visibility", "both"] | None = None,
    tolerance: float | None = None,
    per_segment: bool | None = None,
    protect_top: int | None = None,
    max_changes: int | None = None,
    loss: Literal["score", "relative"] | None = None,
    order: Literal["rank", "score"] | None = None,
    prices_from: str | None = None,
    make_up: str | None = None,
    remaining: float | None = None,
    since: date | str | None = None,
    surface: str | None = None,
    max_shift: float | None = None,
    dry_run: bool = False,
    certify: bool = False,
    strict: bool = False,
    allow_unlabelled: bool = False,
    replace: bool = False,
) -> Reranked:
    """Re-rank a run so that each group gets its share, giving up the least score.

    The defaults are scheme `majority`, basis `items`, the run's k and both passes. With `prices_from`, they
    are the options of that run. With `make_up`, the limits shift so that this log, `since` a date and on one
    `surface` or all, would meet them together with the `remaining` impressions.
    """
    asked = policy_options.asked_among(locals())
    debt = making_up.MakeUp.of(
        make_up, remaining=remaining, since=since, surface=surface, max_shift=max_shift
    )
    if make_up is not None and prices_from is not None:
        raise InputError("--make-up fits new prices, and --prices-from does not. Leave one out.")
    if into is None and not dry_run:
        raise InputError("Name the new run with --into, or pass --dry-run to see the outcome only.")
    if into == run or (into is not None and into == make_up):
        raise InputError(f"--into must differ from {quoted(into)}, whose rows would be lost.")
    with store.reading() if dry_run else store.writing():
        if into is not None and not dry_run:
            runs.check_free(store, into, replace=replace)
        earlier = None if prices_from is None else reranks.find(store, prices_from)
        asked = _as_earlier(asked, *earlier[:2]) if earlier else asked
        with prepared(store, run, asked, allow_unlabelled=allow_unlabelled) as ready:
            plan = debt.plan(store, ready) if debt else None
            if plan:
                ready = changed(ready, limits=plan.limits)
            made = _reused(store, ready, *earlier) if earlier else ready.fit()
            result = ready.summary(made, certify=certify, fitted=not earlier)
        if plan:
            result = plan.added_to(result)
        if strict and (missed := result.misses()):
            raise OutOfReachError("\n".join([*missed, "This is an error, since --strict is on."]))
        scored = ndcg.has_test_ratings(store)
        [(change, withheld)] = ready.ndcg_changes(store, [made.lists.shown]) if scored else [(None, None)]
        if into is not None and not dry_run:
            child = changed(ready.parent, run=into, k=ready.policy.k, kind="reranked", ranked_by="input")
            if earlier and child.min_score is None:
                child = changed(child, min_score=earlier[0].min_score)
            options = asked | ({"prices_from": prices_from} if earlier else debt.options if debt else {})
            tables = {
                "geofair_top": ready.rows(made.lists),
                "geofair_displaced": ready.displaced(made.lists),
                "geofair_outcomes": result.outcomes,
            }
            reranks.write(store, child, _record(store, ready, result), options, tables, overwrite=replace)
    return changed(result, run=None if dry_run else into, ndcg=change, ndcg_withheld=withheld)


def _record(store: Store, ready: Prepared, result: Reranked) -> reranks.Rerank:
    return reranks.Rerank(
        policy=ready.policy,
        parent_run=ready.parent.run,
        parent_run_id=ready.parent.run_id,
        labels_id=reranks.labels_id(store, ready.policy),
        countries=reranks.countries_of(store, ready.limits.groups),
        scored_by=ready.scored_by,
        parent_ranked_by=ready.ranked_by,
        numeric_items=stored_candidates.has_numeric_items(store, ready.parent),
        price_step=ready.pool.price_step,
        lists_changed=result.lists_changed,
        score_loss=result.score_loss,
        plain_score=result.plain_score,
        fitted_loss=result.fitted_loss,
        loss_bound=result.loss_bound,
    )


def _as_earlier(asked: dict[str, Any], run: runs.Run, earlier: reranks.Rerank) -> dict[str, Any]:
    """Take the options of the run whose prices are reused. They are part of what the prices mean."""
    settled = policy_options.asked_among(
        asdict(earlier.policy) | {"scheme": earlier.policy.schemes, "order": earlier.scored_by}
    )
    for name, value in asked.items():
        if (sorted(value) if isinstance(value, list) else value) != settled.get(name):
            raise InputError(
                f"The prices of {quoted(run.run)} were fitted with --{name.replace('_', '-')} "
                f"{quoted(settled.get(name))}, not {quoted(value)}. Leave the option out, or fit new prices."
            )
    # Scores that rise with rank need a decision today, whatever was right on another day.
    if earlier.scored_by == "score" and "order" not in asked:
        del settled["order"]
    return settled


def _reused(
    store: Store, ready: Prepared, run: runs.Run, earlier: reranks.Rerank, outcomes: pl.DataFrame
) -> Solution:
    pool, limits, prices_of = ready.pool, ready.limits, f"The prices of {quoted(run.run)}"
    if ready.scored_by != earlier.scored_by:
        raise InputError(f"{prices_of} are in units of score, and this run has no scores.")
    if run.min_score is not None and stored_candidates.has_score_below(store, ready.parent, run.min_score):
        raise InputError(
            f"{prices_of} take a score below {run.min_score!r} for a mask, and this run has some. "
            "Load it with that number as --min-score."
        )
    today = reranks.countries_of(store, limits.groups)
    if moved := [
        scheme for scheme in ready.policy.schemes if today.get(scheme) != earlier.countries.get(scheme)
    ]:
        raise InputError(
            f"{prices_of} were fitted when the groups of scheme {quoted(moved[0])} held other countries. "
            "Fit new prices: leave out --prices-from."
        )
    columns = (
        "admit_price",
        "position_price",
        "tie_width",
        "tie_slope",
        "visibility_before",
        "exposure_before",
    )
    prices, term, before = np.split(grouping.grids(outcomes, limits.segments, limits.groups, *columns), 3)
    pool.price_step = earlier.price_step
    pool.set_tie_terms(*np.nan_to_num(term).max(axis=2))
    made = apply(pool, limits, np.nan_to_num(prices), both_passes=ready.policy.both_passes)
    plain, priced = reuse.distances(
        limits, pool.plain, made.lists.tally, before[: 1 + ready.policy.both_passes]
    )
    if priced > plain + MET:
        raise InputError(
            f"{prices_of} would leave the lists {priced:.4f} from their targets, "
            f"worse than the {plain:.4f} of no repair. The scale of the scores may have changed. "
            "Fit new prices: leave out --prices-from."
        )
    return made
