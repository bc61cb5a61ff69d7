"""Read the titles by which a report names items."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import ITEM_NAMES, Role, TextRows
from geofair_db.ingest.formats.heading import NUMBER
from geofair_db.ingest.request import Source
from geofair_db.ingest.table import open_source
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

# No option names these columns, so messages give this in the place of one.
_WAY_OUT = 'the first line "item_id,title"'
_ROLES = [
    Role("item_id", ITEM_NAMES, kind="id", fallback=("id",), option=_WAY_OUT),
    Role(
        "title",
        ("title", "movie_title", "book_title", "item_title"),
        complete=False,
        fallback=("name", "item_name", "product_name", "primary_title"),
        option=_WAY_OUT,
    ),
]


def read_titles(store: Store, source: Source) -> dict[str, str]:
    """Return the title of each item that has one, by its id as text. Nothing is written."""
    with open_source(store, source, _ROLES, layout=_layout, widen=False) as table:
        rows = table.frame().select(pl.col("item_id").cast(pl.String), "title").drop_nulls().unique()
    repeated = rows.filter(pl.col("item_id").is_duplicated()).sort("item_id", "title")
    if not repeated.is_empty():
        first, second = repeated["title"].head(2)
        raise InputError(
            f"{quoted(table.label)} gives {counted(repeated['item_id'].n_unique(), 'item')} more than one "
            f"title (first: item {quoted(repeated['item_id'][0])}, as {quoted(first)} and {quoted(second)}). "
            "Keep one for each item."
        )
    return dict(rows.iter_rows())


def _layout(rows: TextRows) -> list[str | None]:
    """A file with no header starts with the id and the title, as MovieLens's does. Years are no titles."""
    second_cells = [row[1] for row in rows if len(row) > 1]
    if all(NUMBER.fullmatch(cell) for cell in second_cells):
        return []
    return ["item_id", "title", *[None] * (max(map(len, rows)) - 2)]
