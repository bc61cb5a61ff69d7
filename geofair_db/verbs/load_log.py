"""Load what was served as a run, or add to one."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from datetime import date
from itertools import chain
from typing import Literal, Unpack

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.ingest.ids import matching
from geofair_db.ingest.logs.batch import LogBatch
from geofair_db.ingest.logs.joining import NewBatch
from geofair_db.ingest.logs.roles import log_roles
from geofair_db.ingest.logs.spellings import MAX_NAMES, Spellings
from geofair_db.ingest.logs.unused import CountCheck, EventTypeCheck
from geofair_db.ingest.recipes import query_option
from geofair_db.ingest.request import UnusedColumnCheck
from geofair_db.ingest.stream import SourceStream
from geofair_db.ingest.table import loading
from geofair_db.metrics.periods import day_of
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.results import Result
from geofair_db.store import history, logs, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

REQUESTS_WITHOUT_USERS = (
    "No column names the users, so margins take each request for another user. They are too narrow if "
    "users come back. If the source has user ids, name their column with --user."
)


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
    overlap: Literal["merge", "keep", "replace"] | None = None,
    day: date | str | Sequence[date | str] | None = None,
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
    count: Column | None = None,
    clicked: Column | None = None,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedLog:
    """Load a log of the impressions that were really served, as a run.

    The columns are timestamp, item_id and rank, and optionally user_id, surface and more.
    Every row counts, at the position at which it was served, unless `k` cuts it. With `append` the rows join
    the log, which is made if it is missing. A source with exactly the rows of an earlier one is skipped.
    One that has only some of the log's impressions needs `overlap`. With `count`, a row stands for so many
    impressions, and `clicked` is their number of clicks.
    """
    roles = log_roles(
        timestamp=timestamp,
        item=item,
        rank=rank,
        user=user,
        request=request,
        surface=surface,
        segment=segment,
        count=count,
        clicked=clicked,
    )
    weights = None if rank_weights is None else checked(rank_weights)
    _check_options(k=k, first_rank=first_rank, overlap=overlap, append=append, replace=replace)
    confirmed_days = _confirmed_days(day, overlap)
    checks: list[UnusedColumnCheck] = [EventTypeCheck(has_query=reading.get("query") is not None)]
    if count is None:
        checks.append(CountCheck(reading.get("decimal")))

    with loading(store, source, bounded=True) as readable:
        earlier = _log_to_append_to(store, run, append=append, replace=replace)
        if earlier:
            _check_same_settings(store, earlier, k, weights)

        # Logs have no usual order of columns.
        stream = SourceStream(
            store, readable, roles, lambda rows: [], reading, checks, compares_files=overlap != "keep"
        )
        with closing(stream.blocks()) as blocks:
            first_block = next(blocks)
            first_rank = _given_first_rank(first_rank, stream, first_block)
            if earlier:
                served = earlier
                log = logs.find(store, earlier)
            else:
                served = _new_run(runs.claim(store, run, replace=replace), run, k, weights)
                counts_from = _likely_first_rank(first_block) if first_rank is None else first_rank
                log = logs.Log(served.run_id, first_rank=counts_from, last_rank=k)
                runs.register(store, served, {"source": stream.label, "columns": stream.headers})
                logs.start(store, log)
            batch = _new_batch(store, log, first_rank, reading.get("decimal"))
            rows = (batch.rows(block, len(stream.part_labels)) for block in chain([first_block], blocks))
            batch_no = logs.add_batch(store, log, rows)
        batch.check_first_rank(given=first_rank is not None)
        notes = [str(stream), *batch.notes()]
        if "request_id" in stream.headers and "user_id" not in stream.headers:
            notes.append(REQUESTS_WITHOUT_USERS)

        brought, first_day, last_day = logs.extent(store, log, batch_no)
        if not brought and not earlier:
            raise InputError(f"No row of {quoted(stream.label)} is left to load. {' '.join(batch.notes())}")
        new_batch = NewBatch(store, run, log, batch_no, stream.part_labels, stream.shared_rows)
        joined = new_batch.join(overlap, confirmed_days)
        notes += joined.notes

        changed_days = logs.days_of(store, log, batch_no) | joined.rewritten_days
        if changed_days:
            served = logs.resized(store, served, _new_k(store, served, log, batch, overlap))
            history.measure_again(store, run, changed_days)
            notes += matching.check_run(store, served.run_id, allow_mismatch=allow_mismatch).notes

    added = 0 if joined.skipped else brought - joined.merged
    days = (first_day, last_day) if added else (None, None)
    return LoadedLog(run, added, served.rows, served.k, *days, joined.skipped, tuple(notes))


def _check_options(
    *, k: int | None, first_rank: int | None, overlap: str | None, append: bool, replace: bool
) -> None:
    if k is not None:
        runs.check_k(k)
    if first_rank not in (None, 0, 1):
        raise InputError(f"--first-rank must be 0 or 1, not {quoted(first_rank)}.")
    if overlap not in (None, "merge", "keep", "replace"):
        raise InputError(f'--overlap must be "merge", "keep" or "replace", not {quoted(overlap)}.')
    if append and replace:
        raise InputError("--append and --replace contradict each other. Leave one out.")


def _confirmed_days(day: date | str | Sequence[date | str] | None, overlap: str | None) -> set[date]:
    named = day if isinstance(day, Sequence) and not isinstance(day, str) else [day]
    days = {parsed for each in named if (parsed := day_of("--day", each))}
    if days and overlap != "replace":
        raise InputError("--day confirms a day that is replaced, so it goes with --overlap replace.")
    return days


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
                f"Log {quoted(earlier.run)} was started with {setting}, and every batch must use the same. "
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


def _given_first_rank(
    first_rank: Literal[0, 1] | None, stream: SourceStream, first_block: pl.DataFrame
) -> Literal[0, 1] | None:
    """Return where positions start, if the user or the layout says so. Refuse a log without positions."""
    if "rank" in stream.headers:
        return first_rank
    if "rank" in first_block:
        return 1  # The order of a list gave the ranks.
    advice = (
        f"There is no rank column in {quoted(stream.label)}. Give its name or its position from 1 with "
        "--rank. If the log does not say where an item stood, add a constant rank with "
        f"{query_option('select *, 1 as rank from source')}. Exposure then equals visibility."
    )
    raise InputError(f"{advice} {stream.unused_note}".rstrip())


def _likely_first_rank(first_block: pl.DataFrame) -> int:
    """Guess where positions start. `LogBatch.check_first_rank` tests the guess on all rows."""
    return 0 if (first_block["rank"] == 0).any() else 1


def _new_batch(store: Store, log: logs.Log, first_rank: int | None, decimal: str | None) -> LogBatch:
    spellings = [Spellings(column, logs.known_names(store, log, column)) for column in MAX_NAMES]
    counts_from = log.first_rank if first_rank is None else first_rank
    return LogBatch(log, counts_from, spellings, NumberReader(decimal))


def _new_k(store: Store, served: runs.Run, log: logs.Log, batch: LogBatch, overlap: str | None) -> int:
    """Return the k of the first load, or else the deepest rank. That may have gone with the replaced rows."""
    if overlap == "replace" and log.last_rank is None and batch.deepest_rank < served.k:
        return logs.deepest_rank(store, log)
    return max(served.k, batch.deepest_rank)
