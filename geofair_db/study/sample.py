"""Generate a catalogue with countries, ratings that favour one country, and a model's candidates.

python -m geofair_db.study.sample --out data/sample --replace
"""

import argparse
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from geofair_db.errors import GeofairError
from geofair_db.files import whole_file

# Invented weights, shaped like a film catalogue: one large producer and a long tail.
PRODUCERS = {
    **{"United States": 560, "United Kingdom": 70, "France": 55, "India": 40, "Japan": 38, "Germany": 30},
    **{"South Korea": 24, "Canada": 22, "Italy": 20, "Spain": 20, "China": 16, "Australia": 14, "Brazil": 14},
    **{"Mexico": 12, "Nigeria": 10, "Argentina": 8, "Sweden": 8, "Hong Kong": 7, "Türkiye": 7, "Poland": 6},
    **{"Denmark": 5, "Egypt": 5, "Iran": 5, "South Africa": 5, "Indonesia": 4, "New Zealand": 4},
    **{"Soviet Union": 4, "Chile": 3, "Senegal": 3, "Iceland": 3, "Singapore": 3},
}
# The shares of items with two countries, and with none.
COPRODUCED = 0.12
UNLABELLED = 0.02
# The number of latent factors.
TASTES = 6
HEAD_START = 0.35  # How much more appeal an item has for being from the largest producer.


def generate(
    *, users: int, items: int, per_user: int, depth: int = 0, seed: int = 0
) -> dict[str, pl.DataFrame]:
    """Return `countries` and `ratings`. With a `depth`, also `candidates`, and a `part` for each rating."""
    random = np.random.RandomState(seed)  # Its stream, unlike a Generator's, is the same in every NumPy.
    countries, from_largest = _countries(random, items)
    popularity = 0.8 * random.standard_normal(items) + HEAD_START * from_largest
    taste = 0.55 * random.standard_normal((users, TASTES)) @ random.standard_normal((TASTES, items))
    # The best of utility plus Gumbel noise is a draw without replacement, in proportion to exp(utility).
    drawn = np.argsort(-(popularity + taste + random.gumbel(size=taste.shape)), axis=1)
    counts = np.clip(random.lognormal(np.log(per_user), 0.4, users), 5, items // 2).astype(int)
    user, place = np.nonzero(np.arange(items) < counts[:, None])
    item = drawn[user, place]
    stars = np.clip(np.rint(2.7 + 0.45 * taste[user, item] + random.normal(0, 0.7, len(user))), 1, 5)
    ratings = pl.DataFrame({"user_id": user + 1, "item_id": item + 1, "rating": stars.astype(int)})
    tables = {"countries": countries}
    if depth:
        train = random.random_sample(len(user)) < 0.8
        ratings = ratings.with_columns(part=np.where(train, "train", "test"))
        scores = (popularity + 0.8 * taste + random.normal(0, 0.4, taste.shape)).round(3)
        scores[user[train], item[train]] = -np.inf
        best = np.argsort(-scores, axis=1, kind="stable")[:, :depth]
        tables["candidates"] = pl.DataFrame(
            {
                "user_id": np.repeat(np.arange(users) + 1, depth),
                "item_id": best.ravel() + 1,
                "score": np.take_along_axis(scores, best, axis=1).ravel(),
            }
        )
    return tables | {"ratings": ratings.sort("user_id", "item_id")}


def _countries(random: np.random.RandomState, items: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the table of countries, and the part of each item that is from the largest producer."""
    names = list(PRODUCERS)
    weights = np.array(list(PRODUCERS.values()))
    sizes = random.choice(3, items, p=[UNLABELLED, 1 - UNLABELLED - COPRODUCED, COPRODUCED])
    made_in = [
        random.choice(names, size, replace=False, p=weights / weights.sum()).tolist() for size in sizes
    ]
    table = pl.DataFrame(
        {"item_id": range(1, items + 1), "country": ["|".join(one) or None for one in made_in]}
    )
    return table, np.array([(names[0] in one) / max(len(one), 1) for one in made_in])


def write(tables: Mapping[str, pl.DataFrame], folder: Path, *, replace: bool) -> None:
    """Write each table as a CSV file, or none if one is in the way."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for name, table in tables.items():
            table.write_csv(stack.enter_context(whole_file(folder / f"{name}.csv", replace=replace)))


def main(argv: Sequence[str] | None = None) -> None:
    """Write the small sample that the repository holds."""
    parser = argparse.ArgumentParser(prog="python -m geofair_db.study.sample", description=main.__doc__)
    parser.add_argument("--out", type=Path, default=Path("data/sample"), metavar="DIR")
    parser.add_argument("--replace", action="store_true", help="overwrite what is there")
    options = parser.parse_args(argv)
    try:
        write(generate(users=350, items=500, per_user=22, depth=50), options.out, replace=options.replace)
    except (GeofairError, OSError) as error:
        parser.exit(2, f"sample: {getattr(error, 'message', error)}\n")


if __name__ == "__main__":
    main()
