"""Split cells of text into the entries of the lists that they hold."""

from contextlib import suppress

import polars as pl

from geofair_db.ingest.columns.cells import BadCells, as_text
from geofair_db.ingest.columns.nested import field_of

QUOTED_ENTRY = r"""'[^'\\]*'|"[^"\\]*\""""
# Outside quotes, these show an object such as Row(id=1) or (1, 0.9), or the dots of a list that was cut.
NOT_A_PLAIN_LIST = r"""[\[({'"\\=]|\.\.\.|…"""
# An SQL array, such as {11,12}. With a colon it would be a JSON object.
IN_BRACES = r"^\{[^:]*\}$"
PLAIN_LIST_REMEDY = "Save the lists as Parquet or JSON, or give each item a row of its own."


def as_lists(cells: pl.Series, separator: str) -> pl.Series:
    """Return a list for each cell. Text is split if it is in brackets, or else at the `separator`, if any."""
    if cells.dtype == pl.List:
        return cells
    if cells.dtype == pl.Array:
        return cells.arr.to_list()
    text = as_text(cells)
    in_brackets = (text.str.starts_with("[") & text.str.ends_with("]")) | text.str.contains(IN_BRACES)
    if in_brackets.all():
        return _printed_lists(text)
    if not separator or in_brackets.any():
        raise BadCells(~in_brackets, "is not a list, as the items are", PLAIN_LIST_REMEDY)
    return _split(text, separator)


def _printed_lists(text: pl.Series) -> pl.Series:
    """Return the entries of lists as JSON, Python, NumPy and SQL print them."""
    has_quotes = text.str.contains_any(["'", '"']).any()
    if has_quotes:
        with suppress(pl.exceptions.ComputeError):  # Then it is not JSON.
            return field_of(text, (None,))
    inside = as_text(text.str.slice(1).str.head(-1))
    outside_quotes = inside.str.replace_all(QUOTED_ENTRY, "") if has_quotes else inside
    not_plain = outside_quotes.str.contains(NOT_A_PLAIN_LIST)
    if not_plain.any():
        raise BadCells(not_plain, "holds printed objects, or a list that was cut short,", PLAIN_LIST_REMEDY)
    has_commas = outside_quotes.str.contains(",").any()
    if not has_quotes:
        return _split(inside, "," if has_commas else " ")
    bare_entry = r"[^\s,][^,]*" if has_commas else r"\S+"
    entries = inside.str.extract_all(f"{QUOTED_ENTRY}|{bare_entry}")
    return entries.list.eval(pl.element().str.replace(r"""^["'](.*)["']$""", "${1}"))


def _split(text: pl.Series, separator: str) -> pl.Series:
    if separator == " ":
        if text.str.contains_any(["  ", "\t", "\n"]).any():
            text = text.str.replace_all(r"\s+", " ")
    elif not text.str.contains(pl.escape_regex(separator) + "([^ ]|$)").any():
        # A space follows every separator. It goes too, since numbers without one are read much faster.
        separator += " "
    return text.str.split(separator)
