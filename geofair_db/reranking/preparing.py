"""Turn candidates and options into what the solver takes: a pool of candidates, and limits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from geofair_db.policies import audit, grouping, policy_options
from geofair_db.policies.policy import Policy
from geofair_db.reranking.scoring import Scoring, decide
from geofair_db.reranking.sources import CandidateSource, ReadPlan
from geofair_db.solver.limits import SLOTS, Limits
from geofair_db.solver.pool import Pool
from geofair_db.solver.repair import repair
from geofair_db.solver.solution import Solution
from geofair_db.store.runs import Run


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A run that is ready for the solver: its policy is checked, and its first candidates are read."""

    parent: Run
    policy: Policy
    limits: Limits
    pool: Pool
    # How items with several countries count, in words.
    coproductions: str
    scoring: Scoring
    # What set the order of the plain lists: "input" or "score".
    ranked_by: str

    @property
    def scored_by(self) -> str:
        return self.scoring.by

    def fit(self) -> Solution:
        """Find the prices, and the lists that they give."""
        return repair(self.pool, self.limits, both_passes=self.policy.both_passes)


@contextmanager
def prepare(
    source: CandidateSource,
    options: Mapping[str, Any],
    *,
    allow_unlabelled: bool,
    holds_zeros: bool | None = None,
) -> Iterator[Prepared]:
    """Yield the candidates ready for a fit, which can read deeper ones until the block ends.

    `options` are those of a policy, with `order`, as `policy_options.asked_among` returns them.
    The candidates themselves decide `holds_zeros`, unless it is given.
    """
    store = source.store
    order = options.get("order")
    policy = policy_options.for_repair(store, source.run, options)
    scoring = decide(source, policy, order, holds_zeros)
    audit.check_policy(store, policy)

    users = source.users(per_segment=policy.per_segment)
    segments = users.segments.unique().sort().to_list() if policy.per_segment else [None]
    groups, coproductions = grouping.read_groups(store, policy.schemes)
    members, pattern_of_profile = grouping.read_members(store, policy.schemes, groups)
    limits = grouping.as_limits(policy, grouping.read_ranges(store, policy), members, groups, segments)

    plan = ReadPlan(
        users=users,
        segment_numbers=grouping.segment_numbers(users.segments, segments),
        pattern_of_profile=pattern_of_profile,
        scored_by_rank=scoring.by == "rank",
        rank_by_score=source.run.score_order == "rising" and order == "score",
    )
    with source.candidates(plan) as candidates:
        pool = Pool(
            candidates,
            limits,
            policy.constraints,
            policy.weights,
            loss=policy.loss,
            holds_zeros=scoring.has_zeros,
        )
        prepared = Prepared(
            parent=source.run,
            policy=policy,
            limits=limits,
            pool=pool,
            coproductions=coproductions,
            scoring=scoring,
            ranked_by="score" if plan.rank_by_score else source.run.ranked_by,
        )
        _check_labelled(source, prepared, allow_unlabelled=allow_unlabelled)
        yield prepared


def _check_labelled(source: CandidateSource, prepared: Prepared, *, allow_unlabelled: bool) -> None:
    """Refuse plain lists whose slots mostly lack a label."""
    plain = prepared.pool.plain
    unlabelled_slots = plain.amounts[SLOTS][:, prepared.limits.held].sum(axis=0)
    shares = (unlabelled_slots / plain.totals[SLOTS].sum()).round(12)
    stored_run = source.run if source.is_stored else None
    for scheme, share in zip(prepared.policy.schemes, shares.tolist(), strict=True):
        audit.check_labelled(source.store, stored_run, scheme, share, allow_unlabelled=allow_unlabelled)
