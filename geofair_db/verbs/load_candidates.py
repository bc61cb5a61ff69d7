"""Load each user's candidates as a run."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from typing import Unpack, cast, get_args

import polars as pl
from numpy.typing import ArrayLike

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source, SourceTable, open_source
from geofair_db.ingest.candidates import masks
from geofair_db.ingest.candidates.choices import order_of, roles_of
from geofair_db.ingest.candidates.ranking import ListOrder, Ranker, check_ties
from geofair_db.ingest.candidates.traffic import read_traffic
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.formats.arrays import Arrays, CandidateMatrix
from geofair_db.ingest.ids import matching
from geofair_db.ingest.ordering import by_user
from geofair_db.ingest.table import detached, loading
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.results import Result
from geofair_db.store import ids, lists, memory, runs, weights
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
    """Load each user's candidates as a run.

    Lists follow the source's ranks, renumbered from 1, or else its scores, highest first, with ties by item
    id. Masked rows are left out. A source with a column of algorithms becomes a run for each, named
    `run_algorithm`, or by the algorithm alone when `run` is not given. In Python the source may be
    `(item_ids, scores)` or a matrix of scores, whose rows are `user_ids` or else count from 0.
    """
    runs.check_k(k)
    rank_weights = checked(rank_weights)
    columns = {"user": user, "item": item, "score": score, "rank": rank, "algorithm": algorithm}
    roles = roles_of(columns, order, min_score, one_run=one_run)
    source = (
        grid.frame(order)
        if (grid := CandidateMatrix.of(source, user_ids, order))
        else cast(Source | None, source)
    )
    with (
        detached(store, traffic) as traffic,
        loading(store, source) as readable,
        memory.bounded(store),
        open_source(store, readable, roles, layout=layouts.candidates_layout, **reading) as table,
    ):
        visits = None if traffic is None else read_traffic(store, traffic)
        by, algorithms = order_of(table, order), _algorithms(table, run)
        for name in algorithms:
            runs.check_free(store, name, replace=replace)
        loaded = []
        for name, value in algorithms.items():
            given = table if value is None else _share(table, value)
            rows, cut, notes = masks.leave_out(given, name, None if min_score is None else float(min_score))
            run_id, ranker = runs.claim(store, name, replace=replace), Ranker(name, rows, k)
            with closing(by_user(rows, by)) as groups:
                lists.append_all(store, run_id, k, ranker.ranked(groups))
            if by == "score":
                bands = (
                    f"from {store.ns}.geofair_{band} where run_id = {run_id}" for band in ("top", "deep")
                )
                notes += check_ties(store, name, k, *bands, settled=bool(order))
            stored = runs.Run(
                run_id=run_id,
                run=name,
                k=k,
                kind="loaded",
                users=ranker.users,
                rows=ranker.rows,
                ranked_by="score" if by == "score" else "input",
                score_order=ranker.score_order,
                allow_seen=allow_seen,
                min_score=cut,
                rank_weights=rank_weights,
            )
            runs.register(store, stored, {"source": table.label, "columns": table.headers, "order": by})
            match = matching.check_run(store, run_id, allow_mismatch=allow_mismatch)
            notes += [*_order_notes(ranker, by), *match.notes, *_weigh(store, stored, visits, allow_mismatch)]
            sizes = (ranker.rows, ranker.users, match.items, ranker.short_lists)
            loaded.append(LoadedRun(name, k, *sizes, tuple(notes), given.rows - ranker.rows, cut))
        return LoadedCandidates(table.read, tuple(loaded))


def _algorithms(table: SourceTable, run: str | None) -> dict[str, str | None]:
    """Return the algorithm of each run by the run's name, or None for a run of all rows."""
    names = pl.col("algorithm").unique().head(limits.MAX_RUNS_PER_LOAD + 1).implode()
    found = table.values(names)[0] if "algorithm" in table else []
    if len(found) > limits.MAX_RUNS_PER_LOAD:
        raise InputError(
            f"Column {quoted(table.headers['algorithm'])} names more than {limits.MAX_RUNS_PER_LOAD} "
            "algorithms, the limit for one load. Pass --one-run if it does not tell runs apart."
        )
    if run is None and not found:
        raise InputError("Name the run with --run.")
    if len(found) < 2:
        return {found.pop() if run is None else run: None}
    return {name if run is None else f"{run}_{name}": name for name in sorted(found)}


def _share(table: SourceTable, algorithm: str) -> SourceTable:
    """Return one algorithm's rows. Its ids are integers if they can be, whatever the others' are."""
    own = dataclasses.replace(table, lazy=table.lazy.filter(algorithm=algorithm).drop("algorithm"))
    text = [name for name in get_args(ids.IdColumn) if own.lazy.collect_schema()[name] == pl.String]
    again = [
        pl.col(name).cast(pl.Int64, strict=False).cast(pl.String).eq_missing(pl.col(name)) for name in text
    ]
    rows, *plain = own.values(pl.len(), *(same.all() for same in again))
    integers = dict.fromkeys(compress(text, plain), pl.Int64)
    return dataclasses.replace(own, lazy=own.lazy.cast(integers), rows=rows)


def _order_notes(ranker: Ranker, by: ListOrder) -> Iterator[str]:
    if ranker.gapped_lists:
        yield (
            f"Closed gaps in the ranks of {counted(ranker.gapped_lists, 'user')}, which moves items up. "
            "If these are the positions at which items were served, use load-log."
        )
    if ranker.score_order == "rising":
        yield f"Scores rise down some lists, which follow the {'rows' if by == 'rows' else 'ranks'}."


def _weigh(store: Store, run: runs.Run, visits: pl.DataFrame | None, allow_mismatch: bool) -> list[str]:
    if visits is None:
        return []
    match = matching.check_traffic(store, run.run_id, visits["user_id"], allow_mismatch=allow_mismatch)
    missing = weights.save_traffic(store, run, visits)
    users = f"{missing:,} of {counted(run.users, 'user')}"
    return [
        *match.notes,
        f"Lists are weighed by traffic. With no row there, and so the mean weight: {users}.",
    ]
