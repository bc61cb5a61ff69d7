"""Read the distinct ids of each kind of table, for comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.store import runs
from geofair_db.store.ids import IdColumn
from geofair_db.store.store import Store
from geofair_db.text import quoted

# What messages call these tables.
COUNTRIES = "the country table"
CATALOGUE = "the catalogue"
LABELS = "the table of labels"
# A few late rows may well hold only items that have no label yet.
ENOUGH_IMPRESSIONS = 1000


@dataclass(frozen=True)
class IdCounts:
    """The distinct ids of one table, with the number of rows of each, in columns `id` and `rows`.

    `name` is what messages call the table. Like a list, it is false if it has no ids.
    """

    name: str
    counts: pl.DataFrame

    def __len__(self) -> int:
        return self.counts.height

    @property
    def ids(self) -> pl.Series:
        """The ids alone."""
        return self.counts["id"]

    @property
    def rows(self) -> int:
        """The number of rows that hold these ids."""
        return int(self.counts["rows"].sum())

    @cached_property
    def integers(self) -> np.ndarray:
        """The ids in ascending order if all are integers, else an empty array."""
        integers = self.ids.cast(pl.Int64, strict=False)
        if integers.has_nulls():
            return np.empty(0, dtype=np.int64)
        return np.sort(integers.to_numpy())

    def without(self, other: "IdCounts") -> "IdCounts":
        """Return the ids that the other table lacks."""
        return IdCounts(self.name, self.counts.join(other.counts, on="id", how="anti"))

    def example(self) -> str:
        """Return the id with the most rows, quoted."""
        return quoted(self.counts.top_k(1, by=["rows", "id"], reverse=[False, True])["id"][0])


def united(name: str, tables: list[IdCounts]) -> IdCounts:
    """Return the ids that any of these tables has."""
    return IdCounts(name, pl.concat(table.counts for table in tables).group_by("id").sum())


def in_one_type(*tables: IdCounts) -> list[IdCounts]:
    """Make all ids text if some are, as a load would."""
    if len({table.ids.dtype for table in tables}) == 1:
        return list(tables)
    return [IdCounts(table.name, table.counts.cast({"id": pl.String})) for table in tables]


def scheme_name(scheme: str) -> str:
    """Return what messages call the labels of a scheme."""
    return f"scheme {quoted(scheme)}"


def of_table(store: Store, name: str, column: IdColumn, table: str, where: str = "true") -> IdCounts:
    """Return the ids in one of our tables."""
    query = f"select {column} as id, count(*) as rows from {store.ns}.{table} where {where} group by id"
    return IdCounts(name, store.frame(query))


def of_ratings(store: Store, column: IdColumn) -> IdCounts:
    """Return the ids in the ratings."""
    return of_table(store, "the ratings table", column, "ratings")


def of_run(store: Store, run_id: int, column: IdColumn, *, deep: bool = True) -> IdCounts:
    """Return the ids in a run. Its rows are those that users see, or with `deep` all of its candidates."""
    run, kind = store.rows(f"select run, kind from {store.ns}.geofair_runs where run_id = ?", [run_id])[0]
    name = f"run {quoted(run)}"
    in_run = f"run_id = {run_id:d}"
    if kind == "served":
        recent = f"{in_run} and batch_no >= {_first_recent_batch(store, run_id)} and {column} is not null"
        query = f"""
            select {column} as id, cast(sum(coalesce(impressions, 1)) as bigint) as rows
            from {store.ns}.geofair_impressions where {recent} group by id
        """
        return IdCounts(name, store.frame(query))
    tables = ["geofair_top", "geofair_deep"] if deep and column == "item_id" else ["geofair_top"]
    return united(name, [of_table(store, name, column, table, in_run) for table in tables])


def of_runs(store: Store, column: IdColumn) -> list[IdCounts]:
    """Return the ids of each loaded run. The runs that we made take theirs from other tables."""
    loaded = [run for run in runs.every(store) if run.kind in ("loaded", "served")]
    return _not_empty([of_run(store, run.run_id, column) for run in loaded])


def of_users(store: Store) -> list[IdCounts]:
    """Return the users of the ratings and of each loaded run."""
    return _not_empty([of_ratings(store, "user_id"), *of_runs(store, "user_id")])


def of_segments(store: Store) -> IdCounts:
    """Return the users that have a segment."""
    return of_table(store, "the segment table", "user_id", "geofair_segments")


def of_catalogues(store: Store) -> list[IdCounts]:
    """Return the tables that are meant to list every item, where they are loaded."""
    countries = of_table(store, COUNTRIES, "item_id", "geofair_item_countries")
    catalogue = of_table(store, CATALOGUE, "item_id", "geofair_catalogue")
    return _not_empty([countries, catalogue])


def of_schemes(store: Store) -> list[IdCounts]:
    """Return the items of each scheme of the user's own, which may list only a few."""
    counts = store.frame(
        f"select scheme, item_id as id, count(*) as rows from {store.ns}.geofair_item_labels group by all"
    )
    by_scheme = counts.partition_by("scheme", as_dict=True, include_key=False)
    return [IdCounts(scheme_name(scheme), by_scheme[scheme,]) for (scheme,) in sorted(by_scheme)]


def with_country(store: Store) -> IdCounts:
    """Return the items that have a country."""
    return of_table(store, COUNTRIES, "item_id", "geofair_item_countries", "country is not null")


def with_any_label(store: Store) -> IdCounts:
    """Return the items that have a country, or a group in a scheme of the user's own."""
    with_group = of_table(store, LABELS, "item_id", "geofair_item_labels", "group_name is not null")
    return united(LABELS, [with_country(store), with_group])


def _first_recent_batch(store: Store, run_id: int) -> int:
    """A log's latest batches stand for it, so that an append costs the same however long the log is."""
    return store.value(
        f"""
        select coalesce(max(batch_no), 0) from (
            select batch_no, sum(sum(impressions)) over (order by batch_no desc) as from_here
            from {store.ns}.geofair_batches where run_id = {run_id:d} group by batch_no
        )
        where from_here >= {ENOUGH_IMPRESSIONS}
        """
    )


def _not_empty(tables: list[IdCounts]) -> list[IdCounts]:
    return [table for table in tables if table]
