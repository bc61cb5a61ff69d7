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

PERIODS, FLOOR, DEPTH, K = 24, 0.4, 150, 10
WEIGHTS = 1 / np.log2(np.arange(2, K + 2))


def periods(candidates: pl.DataFrame, european: dict[int, float], seed: int) -> list[pl.DataFrame]:
    """Return the candidates of each period's visits, starting with the period before the month."""
    random, users, found = np.random.default_rng(seed), candidates["user_id"].unique().sort(), []
    fall = (
        candidates.group_by("user_id")
        .agg(pl.max("score") - pl.col("score").top_k(2 * K).min())["score"]
        .median()
    )
    for period in range(-1, PERIODS):
        visitors = users.gather(
            random.choice(len(users), int(len(users) / 8 * (2 + np.sin(period))), replace=False)
        )
        stretch, drift = 1 + 0.5 * np.clip(period / 11, 0, 1), 0.25 * fall * np.clip((period - 11) / 12, 0, 1)
        part = pl.col("item_id").replace_strict(european, default=0)
        rows = candidates.filter(pl.col("user_id").is_in(visitors.to_list()))
        found.append(
            rows.with_columns(
                pl.col("user_id") * 100 + period + 1, score=stretch * pl.col("score") - drift * part
            )
        )
    return found


def replay(
    db: geofair_db.Database, month: list[pl.DataFrame], way: str, european: dict[int, float]
) -> tuple[np.ndarray, float]:
    """Serve the month one user at a time. Return its shares and its loss, by a plain count."""
    shown, loss, visits = [], 0.0, [rows["user_id"].n_unique() for rows in month]
    for period, today in enumerate(month[1:]):
        if period == 0 or way != "Fixed prices":
            db.load_candidates(month[period], run="recent", replace=True)
            owed = (
                {"make_up": way, "remaining": K * sum(visits[period + 1 :])}
                if way == "Making up" and period
                else {}
            )
            db.rerank("recent", into="fair", basis="floor", replace=True, **owed)
            prices = db.prices("fair")
        served = []
        for user, items, scores in (
            today.group_by("user_id", maintain_order=True).agg("item_id", "score").rows()
        ):
            listed, score_of = prices.rerank(user, items, scores), dict(zip(items, scores, strict=True))
            loss += (np.sort(scores)[: -K - 1 : -1] - [score_of[item] for item in listed]) @ WEIGHTS
            shown.append([european.get(item, 0) for item in listed])
            served += [(user, item, rank) for rank, item in enumerate(listed, 1)]
        log = pl.DataFrame(served, ["user_id", "item_id", "rank"], orient="row")
        db.load_log(
            log.with_columns(timestamp=datetime(2026, 3, 1) + timedelta(period)), run=way, append=True
        )
    by_rank = np.mean(shown, axis=0)
    return np.array([by_rank.mean(), by_rank @ WEIGHTS / WEIGHTS.sum()]), loss


def main(data: Path | None, seed: int) -> None:
    """Print where each way ends, and its loss against one fit made in hindsight."""
    given = data and nullcontext(inputs.Files(data / "item_countries.csv", data / "bpr.parquet"))
    with given or inputs.generated(inputs.Shape(depth=DEPTH)) as files, geofair_db.connect(":memory:") as db:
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
            (visibility, exposure), loss = replay(db, month, way, european)
            print(f"| {way} | {visibility:.4f} | {exposure:.4f} | {loss / hindsight:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of real candidates (default: generated ones)")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
