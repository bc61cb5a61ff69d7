"""Fit the rows of one load to the log that they join: its names, its first position, its k and its days."""

from collections import Counter
from dataclasses import dataclass, field
from unicodedata import normalize

import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.labels.own_labels import GAPS
from geofair_db.ingest.logs import impressions
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.logs import Log
from geofair_db.text import loose, quoted

MOST_NAMES = {"surface": limits.MAX_SURFACES, "segment": limits.MAX_SEGMENTS}


class Spellings:
    """Gives each surface or segment one name: the one that the file knows, or else the first that comes."""

    def __init__(self, column: str, known: list[str]) -> None:
        self.column = column
        self.merged: dict[str, str | None] = {}
        self._kept: dict[str, str | None] = {loose(name): name for name in [*known, UNASSIGNED]}
        self._kept |= dict.fromkeys(GAPS)

    def tidied(self, cells: pl.Series) -> pl.Series:
        """Return the cells under those names, with null for a gap."""
        changed = {}
        for name in cells.unique().drop_nulls().sort():
            if (ours := self._kept.setdefault(loose(name), normalize("NFC", name))) != name:
                changed[name] = ours
            if len(self._kept) - len(GAPS) - 1 > MOST_NAMES[self.column]:
                raise InputError(
                    f"There are over {MOST_NAMES[self.column]:,} {self.column}s, the limit. Merge the "
                    f"small ones, or name another column with --{self.column}."
                )
        self.merged |= {
            name: ours for name, ours in changed.items() if ours not in (None, normalize("NFC", name))
        }
        return cells.replace(changed) if changed else cells


@dataclass
class Batch:
    """Turns a source's blocks into rows of geofair_impressions, and counts what it leaves out."""

    log: Log
    first_rank: int
    spellings: list[Spellings]
    deepest: int = 0
    past_k: int = 0
    pruned: int = 0
    # How many rows each surface has at positions 0 and 1, as they were written.
    starts: Counter[tuple[str | None, int]] = field(default_factory=Counter)

    def rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Return the rows of a block that are to be stored."""
        block = block.with_columns(
            impressions.times(block["timestamp"]),
            impressions.positions(block["rank"]),
            *(names.tidied(block[names.column]) for names in self.spellings if names.column in block),
            *([impressions.clicks(block["clicked"])] if "clicked" in block else []),
        )
        surface = pl.col("surface") if "surface" in block else pl.lit(None).alias("surface")
        for name, position, count in (
            block.lazy().filter(pl.col("rank") < 2).group_by(surface, "rank").len().collect().rows()
        ):
            self.starts[name, position] += count
        block = block.with_columns(
            day=pl.col("timestamp").dt.date(), rank=pl.col("rank") + (1 - self.first_rank)
        )
        if self.log.last_rank is not None:
            shown = block.filter(pl.col("rank") <= self.log.last_rank)
            self.past_k, block = self.past_k + block.height - shown.height, shown
        if self.log.kept_from is not None:
            recent = block.filter(pl.col("day") >= self.log.kept_from)
            self.pruned, block = self.pruned + block.height - recent.height, recent
        self.deepest = max(self.deepest, block.select(pl.max("rank")).item() or 0)
        if self.deepest > limits.MAX_K:
            raise InputError(
                f"The log goes to rank {self.deepest:,}, and the limit is {limits.MAX_K:,}. Load it with "
                "--k, which leaves out the deeper ranks."
            )
        return block

    def check_first_rank(self, *, given: bool) -> None:
        """Refuse positions that do not start where they were taken to. Call it after the last block.

        Unless the user said where, they start at 0 only if every surface has half as many zeros as ones.
        Fewer may be marks for an unknown position, or come from a client that counts otherwise.
        """
        for surface in sorted({surface for surface, _ in self.starts}, key=str):
            zeros, ones = self.starts[surface, 0], self.starts[surface, 1]
            if zeros if self.first_rank else not given and zeros < ones / 2:
                where = "" if surface is None else f" on surface {quoted(surface)}"
                raise InputError(
                    f"Positions were taken to count from {self.first_rank}, but {zeros:,} rows{where} are "
                    f"at 0 and {ones:,} at 1. If all of this source's rows count from the same number, give "
                    "it with --first-rank. Otherwise number them alike."
                )
