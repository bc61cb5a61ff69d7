"""Turn the rows of a scheme of the user's own into the members of its groups: countries, or items."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.column import describe, read_column
from geofair_db.ingest.labels import relabelling
from geofair_db.ingest.labels.label_cells import one_label_to_a_row
from geofair_db.ingest.labels.own_labels import tidied
from geofair_db.store.labels import REST
from geofair_db.text import loose, quoted
from geofair_db.unlabelled import UNKNOWN


def by_country(rows: pl.DataFrame, recogniser: Recogniser) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return country and group_name, with one row for each country, and notes."""
    rows, notes = tidied(rows, "group_name", reserved=REST)
    column = read_column(rows.with_columns(cell="country"), recogniser)
    for group, code, cell, name in column.rows.select("group_name", "country", "cell", "name").iter_rows():
        if group is None:
            raise InputError(f"The row for {quoted(cell)} has no group. Fill it in, or leave out the row.")
        if loose(group) == UNKNOWN:
            raise InputError(
                f'The group name "{UNKNOWN}" is reserved for items with no country. Choose another.'
            )
        if name is None:
            remedy = " ".join(column.notes) or "Fill it in."  # A note explains an NA that was read as empty.
            raise InputError(f"A row of group {quoted(group)} has no country. {remedy}")
        if code is None:
            raise InputError(
                f"In group {quoted(group)}, {describe(name)} is not a country that is recognised. "
                "Write its alpha-2 code, or explain it with --aliases."
            )
    members = column.rows.select("country", "group_name").unique().sort("country", "group_name")
    _refuse_overlap(members)
    return members, notes


def by_item(rows: pl.DataFrame, separator: str | None) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return item_id, group_name and position, with one row for each label of an item, and notes."""
    rows, notes = tidied(one_label_to_a_row(rows, separator), "group_name", reserved=REST)
    unknown = [name for name in rows["group_name"].drop_nulls().unique() if loose(name) == UNKNOWN]
    rows = rows.with_columns(group_name=pl.when(~pl.col("group_name").is_in(unknown)).then("group_name"))
    if rows["group_name"].null_count() == rows.height:
        raise InputError("No item has a label. Name the right column with --group.")
    return relabelling.numbered(rows, "group_name"), notes


def _refuse_overlap(members: pl.DataFrame) -> None:
    repeated = members.filter(pl.col("country").is_duplicated())
    if repeated.is_empty():
        return
    first, second = repeated["group_name"].head(2)
    raise InputError(
        f"{repeated['country'][0]} is in both {quoted(first)} and {quoted(second)}, and a country can be in "
        f"only one group of a scheme (countries in several: {repeated['country'].n_unique():,}). "
        "Load groups that overlap as separate schemes."
    )
