"""Draw what each step towards the target costs each model."""

import polars as pl

from geofair_db.report import trade_off
from geofair_db.study.design import title_of
from geofair_db.study.results import over_seeds


def drawn(steps: pl.DataFrame, k: int) -> str:
    """Return an SVG of NDCG against the largest gap. Bars reach one standard deviation each way."""
    means = over_seeds(steps, ["model", "basis", "step"], ["largest_gap", "ndcg"]).drop_nulls("ndcg")
    points = means.select(
        pl.Series("name", [title_of(model) for model in means["model"]], pl.String),
        panel=pl.format("Basis: {}", "basis"),
        x="largest_gap",
        y="ndcg",
        x_spread="largest_gap_sd",
        y_spread="ndcg_sd",
    )
    return trade_off.drawn(points, f"NDCG@{k}")
