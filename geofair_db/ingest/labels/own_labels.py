"""Give the user's own names of groups and segments, which are free text, one spelling each."""

from unicodedata import normalize

import polars as pl

from geofair_db.text import loose, quoted

# The marks of an empty cell. NA and None are not among them: they can be North America, or a label.
GAPS = ("n/a", "#n/a", "<na>", "nan", "null", "\\n", "-", "")


def tidied(rows: pl.DataFrame, column: str, *, reserved: str) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return the rows with null for a gap and one spelling for each name, and a note on any merging.

    The commonest spelling wins, with accents composed as keyboards type them. Any spelling of the name
    that is `reserved` becomes that name.

    >>> rows = pl.DataFrame({"group": ["NA", "N/A", "Rest", "eu", "EU", "eu."]})
    >>> tidied(rows, "group", reserved="rest")[0]["group"].to_list()
    ['NA', None, 'rest', 'EU', 'EU', 'EU']
    """
    commonest_first = rows[column].drop_nulls().value_counts().sort("count", column, descending=[True, False])
    stored_by_key: dict[str, str | None] = {**dict.fromkeys(GAPS), reserved: reserved}
    replacements = {}
    merged = []
    for written in commonest_first[column]:
        composed = normalize("NFC", written)
        stored = stored_by_key.setdefault(loose(written), composed)
        if stored != written:
            replacements[written] = stored
        if stored not in (None, reserved, composed):
            merged.append((written, stored))
    if replacements:
        rows = rows.with_columns(pl.col(column).replace(replacements))
    if not merged:
        return rows, ()
    written, stored = merged[0]
    note = f"Read {quoted(written)} as {quoted(stored)}. Spellings merged in this way: {len(merged):,}."
    return rows, (note,)
