"""Compare ways to hold a floor on a page of four rows that may not repeat an item.

python -m benchmarks.home_page DATA

DATA holds bpr.parquet, mostpop.parquet, item_countries.csv and movies.dat, as docs/performance.md describes.
The shares are counted here from the lists, and not by the package.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import polars as pl

import geofair_db
from geofair_db.text import table

K = 10
DEPTH = 200
FLOOR = 0.3
PAIR = ["user_id", "item_id"]

# Makes a row's lists from the row's name and the candidates that the rows above have left.
RowMaker = Callable[[str, pl.DataFrame], pl.DataFrame]


def best(candidates: pl.DataFrame, count: int) -> pl.DataFrame:
    """Keep each user's first `count` rows, and rank them from 1."""
    rank = pl.int_range(1, pl.len() + 1).over("user_id")
    return candidates.with_columns(rank=rank).filter(pl.col("rank") <= count)


def candidates_by_row(data: Path) -> dict[str, pl.DataFrame]:
    """Return each row's candidates, best first within each user."""
    films = [line.split("::") for line in (data / "movies.dat").read_text(encoding="latin-1").splitlines()]

    def in_order(model: str) -> pl.DataFrame:
        scored = pl.read_parquet(data / f"{model}.parquet", columns=[*PAIR, "score"])
        scored = scored.cast({"user_id": pl.Int64, "item_id": pl.Int64})
        return scored.sort("user_id", "score", "item_id", descending=[False, True, False])

    def of_genre(candidates: pl.DataFrame, genre: str) -> pl.DataFrame:
        items = [int(item) for item, _, genres in films if genre in genres]
        return candidates.filter(pl.col("item_id").is_in(items))

    personal = in_order("bpr")
    rows = {
        "for_you": personal,
        "popular": in_order("mostpop"),
        "drama": of_genre(personal, "Drama"),
        "comedy": of_genre(personal, "Comedy"),
    }
    return {name: best(candidates, DEPTH).drop("rank") for name, candidates in rows.items()}


def without(candidates: pl.DataFrame, shown: list[pl.DataFrame]) -> pl.DataFrame:
    for lists in shown:
        candidates = candidates.join(lists, on=PAIR, how="anti", maintain_order="left")
    return candidates


def page(rows: dict[str, pl.DataFrame], make_row: RowMaker) -> list[pl.DataFrame]:
    """Make the rows from the top down."""
    shown: list[pl.DataFrame] = []
    for name, candidates in rows.items():
        shown.append(make_row(name, without(candidates, shown)))
    return shown


def shares(lists: pl.DataFrame, european: list[int]) -> tuple[float, float]:
    """Return Europe's visibility and exposure."""
    is_european = pl.col("item_id").is_in(european)
    weight = 1 / (pl.col("rank") + 1).log(2)
    return lists.select(
        visibility=is_european.mean(), exposure=weight.filter(is_european).sum() / weight.sum()
    ).row(0)


def pages_by_way(db: geofair_db.Database, rows: dict[str, pl.DataFrame]) -> dict[str, list[pl.DataFrame]]:
    """Return the page that each way makes. The database holds the groups and the basis "quota"."""

    def lists_of(run: str) -> pl.DataFrame:
        return db.lists(run).select(*PAIR, "rank").sort("user_id", "rank")

    def load(candidates: pl.DataFrame) -> None:
        db.load_candidates(candidates, run="plain", k=K, order="score", replace=True)

    def fit(run: str, candidates: pl.DataFrame) -> pl.DataFrame:
        load(candidates)
        db.rerank("plain", into=run, basis="quota", replace=True)
        return lists_of(run)

    alone = {name: fit(name, candidates) for name, candidates in rows.items()}

    def drop_repeats(name: str, left: pl.DataFrame) -> pl.DataFrame:
        return best(alone[name].join(left, on=PAIR, how="semi", maintain_order="left"), K)

    def fill_up(name: str, left: pl.DataFrame) -> pl.DataFrame:
        kept = drop_repeats(name, left)
        return best(pl.concat([kept.select(PAIR), without(left, [kept]).select(PAIR)]), K)

    def reuse_prices(name: str, left: pl.DataFrame) -> pl.DataFrame:
        load(left)
        db.rerank("plain", into="reused", prices_from=name, replace=True)
        return lists_of("reused")

    return {
        "No repair": page(rows, lambda name, left: best(left, K).drop("score")),
        "Fit alone, keep repeats": list(alone.values()),
        "Fit alone, drop repeats": page(rows, drop_repeats),
        "Fit alone, drop repeats and fill up": page(rows, fill_up),
        "Fit alone, apply the prices to what is left": page(rows, reuse_prices),
        "Fit on what is left": page(rows, lambda name, left: fit("in_turn", left)),
    }


def main() -> None:
    """Print Europe's share of the page, and of each row, for each way."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data

    rows = candidates_by_row(data)
    films = pl.read_csv(data / "item_countries.csv")
    is_european = pl.col("continent").str.contains("Europe").fill_null(False)
    european = films.filter(is_european)["item_id"].to_list()
    group = pl.when(is_european).then(pl.lit("Europe")).otherwise(pl.lit("Other"))
    with geofair_db.connect(":memory:") as db:
        db.load_groups(films.select("item_id", group_name=group), scheme="origin")
        floor = pl.DataFrame({"group_name": "Europe", "min_share": FLOOR})
        db.load_targets(floor, scheme="origin", basis="quota")
        pages = pages_by_way(db, rows)

    results = []
    for way, shown in pages.items():
        whole = pl.concat(shown)
        visibility, exposure = shares(whole, european)
        by_row = {name: shares(lists, european)[0] for name, lists in zip(rows, shown, strict=True)}
        slots = whole.height / whole["user_id"].n_unique()
        results.append({"way": way, "slots": slots, "visibility": visibility, "exposure": exposure, **by_row})
    print(table(pl.DataFrame(results)))


if __name__ == "__main__":
    main()
