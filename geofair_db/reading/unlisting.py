"""Give each entry of a user's list a row of its own, with its place in the list as its rank."""

from contextlib import suppress

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.cells import BadCells, as_ids, as_text
from geofair_db.reading.nesting import inside
from geofair_db.reading.request import Request
from geofair_db.reading.roles import plain_name
from geofair_db.reading.separators import BY_NAME
from geofair_db.text import quoted

BRACKETED = r"(?s)^(\[.*\]|\{[^:]*,[^:]*\})$"
QUOTED = r"""'[^'\\]*'|"[^"\\]*\""""
MARKS = r"[\s,;|]+"
NOT_PLAIN = "Save the lists as Parquet or JSON, or give each item a row of its own."


class Unlister:
    """Reads the lists of one part. Its first block with an item settles whether it has any."""

    def __init__(self, label: str, headers: dict[str, str], request: Request) -> None:
        self.empty_lists = 0
        self.unit = "data row"  # What a row of the block at hand is called.
        self._label, self._header = label, headers.get("item_id", "")
        self._roles = {role.name: role for role in request.roles}
        self._listed = None if any(role.listed for role in request.roles) else False
        mark = request.options.get("item_separator") or (
            "space" if self._header.endswith(":token_seq") else ""
        )
        self._mark = BY_NAME.get(mark.lower(), mark)

    def rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Return a block with a plain column for each role."""
        if self._listed is None and len(items := block["item_id"].drop_nulls()):
            self._listed = self._holds_lists(items, block)
        if not self._listed:
            return block
        self.unit = "data row"
        names = [name for name in block.columns if self._roles[name].listed and block[name].count()]
        block = block.with_columns(self._as_list(block[name]) for name in {"item_id", *names})
        lengths = block["item_id"].list.len().fill_null(0)
        for name in names:
            if (uneven := block[name].list.len().fill_null(0) != lengths).any():
                remedy = "Give one for each item, or leave out the column."
                raise BadCells(uneven.alias(name), "is not a list as long as that of the items", remedy)
        if "rank" in self._roles and "rank" not in names:
            block = block.with_columns(rank=pl.int_ranges(1, lengths + 1, dtype=pl.Int32))
            names.append("rank")
        rows = block.with_row_index("list_no").filter(lengths > 0).explode(list({"item_id", *names}))
        with suppress(BadCells):  # The check of every cell will name these.
            rows = rows.with_columns(as_ids(rows["item_id"])).drop_nulls("item_id")
        self.empty_lists += block["user_id"].count() - rows["list_no"].n_unique()
        self.unit = "entry"
        return rows.drop("list_no")

    def _holds_lists(self, items: pl.Series, block: pl.DataFrame) -> bool:
        if items.dtype != pl.String:
            return items.dtype in (pl.List, pl.Array)
        if self._mark == "none":
            return False
        some = as_text(items.head(1000))
        if self._mark or 2 * some.str.contains(BRACKETED).sum() > len(some):
            return True
        # Titles hold spaces and commas too. But they are not all numbers, and seldom come one to a user.
        numbers = some.str.contains(rf"^[^\s,;|]*\d[^\s,;|]*({MARKS}[^\s,;|]*\d[^\s,;|]*)+[,;|]?$")
        numbers &= ~some.str.contains(r"^\d{1,2}[, ]\d{3}$")
        marked = some.filter(some.str.contains(rf"\S{MARKS}\S"))
        plural = plain_name(self._header) in map(plain_name, self._roles["item_id"].fallback)
        unscored = "score" in self._roles and not {"score", "rank"} & set(block.columns)
        if 2 * numbers.sum() > len(some) or (
            len(marked) and (plural or (unscored and not block.drop("item_id").is_duplicated().any()))
        ):
            mark = next((name for name, mark in BY_NAME.items() if mark in marked[0]), "space")
            raise InputError(
                f"Column {quoted(self._header)} of {self._label} seems to hold lists of "
                f"items, such as {quoted(marked[0], 60)}. Pass --item-separator {mark} to split them, or "
                "--item-separator none if each cell is one id. Nothing was written."
            )
        return False

    def _as_list(self, cells: pl.Series) -> pl.Series:
        if cells.dtype in (pl.List, pl.Array):
            return cells.arr.to_list() if cells.dtype == pl.Array else cells
        text = as_text(cells)
        bracketed = text.str.contains(r"(?s)^(\[.*\]|\{[^:]*\})$")
        if not bracketed.all():
            if self._mark in ("", "none") or bracketed.any():
                raise BadCells(~bracketed, "is not a list, as the items are", NOT_PLAIN)
            uneven = self._mark == " " and text.str.contains(r"\s\s|[^\S ]").any()
            return (text.str.replace_all(r"\s+", " ") if uneven else text).str.split(self._mark)
        try:
            return inside(text, (None,))
        except pl.exceptions.ComputeError:  # Python, NumPy and SQL print lists in ways of their own.
            inner = text.str.slice(1).str.head(-1)
        between = inner.str.replace_all(QUOTED, "")
        if (wrong := between.str.contains(r"""[\[({'"\\=]|\.\.\.|…""")).any():
            raise BadCells(wrong, "holds printed objects, or a list that was cut short,", NOT_PLAIN)
        bare = r"[^\s,][^,]*" if between.str.contains(",").any() else r"\S+"
        entries = inner.str.extract_all(f"{QUOTED}|{bare}")
        return entries.list.eval(pl.element().str.replace(r"""^["'](.*)["']$""", "${1}"))
