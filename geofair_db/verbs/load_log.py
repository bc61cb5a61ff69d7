"""Load what was served as a run, or add to one."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from itertools import chain
from typing import Literal, Unpack

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source
from geofair_db.ingest.ids import matching
from geofair_db.ingest.logs import impressions, overlaps
from geofair_db.ingest.logs.batch import MOST_NAMES, Batch, Spellings
from geofair_db.ingest.stream import SourceStream
from geofair_db.ingest.table import loading
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.results import Result
from geofair_db.store import logs, memory, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

COLUMNS = ("timestamp", "item", "rank", "user", "request", "surface", "segment", "clicked")


@dataclasses.dataclass(frozen=True)
class LoadedLog(Result):
    """The impressions that one load added, with their days, and the `total` that the log now holds."""

    run: str
    rows: int
    total: int
    k: int
    first_day: date | None
    last_day: date | None
    skipped: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        added = f"Added {counted(self.rows, 'impression')} to log {quoted(self.run)}"
        days = f", from {self.first_day} to {self.last_day} in UTC" if self.rows else ""
        return "\n  ".join([f"{added}{days}. It holds {self.total:,}, to rank {self.k}.", *self.notes])


def load_log(
    store: Store,
    source: Source | None = None,
    *,
    run: str,
    append: bool = False,
    overlap: Literal["merge", "keep"] | None = None,
    k: int | None = None,
    rank_weights: RankWeights | None = None,
    first_rank: Literal[0, 1] | None = None,
    timestamp: Column | None = None,
    item: Column | None = None,
    rank: Column | None = None,
    user: Column | None = None,
    request: Column | None = None,
    surface: Column | None = None,
    segment: Column | None = None,
    clicked: Column | None = None,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedLog:
    """Load impressions as a run: timestamp, item_id, rank, and perhaps user_id, surface and more.

    Every row counts, at the position at which it was served, unless `k` cuts it. With `append` the rows join
    the log, which is made if it is missing. A source with exactly the rows of an earlier one is skipped.
    One that has only some of the log's impressions needs `overlap`.
    """
    roles = impressions.roles({name: value for name, value in locals().items() if name in COLUMNS})
    spec = None if rank_weights is None else checked(rank_weights)
    if k is not None:
        runs.check_k(k)
    if first_rank not in (None, 0, 1):
        raise InputError(f"--first-rank is 0 or 1, not {quoted(first_rank)}.")
    if overlap not in (None, "merge", "keep"):
        raise InputError(f'--overlap is "merge" or "keep", not {quoted(overlap)}.')
    if append and replace:
        raise InputError("--append and --replace contradict each other. Leave one out.")
    with loading(store, source) as readable, memory.bounded(store):
        earlier = _earlier(store, run, k, spec, append=append, replace=replace)
        stream = SourceStream(store, readable, roles, lambda rows: [], reading)  # Logs have no usual order.
        with closing(stream.blocks()) as blocks:
            head = next(blocks)
            if earlier:
                made, log = earlier, logs.find(store, earlier)
            else:
                made = _new_run(runs.claim(store, run, replace=replace), run, k, spec)
                seems = 0 if (head["rank"] == 0).any() else 1
                log = logs.Log(made.run_id, seems if first_rank is None else first_rank, k)
                runs.register(store, made, {"source": stream.label, "columns": stream.headers})
                logs.start(store, log)
            names = [Spellings(column, logs.known_names(store, log, column)) for column in MOST_NAMES]
            batch = Batch(log, log.first_rank if first_rank is None else first_rank, names)
            batch_no = logs.add_batch(store, log, map(batch.rows, chain([head], blocks)))
        batch.check_first_rank(given=first_rank is not None)
        notes = [str(stream), *_notes(batch)]
        if skipped := overlaps.repeats(store, log, batch_no):
            logs.remove_batch(store, log, batch_no)
            notes.append("Skipped, since an earlier batch has exactly these rows.")
        elif earlier and overlap != "keep":
            notes += _merge(store, run, log, batch_no, asked=overlap == "merge")
        rows, first_day, last_day = logs.extent(store, log, batch_no)
        if rows:
            made = dataclasses.replace(made, k=max(made.k, batch.deepest), rows=made.rows + rows)
            logs.count_in(store, made, log, batch_no)
            notes += matching.check_run(store, made.run_id, allow_mismatch=allow_mismatch).notes
        elif not earlier:
            raise InputError(f"No row of {quoted(stream.label)} is within --k {k}.")
    return LoadedLog(run, rows, made.rows, made.k, first_day, last_day, skipped, tuple(notes))


def _earlier(
    store: Store, run: str, k: int | None, spec: str | None, *, append: bool, replace: bool
) -> runs.Run | None:
    """Return the log to append to, if there is one."""
    if not runs.check_free(store, run, replace=True) or replace:
        return None
    found = runs.find(store, run, allow_log=True)
    if found.kind != "served":
        raise InputError(f"Run {quoted(run)} exists, and is not a log. Choose another name.")
    if not append:
        raise InputError(
            f"Log {quoted(run)} exists. Pass --append to add to it, or --replace to start it again."
        )
    settled = {"--k": (k, logs.find(store, found).last_rank), "--rank-weights": (spec, found.rank_weights)}
    for option, (asked, stored) in settled.items():
        if asked not in (None, stored):
            was = f"no {option}" if stored is None else f"{option} {quoted(stored)}"
            raise InputError(
                f"Log {quoted(run)} was started with {was}, and every batch keeps to that. "
                "Leave the option out, or start another log."
            )
    return found


def _merge(store: Store, run: str, log: logs.Log, batch_no: int, *, asked: bool) -> list[str]:
    """Count once what the log already holds. Equal rows can be honest repeats, so only the user can say."""
    shared, first_day, last_day = overlaps.shared_rows(store, log, batch_no)
    if not shared:
        return []
    which = f"{counted(shared, 'impression')} of this source, from {first_day} to {last_day}"
    if not asked:
        raise InputError(
            f"Log {quoted(run)} already holds {which}. If the exports overlap, or the file has grown, "
            "pass --overlap merge to count those once. If they are other impressions that look the same, "
            "pass --overlap keep."
        )
    overlaps.merge_shared(store, log, batch_no)
    return [f"Left out, as already in the log: {which}."]


def _new_run(run_id: int, run: str, k: int | None, spec: str | None) -> runs.Run:
    return runs.Run(
        run_id=run_id,
        run=run,
        k=k or 1,
        kind="served",
        users=0,
        rows=0,
        ranked_by="input",
        score_order="flat",
        rank_weights=spec or LOG,
    )


def _notes(batch: Batch) -> Iterator[str]:
    if batch.first_rank == 0:
        yield "Positions count from 0 in the source, and are stored from 1."
    if batch.past_k:
        yield f"Left out, as deeper than rank {batch.log.last_rank}: {counted(batch.past_k, 'row')}."
    if batch.pruned:
        yield f"Left out, as pruned days, before {batch.log.kept_from}: {counted(batch.pruned, 'row')}."
    for names in batch.spellings:
        for name, ours in list(names.merged.items())[:1]:
            count = len(names.merged)
            yield f"Read {names.column} {quoted(name)} as {quoted(ours)}. Spellings merged: {count:,}."
