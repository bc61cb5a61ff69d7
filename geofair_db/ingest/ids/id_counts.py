"""Read the distinct ids of each kind of table, for comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.store import runs
from geofair_db.store.ids import IdColumn
from geofair_db.store.store import Store
from geofair_db.text import quoted

COUNTRIES = "the country table"
CATALOGUE = "the catalogue"
# A few late rows may well hold only items that have no label yet.
ENOUGH_IMPRESSIONS = 1000


@dataclass(frozen=True)
class IdCounts:
    """The distinct ids of one table, with the number of rows of each, in columns `id` and `rows`."""

    name: str
    counts: pl.DataFrame

    def __len__(self) -> int:
        return self.counts.height

    @property
    def ids(self) -> pl.Series:
        """The ids alone."""
        return self.counts["id"]

    @cached_property
    def integers(self) -> np.ndarray:
        """The ids in ascending order if all are integers, else nothing."""
        integers = self.ids.cast(pl.Int64, strict=False)
        return np.sort((integers.clear() if integers.has_nulls() else integers).to_numpy())

    @property
    def density(self) -> float:
        """The share of the integers between the least id and the greatest that are ids."""
        ids = self.integers
        return len(ids) / (int(ids[-1]) - int(ids[0]) + 1) if len(ids) else 0.0

    def without(self, other: "IdCounts") -> "IdCounts":
        """Return the ids that the other side lacks."""
        return IdCounts(self.name, self.counts.join(other.counts, on="id", how="anti"))

    def example(self) -> str:
        """Return the id with the most rows, quoted."""
        return quoted(self.counts.top_k(1, by=["rows", "id"], reverse=[False, True])["id"][0])


def scheme_name(scheme: str) -> str:
    """Return the name of a scheme's side."""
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
    if kind == "served":
        recent = (
            f"run_id = {run_id:d} and batch_no >= {_recent_batch(store, run_id)} and {column} is not null"
        )
        return of_table(store, name, column, "geofair_impressions", recent)
    tables = ["geofair_top", "geofair_deep"] if deep and column == "item_id" else ["geofair_top"]
    return united(name, [of_table(store, name, column, table, f"run_id = {run_id:d}") for table in tables])


def _recent_batch(store: Store, run_id: int) -> int:
    """A log's latest batches stand for it, so that an append costs the same however long the log is."""
    return store.value(
        f"""
        select coalesce(max(batch_no), 0) from (
            select batch_no, sum(sum("rows")) over (order by batch_no desc) as from_here
            from {store.ns}.geofair_batches where run_id = {run_id:d} group by batch_no
        )
        where from_here >= {ENOUGH_IMPRESSIONS}
        """
    )


def of_runs(store: Store, column: IdColumn) -> list[IdCounts]:
    """Return the ids of each loaded run. The runs that we made take theirs from other tables."""
    loaded = [run for run in runs.every(store) if run.kind in ("loaded", "served")]
    return [side for run in loaded if (side := of_run(store, run.run_id, column))]


def of_catalogues(store: Store) -> list[IdCounts]:
    """Return the tables that are meant to list every item, where they are loaded."""
    tables = {COUNTRIES: "geofair_item_countries", CATALOGUE: "geofair_catalogue"}
    return [side for name, table in tables.items() if (side := of_table(store, name, "item_id", table))]


def of_schemes(store: Store) -> list[IdCounts]:
    """Return the items of each scheme of the user's own, which may list only a few."""
    counts = store.frame(
        f"select scheme, item_id as id, count(*) as rows from {store.ns}.geofair_item_labels group by all"
    )
    schemes = counts.partition_by("scheme", as_dict=True, include_key=False)
    return [IdCounts(scheme_name(key[0]), schemes[key]) for key in sorted(schemes)]


def united(name: str, sides: list[IdCounts]) -> IdCounts:
    """Return the ids that any of these sides has."""
    return IdCounts(name, pl.concat(side.counts for side in sides).group_by("id").sum())
