"""Time the loaders of labels on a million items from 200 countries, beside DuckDB doing the plain work.

    python -m benchmarks.labels [--items N] [--data DIR]

With --data, the countries come from DIR/item_countries.csv (item_id, and country with bars between names).
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import geofair_db
from benchmarks.timing import Ratio, side_by_side
from geofair_db.ingest.countries import gazetteer
from geofair_db.store import labels

GROUPS = 200
# The least that any tool must do: store one row per item and label, with its weight. Nothing is checked.
PLAIN_SPLIT = """
create or replace table plain as
select item_id, unnest(names) as group_name, 1 / len(names) as weight
from (select item_id, string_split({column}, '|') as names from read_csv(?))
"""


def generated(items: int, names: list[str], column: str, seed: int) -> pl.DataFrame:
    """Return items with one to four labels each, of which a few labels hold most."""
    rng = np.random.default_rng(seed)
    odds = 1 / np.arange(1, len(names) + 1) ** 1.3
    owners = np.repeat(rng.permutation(items), rng.choice([1, 2, 3, 4], items, p=[0.76, 0.16, 0.06, 0.02]))
    drawn = pl.Series(names).gather(rng.choice(len(names), len(owners), p=odds / odds.sum()))
    rows = pl.DataFrame({"item_id": owners, column: drawn})
    return rows.group_by("item_id", maintain_order=True).agg(pl.col(column).str.join("|"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        countries, tags = (options.data or folder) / "item_countries.csv", folder / "tags.csv"
        if options.data is None:
            names = [row["name"] for row in gazetteer.countries()[:GROUPS]]
            generated(options.items, names, "country", seed=1).write_csv(countries)
        ids = pl.read_csv(countries, infer_schema=False)["item_id"].unique().sort()
        studios = generated(len(ids), [f"studio {number}" for number in range(GROUPS)], "label", seed=2)
        studios.with_columns(item_id=ids).write_csv(tags)

        with duckdb.connect(folder / "plain.duckdb") as con, geofair_db.connect(folder / "ours.duckdb") as db:

            def rebuild() -> None:
                with db._store.writing():
                    labels.rebuild(db._store)

            print(Ratio.HEADER)
            loaded, rebuilt, plain = side_by_side(
                lambda: db.load_countries(countries, replace=True),
                rebuild,
                lambda: con.execute(PLAIN_SPLIT.format(column="country"), [str(countries)]),
                rounds=options.rounds,
            )
            print(Ratio(f"load-countries, {len(ids):,} items", loaded, "unchecked split", plain))
            print(Ratio("of which deriving three schemes", rebuilt, "unchecked split", plain))
            loaded, plain = side_by_side(
                lambda: db.load_groups(tags, scheme="studio", replace=True),
                lambda: con.execute(PLAIN_SPLIT.format(column="label"), [str(tags)]),
                rounds=options.rounds,
            )
            print(Ratio(f"load-groups by item, {GROUPS} groups", loaded, "unchecked split", plain))


if __name__ == "__main__":
    main()
