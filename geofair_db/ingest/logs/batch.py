"""Fit the rows of one load to the log that they join: its names, its first position, its k and its days."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.ingest.logs import impressions
from geofair_db.ingest.logs.spellings import Spellings
from geofair_db.store.logs import Log
from geofair_db.text import counted, quoted


@dataclass
class LogBatch:
    """The rows of one load. It turns blocks into rows of geofair_impressions, and counts what it leaves out.

    A *position* is the number that the source gives, which counts from `first_rank`. A *rank* counts from 1.
    """

    log: Log
    first_rank: int
    spellings: list[Spellings]
    # It reads the clicks of counted rows, where they come as text.
    click_reader: NumberReader
    deepest_rank: int = 0
    rows_without_impressions: int = 0
    clicks_without_impressions: int = 0
    rows_past_k: int = 0
    rows_on_pruned_days: int = 0
    # The number of impressions by surface and position, for positions 0 and 1.
    top_positions: Counter[tuple[str | None, int]] = field(default_factory=Counter)

    def rows(self, block: pl.DataFrame, part_no: int) -> pl.DataFrame:
        """Return the rows of a block that are to be stored. `part_no` numbers its file."""
        block = self._converted(block)
        block = self._with_impressions(block)
        self._count_top_positions(block)
        block = block.with_columns(
            part_no=part_no, day=pl.col("timestamp").dt.date(), rank=pl.col("rank") + (1 - self.first_rank)
        )
        block = self._within_k(block)
        block = self._on_kept_days(block)
        self._check_depth(block)
        return block

    def check_first_rank(self, *, given: bool) -> None:
        """Refuse positions that do not start where they were taken to. Call it after the last block.

        Unless the user said where, they start at 0 only if every surface has half as many zeros as ones.
        Fewer may be marks for an unknown position, or come from a client that counts otherwise.
        """
        surfaces = {surface for surface, _ in self.top_positions}
        for surface in sorted(surfaces, key=str):
            zeros = self.top_positions[surface, 0]
            ones = self.top_positions[surface, 1]
            stray_zeros = self.first_rank == 1 and zeros > 0
            too_few_zeros = self.first_rank == 0 and not given and zeros < ones / 2
            if stray_zeros or too_few_zeros:
                where = "" if surface is None else f" on surface {quoted(surface)}"
                raise InputError(
                    f"Positions were taken to count from {self.first_rank}, but {zeros:,} impressions{where} "
                    f"are at 0 and {ones:,} at 1. If all of this source's rows count from the same number, "
                    "give it with --first-rank. Otherwise renumber them so that they do."
                )

    def notes(self) -> Iterator[str]:
        """Yield a sentence on each way in which the stored rows differ from the source."""
        if self.first_rank == 0:
            yield "Positions count from 0 in the source, and are stored from 1."
        if self.rows_without_impressions:
            rows = counted(self.rows_without_impressions, "row")
            clicks = self.clicks_without_impressions
            yield f"Left out, as a count of 0: {rows}{f', with {clicks:,} of the clicks' if clicks else ''}."
        if self.rows_past_k:
            yield f"Left out, as deeper than rank {self.log.last_rank}: {counted(self.rows_past_k, 'row')}."
        if self.rows_on_pruned_days:
            rows = counted(self.rows_on_pruned_days, "row")
            yield f"Left out, as pruned days, before {self.log.kept_from}: {rows}."
        for names in self.spellings:
            if names.merged:
                written, stored = next(iter(names.merged.items()))
                yield (
                    f"Read {names.column} {quoted(written)} as {quoted(stored)}. "
                    f"Spellings merged: {len(names.merged):,}."
                )

    def _converted(self, block: pl.DataFrame) -> pl.DataFrame:
        """Return the block with each column in the type and spelling in which it is stored."""
        columns = [impressions.positions(block["rank"])]
        columns += [names.tidied(block[names.column]) for names in self.spellings if names.column in block]
        if "count" in block:
            columns.append(impressions.counts(block["count"], "impressions", "--count").alias("impressions"))
        if "clicks" in block or "clicked" in block:
            columns.append(self._clicks(block).alias("clicks"))
        return block.with_columns(columns).drop("count", "clicked", strict=False)

    def _clicks(self, block: pl.DataFrame) -> pl.Series:
        if "clicks" in block:
            return impressions.counts(block["clicks"], "clicks", "--clicked")
        if "count" in block:
            numbers = impressions.click_numbers(block["clicked"], self.click_reader)
            return impressions.counts(numbers, "clicks", "--clicked")
        return impressions.single_clicks(block["clicked"])

    def _with_impressions(self, block: pl.DataFrame) -> pl.DataFrame:
        """Leave out the rows that count no impression, which would make an empty day look filled."""
        if "impressions" not in block:
            return block
        empty = block.filter(impressions=0)
        self.rows_without_impressions += empty.height
        if "clicks" in block:
            self.clicks_without_impressions += int(empty["clicks"].sum())
        return block.filter(pl.col("impressions") > 0)

    def _count_top_positions(self, block: pl.DataFrame) -> None:
        surfaces = pl.col("surface") if "surface" in block else pl.lit(None).alias("surface")
        amount = pl.sum("impressions") if "impressions" in block else pl.len()
        counts = block.lazy().filter(pl.col("rank") <= 1).group_by(surfaces, "rank").agg(amount).collect()
        for surface, position, count in counts.rows():
            self.top_positions[surface, position] += count

    def _within_k(self, block: pl.DataFrame) -> pl.DataFrame:
        if self.log.last_rank is None:
            return block
        kept = block.filter(pl.col("rank") <= self.log.last_rank)
        self.rows_past_k += block.height - kept.height
        return kept

    def _on_kept_days(self, block: pl.DataFrame) -> pl.DataFrame:
        if self.log.kept_from is None:
            return block
        kept = block.filter(pl.col("day") >= self.log.kept_from)
        self.rows_on_pruned_days += block.height - kept.height
        return kept

    def _check_depth(self, block: pl.DataFrame) -> None:
        deepest_in_block = block.select(pl.max("rank")).item() or 0
        self.deepest_rank = max(self.deepest_rank, deepest_in_block)
        if self.deepest_rank > limits.MAX_K:
            raise InputError(
                f"The log goes to rank {self.deepest_rank:,}, and the limit is {limits.MAX_K:,}. "
                "Load it with --k, which leaves out the deeper ranks."
            )
