"""Read the user's own names of groups and segments, which are free text."""

import unicodedata

import polars as pl

from geofair_db.countries.lists import entries
from geofair_db.errors import InputError
from geofair_db.text import quoted

# NA and None are missing from these: they can be North America, or a label.
_GAPS = ("n/a", "#n/a", "<na>", "nan", "null", "\\n", "-", "")


def loose(name: str) -> str:
    """Return a name without what a slip of the hand changes: case, spacing, width and a final period."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def tidied(rows: pl.DataFrame, column: str, *, reserved: str) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return the rows with null for a gap and one spelling for each name, and a note on any merging.

    The commonest spelling wins, and a reserved name takes ours.

    >>> rows = pl.DataFrame({"group": ["NA", "N/A", "Rest", "eu", "EU", "eu."]})
    >>> tidied(rows, "group", reserved="rest")[0]["group"].to_list()
    ['NA', None, 'rest', 'EU', 'EU', 'EU']
    """
    written = rows[column].drop_nulls().value_counts().sort("count", column, descending=[True, False])
    kept: dict[str, str | None] = {**dict.fromkeys(_GAPS), reserved: reserved}
    spellings = {name: kept.setdefault(loose(name), name) for name in written[column]}
    changed = {name: tidy for name, tidy in spellings.items() if name != tidy}
    merged = [(name, tidy) for name, tidy in changed.items() if tidy not in (None, reserved)]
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
    cells = table["group_name"].drop_nulls().unique().sort()
    pairs = [(cell, label) for cell in cells for label in _labels(cell, separator or "|")]
    labels = pl.DataFrame(pairs, schema={"group_name": pl.String, "label": pl.String}, orient="row")
    if separator is None:
        _refuse_other_lists(labels["label"].unique().sort().to_list())
    rows = table.join(labels, on="group_name", how="left", maintain_order="left_right")
    return rows.with_columns(group_name="label").drop("label")


def _labels(cell: str, separator: str) -> list[str]:
    listed = entries(cell)
    if listed is None:
        return [label.strip() for label in cell.split(separator)]
    # TMDB gives genres and languages as objects with a name.
    return [entry if isinstance(entry, str) else entry.get("name", cell) for entry in listed]


def _refuse_other_lists(labels: list[str]) -> None:
    """A label may hold a comma, as "Pixar, Inc." does. It may be a list if a part is a label by itself."""
    alone = set(labels)
    for mark in ",;/":
        for label in labels:
            if mark in label and any(part.strip() in alone for part in label.split(mark) if part.strip()):
                raise InputError(
                    f'The label {quoted(label)} may be a list. Pass --label-separator "{mark}" to split it, '
                    'or --label-separator "|" to keep it whole. Nothing was written.'
                )
