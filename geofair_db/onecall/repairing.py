"""Repair a frame or arrays of candidates in one call."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, ParamSpec

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geofair_db.database import Database
from geofair_db.errors import OutOfReachError
from geofair_db.ingest import Source
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.formats.arrays import Arrays, CandidateMatrix
from geofair_db.onecall.label_lookup import join, labelled
from geofair_db.options import explained
from geofair_db.policies import audit, grouping, policy_options
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.reranking import output, preparing
from geofair_db.reranking.in_memory_run import NAME, Held, hold
from geofair_db.reranking.summary import Reranked
from geofair_db.solver import statuses
from geofair_db.solver.array_candidates import ArrayCandidates
from geofair_db.solver.pool import Pool
from geofair_db.store import runs
from geofair_db.store.store import Store
from geofair_db.text import counted

Options = ParamSpec("Options")


@dataclass(frozen=True, kw_only=True, repr=False)
class Repaired(Reranked):
    """The new lists, with all that a stored re-rank reports but NDCG. `notes` say what was left out."""

    lists: Any
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.notes])

    def _subject(self) -> str:
        return f"The top {self.k} of {counted(self.users, 'user')}"


@explained
def repair(
    candidates: Source | Arrays,
    countries: Source | Database,
    *,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    k: int = 10,
    passes: Literal["visibility", "both"] | None = None,
    tolerance: float | None = None,
    per_segment: bool | None = None,
    protect_top: int | None = None,
    max_changes: int | None = None,
    loss: Literal["score", "relative"] | None = None,
    order: ListOrder | None = None,
    user_ids: ArrayLike | None = None,
    segments: Source | None = None,
    ratings: Source | None = None,
    rank_weights: RankWeights = LOG,
    traffic: Source | None = None,
    min_score: float | None = None,
    certify: bool = False,
    strict: bool = False,
    allow_unlabelled: bool = False,
    allow_mismatch: bool = False,
) -> Repaired:
    """Re-rank candidates so that each group gets its share, and return the lists with their outcomes.

    A pandas or Polars frame comes back as the same kind of frame, with user_id, item_id, rank and
    model_score, and arrays as users x k ids. Nothing is stored.
    """
    per_segment = segments is not None if per_segment is None else per_segment
    asked = policy_options.asked_among(locals() | {"order": None if order == "rows" else order})
    grid = CandidateMatrix.of(candidates, user_ids, order)
    with labelled(countries, segments, ratings) as store:
        held = hold(store, candidates, grid, k=asked["k"], order=order, min_score=min_score)
        ready = _prepared(
            store, held, asked, checked(rank_weights), traffic, allow_unlabelled, allow_mismatch
        )
    result = ready.summary(made := ready.fit(), certify=certify)
    if held.may_repeat:
        _refuse_repeats(held, ready.pool)
    if strict and (missed := statuses.sentences(result.outcomes)):
        raise OutOfReachError("\n".join(missed))
    rows = ready.rows(made.lists)
    spots = held.starts[rows["user_no"].to_numpy()] + rows["parent_rank"].to_numpy() - 1
    scores = pl.lit(None) if held.scores is None else pl.Series(held.scores[spots])
    rows = rows.select(
        "user_id", held.items.gather(spots).alias("item_id"), "rank", model_score=scores.cast(pl.Float64)
    )
    lists = output.as_array(rows, grid, result.k) if grid else output.as_frame(rows, candidates, held.headers)
    return Repaired(**vars(result), lists=lists, notes=held.notes)


def _lists_of(whole: Callable[Options, Repaired]) -> Callable[Options, Any]:
    def rerank(*given: Options.args, **options: Options.kwargs) -> Any:
        """Return each user's re-ranked top k, as the same kind of frame or as users x k ids.

        A target that is not met brings a warning with the share reached. `repair` gives the outcomes too.
        """
        repaired = whole(*given, **options)
        for line in statuses.sentences(repaired.outcomes):
            warnings.warn(line, stacklevel=2)
        return repaired.lists

    vars(rerank)["__signature__"] = inspect.signature(whole).replace(return_annotation=Any)
    return explained(rerank, like=whole)


rerank = _lists_of(repair)


def _prepared(
    store: Store,
    held: Held,
    asked: dict[str, Any],
    rank_weights: str,
    traffic: Source | None,
    allow_unlabelled: bool,
    allow_mismatch: bool,
) -> preparing.Prepared:
    parent = runs.Run(
        run_id=0,
        run=NAME,
        k=asked["k"],
        kind="loaded",
        users=len(held.lengths),
        rows=int(held.lengths.sum()),
        ranked_by="score" if held.by_score else "input",
        score_order=held.score_order,
        rank_weights=rank_weights,
    )
    policy = policy_options.for_repair(store, parent, asked)
    scored_by = preparing.scored_by(
        parent, policy, asked.get("order"), held.scores_below, held.has_score_below
    )
    audit.check_policy(store, policy)
    joined = join(
        store, held, policy.k, per_segment=policy.per_segment, traffic=traffic, allow_mismatch=allow_mismatch
    )
    limits, pattern_of, coproductions = preparing.limits_of(store, policy, joined.segments)
    source = ArrayCandidates(
        user_ids=held.user_ids,
        starts=held.starts,
        lengths=held.lengths,
        scores=held.scores if scored_by == "score" and held.scores is not None else held.scores_of_ranks(),
        items=joined.items,
        patterns=pattern_of.take(joined.profiles),
        segment=grouping.segment_numbers(joined.segments, limits.segments),
        traffic=joined.traffic,
    )
    ready = preparing.Prepared(
        parent=parent,
        policy=policy,
        limits=limits,
        pool=Pool(source, limits, policy.constraints, policy.weights, relative=policy.relative),
        coproductions=coproductions,
        scored_by=scored_by,
        ranked_by=parent.ranked_by,
    )
    ready.check_labelled(store, None, allow_unlabelled=allow_unlabelled)
    return ready


def _refuse_repeats(held: Held, pool: Pool) -> None:
    """Look among the candidates that the fit read, since no other could reach a list."""
    rank = pool.rows(pool.row.ravel())["rank"].to_numpy().reshape(pool.row.shape)
    held.refuse_repeats(rank - 1, pool.score > -np.inf)
