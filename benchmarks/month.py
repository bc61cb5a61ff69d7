"""Replay a month under a floor of 40% for Europe, with fixed prices, with refits, and with making up.

python -m benchmarks.month [--data DIR] [--seed N]

Traffic swings threefold. Scores stretch by half over the first half of the periods, and then drift against
Europe. Each fit sees only the period before the one that it serves.

DIR holds item_countries.csv and bpr.parquet.
"""

import argparse
from contextlib import nullcontext
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from benchmarks import inputs

PERIODS = 24
FLOOR = 0.4
DEPTH = 150
K = 10
WEIGHTS = 1 / np.log2(np.arange(2, K + 2))
FIRST_DAY = datetime(2026, 3, 1)


def periods(candidates: pl.DataFrame, european: dict[int, float], seed: int) -> list[pl.DataFrame]:
    """Return the candidates of each period's visits, starting with the period before the month."""
    random = np.random.default_rng(seed)
    users = candidates["user_id"].unique().sort()
    # The drift is measured against how far a usual user's scores fall over the first 2k ranks.
    falls = candidates.group_by("user_id").agg(pl.max("score") - pl.col("score").top_k(2 * K).min())
    usual_fall = falls["score"].median()
    european_part = pl.col("item_id").replace_strict(european, default=0)
    month = []
    for period in range(-1, PERIODS):
        visits = int(len(users) / 8 * (2 + np.sin(period)))
        visitors = users.gather(random.choice(len(users), visits, replace=False))
        stretch = 1 + 0.5 * np.clip(period / 11, 0, 1)
        drift = 0.25 * usual_fall * np.clip((period - 11) / 12, 0, 1)
        rows = candidates.filter(pl.col("user_id").is_in(visitors.to_list()))
        # Each visit gets an id of its own, so that one fit can take the whole month.
        visit_id = pl.col("user_id") * 100 + period + 1
        month.append(rows.with_columns(visit_id, score=stretch * pl.col("score") - drift * european_part))
    return month


def serve(prices: geofair_db.Prices, candidates: pl.DataFrame) -> tuple[pl.DataFrame, float]:
    """Serve one period a user at a time. Return its impressions and its loss, by a plain count."""
    impressions = []
    loss = 0.0
    requests = candidates.group_by("user_id", maintain_order=True).agg("item_id", "score")
    for user, items, scores in requests.rows():
        shown = prices.rerank(user, items, scores)
        score_of = dict(zip(items, scores, strict=True))
        best_scores = np.sort(scores)[::-1][:K]
        loss += (best_scores - [score_of[item] for item in shown]) @ WEIGHTS
        impressions += [(user, item, rank) for rank, item in enumerate(shown, 1)]
    return pl.DataFrame(impressions, ["user_id", "item_id", "rank"], orient="row"), loss


def replay(
    db: geofair_db.Database, month: list[pl.DataFrame], way: str, european: dict[int, float]
) -> tuple[float, float, float]:
    """Serve the month in one way. Return Europe's visibility and exposure, and the loss."""
    visits = [rows["user_id"].n_unique() for rows in month]
    european_slots = []
    total_loss = 0.0
    for period, today in enumerate(month[1:]):
        if period == 0 or way != "Fixed prices":
            db.load_candidates(month[period], run="recent", replace=True)
            make_up = {}
            if way == "Making up" and period > 0:
                make_up = {"make_up": way, "remaining": K * sum(visits[period + 1 :])}
            db.rerank("recent", into="fair", basis="floor", replace=True, **make_up)
            prices = db.prices("fair")
        log, loss = serve(prices, today)
        total_loss += loss
        european_slots += [european.get(item, 0) for item in log["item_id"]]
        db.load_log(log.with_columns(timestamp=FIRST_DAY + timedelta(period)), run=way, append=True)
    by_rank = np.reshape(european_slots, (-1, K)).mean(axis=0)
    return by_rank.mean(), by_rank @ WEIGHTS / WEIGHTS.sum(), total_loss


def main(data: Path | None, seed: int) -> None:
    """Print where each way ends, and its loss against one fit made in hindsight."""
    if data is None:
        source = inputs.generated(inputs.Shape(depth=DEPTH))
    else:
        source = nullcontext(inputs.Files(data / "item_countries.csv", data / "bpr.parquet"))
    with source as files, geofair_db.connect(":memory:") as db:
        db.load_countries(files.countries)
        db.load_targets(
            pl.DataFrame({"group_name": ["Europe"], "min_share": FLOOR}), scheme="continent", basis="floor"
        )
        european = dict(
            db.con.sql("select item_id, weight from item_groups where group_name = 'Europe'").fetchall()
        )
        best = pl.col("score").rank("ordinal", descending=True).over("user_id") <= DEPTH
        month = periods(pl.read_parquet(files.candidates).filter(best), european, seed)
        db.load_candidates(pl.concat(month[1:]), run="month")
        hindsight = db.rerank("month", basis="floor", dry_run=True).score_loss
        print("| Way | Visibility | Exposure | Loss against hindsight |\n|---|--:|--:|--:|")
        for way in ("Fixed prices", "Refitting each period", "Making up"):
            visibility, exposure, loss = replay(db, month, way, european)
            print(f"| {way} | {visibility:.4f} | {exposure:.4f} | {loss / hindsight:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of real candidates (default: generated ones)")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
