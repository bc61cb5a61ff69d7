"""Take apart the cells that hold several labels of an item, such as "Drama|Comedy"."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.countries.list_cells import entries
from geofair_db.limits import MAX_GROUPS
from geofair_db.text import quoted

# The exact count is known only once spellings are merged, but a column of titles need not be read to its end.
MAX_SPELLINGS = 20 * MAX_GROUPS


def one_label_to_a_row(table: pl.DataFrame, separator: str | None) -> pl.DataFrame:
    """Repeat each row for every label in its cell `group_name`: a list, or text with `separator` or bars.

    >>> one_label_to_a_row(pl.DataFrame({"group_name": ["a | b", '["c"]']}), None)["group_name"].to_list()
    ['a', 'b', 'c']
    """
    cells_and_labels = []
    distinct_labels = set()
    for cell in table["group_name"].drop_nulls().unique():
        for label in _labels_in(cell, separator or "|"):
            cells_and_labels.append((cell, label))
            distinct_labels.add(label)
        if len(distinct_labels) > MAX_SPELLINGS:
            raise InputError(
                f"There are over {MAX_SPELLINGS:,} different labels, and the limit on groups is "
                f"{MAX_GROUPS:,}. Name another column with --group."
            )
    if separator is None:
        _refuse_other_separators(distinct_labels)
    schema = {"group_name": pl.String, "label": pl.String}
    labels = pl.DataFrame(cells_and_labels, schema=schema, orient="row")
    rows = table.join(labels, on="group_name", how="left", maintain_order="left_right")
    return rows.with_columns(group_name="label").drop("label")


def _labels_in(cell: str, separator: str) -> list[str]:
    listed = entries(cell)
    if listed is None:
        return [label.strip() for label in cell.split(separator)]
    # TMDB gives genres and languages as objects with a name.
    return [entry if isinstance(entry, str) else entry.get("name", cell) for entry in listed]


def _refuse_other_separators(labels: set[str]) -> None:
    """A label may hold a comma, as "Pixar, Inc." does. It may be a list if a part is a label by itself."""
    for mark in ",;/":
        for label in sorted(label for label in labels if mark in label):
            parts = [part.strip() for part in label.split(mark)]
            if any(part and part in labels for part in parts):
                raise InputError(
                    f'The label {quoted(label)} may be a list. Pass --label-separator "{mark}" to split it, '
                    'or --label-separator "|" to keep it whole.'
                )
