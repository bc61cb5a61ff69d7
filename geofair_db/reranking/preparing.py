"""Set a stored run before the re-ranker, and turn its columns back into rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.policies import audit, grouping, policy_options
from geofair_db.policies.policy import Policy
from geofair_db.reranking import stored_candidates
from geofair_db.reranking.summary import Reranked
from geofair_db.solver import certificate, statuses
from geofair_db.solver.cost import cost
from geofair_db.solver.limits import SLOTS, Limits
from geofair_db.solver.pool import Pool
from geofair_db.solver.repair import repair
from geofair_db.solver.solution import PoolLists, Solution
from geofair_db.store import memory, runs, weights
from geofair_db.store.store import Store
from geofair_db.text import quoted

# Below this many candidates DuckDB's cache stays small by itself.
LARGE_RUN = 20_000_000
# Above it, most are read once, and a larger cache would only cost the time to fill it.
CACHE_MEBIBYTES = 256
# The steps of the usual frontier. More are scored in turns, so that memory does not grow with them.
SCORED_AT_ONCE = 11


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A run with its first candidates read."""

    parent: runs.Run
    policy: Policy
    limits: Limits
    pool: Pool
    coproductions: str
    scored_by: str
    ranked_by: str

    def check_labelled(self, store: Store, run: runs.Run | None, *, allow_unlabelled: bool) -> None:
        """Refuse plain lists whose slots mostly lack a label. `run` is None if they are not stored."""
        plain = self.pool.plain
        unknown = plain.amounts[SLOTS][:, self.limits.held].sum(axis=0) / plain.totals[SLOTS].sum()
        for scheme, share in zip(self.policy.schemes, unknown.round(12).tolist(), strict=True):
            audit.check_labelled(store, run, scheme, share, allow_unlabelled=allow_unlabelled)

    def fit(self) -> Solution:
        """Find the prices."""
        return repair(self.pool, self.limits, both_passes=self.policy.both_passes)

    def summary(self, made: Solution, *, certify: bool, fitted: bool = True) -> Reranked:
        """Return the outcome of a repair, as of one that is not stored. Its prices may be from elsewhere."""
        pool, policy, bill = self.pool, self.policy, cost(self.pool, made.lists)
        # A price on a group that is not shown is untested. Left high, it could flood tomorrow's lists.
        kept = (made.lists.tally.amounts[SLOTS] > 0) | (not fitted)
        prices = {
            "admit_price": np.where(kept, made.prices[0], np.minimum(made.prices[0], 0)) + 0.0,
            "position_price": np.where(kept, made.prices[1], 0) + 0.0,
            "tie_width": pool.tie_width[:, None],
            "tie_slope": pool.tie_slope[:, None],
        }
        outcomes = statuses.outcomes(
            self.limits,
            policy.constraints,
            pool.plain,
            made.lists.tally,
            made.shortfalls,
            prices,
            both_passes=policy.both_passes,
            miss_reason=None if fitted else "the prices were fitted on other candidates",
        )
        return Reranked(
            run=None,
            parent_run=self.parent.run,
            policy=policy,
            coproductions=self.coproductions,
            scored_by=self.scored_by,
            users=self.parent.users,
            short_lists=int(np.isinf(pool.score[:, policy.k - 1]).sum()),
            outcomes=outcomes,
            **asdict(bill),
            loss_bound=certificate.loss_bound(pool, self.limits, made, bill.fitted_loss) if certify else None,
        )

    def ndcg_changes(
        self, store: Store, shown: Sequence[np.ndarray]
    ) -> list[tuple[NdcgChange | None, str | None]]:
        """Return the change in NDCG of each `PoolLists.shown`, or the reason why it is withheld."""
        plain, users, items = (
            PoolLists.plain(self.pool).shown,
            self.pool.source.user_ids,
            self.pool.rows(slice(None)),
        )
        some = ([plain, *shown[at : at + SCORED_AT_ONCE]] for at in range(0, len(shown), SCORED_AT_ONCE))
        return [
            change
            for lists in some
            for change in ndcg.unsaved_changes(store, self.parent, users, items["item_id"], lists)
        ]

    def rows(self, lists: PoolLists) -> pl.DataFrame:
        """Return lists in the columns of geofair_top."""
        user, place = np.divmod(
            spots := np.flatnonzero(lists.score > -np.inf).astype(np.int32), self.policy.k
        )
        return self._rows(lists, spots).hstack([pl.Series("user_no", user), pl.Series("rank", place + 1)])

    def displaced(self, lists: PoolLists) -> pl.DataFrame:
        """Return the items of the plain lists that these leave out."""
        k = self.policy.k
        left_out = np.ones((len(lists.column), k + 1), dtype=bool)
        np.put_along_axis(left_out, np.minimum(lists.column, k), False, axis=1)
        return self._rows(PoolLists.plain(self.pool), np.flatnonzero(left_out[:, :k]))

    def _rows(self, lists: PoolLists, spots: np.ndarray) -> pl.DataFrame:
        rows = self.pool.rows(lists.row.take(spots)).to_dict()
        rows["parent_rank"] = rows.pop("rank")
        rows["user_id"] = self.pool.source.user_ids.gather(spots // self.policy.k)
        if self.scored_by == "score":
            rows["model_score"] = pl.Series(lists.score.take(spots))
        return pl.DataFrame(rows)


@contextmanager
def prepared(
    store: Store, run: str, asked: Mapping[str, Any], *, allow_unlabelled: bool
) -> Iterator[Prepared]:
    """Check what was asked for, and yield the run ready for a fit. Use it inside a verb."""
    parent = runs.find(store, run)
    policy = policy_options.for_repair(store, parent, asked)
    looks = (
        partial(stored_candidates.scores_below, store, parent),
        partial(stored_candidates.has_score_below, store, parent),
    )
    scores = scored_by(parent, policy, asked.get("order"), *looks)
    audit.check_policy(store, policy)
    users = stored_candidates.read_users(store, parent, per_segment=policy.per_segment)
    traffic = weights.traffic(store, parent)
    if policy.per_segment and traffic is not None:
        weights.check_segments(store, parent)
    limits, pattern_of, coproductions = limits_of(store, policy, users["segment"])
    by_score = parent.score_order == "rising" and asked.get("order") == "score"
    with (
        memory.bounded(store, memory.BASE_MEBIBYTES if by_score else CACHE_MEBIBYTES)
        if parent.rows > LARGE_RUN
        else nullcontext(),
        stored_candidates.ranked_rows(store, parent, by_score=by_score) as rows,
    ):
        source = stored_candidates.StoredCandidates(
            store=store,
            run=parent,
            rows=rows,
            user_ids=users["user_id"],
            segment=grouping.segment_numbers(users["segment"], limits.segments),
            traffic=traffic,
            pattern_of_profile=pattern_of,
            by_rank=scores == "rank",
        )
        ready = Prepared(
            parent=parent,
            policy=policy,
            limits=limits,
            pool=Pool(source, limits, policy.constraints, policy.weights, relative=policy.relative),
            coproductions=coproductions,
            scored_by=scores,
            ranked_by="score" if by_score else parent.ranked_by,
        )
        ready.check_labelled(store, parent, allow_unlabelled=allow_unlabelled)
        yield ready


def limits_of(store: Store, policy: Policy, segment_of_user: pl.Series) -> tuple[Limits, np.ndarray, str]:
    """Return a policy's limits, the pattern of each profile, and the rules for co-productions."""
    segments = segment_of_user.unique().sort().to_list() if policy.per_segment else [None]
    groups, coproductions = grouping.read_groups(store, policy.schemes)
    members, pattern_of = grouping.read_members(store, policy.schemes, groups)
    limits = grouping.as_limits(policy, grouping.read_ranges(store, policy), members, groups, segments)
    return limits, pattern_of, coproductions


def scored_by(
    parent: runs.Run,
    policy: Policy,
    order: str | None,
    scores_below: Callable[[int], tuple[bool, int]],
    has_score_below: Callable[[float, int], bool],
) -> str:
    """Say whether prices are added to the model's scores or to -ln(rank). Protected scores have no say."""
    varies, rise = (parent.score_order != "flat", 0) if order else scores_below(policy.protect_top)
    if rise and parent.kind == "reranked":
        raise InputError(
            f"Run {quoted(parent.run)} is itself re-ranked, and has only k items a user. "
            "Re-rank its parent, or pass --order rank to reorder these lists."
        )
    if rise:
        picks = (
            f"If the ranks above {rise} hold editors' picks, pass --protect-top {rise - 1}. Otherwise pass"
        )
        raise InputError(
            f"In run {quoted(parent.run)} scores rise with rank, so the two disagree on what is best. "
            f"{picks if rise <= policy.k else 'Pass'} --order rank to keep the ranks and ignore the scores, "
            "or --order score if higher is better."
        )
    by = (order or "score") if varies else "rank"
    if policy.relative and (by == "rank" or has_score_below(0, policy.protect_top * (not order))):
        has = "is re-ranked by its ranks" if by == "rank" else "has negative scores"
        raise InputError(
            f"--loss relative divides by each user's best score, and run {quoted(parent.run)} {has}. "
            "Use it with probabilities, ratings or counts."
        )
    return by
