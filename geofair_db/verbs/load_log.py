"""Load what was served as a run, or add to one."""

import dataclasses
from contextlib import closing
from datetime import date
from itertools import chain
from typing import Literal, Unpack

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source
from geofair_db.ingest.ids import matching
from geofair_db.ingest.logs import overlaps
from geofair_db.ingest.logs.batch import LogBatch
from geofair_db.ingest.logs.roles import log_roles
from geofair_db.ingest.logs.spellings import MAX_NAMES, Spellings
from geofair_db.ingest.stream import SourceStream
from geofair_db.ingest.table import loading
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.results import Result
from geofair_db.store import logs, memory, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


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
    roles = log_roles(
        timestamp=timestamp,
        item=item,
        rank=rank,
        user=user,
        request=request,
        surface=surface,
        segment=segment,
        clicked=clicked,
    )
    weights = None if rank_weights is None else checked(rank_weights)
    _check_options(k=k, first_rank=first_rank, overlap=overlap, append=append, replace=replace)
    with loading(store, source) as readable, memory.bounded(store):
        earlier = _log_to_append_to(store, run, append=append, replace=replace)
        if earlier:
            _check_same_settings(store, earlier, k, weights)

        stream = SourceStream(store, readable, roles, lambda rows: [], reading)  # Logs have no usual order.
        with closing(stream.blocks()) as blocks:
            first_block = next(blocks)
            if earlier:
                served = earlier
                log = logs.find(store, earlier)
            else:
                served = _new_run(runs.claim(store, run, replace=replace), run, k, weights)
                counts_from = _likely_first_rank(first_block) if first_rank is None else first_rank
                log = logs.Log(served.run_id, first_rank=counts_from, last_rank=k)
                runs.register(store, served, {"source": stream.label, "columns": stream.headers})
                logs.start(store, log)
            batch = _new_batch(store, log, first_rank)
            batch_no = logs.add_batch(store, log, map(batch.rows, chain([first_block], blocks)))
        batch.check_first_rank(given=first_rank is not None)
        notes = [str(stream), *batch.notes()]

        skipped = overlaps.is_repeat(store, log, batch_no)
        if skipped:
            logs.remove_batch(store, log, batch_no)
            notes.append("Skipped, since an earlier batch has exactly these rows.")
        elif earlier and overlap != "keep":
            notes += _settle_overlap(store, run, log, batch_no, merge=overlap == "merge")

        rows, first_day, last_day = logs.extent(store, log, batch_no)
        if rows:
            served = dataclasses.replace(served, k=max(served.k, batch.deepest_rank), rows=served.rows + rows)
            logs.count_in(store, served, log, batch_no)
            notes += matching.check_run(store, served.run_id, allow_mismatch=allow_mismatch).notes
        elif not earlier:
            raise InputError(f"No row of {quoted(stream.label)} is within --k {k}.")
    return LoadedLog(run, rows, served.rows, served.k, first_day, last_day, skipped, tuple(notes))


def _check_options(
    *, k: int | None, first_rank: int | None, overlap: str | None, append: bool, replace: bool
) -> None:
    if k is not None:
        runs.check_k(k)
    if first_rank not in (None, 0, 1):
        raise InputError(f"--first-rank is 0 or 1, not {quoted(first_rank)}.")
    if overlap not in (None, "merge", "keep"):
        raise InputError(f'--overlap is "merge" or "keep", not {quoted(overlap)}.')
    if append and replace:
        raise InputError("--append and --replace contradict each other. Leave one out.")


def _log_to_append_to(store: Store, run: str, *, append: bool, replace: bool) -> runs.Run | None:
    """Return the stored log of this name, or None if the load starts a new one."""
    name_is_taken = runs.check_free(store, run, replace=True)
    if not name_is_taken or replace:
        return None
    found = runs.find(store, run, allow_log=True)
    if found.kind != "served":
        raise InputError(f"Run {quoted(run)} exists, and is not a log. Choose another name.")
    if not append:
        raise InputError(
            f"Log {quoted(run)} exists. Pass --append to add to it, or --replace to start it again."
        )
    return found


def _check_same_settings(store: Store, earlier: runs.Run, k: int | None, weights: str | None) -> None:
    """Refuse a k or rank weights other than those that the log was started with."""
    settings = [
        ("--k", k, logs.find(store, earlier).last_rank),
        ("--rank-weights", weights, earlier.rank_weights),
    ]
    for option, asked, stored in settings:
        if asked is not None and asked != stored:
            setting = f"no {option}" if stored is None else f"{option} {quoted(stored)}"
            raise InputError(
                f"Log {quoted(earlier.run)} was started with {setting}, and every batch keeps to that. "
                "Leave the option out, or start another log."
            )


def _new_run(run_id: int, run: str, k: int | None, weights: str | None) -> runs.Run:
    return runs.Run(
        run_id=run_id,
        run=run,
        k=k or 1,
        kind="served",
        users=0,
        rows=0,
        ranked_by="input",
        score_order="flat",
        rank_weights=weights or LOG,
    )


def _likely_first_rank(first_block: pl.DataFrame) -> int:
    """Guess where positions start. `LogBatch.check_first_rank` tests the guess on all rows."""
    return 0 if (first_block["rank"] == 0).any() else 1


def _new_batch(store: Store, log: logs.Log, first_rank: int | None) -> LogBatch:
    spellings = [Spellings(column, logs.known_names(store, log, column)) for column in MAX_NAMES]
    return LogBatch(log, log.first_rank if first_rank is None else first_rank, spellings)


def _settle_overlap(store: Store, run: str, log: logs.Log, batch_no: int, *, merge: bool) -> list[str]:
    """Merge the impressions that the log already holds, or refuse them. Return the notes for the user.

    Equal rows can be honest repeats, so only the user can say that they should count once.
    """
    shared, first_day, last_day = overlaps.shared_rows(store, log, batch_no)
    if not shared:
        return []
    which = f"{counted(shared, 'impression')} of this source, from {first_day} to {last_day}"
    if not merge:
        raise InputError(
            f"Log {quoted(run)} already holds {which}. If the exports overlap, or the file has grown, "
            "pass --overlap merge to count those once. If they are other impressions that look the same, "
            "pass --overlap keep."
        )
    overlaps.merge_shared(store, log, batch_no)
    return [f"Left out, as already in the log: {which}."]
