"""Read the user's own names of groups and segments, which are free text."""

from unicodedata import normalize

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.countries.list_cells import entries
from geofair_db.limits import MAX_GROUPS
from geofair_db.text import loose, quoted

# NA and None are missing from these: they can be North America, or a label.
GAPS = ("n/a", "#n/a", "<na>", "nan", "null", "\\n", "-", "")
# The exact count is known only once spellings are merged, but a column of titles need not be read to its end.
_MOST_SPELLINGS = 20 * MAX_GROUPS


def tidied(rows: pl.DataFrame, column: str, *, reserved: str) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return the rows with null for a gap and one spelling for each name, and a note on any merging.

    The commonest spelling wins, with accents composed as keyboards type them. A reserved name takes ours.

    >>> rows = pl.DataFrame({"group": ["NA", "N/A", "Rest", "eu", "EU", "eu."]})
    >>> tidied(rows, "group", reserved="rest")[0]["group"].to_list()
    ['NA', None, 'rest', 'EU', 'EU', 'EU']
    """
    written = rows[column].drop_nulls().value_counts().sort("count", column, descending=[True, False])
    kept: dict[str, str | None] = {**dict.fromkeys(GAPS), reserved: reserved}
    spellings = {name: kept.setdefault(loose(name), normalize("NFC", name)) for name in written[column]}
    changed = {name: tidy for name, tidy in spellings.items() if name != tidy}
    merged = [
        (name, tidy) for name, tidy in changed.items() if tidy not in (None, reserved, normalize("NFC", name))
    ]
    notes = [
        f"Read {quoted(name)} as {quoted(tidy)}. Spellings merged in this way: {len(merged):,}."
        for name, tidy in merged[:1]
    ]
    return rows.with_columns(pl.col(column).replace(changed)) if changed else rows, tuple(notes)


def one_label_to_a_row(table: pl.DataFrame, separator: str | None) -> pl.DataFrame:
    """Repeat each row for every label in its cell `group_name`: a list, or text with `separator` or bars.

    >>> one_label_to_a_row(pl.DataFrame({"group_name": ["a | b", '["c"]']}), None)["group_name"].to_list()
    ['a', 'b', 'c']
    """
    pairs = []
    written = set()
    for cell in table["group_name"].drop_nulls().unique():
        for label in _labels(cell, separator or "|"):
            pairs.append((cell, label))
            written.add(label)
        if len(written) > _MOST_SPELLINGS:
            raise InputError(
                f"There are over {_MOST_SPELLINGS:,} different labels, and the limit on groups is "
                f"{MAX_GROUPS:,}. Name another column with --group."
            )
    labels = pl.DataFrame(pairs, schema={"group_name": pl.String, "label": pl.String}, orient="row")
    if separator is None:
        _refuse_other_lists(written)
    rows = table.join(labels, on="group_name", how="left", maintain_order="left_right")
    return rows.with_columns(group_name="label").drop("label")


def _labels(cell: str, separator: str) -> list[str]:
    listed = entries(cell)
    if listed is None:
        return [label.strip() for label in cell.split(separator)]
    # TMDB gives genres and languages as objects with a name.
    return [entry if isinstance(entry, str) else entry.get("name", cell) for entry in listed]


def _refuse_other_lists(labels: set[str]) -> None:
    """A label may hold a comma, as "Pixar, Inc." does. It may be a list if a part is a label by itself."""
    for mark in ",;/":
        for label in sorted(labels):
            if mark in label and any(part.strip() in labels for part in label.split(mark) if part.strip()):
                raise InputError(
                    f'The label {quoted(label)} may be a list. Pass --label-separator "{mark}" to split it, '
                    'or --label-separator "|" to keep it whole.'
                )
