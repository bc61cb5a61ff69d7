"""Find the impressions that a new batch shares with its log, or its files with each other, and merge them."""

from dataclasses import dataclass, field
from datetime import date

import polars as pl

from geofair_db.ingest.logs import pairing, slices
from geofair_db.ingest.logs.slices import STORED, Comparison
from geofair_db.ingest.logs.time_steps import HOUR
from geofair_db.store import logs
from geofair_db.store.logs import Log
from geofair_db.store.store import Store
from geofair_db.text import counted


@dataclass
class Shared:
    """Some impressions of the batch that would count twice."""

    impressions: int = 0
    days: set[date] = field(default_factory=set)

    def add(self, rows: pl.DataFrame) -> None:
        """Take in more rows of the batch."""
        self.impressions += int(rows["impressions"].fill_null(1).sum())
        self.days.update(rows["day"].unique())

    def __bool__(self) -> bool:
        return self.impressions > 0

    def __str__(self) -> str:
        days = f"from {min(self.days)} to {max(self.days)}"
        return f"{counted(self.impressions, 'impression')} of this source, {days}"


@dataclass
class Overlap:
    """What a batch shares."""

    with_log: Shared = field(default_factory=Shared)
    among_files: Shared = field(default_factory=Shared)
    # The part_no of two files that share rows.
    example_files: tuple[int, int] | None = None
    # Why a merge could not tell how many impressions there were, if so.
    obstacle: str | None = None
    # The days on which a merge changed what was stored before.
    rewritten_days: set[date] = field(default_factory=set)


def is_repeat(store: Store, log: Log, batch_no: int) -> bool:
    """Say whether an earlier batch has exactly the rows of this one, in any order.

    Only batches of the same size and days are read. Their hashes are not stored, since DuckDB's may change.
    """
    same_extent = store.rows(
        f"""
        select batch_no from {store.ns}.geofair_batches where run_id = {log.run_id} and batch_no < {batch_no}
        group by batch_no having sum(impressions) = ? and min("day") = ? and max("day") = ?
        """,
        logs.extent(store, log, batch_no),
    )
    if not same_extent:
        return False
    earlier_numbers = ", ".join(str(number) for (number,) in same_extent)
    checksums = dict(
        store.rows(
            f"""
            select batch_no, sum(hash(hash(*columns(* exclude (run_id, batch_no, part_no)))))
            from {store.ns}.geofair_impressions
            where run_id = {log.run_id} and batch_no in ({batch_no}, {earlier_numbers})
            group by batch_no
            """
        )
    )
    new_checksum = checksums.pop(batch_no)
    return new_checksum in checksums.values()


def find(store: Store, comparison: Comparison, *, merge: bool) -> Overlap:
    """Return what the batch shares. With `merge`, store each shared impression once.

    If the result has an `obstacle`, the merge is unfinished, and the load must be refused.
    """
    overlap = Overlap()
    for rows in slices.read(store, comparison):
        rows = rows.with_columns(in_log=pl.col("side") == STORED)
        kept, *later_sides = rows.sort("side").partition_by("side")
        for side in later_sides:
            kept = _joined(kept, side, overlap)
        if merge and not overlap.obstacle:
            overlap.rewritten_days |= _write(store, comparison.log, rows, kept)
    if merge:
        shared_days = overlap.with_log.days | overlap.among_files.days
        logs.recount(store, comparison.log, shared_days | overlap.rewritten_days)
    return overlap


def _joined(kept: pl.DataFrame, side: pl.DataFrame, overlap: Overlap) -> pl.DataFrame:
    """Return the rows so far with those of one more side, each pair as one row. `overlap` counts them."""
    pairs = pairing.pairs(kept, side)
    if pairs.is_empty():
        return pl.concat([kept, side])
    old = _in_order(kept, pairs["old_row"])
    new = _in_order(side, pairs["new_row"])
    _note_pairs(old, new, overlap)
    merged = pairing.combined(old, new).with_columns(old["in_log"])
    return pl.concat([pairing.without(kept, old["row_no"]), pairing.without(side, new["row_no"]), merged])


def _in_order(rows: pl.DataFrame, row_numbers: pl.Series) -> pl.DataFrame:
    return row_numbers.to_frame("row_no").join(rows, on="row_no", maintain_order="left")


def _note_pairs(old: pl.DataFrame, new: pl.DataFrame, overlap: Overlap) -> None:
    overlap.with_log.add(new.filter(old["in_log"]))
    overlap.among_files.add(new.filter(~old["in_log"]))
    if overlap.example_files is None and not old["in_log"].all():
        first = old["in_log"].not_().arg_true()[0]
        overlap.example_files = (old["part_no"][first], new["part_no"][first])

    is_coarse = (old["step"] >= HOUR) | (new["step"] >= HOUR)
    if old["impressions"].count() or new["impressions"].count():
        overlap.obstacle = "counted rows do not say which impressions they count"
    elif (is_coarse & (old["step"] != new["step"])).any():
        overlap.obstacle = "some of the rows have only a date or an hour, and the others a finer time"


def _write(store: Store, log: Log, rows: pl.DataFrame, kept: pl.DataFrame) -> set[date]:
    """Store the kept rows in the place of those read. Return the days on which earlier rows were touched."""
    gone = pairing.without(rows, kept.filter(~pl.col("changed"))["row_no"])
    logs.delete_rows(store, log, gone.select("row_no", "day"))
    changed = kept.filter("changed").drop("row_no", "step", "side", "changed", "in_log")
    if not changed.is_empty():
        store.insert("geofair_impressions", changed)
    return set(gone.filter("in_log")["day"].unique())
