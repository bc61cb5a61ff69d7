"""Give each entry of a user's list a row of its own, with its place in the list as its rank."""

from contextlib import suppress

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.cells import BadCells, as_ids, as_text
from geofair_db.reading.request import Part, Request, Way
from geofair_db.reading.roles import plain_name
from geofair_db.reading.separators import BY_NAME
from geofair_db.text import quoted

BRACKETED = r"(?s)^(\[.*\]|\{[^:]*,[^:]*\})$"
QUOTED = r"""'[^'\\]*'|"[^"\\]*\""""
MARKS = r"[\s,;|]+"
NOT_PLAIN = "Save the lists as Parquet or JSON, or give each item a row of its own."


class Unlister:
    """Reads the lists of one part. Its first block with an item settles whether it has any."""

    def __init__(self, part: Part, request: Request) -> None:
        self.part = part
        self.empty_lists = 0
        self.listed = None if any(role.listed for role in request.roles) else False
        self._roles = {role.name: role for role in request.roles}
        mark = request.options.get("item_separator")
        if mark is None and part.headers.get("item_id", "").endswith(":token_seq"):
            mark = "space"
        self._mark = mark and BY_NAME.get(mark.lower(), mark)

    def rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Return a block with a plain column for each role."""
        block = self._gathered(block)
        if self.listed is None and len(items := block["item_id"].drop_nulls()):
            self.listed = self._holds_lists(items, block)
        if not self.listed:
            return block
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
        self.empty_lists += block.height - rows["list_no"].n_unique()
        return rows.drop("list_no")

    def _gathered(self, block: pl.DataFrame) -> pl.DataFrame:
        """Take values out of nested cells, and make one list of numbered columns."""
        columns: dict[str, list[pl.Series]] = {}
        for cells in block:
            way = self.part.picks[cells.name].way if cells.name in self.part.picks else ()
            if way and cells.dtype == pl.String:
                cells = _decoded(as_text(cells), way, numbers=cells.name == "score")
            cells = cells.to_frame("v").select(_field(pl.col("v"), way).alias(cells.name)).to_series()
            columns.setdefault(cells.name.partition("#")[0], []).append(cells)
        for role, several in columns.items():
            if role == "item_id" and several[1:] and several[0].dtype == pl.String:
                several = _without_points(several)
            if len({cells.dtype for cells in several}) > 1:
                several = [as_text(as_ids(cells) if role == "item_id" else cells) for cells in several]
            columns[role] = [pl.select(pl.concat_list(several)).to_series()] if several[1:] else several
        return pl.DataFrame({role: cells for role, (cells,) in columns.items()})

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
        header = self.part.headers["item_id"]
        plural = plain_name(header) in map(plain_name, self._roles["item_id"].fallback)
        unscored = "score" in self._roles and not {"score", "rank"} & set(block.columns)
        if 2 * numbers.sum() > len(some) or (
            len(marked) and (plural or (unscored and not block.drop("item_id").is_duplicated().any()))
        ):
            mark = next((name for name, mark in BY_NAME.items() if mark in marked[0]), "space")
            raise InputError(
                f"Column {quoted(header)} of {self.part.label} seems to hold lists of "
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
            if self._mark in (None, "", "none") or bracketed.any():
                raise BadCells(~bracketed, "is not a list, as the items are", NOT_PLAIN)
            return _split(text, self._mark)
        try:
            return _decoded(text, (None,), numbers=cells.name == "score")
        except pl.exceptions.ComputeError:  # Python, NumPy and SQL print lists in ways of their own.
            inner = text.str.slice(1).str.head(-1)
        between = inner.str.replace_all(QUOTED, "")
        if (wrong := between.str.contains(r"""[\[({'"\\=]|\.\.\.|…""")).any():
            raise BadCells(wrong, "holds printed objects, or a list that was cut short,", NOT_PLAIN)
        bare = r"[^\s,][^,]*" if between.str.contains(",").any() else r"\S+"
        entries = inner.str.extract_all(f"{QUOTED}|{bare}")
        return entries.list.eval(pl.element().str.replace(r"""^["'](.*)["']$""", "${1}"))


def _split(text: pl.Series, mark: str | None) -> pl.Series:
    if mark == " " and text.str.contains(r"\s\s|[^\S ]").any():
        text = text.str.replace_all(r"\s+", " ")
    return text.str.split(str(mark))


def _without_points(columns: list[pl.Series]) -> list[pl.Series]:
    """Where some lists are short, pandas writes the later columns as floats: 11, then 12.0."""
    if columns[0].str.ends_with(".0").any():
        return columns
    floats = [cells.dtype == pl.String and cells.str.ends_with(".0").all() for cells in columns]
    return [c.str.strip_suffix(".0") if whole else c for c, whole in zip(columns, floats, strict=True)]


def _decoded(text: pl.Series, way: Way, *, numbers: bool) -> pl.Series:
    """Return only what lies this way in JSON: as floats if these are `numbers` and all are, else as text."""
    if numbers:
        with suppress(pl.exceptions.ComputeError):
            return text.str.json_decode(_shape(way, pl.Float64()))
    shape = _shape(way, pl.String())
    try:
        return text.str.json_decode(shape)
    except pl.exceptions.ComputeError:  # Python writes a masked score as -Infinity, which JSON lacks.
        return text.str.replace_all(r"([\[:,]\s*)(-?Infinity|NaN)\b", '${1}"${2}"').str.json_decode(shape)


def _shape(way: Way, leaf: pl.DataType) -> pl.DataType:
    if not way:
        return leaf
    inner = _shape(way[1:], leaf)
    return pl.List(inner) if way[0] is None else pl.Struct({way[0]: inner})


def _field(cells: pl.Expr, way: Way) -> pl.Expr:
    if not any(way):
        return cells
    if way[0] is None:
        return cells.list.eval(_field(pl.element(), way[1:]))
    return _field(cells.struct.field(way[0]), way[1:])
