"""Give each surface and segment of a log one spelling, across all of its batches."""

from unicodedata import normalize

import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.labels.own_labels import GAPS
from geofair_db.store.labels import UNASSIGNED
from geofair_db.text import loose

# The columns of a log that hold names, with the number of different names that each may have.
MAX_NAMES = {"surface": limits.MAX_SURFACES, "segment": limits.MAX_SEGMENTS}
# The marks of an empty cell and the name of the default segment do not count towards that number.
RESERVED_COUNT = len(GAPS) + 1


class Spellings:
    """The names of one column. Names that differ only in case or spacing are one name.

    A spelling in `known`, which the database already has, wins. Otherwise the first that comes does.
    `merged` maps each other spelling that was met to the one that is stored.

    >>> Spellings("surface", ["Home"]).tidied(pl.Series(["HOME", "search", "n/a"])).to_list()
    ['Home', 'search', None]
    """

    def __init__(self, column: str, known: list[str]) -> None:
        self.column = column
        self.merged: dict[str, str] = {}
        self._stored_by_key: dict[str, str | None] = {loose(name): name for name in [*known, UNASSIGNED]}
        self._stored_by_key |= dict.fromkeys(GAPS)

    def tidied(self, cells: pl.Series) -> pl.Series:
        """Return the cells in the spellings that are stored, with null for a mark such as "n/a"."""
        replacements = {}
        for written in cells.unique().drop_nulls().sort():
            composed = normalize("NFC", written)
            stored = self._stored_by_key.setdefault(loose(written), composed)
            self._check_count()
            if stored != written:
                replacements[written] = stored
            if stored is not None and stored != composed:
                self.merged[written] = stored
        return cells.replace(replacements) if replacements else cells

    def _check_count(self) -> None:
        limit = MAX_NAMES[self.column]
        if len(self._stored_by_key) - RESERVED_COUNT > limit:
            raise InputError(
                f"There are over {limit:,} {self.column}s, the limit. Merge the "
                f"small ones, or name another column with --{self.column}."
            )
