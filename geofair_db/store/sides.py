"""Read the distinct ids of each kind of table, for comparison."""

import polars as pl

from geofair_db.store.ids import IdColumn
from geofair_db.store.mismatches import Side
from geofair_db.store.store import Store
from geofair_db.text import quoted

COUNTRIES = "the country table"
CATALOGUE = "the catalogue"


def scheme_name(scheme: str) -> str:
    """Return the name of a scheme's side."""
    return f"scheme {quoted(scheme)}"


def of_table(store: Store, name: str, column: IdColumn, table: str, where: str = "true") -> Side:
    """Return the ids in one of our tables."""
    query = f"select {column} as id, count(*) as rows from {store.ns}.{table} where {where} group by id"
    return Side(name, store.frame(query))


def of_ratings(store: Store, column: IdColumn) -> Side:
    """Return the ids in the ratings."""
    return of_table(store, "the ratings table", column, "ratings")


def of_run(store: Store, run_id: int, column: IdColumn, *, deep: bool = True) -> Side:
    """Return the ids in a run. Its rows are those that users see, or with `deep` all of its candidates."""
    name = "run " + quoted(store.value(f"select run from {store.ns}.geofair_runs where run_id = ?", [run_id]))
    tables = ["geofair_top", "geofair_deep"] if deep and column == "item_id" else ["geofair_top"]
    return united(name, [of_table(store, name, column, table, f"run_id = {run_id:d}") for table in tables])


def of_runs(store: Store, column: IdColumn) -> list[Side]:
    """Return the ids of each loaded run. The runs that we made take theirs from other tables."""
    found = store.rows(f"select run_id from {store.ns}.geofair_runs where kind = 'loaded' order by run_id")
    return [of_run(store, run_id, column) for (run_id,) in found]


def of_catalogues(store: Store) -> list[Side]:
    """Return the tables that are meant to list every item, where they are loaded."""
    tables = {COUNTRIES: "geofair_item_countries", CATALOGUE: "geofair_catalogue"}
    return [side for name, table in tables.items() if (side := of_table(store, name, "item_id", table))]


def of_schemes(store: Store) -> list[Side]:
    """Return the items of each scheme of the user's own, which may list only a few."""
    counts = store.frame(
        f"select scheme, item_id as id, count(*) as rows from {store.ns}.geofair_item_labels group by all"
    )
    schemes = counts.partition_by("scheme", as_dict=True, include_key=False)
    return [Side(scheme_name(key[0]), schemes[key]) for key in sorted(schemes)]


def united(name: str, sides: list[Side]) -> Side:
    """Return the ids that any of these sides has."""
    return Side(name, pl.concat(side.counts for side in sides).group_by("id").sum())
