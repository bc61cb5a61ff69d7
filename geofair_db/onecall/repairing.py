"""Repair a frame or arrays of candidates in one call."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar, Unpack, overload

import numpy as np
import polars as pl

from geofair_db.ingest import Source
from geofair_db.ingest.formats.arrays import Arrays
from geofair_db.onecall import inputs
from geofair_db.onecall.call_options import (
    Countries,
    EagerSource,
    Labels,
    Pandas,
    Ratings,
    RepairKeywords,
    RerankKeywords,
    TableOptions,
)
from geofair_db.option_help import in_python
from geofair_db.options import with_short_signature
from geofair_db.reranking import output
from geofair_db.reranking.repairing import repair_run
from geofair_db.reranking.summary import Reranked
from geofair_db.text import counted

Lists = TypeVar("Lists")


@dataclass(frozen=True, kw_only=True, repr=False)
class Repaired(Reranked, Generic[Lists]):
    """The new lists, with all that a stored re-rank reports. `notes` say what was not used."""

    lists: Lists
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([in_python(super().__str__()), *self.notes])

    def __repr__(self) -> str:
        return str(self)

    def _subject(self) -> str:
        return f"The top {self.k} of {counted(self.users, 'user')}"


@overload
def repair(
    candidates: Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[RepairKeywords],
) -> Repaired[Pandas]: ...
@overload
def repair(
    candidates: pl.LazyFrame,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[RepairKeywords],
) -> Repaired[pl.LazyFrame]: ...
@overload
def repair(
    candidates: Arrays,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[RepairKeywords],
) -> Repaired[np.ndarray]: ...
@overload
def repair(
    candidates: EagerSource,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[RepairKeywords],
) -> Repaired[pl.DataFrame]: ...
@with_short_signature(folded=TableOptions)
def repair(
    candidates: Source | Arrays | Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[RepairKeywords],
) -> Repaired[Any]:
    """Re-rank candidates so that each group gets its share, and return the lists with their outcomes.

    By default, the top 10 give each group its share of the items. The scheme is "majority", which sets the
    country with the most items against the rest, or "groups" if those are given. With `test`, the result's
    `ndcg` has NDCG before and after, and a 95% interval for the change.

    In `lists`, a pandas or Polars frame comes back as the same kind of frame, with user_id, item_id, rank
    and model_score, and arrays as users x k ids. Nothing is stored.
    """
    labels = {"countries": countries, "groups": groups, "targets": targets}
    return _repaired(candidates, {**labels, "test": test, **options})


@overload
def rerank(
    candidates: Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[RerankKeywords],
) -> Pandas: ...
@overload
def rerank(
    candidates: pl.LazyFrame,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[RerankKeywords],
) -> pl.LazyFrame: ...
@overload
def rerank(
    candidates: Arrays,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[RerankKeywords],
) -> np.ndarray: ...
@overload
def rerank(
    candidates: EagerSource,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[RerankKeywords],
) -> pl.DataFrame: ...
@with_short_signature(folded=TableOptions)
def rerank(
    candidates: Source | Arrays | Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[RerankKeywords],
) -> Any:
    """Return each user's re-ranked top k, as the same kind of frame or as users x k ids.

    By default, the top 10 give each group its share of the items. The scheme is "majority", which sets the
    country with the most items against the rest, or "groups" if those are given.

    A target that is not met brings a warning with the share reached, and so does a recommendation of another
    loss. `repair` gives the outcomes too, with the cost and notes on what was not used.
    """
    repaired = _repaired(
        candidates, {"countries": countries, "groups": groups, "targets": targets, **options}
    )
    advice = [in_python(repaired.recommendation)] if repaired.recommendation else []
    for sentence in [*repaired.misses(), *advice]:
        warnings.warn(sentence, stacklevel=3)  # The caller is above the decorator's wrapper.
    return repaired.lists


def _repaired(candidates: Any, arguments: dict[str, Any]) -> Repaired[Any]:
    with inputs.opened(candidates, arguments) as given:
        repaired = repair_run(
            given.source,
            given.policy,
            certify=arguments.get("certify", False),
            strict=arguments.get("strict", False),
            allow_unlabelled=arguments.get("allow_unlabelled", False),
        )
        summary = repaired.summary
        if given.scorer:
            [(change, withheld)] = given.scorer.ndcg_changes(repaired.prepared, [repaired.lists.shown])
            summary = replace(summary, ndcg=change, ndcg_withheld=withheld)
    run = given.source.rows
    rows = output.lists_of(repaired, run)
    if given.matrix:
        lists = output.as_array(rows, given.matrix, summary.k)
    else:
        lists = output.as_frame(rows, candidates, run.headers)
    return Repaired(**vars(summary), lists=lists, notes=given.notes)
