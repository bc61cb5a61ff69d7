"""Take each role's cells out of a block, and give each entry of a user's list a row and a rank."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells, as_ids, as_text
from geofair_db.ingest.columns.locating import FieldPath, Location
from geofair_db.ingest.columns.roles import plain_name
from geofair_db.ingest.request import MARK_BY_NAME, ReadRequest
from geofair_db.text import quoted

BRACKETED = r"(?s)^(\[.*\]|\{[^:]*,[^:]*\})$"
QUOTED = r"""'[^'\\]*'|"[^"\\]*\""""
MARKS = r"[\s,;|]+"
NOT_PLAIN = "Save the lists as Parquet or JSON, or give each item a row of its own."


def cells_of(block: pl.DataFrame, role: str, pick: Location) -> pl.Series:
    """Return the role's raw cells. Numbered columns become one list."""
    if not pick.places:
        return pl.repeat(pick.constant, block.height, dtype=pl.String, eager=True).alias(role)
    columns = block[[f"c{place}" for place in pick.places]]
    if columns.width == 1:
        return _inside(columns.to_series(), pick.way).alias(role)
    if len(set(columns.dtypes)) > 1:
        columns = pl.DataFrame([as_text(cells) for cells in columns])
    if role == "item_id" and columns.dtypes[0] == pl.String:
        # Where some lists are short, pandas writes the later columns as floats: 11, then 12.0.
        floats = [cells.name for cells in columns if _are_floats(cells)]
        if floats and not columns.to_series().str.ends_with(".0").any():
            columns = columns.with_columns(pl.col(floats).str.strip_suffix(".0"))
    return columns.select(pl.concat_arr(pl.all()).alias(role)).to_series()


def _are_floats(cells: pl.Series) -> bool:
    return str(cells.first(ignore_nulls=True)).endswith(".0") and cells.str.ends_with(".0").all()


def _inside(cells: pl.Series, way: FieldPath) -> pl.Series:
    """Return what lies this way in each cell. Cells of JSON give text."""
    if way and cells.dtype == pl.String:
        if cells.str.contains("Infinity|NaN").any():  # Python writes these, which JSON lacks.
            cells = cells.str.replace_all(r"([\[:,]\s*)(-?Infinity|NaN)\b", '${1}"${2}"')
        shape: pl.DataType = pl.String()
        for step in reversed(way):
            shape = pl.List(shape) if step is None else pl.Struct({step: shape})
        cells = cells.str.json_decode(shape)
    return pl.select(_field(pl.lit(cells), way)).to_series() if any(way) else cells


def _field(cells: pl.Expr, way: FieldPath) -> pl.Expr:
    if not any(way):
        return cells
    if way[0] is None:
        return cells.list.eval(_field(pl.element(), way[1:]))
    return _field(cells.struct.field(way[0]), way[1:])


class ListExpander:
    """Reads the lists of one part. Its first block with an item settles whether it has any."""

    def __init__(self, label: str, header: str, request: ReadRequest) -> None:
        self.empty_lists = 0
        self.unit = "data row"  # What a row of the block at hand is called.
        self._label, self._header = label, header
        self._roles = {role.name: role for role in request.roles}
        self._listed = None if request.takes_lists else False
        mark = request.options.get("item_separator") or ("space" if header.endswith(":token_seq") else "")
        self._mark = MARK_BY_NAME.get(mark.lower(), mark)

    def rows(self, block: pl.DataFrame, each: Callable[..., Iterator[pl.Series]]) -> pl.DataFrame:
        """Return a block with a plain column for each role. `each` maps a function over its columns."""
        if self._listed is None and len(items := block["item_id"].drop_nulls()):
            self._listed = self._holds_lists(items, block)
        if not self._listed:
            return block
        self.unit = "data row"
        names = [n for n in block.columns if n == "item_id" or (self._roles[n].listed and block[n].count())]
        block = block.with_columns(as_ids(block["user_id"]), *each(self._as_list, block[names]))
        lengths = block["item_id"].list.len().fill_null(0)
        for name in names:
            if (uneven := block[name].list.len().fill_null(0) != lengths).any():
                remedy = "Give one for each item, or leave out the column."
                raise BadCells(uneven.alias(name), "is not a list as long as that of the items", remedy)
        if "rank" in self._roles and "rank" not in names:
            block = block.with_columns(rank=pl.int_ranges(1, lengths + 1, dtype=pl.Int32))
            names.append("rank")
        rows = block.with_row_index("list_no").explode(names, empty_as_null=False, keep_nulls=False)
        with suppress(BadCells):  # The check of every cell will name these.
            rows = rows.with_columns(as_ids(rows["item_id"])).drop_nulls("item_id")
        self.empty_lists += block["user_id"].count() - rows["list_no"].set_sorted().n_unique()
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
            mark = next((name for name, mark in MARK_BY_NAME.items() if mark in marked[0]), "space")
            raise InputError(
                f"Column {quoted(self._header)} of {self._label} seems to hold lists of "
                f"items, such as {quoted(marked[0], 60)}. Pass --item-separator {mark} to split them, or "
                "--item-separator none if each cell is one id."
            )
        return False

    def _as_list(self, cells: pl.Series) -> pl.Series:
        if cells.dtype in (pl.List, pl.Array):
            return cells.arr.to_list() if cells.dtype == pl.Array else cells
        text = as_text(cells)
        bracketed = text.str.starts_with("[") & text.str.ends_with("]") | text.str.contains(r"^\{[^:]*\}$")
        if bracketed.all():
            return _printed(text)
        if self._mark in ("", "none") or bracketed.any():
            raise BadCells(~bracketed, "is not a list, as the items are", NOT_PLAIN)
        return _split(text, self._mark)


def _printed(text: pl.Series) -> pl.Series:
    """Return the entries of lists as JSON, Python, NumPy and SQL print them."""
    if has_quotes := text.str.contains_any(["'", '"']).any():
        with suppress(pl.exceptions.ComputeError):
            return _inside(text, (None,))
    inner = as_text(text.str.slice(1).str.head(-1))
    between = inner.str.replace_all(QUOTED, "") if has_quotes else inner
    if (wrong := between.str.contains(r"""[\[({'"\\=]|\.\.\.|…""")).any():
        raise BadCells(wrong, "holds printed objects, or a list that was cut short,", NOT_PLAIN)
    commas = between.str.contains(",").any()
    if not has_quotes:
        return _split(inner, "," if commas else " ")
    entries = inner.str.extract_all(QUOTED + (r"|[^\s,][^,]*" if commas else r"|\S+"))
    return entries.list.eval(pl.element().str.replace(r"""^["'](.*)["']$""", "${1}"))


def _split(text: pl.Series, mark: str) -> pl.Series:
    """Spaces after the mark go with it where they can, since numbers without them are read much faster."""
    if mark == " " and text.str.contains_any(["  ", "\t", "\n"]).any():
        text = text.str.replace_all(r"\s+", " ")
    elif mark != " " and not text.str.contains(pl.escape_regex(mark) + "([^ ]|$)").any():
        mark += " "
    return text.str.split(mark)
