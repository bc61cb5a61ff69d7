"""Measure what each loss costs in NDCG, in hits and for the worst-off user, on models of two data sets.

python -m benchmarks.losses DATA [--cache FOLDER]

DATA holds ml-1m/ and book-crossing/, as for the study. Every repair is for `majority` on basis `items`.
The goals for log-odds are an NDCG cost within a tenth of that of the model's own scores, and at most half
the worst user's loss under the default.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import geofair_db
from benchmarks.losses import models
from benchmarks.losses.candidates import Candidates, Split
from geofair_db.study import book_crossing, movielens
from geofair_db.study.datasets import DataFolder

K = 10
MODELS = {"Multinomial": models.multinomial, "EASE": models.ease, "ALS": models.als}
LOSSES = ("score", "relative", "log-odds")
NDCG_GOAL = 1.1
WORST_LOSS_GOAL = 0.5
HEADER = (
    "| Model | Scores | Own scores | `score` | `relative` | `log-odds` "
    "| NDCG cost, goal 1.1 | Worst, goal 0.5 |\n"
    "|---|---|--:|--:|--:|--:|--:|--:|"
)


@dataclass(frozen=True)
class Price:
    """What a repair costs, as parts of what the plain lists have."""

    ndcg: float
    hits: float
    worst_user: float

    def accuracy(self) -> str:
        return f"{100 * self.ndcg:.1f}, {100 * self.hits:.1f}"

    def __str__(self) -> str:
        return f"{self.accuracy()}, {100 * self.worst_user:.0f}"


def ndcg_and_hits(lists: np.ndarray, held_out: np.ndarray) -> tuple[float, int]:
    """Return the mean NDCG, with binary gain, and the number of held-out items in these users x k lists."""
    discounts = 1 / np.log2(np.arange(2, K + 2))
    hits = np.take_along_axis(held_out, lists, axis=1)
    ideal = discounts.cumsum()[np.minimum(held_out.sum(axis=1), K) - 1]
    return float(np.mean(hits @ discounts / ideal)), int(hits.sum())


def price_of(
    db: geofair_db.Database, split: Split, items: np.ndarray, scores: np.ndarray, loss: str
) -> Price:
    """Repair some candidates. The labels in `db` have the items' numbers as their ids."""
    repaired = geofair_db.repair((items, scores), db, k=K, loss=loss, strict=True)
    plain_ndcg, plain_hits = ndcg_and_hits(items[:, :K], split.held_out)
    ndcg, hits = ndcg_and_hits(repaired.lists, split.held_out)
    return Price(1 - ndcg / plain_ndcg, 1 - hits / plain_hits, repaired.worst_relative_loss or 0)


def forms(model: str, candidates: Candidates) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the forms in which a service might have this model's scores."""
    if model == "Multinomial":
        yield "softmax", candidates.softmax()
        yield "softmax at temperature 0.5", candidates.softmax(0.5)
    yield "sigmoid", candidates.sigmoid()
    if model != "Multinomial":
        yield "calibrated", candidates.calibrated()
        yield "rescaled", candidates.rescaled()


def against(ratio: float, goal: float) -> str:
    return f"{ratio:.2f}{'' if ratio <= goal else ', missed'}"


def rows_of(db: geofair_db.Database, split: Split, model: str, candidates: Candidates) -> Iterator[str]:
    """Yield a row of the table for each form of a model's scores."""
    own = price_of(db, split, candidates.items, candidates.scores, "score")
    plain_ndcg, _ = ndcg_and_hits(candidates.items[:, :K], split.held_out)
    for form, scores in forms(model, candidates):
        prices = {loss: price_of(db, split, candidates.items, scores, loss) for loss in LOSSES}
        cells = [
            f"{model}, NDCG {plain_ndcg:.3f}",
            form,
            own.accuracy(),
            *map(str, prices.values()),
            against(prices["log-odds"].ndcg / own.ndcg, NDCG_GOAL),
            against(prices["log-odds"].worst_user / prices["score"].worst_user, WORST_LOSS_GOAL),
        ]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.losses", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep each model's candidates")
    options = parser.parse_args()
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    folder = DataFolder(options.data, may_download=False, say=print)
    books = book_crossing.dataset(folder, None)
    if books is None:
        parser.error(f"The folder has none of {', '.join(book_crossing.RATINGS_NAMES)}.")

    print("Each cell has the percentage lost of NDCG, of all hits, and of the worst-off user's score.")
    for dataset in (movielens.dataset(folder), books):
        with geofair_db.connect(":memory:") as db:
            split = Split.of(dataset)
            db.load_countries(split.countries)
            print(
                f"\n{dataset.title}: {split.seen.shape[0]:,} users, {split.seen.shape[1]:,} items\n\n{HEADER}"
            )
            for name, model in MODELS.items():
                cache = options.cache and options.cache / f"{dataset.name}-{name}.npz"
                for row in rows_of(db, split, name, Candidates.of(model, split, cache)):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
