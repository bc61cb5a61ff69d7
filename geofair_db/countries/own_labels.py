"""Read the user's own names of groups and segments, which are free text."""

import polars as pl

from geofair_db.countries.lists import entries
from geofair_db.errors import InputError
from geofair_db.text import quoted

# NA and None are missing from these: they can be North America, or a label.
_GAPS = ("n/a", "#n/a", "<na>", "nan", "null", "\\n", "-", "")


def tidied(names: pl.Series, noun: str, *, reserved: str) -> pl.Series:
    """Return the names with null for a gap, and a reserved name in our spelling.

    Two names that differ only in case or spacing are refused, since a slip would split a group in two.

    >>> tidied(pl.Series(["NA", "N/A", "Rest"]), "group", reserved="rest").to_list()
    ['NA', None, 'rest']
    """
    written = names.drop_nulls().unique().sort().to_frame("name")
    composed = pl.col("name").str.normalize("NFC")
    key = composed.str.to_lowercase().str.replace_all(r"\s+", " ")
    tidy = pl.when(key == reserved).then(pl.lit(reserved)).when(~key.is_in(_GAPS)).then(composed)
    written = written.with_columns(key=key, tidy=tidy)
    twins = written.filter(pl.col("tidy").is_not_null(), pl.col("tidy").n_unique().over("key") > 1)
    if twins.height:
        first, second = twins.filter(key=twins["key"][0])["tidy"].unique(maintain_order=True)[:2]
        raise InputError(
            f"The {noun}s {quoted(first)} and {quoted(second)} differ only in case or spacing. "
            "Spell them alike, or tell them further apart. Nothing was written."
        )
    changed = written.filter(pl.col("name").ne_missing(pl.col("tidy")))
    return names.replace(changed["name"], changed["tidy"]) if changed.height else names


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
