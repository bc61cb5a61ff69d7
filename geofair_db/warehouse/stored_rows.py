"""What a query needs from the database, as rows. The query holds them as constants, or reads a table of them.

That table is the one that `export --prices` writes. Its column `kind` says what a row stands for:

    group            a segment, scheme and group that has a price
    segment          a segment, with its `number`, its tie term, and the prices of items that no table lists
    country          a scheme and a country in `name`, with the group that it had at the fit
    country_scheme   a scheme of countries, with its rule for co-productions in `name`
    item_scheme      the same for a scheme of items
    label            a scheme of items, and one of its groups in `name`
    item             an item in `name` that has neither a country nor a group
    no_country       a text in `name` that was loaded as no country
    setting          a `name` and a `number`, such as the cut for masks or a bound on the prices
    needs            something in `name` that the query must have been written for
    checksum         the sum, in `number`, of the hashes of all other rows' text
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.warehouse.dialects import Dialect

TEXT_COLUMNS = ("kind", "segment", "scheme", "group_name", "name")
NUMBER_COLUMNS = ("number", "admit_price", "position_price", "tie_width", "tie_slope")
SCHEMA = pl.Schema(dict.fromkeys(TEXT_COLUMNS, pl.String) | dict.fromkeys(NUMBER_COLUMNS, pl.Float64))
# The first of a table's needs. Raise it when a row changes its meaning.
LAYOUT = "layout 1"
# A need that every query meets, except those of release 0.2.0 and before, which would promote zeros.
ZERO_RULE = "the rule on scores of 0"
# The settings that differ from fit to fit, and those that only another policy changes. They are fields of a
# RerankSpec, which has `heaps` as `buckets`. Exported tables hold these names, so they cannot change.
FIT_SETTINGS = ("min_score", "price_step", "lowest", "highest", "widest_tie", "deepest", "holds_zeros")
POLICY_SETTINGS = ("k", "protect_top", "newcomers", "heaps", "unknown_key")


def rows_of_kind(kind: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> pl.DataFrame:
    """Return rows that have these columns, and null in the others."""
    given = pl.DataFrame(list(rows), {name: SCHEMA[name] for name in columns}, orient="row")
    return pl.concat([SCHEMA.to_frame(), given.with_columns(kind=pl.lit(kind))], how="diagonal")


@dataclass(frozen=True)
class StoredRows:
    """Today's rows and, as SQL, the table from which the query is to read such rows, if there is one."""

    dialect: Dialect
    rows: pl.DataFrame
    table: str | None = None
    # These stay constants even with a table, so that a planner can drop the steps that no scheme needs.
    constant_kinds = ("country_scheme", "item_scheme")

    def distinct(self, kind: str, column: str) -> list[str]:
        """Return the distinct values of a column among the rows of one kind."""
        return self.rows.filter(kind=kind)[column].unique(maintain_order=True).to_list()

    def only_value(self, kind: str, column: str) -> float:
        """Return a number of the only row of one kind."""
        return self.rows.filter(kind=kind)[column].item()

    def quoted_names(self, kind: str) -> list[str]:
        """Return the column `name` of one kind, as SQL."""
        return [self.dialect.constant(name) for name in self.distinct(kind, "name")]

    def as_constants(self, kind: str, texts: Mapping[str, str], numbers: Mapping[str, str]) -> str:
        """Return a select of one kind's rows. The mappings give each of its columns the column to take."""
        types = dict.fromkeys(numbers, self.dialect.double) | dict.fromkeys(texts, self.dialect.text)
        rows = self.rows.filter(kind=kind).select(**numbers, **texts)
        return self.dialect.rows(types, rows.rows())
