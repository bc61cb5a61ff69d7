"""Gather the study's figures from the views."""

import polars as pl

from geofair_db.database import Database
from geofair_db.recommenders.models import MODELS
from geofair_db.store import ndcg
from geofair_db.study.design import PLAIN, repairs

SCHEMES = "('majority', 'continent')"


def representation(db: Database) -> pl.DataFrame:
    """Return one row per scheme and group, with its shares of items and of training ratings."""
    return db.frame(
        f"""
        select
            scheme, group_name, max(item_count) as items,
            max(representation) filter (basis = 'items') as share_of_items,
            max(rating_count) as ratings,
            max(representation) filter (basis = 'ratings') as share_of_ratings,
            round(max(mean_rating), 9) as mean_rating
        from representation where scheme in {SCHEMES}
        group by scheme, group_name order by scheme desc, items desc, group_name
        """
    )


def results(db: Database) -> pl.DataFrame:
    """Return one row per model, scheme, basis, stage and group, for the runs that the study has made."""
    rows = [
        (model, repair.scheme, repair.basis, stage, run)
        for model in MODELS
        for repair in repairs(model)
        for stage, run in [(PLAIN, model), (repair.stage, repair.run)]
    ]
    plan = pl.DataFrame(rows, ["model", "scheme", "basis", "stage", "run"], orient="row")
    plan = plan.unique(maintain_order=True).with_row_index("place")
    gaps = db.frame(
        f"""
        select
            run, scheme, basis, group_name, representation, visibility, disparate_visibility, exposure,
            disparate_exposure, status, relative_score_loss, k, coproductions, unknown_share
        from disparity
        left join (select run, group_name, status from rerank_outcomes) using (run, group_name)
        inner join (select run, relative_score_loss from runs where not parent_changed) using (run)
        where scheme in {SCHEMES}
        """
    )
    found = plan.join(gaps, on=["run", "scheme", "basis"])
    return (
        found.join(_effectiveness(db, found), on="run", how="left").sort("place", "group_name").drop("place")
    )


def _effectiveness(db: Database, found: pl.DataFrame) -> pl.DataFrame:
    """Return each run's NDCG and, for a re-ranked one, the change from its model's, paired by user."""
    scores = db.frame("select run, user_id, ndcg from user_effectiveness")
    by_run = {run: part.drop("run") for (run,), part in scores.group_by("run")}
    runs = found.select("run", "model").unique().filter(pl.col("run").is_in(list(by_run)))
    changes = [ndcg.compare(by_run[model], by_run[run]) for run, model in runs.iter_rows()]
    figures = runs.with_columns(
        pl.Series(name, values, pl.Float64) for name, values in ndcg.as_columns(changes).items()
    )
    reranked = pl.col("run") != pl.col("model")
    return figures.with_columns(pl.when(reranked).then(pl.col("^ndcg_change.*$"))).drop("model")
