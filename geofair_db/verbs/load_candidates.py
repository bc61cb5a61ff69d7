"""Load each user's candidates as a run."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Unpack, cast

import polars as pl
from numpy.typing import ArrayLike

from geofair_db.ingest import Column, ReadOptions, Source, SourceTable, open_source
from geofair_db.ingest.candidates import algorithms, masks
from geofair_db.ingest.candidates.choices import order_of, roles_of
from geofair_db.ingest.candidates.distances import refuse_distances
from geofair_db.ingest.candidates.ranking import ListOrder, Ranker, check_ties
from geofair_db.ingest.candidates.traffic import Traffic, read_traffic
from geofair_db.ingest.candidates.unused import candidate_checks
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.formats.arrays import Arrays, CandidateMatrix
from geofair_db.ingest.ids import matching
from geofair_db.ingest.ordering import by_user
from geofair_db.ingest.table import detached, loading
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.results import Result
from geofair_db.store import lists, runs, weights
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class LoadedRun(Result):
    """One run as it was stored. `short_lists` counts the users with fewer than k candidates.

    `masked` counts the rows that were left out, and `min_score` is the score below which a row is.
    """

    run: str
    k: int
    rows: int
    users: int
    items: int
    short_lists: int
    notes: tuple[str, ...]
    masked: int = 0
    min_score: float | None = None

    def __str__(self) -> str:
        sizes = (
            f"{counted(self.rows, 'candidate')}, {counted(self.users, 'user')}, {counted(self.items, 'item')}"
        )
        lines = [f"Loaded run {quoted(self.run)}: {sizes}, k = {self.k}."]
        if self.short_lists:
            lines.append(f"Fewer than {counted(self.k, 'candidate')}: {counted(self.short_lists, 'user')}.")
        return "\n  ".join([*lines, *self.notes])


@dataclass(frozen=True)
class LoadedCandidates(Result):
    """What was read, and the runs that it became."""

    read: str
    runs: tuple[LoadedRun, ...]

    def __str__(self) -> str:
        return "\n".join([self.read, *map(str, self.runs)])


def load_candidates(
    store: Store,
    source: Source | Arrays | None = None,
    *,
    run: str | None = None,
    k: int = 10,
    user_ids: ArrayLike | None = None,
    user: Column | None = None,
    item: Column | None = None,
    score: Column | None = None,
    rank: Column | None = None,
    algorithm: Column | None = None,
    one_run: bool = False,
    order: ListOrder | None = None,
    min_score: float | None = None,
    rank_weights: RankWeights = LOG,
    traffic: Source | None = None,
    allow_seen: bool = False,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedCandidates:
    """Load a recommender's scored or ranked items for each user, as a run.

    Lists follow the source's ranks, renumbered from 1, or else its scores, highest first, with ties by item
    id. Masked rows are left out. A source with a column of algorithms becomes a run for each, named
    `run_algorithm`, or by the algorithm alone when `run` is not given. In Python the source may be
    `(item_ids, scores)` or a matrix of scores, whose rows are `user_ids` or else count from 0.
    """
    runs.check_k(k)
    rank_weights = checked(rank_weights)
    columns = {"user": user, "item": item, "score": score, "rank": rank, "algorithm": algorithm}
    roles = roles_of(columns, order, min_score, one_run=one_run)
    matrix = CandidateMatrix.of(source, user_ids, order, k)
    source = matrix.frame(order) if matrix else cast(Source | None, source)
    with (
        detached(store, traffic) as traffic,
        loading(store, source, bounded=True) as readable,
        open_source(
            store,
            readable,
            roles,
            layout=layouts.candidates_layout,
            checks=candidate_checks(order),
            **reading,
        ) as table,
    ):
        options = _RunOptions(
            k=k,
            traffic=None if traffic is None else read_traffic(store, traffic),
            order=order_of(table, order),
            asked_order=order,
            min_score=None if min_score is None else float(min_score),
            rank_weights=rank_weights,
            allow_seen=allow_seen,
            allow_mismatch=allow_mismatch,
            replace=replace,
        )
        algorithm_by_run = algorithms.algorithm_by_run(table, run)
        for name in algorithm_by_run:
            runs.check_free(store, name, replace=replace)
        loaded = [
            _load_run(store, name, algorithms.rows_of(table, value), options)
            for name, value in algorithm_by_run.items()
        ]
        return LoadedCandidates(table.read, tuple(loaded))


@dataclass(frozen=True, kw_only=True)
class _RunOptions:
    """What holds for every run of one load."""

    k: int
    order: ListOrder
    # The value of --order, which settles doubts about ties and distances.
    asked_order: ListOrder | None
    min_score: float | None
    rank_weights: str
    traffic: Traffic | None
    allow_seen: bool
    allow_mismatch: bool
    replace: bool


def _load_run(store: Store, name: str, given: SourceTable, options: _RunOptions) -> LoadedRun:
    """Leave out the masked rows, rank and store the others, and check them against the database."""
    k = options.k
    table, min_score, notes = masks.leave_out(given, name, options.min_score)
    run_id = runs.claim(store, name, replace=options.replace)
    ranker = Ranker(name, table, k)
    with closing(by_user(table, options.order)) as blocks:
        lists.append_all(store, run_id, k, ranker.ranked(blocks))
    refuse_distances(table, options.asked_order)
    if options.order == "score":
        top = f"from {store.ns}.geofair_top where run_id = {run_id}"
        deep = f"from {store.ns}.geofair_deep where run_id = {run_id}"
        notes += check_ties(store, name, k, top, deep, settled=options.asked_order is not None)
    stored = runs.Run(
        run_id=run_id,
        run=name,
        k=k,
        kind="loaded",
        users=ranker.users,
        rows=ranker.rows,
        ranked_by="score" if options.order == "score" else "input",
        score_order=ranker.score_order,
        allow_seen=options.allow_seen,
        min_score=min_score,
        rank_weights=options.rank_weights,
    )
    runs.register(store, stored, {"source": table.label, "columns": table.headers, "order": options.order})
    match = matching.check_run(store, run_id, allow_mismatch=options.allow_mismatch)
    notes += _order_notes(ranker, options.order)
    notes += match.notes
    if options.traffic is not None:
        notes += options.traffic.notes
        notes += _save_traffic(store, stored, options.traffic.rows, allow_mismatch=options.allow_mismatch)
    return LoadedRun(
        run=name,
        k=k,
        rows=ranker.rows,
        users=ranker.users,
        items=match.items,
        short_lists=ranker.short_lists,
        notes=tuple(notes),
        masked=given.rows - ranker.rows,
        min_score=min_score,
    )


def _order_notes(ranker: Ranker, order: ListOrder) -> Iterator[str]:
    if ranker.gapped_lists:
        yield (
            f"Closed gaps in the ranks of {counted(ranker.gapped_lists, 'user')}, which moves items up. "
            "If these are the positions at which items were served, use load-log."
        )
    if ranker.score_order == "rising":
        yield f"Scores rise down some lists, which follow the {'rows' if order == 'rows' else 'ranks'}."


def _save_traffic(store: Store, run: runs.Run, traffic: pl.DataFrame, *, allow_mismatch: bool) -> list[str]:
    match = matching.check_traffic(store, run.run_id, traffic["user_id"], allow_mismatch=allow_mismatch)
    missing = weights.save_traffic(store, run, traffic)
    users = f"{missing:,} of {counted(run.users, 'user')}"
    return [
        *match.notes,
        f"Lists are weighed by traffic. With no row there, and so the mean weight: {users}.",
    ]
