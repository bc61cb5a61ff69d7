"""Where a row holds a user's whole list, give each entry a row and a rank."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells, as_ids, as_text
from geofair_db.ingest.columns.location import Location
from geofair_db.ingest.columns.roles import plain_name
from geofair_db.ingest.columns.splitting import as_lists
from geofair_db.ingest.request import MARK_BY_NAME, ReadRequest
from geofair_db.text import quoted

# The built-in `map`, or that of a pool of threads.
ColumnMap: TypeAlias = Callable[..., Iterator[pl.Series]]
SAMPLED_CELLS = 1000
# Anything in square brackets, or an SQL array of two entries or more.
BRACKETED = r"(?s)^(\[.*\]|\{[^:]*,[^:]*\})$"
SEPARATORS = r"[\s,;|]+"
WORD_WITH_A_DIGIT = r"[^\s,;|]*\d[^\s,;|]*"
# Such as "11 12 13" or "tt01;tt02;".
SEVERAL_IDS = rf"^{WORD_WITH_A_DIGIT}({SEPARATORS}{WORD_WITH_A_DIGIT})+[,;|]?$"
# Such as "1,193", which is one id.
WITH_THOUSANDS_SEPARATOR = r"^\d{1,2}[, ]\d{3}$"


class ListExpander:
    """Reads the lists of one part. Its first block with an item settles whether it has any."""

    def __init__(self, label: str, items: Location | None, request: ReadRequest) -> None:
        self.empty_lists = 0
        # What a message calls a row of the block at hand.
        self.row_noun = "data row"
        self._label = label
        self._header = items.header if items else ""
        self._roles = {role.name: role for role in request.roles}
        self.has_lists = None if request.takes_lists else False
        by_header = "space" if self._header.endswith(":token_seq") else ""  # RecBole's type for a list.
        separator = request.options.get("item_separator") or by_header
        self._never_split = separator == "none"
        self._separator = "" if self._never_split else MARK_BY_NAME.get(separator.lower(), separator)

    def expand(self, block: pl.DataFrame, map_columns: ColumnMap) -> pl.DataFrame:
        """Return the block with one row for each entry of its lists, or as it is if it has none."""
        if self.has_lists is None and block["item_id"].count():
            self.has_lists = self._holds_lists(block)
        if not self.has_lists:
            return block
        self.row_noun = "data row"
        listed = [
            name
            for name in block.columns
            if name == "item_id" or (self._roles[name].listed and block[name].count())
        ]
        lists = map_columns(partial(as_lists, separator=self._separator), block[listed])
        block = block.with_columns(*lists)
        if "user_id" in block:  # Each id is converted once here, and not once for each entry.
            block = block.with_columns(as_ids(block["user_id"]))
        lengths = _common_lengths(block[listed])
        if "rank" in self._roles and "rank" not in listed:
            block = block.with_columns(rank=pl.int_ranges(1, lengths + 1, dtype=pl.Int32))
            listed.append("rank")
        rows = block.with_row_index("list_no").explode(listed, empty_as_null=False, keep_nulls=False)
        with suppress(BadCells):  # The check of every cell will name these.
            rows = rows.with_columns(as_ids(rows["item_id"])).drop_nulls("item_id")
        filled_rows = block.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item()
        self.empty_lists += filled_rows - rows["list_no"].set_sorted().n_unique()
        self.row_noun = "entry"
        return rows.drop("list_no")

    def _holds_lists(self, block: pl.DataFrame) -> bool:
        items = block["item_id"]
        if items.dtype != pl.String:
            return items.dtype in (pl.List, pl.Array)
        if self._never_split:
            return False
        sample = as_text(items.drop_nulls().head(SAMPLED_CELLS))
        if self._separator or _most(sample.str.contains(BRACKETED)):
            return True
        self._refuse_unsplit_lists(sample, block)
        return False

    def _refuse_unsplit_lists(self, sample: pl.Series, block: pl.DataFrame) -> None:
        """Refuse cells such as "11 12 13", which would otherwise each be taken for one id."""
        divided = sample.filter(sample.str.contains(rf"\S{SEPARATORS}\S"))
        if divided.is_empty():
            return
        # Titles hold spaces and commas too. But they are not all numbers, and seldom come one to a user.
        several_ids = sample.str.contains(SEVERAL_IDS) & ~sample.str.contains(WITH_THOUSANDS_SEPARATOR)
        if _most(several_ids) or self._header_names_a_list() or self._has_one_bare_row_per_user(block):
            name = next((name for name, mark in MARK_BY_NAME.items() if mark in divided[0]), "space")
            raise InputError(
                f"Column {quoted(self._header)} of {self._label} seems to hold lists of "
                f"items, such as {quoted(divided[0], 60)}. Pass --item-separator {name} to split them, or "
                "--item-separator none if each cell is one id."
            )

    def _header_names_a_list(self) -> bool:
        return plain_name(self._header) in map(plain_name, self._roles["item_id"].fallback)

    def _has_one_bare_row_per_user(self, block: pl.DataFrame) -> bool:
        """Say whether these are candidates with no score, no rank, and no user who has a second row."""
        if "score" not in self._roles or "score" in block or "rank" in block:
            return False
        return not block.drop("item_id").is_duplicated().any()


def _most(mask: pl.Series) -> bool:
    return mask.sum() > len(mask) / 2


def _common_lengths(lists: pl.DataFrame) -> pl.Series:
    """Return the length of each row's list of items, and refuse a list beside it that has another."""
    lengths = lists["item_id"].list.len().fill_null(0)
    for column in lists:
        uneven = column.list.len().fill_null(0) != lengths
        if uneven.any():
            remedy = "Give one for each item, or leave out the column."
            raise BadCells(uneven, "is not a list as long as that of the items", remedy)
    return lengths
