"""Repair a frame or arrays of candidates in one call."""

import warnings
from dataclasses import dataclass
from typing import Any, Unpack

from numpy.typing import ArrayLike

from geofair_db.database import Database
from geofair_db.ingest import Source
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.formats.arrays import Arrays, CandidateMatrix
from geofair_db.onecall.labels import open_labels
from geofair_db.option_help import in_python
from geofair_db.options import explained, with_options_of, with_unpacked_options
from geofair_db.policies import policy_options
from geofair_db.policies.policy_options import RepairOptions
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.reranking import output
from geofair_db.reranking.in_memory_reading import read_run
from geofair_db.reranking.in_memory_source import InMemorySource
from geofair_db.reranking.repairing import repair_run
from geofair_db.reranking.summary import Reranked
from geofair_db.text import counted

DEFAULT_K = 10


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
@with_unpacked_options
def repair(
    candidates: Source | Arrays,
    countries: Source | Database,
    *,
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
    **policy: Unpack[RepairOptions],
) -> Repaired:
    """Re-rank candidates so that each group gets its share, and return the lists with their outcomes.

    A pandas or Polars frame comes back as the same kind of frame, with user_id, item_id, rank and
    model_score, and arrays as users x k ids. Nothing is stored.
    """
    # The order of the rows only sets the ranks. It does not choose between ranks and scores.
    given = policy_options.asked_among({**policy, "order": None if order == "rows" else order})
    options = {"k": DEFAULT_K, "per_segment": segments is not None, **given}
    k = options["k"]
    matrix = CandidateMatrix.of(candidates, user_ids, order)
    with open_labels(countries, segments, ratings) as store:
        run = read_run(store, candidates, matrix, k=k, order=order, min_score=min_score)
        source = InMemorySource(
            store=store,
            rows=run,
            k=k,
            rank_weights=checked(rank_weights),
            traffic=traffic,
            allow_mismatch=allow_mismatch,
        )
        repaired = repair_run(
            source, options, certify=certify, strict=strict, allow_unlabelled=allow_unlabelled
        )
    rows = output.lists_of(repaired, run)
    lists = output.as_array(rows, matrix, k) if matrix else output.as_frame(rows, candidates, run.headers)
    return Repaired(**vars(repaired.summary), lists=lists, notes=run.notes)


@with_options_of(repair)
def rerank(*arguments: Any, **options: Any) -> Any:
    """Return each user's re-ranked top k, as the same kind of frame or as users x k ids.

    A target that is not met brings a warning with the share reached, and so does a recommendation of another
    loss. `repair` gives the outcomes too.
    """
    repaired = repair(*arguments, **options)
    advice = [in_python(repaired.recommendation)] if repaired.recommendation else []
    for sentence in [*repaired.misses(), *advice]:
        warnings.warn(sentence, stacklevel=3)  # The caller is above the decorator's wrapper.
    return repaired.lists


explained(rerank, like=repair)
