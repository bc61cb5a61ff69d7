"""Keep a floor on target through a month of generated traffic: fit, serve, log, make up, gate and report.

python examples/month.py [FOLDER]

docs/month.md explains it. From day to day the model's scores drift against Europe.
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db

SAMPLE = Path(__file__).resolve().parents[1] / "data" / "sample"
FIRST_DAY = date(2026, 3, 1)
DAYS = 10
VISITS_A_DAY = 200
K = 10
FLOOR = 0.3


def visits(day: int, european: list[int]) -> pl.DataFrame:
    """Stand in for your recommender, and return the candidates of a day's visitors."""
    candidates = pl.read_csv(SAMPLE / "candidates.csv")
    users = np.random.default_rng(day).choice(
        candidates["user_id"].unique().sort(), VISITS_A_DAY, replace=False
    )
    drift = 0.015 * day * pl.col("item_id").is_in(european)
    return candidates.filter(pl.col("user_id").is_in(users.tolist())).with_columns(pl.col("score") - drift)


def serve(prices_json: str, candidates: pl.DataFrame, day: date) -> pl.DataFrame:
    """Stand in for your service, which has only the prices, and return its log."""
    prices = geofair_db.Prices.from_json(prices_json)
    requests = candidates.group_by("user_id", maintain_order=True).agg("item_id", "score").rows()
    shown = [
        (day, user, item, rank)
        for user, items, scores in requests
        for rank, item in enumerate(prices.rerank(user, items, scores), 1)
    ]
    return pl.DataFrame(shown, ["timestamp", "user_id", "item_id", "rank"], orient="row")


def main(folder: Path) -> int:
    """Run the month in a new file, and return 0 if its log passes the gate."""
    folder.mkdir(parents=True, exist_ok=True)
    with geofair_db.connect(folder / "month.duckdb") as db:
        db.load_countries(SAMPLE / "countries.csv", replace=True)
        floor = pl.DataFrame({"group_name": ["Europe"], "min_share": [FLOOR]})
        db.load_targets(floor, scheme="continent", basis="quota", replace=True)
        european = db.frame("select item_id from item_groups where group_name = 'Europe'")[
            "item_id"
        ].to_list()

        for day in range(DAYS):
            db.load_candidates(visits(day, european), run="recent", replace=True)
            make_up = {}
            if day > 0:  # On the first day there is no log yet.
                remaining = (DAYS - day) * VISITS_A_DAY * K
                make_up = {"make_up": "served", "since": FIRST_DAY, "remaining": remaining}
            db.rerank("recent", into="fair", basis="quota", replace=True, **make_up)
            log = serve(db.prices("fair").to_json(), visits(day + 1, european), FIRST_DAY + timedelta(day))
            db.load_log(log, run="served", append=day > 0, replace=day == 0)

        daily = db.measure("served", basis="quota", by="day", margins=True).filter(group_name="Europe")
        print(daily.select("period", "visibility", "exposure", "exposure_margin"))
        month = {"basis": "quota", "since": FIRST_DAY, "tolerance": 0.005}
        verdict = db.gate("served", **month)
        print(verdict)
        print(db.report("served", out=folder / "report.html", replace=True, **month))
    return 0 if verdict.passed else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else "out/month")))
