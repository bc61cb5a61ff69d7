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
    scores = ndcg.effectiveness(db).select("run", "^ndcg.*$")
    return found.join(scores, on="run", how="left").sort("place", "group_name").drop("place")
