"""Turn raw cells into text and ids, losing nothing on the way."""

import polars as pl

EMPTY_MARKS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-")
# Not "[REC]" or "[unknown]", which are names, nor a GUID in braces.
LIST_OR_OBJECT = r"""(?s)^\[(\s*[\d"'({\[][^\]]*|[^\]]*,[^\]]*|[\[{].*|)\]$|^\{(\s*["'].*|[^}]*,[^}]*)\}$"""
# Above these, a float no longer tells neighbouring integers apart.
EXACT_FLOATS = {"Float64": 2**53, "Float32": 2**24, "Float16": 2**11}


class BadCells(Exception):
    """The cells that `mask` marks cannot be used. The table that they came from words the error."""

    def __init__(self, mask: pl.Series, fault: str, remedy: str) -> None:
        self.mask = mask.fill_null(False)
        self.fault = fault
        self.remedy = remedy


def as_text(cells: pl.Series) -> pl.Series:
    """Return the cells as text without outer spaces, null where empty.

    >>> as_text(pl.Series([" a ", ""])).to_list(), as_text(pl.Series([["a", "b"]])).to_list()
    (['a', None], ['["a","b"]'])
    """
    if cells.dtype.is_nested():
        encoded = cells.to_frame("v").select(pl.struct("v").struct.json_encode().alias(cells.name))[
            cells.name
        ]
        return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").set(cells.is_null(), None)
    if cells.dtype.is_float():
        # pandas and spreadsheets hold whole numbers as floats.
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Binary and _are_uuids(cells):
        return cells.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    if cells.dtype == pl.Decimal:  # A warehouse's NUMERIC has nine decimals, whatever it holds.
        return cells.cast(pl.String).str.replace(r"\.0+$", "")
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells.cast(pl.String)
    text = cells.cast(pl.String).str.strip_chars()
    empty = text == ""
    return text.set(empty.fill_null(False), None) if empty.any() else text


def as_ids(cells: pl.Series) -> pl.Series:
    """Return Int64 if every cell is a plain integer, else the cells' text.

    >>> as_ids(pl.Series(["7", "-8"])).to_list(), as_ids(pl.Series(["7", "007"])).to_list()
    ([7, -8], ['7', '007'])
    """
    if cells.dtype.is_nested():
        raise BadCells(cells.is_not_null(), "is a list or an object", "Give each id a row of its own.")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        rounded = cells.abs() >= EXACT_FLOATS[str(cells.dtype)]
        if rounded.any():
            raise BadCells(
                rounded, "is a float too large to be exact", "Export the ids as integers or as text."
            )
    castable = cells.dtype.is_integer() or cells.dtype == pl.String
    if castable and (integers := plain_integers(cells)) is not None:
        return integers
    text = as_text(cells)
    if (integers := plain_integers(text)) is not None:
        return integers
    if (text >= "[").any() and (lists := text.str.contains(LIST_OR_OBJECT)).any():
        raise BadCells(lists, "is a list or an object", "Give each id a row of its own.")
    if text.head(20).str.contains(r"^\d+$").any():
        # Among integers, R's NA and its like are empty cells. Among names they are names.
        other = text.cast(pl.Int64, strict=False).is_null()
        if other.any() and text.filter(other).unique().str.to_lowercase().is_in(EMPTY_MARKS).all():
            return text.set(other, None)
    return text


def plain_integers(cells: pl.Series) -> pl.Series | None:
    """Return the cells as Int64, if that is how they would be printed again."""
    if len(cells) > 100 and plain_integers(cells.head(100)) is None:
        return None
    integers = cells.cast(pl.Int64, strict=False)
    if integers.null_count() > cells.null_count():
        return None
    if cells.dtype == pl.String:
        # A sign or a leading zero sorts before "1", and no other spelling of an integer is read.
        suspects = cells.filter(cells < "1")
        if (suspects.cast(pl.Int64).cast(pl.String) != suspects).any():
            return None
    return integers


def _are_uuids(cells: pl.Series) -> bool:
    """Parquet holds a UUID as any 16 bytes. Bytes of another length, or that all read as words, are text."""
    if not (cells.bin.size() == 16).all():
        return False
    return not all(
        cell.decode(errors="surrogateescape").isprintable() for cell in cells.drop_nulls().head(100)
    )
