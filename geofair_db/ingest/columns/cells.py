"""Turn raw cells into text and ids, losing nothing on the way."""

import polars as pl

# What R, pandas, spreadsheets and databases write for an empty cell, in lower case.
EMPTY_MARKS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-")
# Not "[REC]" or "[unknown]", which are names, nor a GUID in braces.
LIST_OR_OBJECT = r"""(?sx)
    ^\[(
        \s*[\d"'({\[][^\]]*    # In square brackets: an entry that starts with a digit, a quote or a bracket,
        | [^\]]*,[^\]]*        # several entries,
        | [\[{].*              # nested lists or objects,
        |                      # or nothing.
    )\]$
    | ^\{(
        \s*["'].*              # In braces: a key in quotes,
        | [^}]*,[^}]*          # or several entries.
    )\}$
"""
# Above these, a float no longer tells neighbouring integers apart.
EXACT_FLOATS = {"Float64": 2**53, "Float32": 2**24, "Float16": 2**11}
UUID_BYTES = 16
# A look at so many cells spares most columns a pass over all of them.
SAMPLED_CELLS = 100


class BadCells(Exception):
    """The cells that `mask` marks cannot be used. The stream that they came from words the error."""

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
        return _as_json(cells)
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
        raise _not_single_ids(cells.is_not_null())
    if cells.dtype.is_float():
        _refuse_inexact_floats(cells)
    if cells.dtype.is_integer() or cells.dtype == pl.String:
        # Most ids are integers as they stand, and need no copy as trimmed text.
        integers = _plain_integers(cells)
        if integers is not None:
            return integers
    text = as_text(cells)
    integers = _plain_integers(text)
    if integers is not None:
        return integers
    if (text >= "[").any():  # A comparison is quicker than the pattern, and clears ids such as "B001".
        are_lists = text.str.contains(LIST_OR_OBJECT)
        if are_lists.any():
            raise _not_single_ids(are_lists)
    return _without_empty_marks(text)


def _as_json(cells: pl.Series) -> pl.Series:
    """Polars writes only a struct as JSON, so each cell is wrapped in one and unwrapped as text."""
    wrapped = cells.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
    text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return text.set(cells.is_null(), None).alias(cells.name)


def _not_single_ids(mask: pl.Series) -> BadCells:
    return BadCells(mask, "is a list or an object", "Give each id a row of its own.")


def _refuse_inexact_floats(cells: pl.Series) -> None:
    too_large = cells.fill_nan(None).abs() >= EXACT_FLOATS[str(cells.dtype)]
    if too_large.any():
        raise BadCells(
            too_large, "is a float too large to be exact", "Export the ids as integers or as text."
        )


def _plain_integers(cells: pl.Series) -> pl.Series | None:
    """Return the cells as Int64, if that is how they would be printed again."""
    if len(cells) > SAMPLED_CELLS and _plain_integers(cells.head(SAMPLED_CELLS)) is None:
        return None
    integers = cells.cast(pl.Int64, strict=False)
    if integers.null_count() > cells.null_count():
        return None
    if cells.dtype == pl.String:
        # A sign or a leading zero sorts before "1", and no other spelling of an integer is read.
        signed_or_zero = cells.filter(cells < "1")
        if (signed_or_zero.cast(pl.Int64).cast(pl.String) != signed_or_zero).any():
            return None
    return integers


def _without_empty_marks(ids: pl.Series) -> pl.Series:
    """Among integers, R's NA and its like are empty cells. Among names they are names."""
    if not ids.head(20).str.contains(r"^\d+$").any():
        return ids
    not_integer = ids.cast(pl.Int64, strict=False).is_null()
    if not_integer.any() and ids.filter(not_integer).unique().str.to_lowercase().is_in(EMPTY_MARKS).all():
        return ids.set(not_integer, None)
    return ids


def _are_uuids(cells: pl.Series) -> bool:
    """Parquet holds a UUID as any 16 bytes. Bytes of another length, or that all read as words, are text."""
    if not (cells.bin.size() == UUID_BYTES).all():
        return False
    sample = cells.drop_nulls().head(SAMPLED_CELLS)
    return not all(cell.decode(errors="surrogateescape").isprintable() for cell in sample)
