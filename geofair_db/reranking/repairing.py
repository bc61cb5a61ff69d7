"""The one path of a repair, for stored candidates and for those in memory."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import OutOfReachError
from geofair_db.metrics import ndcg
from geofair_db.reranking import concentration
from geofair_db.reranking.accuracy import ndcg_changes
from geofair_db.reranking.making_up import MakeUp
from geofair_db.reranking.preparing import Prepared, prepare
from geofair_db.reranking.recommending import recommendation
from geofair_db.reranking.reuse import SavedPrices
from geofair_db.reranking.scoring import are_probabilities
from geofair_db.reranking.sources import CandidateSource
from geofair_db.reranking.summary import Reranked
from geofair_db.solver import certificate, held_zeros, statuses
from geofair_db.solver.cost import cost
from geofair_db.solver.limits import SLOTS
from geofair_db.solver.solution import PoolLists, Solution


@dataclass(frozen=True)
class RepairedRun:
    """New lists in the solver's arrays, with their summary. saving.py or output.py makes rows of them."""

    prepared: Prepared
    lists: PoolLists
    summary: Reranked


def repair_run(
    source: CandidateSource,
    options: Mapping[str, Any],
    *,
    make_up: MakeUp | None = None,
    saved_prices: SavedPrices | None = None,
    certify: bool,
    strict: bool,
    allow_unlabelled: bool,
) -> RepairedRun:
    """Re-rank candidates under the options of a policy, and write nothing.

    `make_up` shifts the limits first. `saved_prices` are applied in place of a fit.
    """
    store = source.store
    holds_zeros = saved_prices.record.holds_zeros if saved_prices else None
    with prepare(source, options, allow_unlabelled=allow_unlabelled, holds_zeros=holds_zeros) as prepared:
        plan = make_up.plan(store, prepared, allow_unlabelled=allow_unlabelled) if make_up else None
        if plan:
            prepared = replace(prepared, limits=plan.limits)
        solution = saved_prices.apply(source, prepared) if saved_prices else prepared.fit()
        summary = _summary(source, prepared, solution, certify=certify, fitted=saved_prices is None)
    source.refuse_repeats(prepared.pool)
    if "loss" not in options and prepared.scored_by == "score":
        advice = recommendation(summary, lambda: are_probabilities(source, prepared.policy.protect_top))
        summary = replace(summary, recommendation=advice)
    if plan:
        summary = plan.added_to(summary)
    if strict and summary.misses():
        raise OutOfReachError("\n".join([*summary.misses(), "This is an error, since --strict is on."]))
    if source.is_stored and ndcg.has_test_ratings(store):
        [(change, withheld)] = ndcg_changes(source, prepared, [solution.lists.shown])
        summary = replace(summary, ndcg=change, ndcg_withheld=withheld)
    return RepairedRun(prepared, solution.lists, summary)


def _summary(
    source: CandidateSource, prepared: Prepared, solution: Solution, *, certify: bool, fitted: bool
) -> Reranked:
    pool = prepared.pool
    costs = cost(pool, solution.lists)
    outcomes = _outcomes(prepared, solution, fitted=fitted)
    short_lists = int(np.isinf(pool.score[:, prepared.policy.k - 1]).sum())
    bound = certificate.loss_bound(pool, prepared.limits, solution, costs.fitted_loss) if certify else None
    return Reranked(
        run=None,
        parent_run=prepared.parent.run,
        policy=prepared.policy,
        coproductions=prepared.coproductions,
        scored_by=prepared.scored_by,
        users=prepared.parent.users,
        short_lists=short_lists,
        only_top_k=pool.holds_only_top_k,
        zeros_held=prepared.scoring.has_zeros,
        outcomes=outcomes,
        boosted=concentration.of_boosted_groups(source, prepared, solution.lists, outcomes),
        loss_bound=bound,
        **asdict(costs),
    )


def _outcomes(prepared: Prepared, solution: Solution, *, fitted: bool) -> pl.DataFrame:
    """Return each segment's and group's prices, shares and status."""
    pool = prepared.pool
    admit_price, position_price = solution.prices
    if fitted:
        # A price on a group that is not shown is untested. Left high, it could flood tomorrow's lists.
        is_shown = solution.lists.tally.amounts[SLOTS] > 0
        admit_price = np.where(is_shown, admit_price, np.minimum(admit_price, 0))
        position_price = np.where(is_shown, position_price, 0)
    prices = {
        # Adding 0.0 turns -0.0 into 0.0.
        "admit_price": admit_price + 0.0,
        "position_price": position_price + 0.0,
        "tie_width": pool.tie_width[:, None],
        "tie_slope": pool.tie_slope[:, None],
    }
    return statuses.outcomes(
        prepared.limits,
        prepared.policy.constraints,
        pool.plain,
        solution.lists.tally,
        held_zeros.marked(pool, solution.shortfalls),
        prices,
        both_passes=prepared.policy.both_passes,
        miss_reason=None if fitted else "the prices were fitted on other candidates",
    )
