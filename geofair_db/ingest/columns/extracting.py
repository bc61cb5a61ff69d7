"""Take a role's raw cells out of a block, from wherever they were located."""

import polars as pl

from geofair_db.ingest.columns.cells import as_text
from geofair_db.ingest.columns.location import Location
from geofair_db.ingest.columns.nested import field_of


def cells_of(block: pl.DataFrame, role: str, location: Location) -> pl.Series:
    """Return the cells under the role's name. Numbered columns become one list."""
    if not location.places:
        return pl.repeat(location.constant, block.height, dtype=pl.String, eager=True).alias(role)
    columns = block[[f"c{place}" for place in location.places]]
    if columns.width == 1:
        return field_of(columns.to_series(), location.path).alias(role)
    if len(set(columns.dtypes)) > 1:
        columns = pl.DataFrame([as_text(cells) for cells in columns])
    if role == "item_id" and columns.dtypes[0] == pl.String:
        columns = _without_float_endings(columns)
    return columns.select(pl.concat_arr(pl.all()).alias(role)).to_series()


def _without_float_endings(columns: pl.DataFrame) -> pl.DataFrame:
    """Where some lists are short, pandas writes the later columns as floats: 11, then 12.0."""
    floats = [cells.name for cells in columns if _all_end_as_floats(cells)]
    if not floats or columns.to_series().str.ends_with(".0").any():
        return columns
    return columns.with_columns(pl.col(floats).str.strip_suffix(".0"))


def _all_end_as_floats(cells: pl.Series) -> bool:
    return str(cells.first(ignore_nulls=True)).endswith(".0") and cells.str.ends_with(".0").all()
