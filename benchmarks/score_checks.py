"""Count how often serving takes honest scores for the wrong kind, and how often it catches the wrong kind.

python -m benchmarks.score_checks CANDIDATES.parquet

The file holds user_id, item_id and score, which are logits, with at least 300 rows a user.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from geofair_db.text import table

DEPTH = 300
FITTED_DEPTH = 100
ROW_LENGTH = 20


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-scores))


def shapes(logits: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield a name, the scores to fit on, and the same candidates' scores in another kind."""
    random = np.random.default_rng(0)
    per_user = random.normal(size=(len(logits), 1))
    noise = -np.sort(-random.normal(size=logits.shape))
    for name, scores in {
        "the file's": logits,
        "centred on 0": noise + per_user - 2,
        "of clicks": noise + per_user - 4,
        "a fifth as wide": noise * np.exp(per_user / 2) / 5,
    }.items():
        yield f"Logits, {name}", scores, sigmoid(scores)
        yield "Their sigmoids", sigmoid(scores), scores
    yield "The file's softmax", np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), logits
    yield "Stars, clipped at 5", np.clip(3 + (noise + per_user) / 2, 1, 5), sigmoid(noise)
    yield "Counts", np.exp(noise + per_user).round(), sigmoid(noise)
    yield "Sums with a long tail", np.exp(noise + per_user), sigmoid(noise)


def fitted(scores: np.ndarray) -> geofair_db.Prices:
    """Return prices for users x candidates scores. An item's id is its column."""
    items = np.arange(DEPTH)
    with geofair_db.connect(":memory:") as db:
        db.load_countries(pl.DataFrame({"item_id": items, "country": np.where(items % 4 == 3, "FR", "US")}))
        users, columns = np.indices(scores.shape).reshape(2, -1)
        rows = pl.DataFrame({"user_id": users, "item_id": columns, "score": scores.ravel()})
        db.load_candidates(rows, run="plain", order="score")
        db.rerank("plain", into="fair")
        return db.prices("fair")


def alarms(prices: geofair_db.Prices, requests: np.ndarray) -> int:
    count = 0
    for user, scores in enumerate(requests):
        try:
            prices.rerank(user, range(len(scores)), scores, strict=True)
        except geofair_db.InputError:
            count += 1
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("candidates", type=Path)
    best = pl.col("score").top_k(DEPTH).sort(descending=True)
    lists = pl.read_parquet(parser.parse_args().candidates).group_by("user_id").agg(best).sort("user_id")
    logits = np.array(lists["score"].to_list())
    # Prices are fitted on one half of the users, and serve the other.
    half = len(logits) // 2
    row = np.random.default_rng(0).choice(DEPTH, ROW_LENGTH, replace=False)
    found = []
    for name, scores, other_kind in shapes(logits):
        prices = fitted(scores[:half, :FITTED_DEPTH])
        found.append(
            {
                "fitted on": name,
                "requests": len(scores) - half,
                "false alarms": alarms(prices, scores[half:, :FITTED_DEPTH]),
                "on short rows": alarms(prices, scores[half:, row]),
                "other kind caught": alarms(prices, other_kind[half:, :FITTED_DEPTH]),
            }
        )
    print(table(pl.DataFrame(found)))


if __name__ == "__main__":
    main()
