"""What a query knows of a store, as rows of several kinds. It spells them out, or reads them from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.warehouse.dialects import Dialect

TEXTS = ("kind", "segment", "scheme", "group_name", "name")
# By `kind`, there is one row per:
#   group                        segment, scheme and group that has a price
#   segment                      segment, with its `number`, its term for ties and unlisted items' prices
#   country                      scheme and country in `name`, with the group that it had at the fit
#   country_scheme, item_scheme  scheme, with its rule for co-productions in `name`
#   setting                      `name` and `number`, such as the cut for masks and bounds on the prices
#   no_country, label, item      unrecognised country, scheme and label, and item with no country or group
#   needs, checksum              thing that the query must offer; the checksum is of all text in the table
COLUMNS = pl.Schema(
    dict.fromkeys(TEXTS, pl.String)
    | dict.fromkeys(("number", "admit_price", "position_price", "tie_width", "tie_slope"), pl.Float64)
)
# A step's columns: for each name, the column of the rows and the type.
Columns = dict[str, tuple[str, str]]


def of_kind(kind: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> pl.DataFrame:
    """Return rows that have these columns, and null in the others."""
    given = pl.DataFrame(list(rows), {name: COLUMNS[name] for name in columns}, orient="row")
    return pl.concat([COLUMNS.to_frame(), given.with_columns(kind=pl.lit(kind))], how="diagonal")


@dataclass(frozen=True)
class Facts:
    """The rows, and the SQL of a table that will hold such rows, if there is one."""

    dialect: Dialect
    rows: pl.DataFrame
    table: str | None = None

    def values(self, kind: str, column: str) -> list[str]:
        """Return the distinct values that a column has today."""
        return self.rows.filter(kind=kind)[column].unique(maintain_order=True).to_list()

    def select(self, kind: str, columns: Columns) -> str:
        """Return a select of the rows of one kind."""
        if self.table is None:
            rows = self.rows.filter(kind=kind).select(**{name: own for name, (own, _) in columns.items()})
            return self.dialect.rows({name: cast for name, (_, cast) in columns.items()}, rows.rows())
        listed = ", ".join(f"cast({own} as {cast}) as {name}" for name, (own, cast) in columns.items())
        return f"select {listed}\nfrom {self.table} where kind = '{kind}'"

    def has(self, kind: str, value: str) -> str:
        """Return the condition that a row of one kind has this name."""
        d = self.dialect
        if self.table is not None:
            return f"{value} in ({self.select(kind, {'name': ('name', d.text)})})"
        names = self.values(kind, "name")
        return f"{value} in ({', '.join(map(d.constant, names))})" if names else "false"
