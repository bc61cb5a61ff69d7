"""Gather the study's figures from the views, and take their means over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import polars as pl

from geofair_db.database import Database
from geofair_db.metrics import ndcg
from geofair_db.policies import policy_options
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.study.design import BOTH, PLAIN, Plan

FRONTIER_STEPS = 5
LARGEST_GAP = pl.max_horizontal(pl.col("disparate_visibility", "disparate_exposure").abs())


@dataclass(frozen=True)
class Figures:
    """The frames that the study writes as CSV files of the same names. Each row has its seed."""

    representation: pl.DataFrame
    results: pl.DataFrame
    metrics: pl.DataFrame
    tradeoff: pl.DataFrame

    @classmethod
    def read(cls, db: Database, models: Sequence[str], plan: Plan, seed: int) -> "Figures":
        """Return those of one seed's database."""
        frames = (
            _representation(db, plan),
            _results(db, models, plan),
            pl.concat(_metrics(db, model, plan) for model in models),
            pl.concat(_tradeoff(db, model, basis, plan) for model in models for basis in BUILT_IN_BASES),
        )
        return cls(*(frame.with_columns(seed=pl.lit(seed, pl.Int64)) for frame in frames))

    @classmethod
    def together(cls, parts: Sequence["Figures"]) -> "Figures":
        """Return the rows of several seeds."""
        return cls(*(pl.concat(getattr(part, each.name) for part in parts) for each in fields(cls)))


def over_seeds(rows: pl.DataFrame, keys: Sequence[str], values: Sequence[str]) -> pl.DataFrame:
    """Return each value's mean and, as NAME_sd, its sample standard deviation. Both need it in every seed.

    >>> rows = pl.DataFrame({"model": ["a", "a", "a", "b", "b"], "x": [1.0, 2.0, 3.0, 1.0, None]})
    >>> over_seeds(rows, ["model"], ["x"]).rows()
    [('a', 3, 2.0, 1.0), ('b', 2, None, None)]
    """
    return rows.group_by(keys, maintain_order=True).agg(
        pl.len().alias("seeds"),
        *(
            pl.when(pl.col(name).null_count() == 0).then(figure).alias(name + suffix)
            for name in values
            for suffix, figure in (("", pl.mean(name)), ("_sd", pl.std(name)))
        ),
    )


def _representation(db: Database, plan: Plan) -> pl.DataFrame:
    """Return one row per scheme and group, with its shares of items and of training ratings."""
    return db.frame(
        f"""
        select
            scheme, group_name, max(item_count) as items,
            max(representation) filter (basis = 'items') as share_of_items,
            max(rating_count) as ratings,
            max(representation) filter (basis = 'ratings') as share_of_ratings,
            round(max(mean_rating), 9) as mean_rating
        from representation where {policy_options.among(plan.schemes)}
        group by scheme, group_name order by list_position(?, scheme), items desc, group_name
        """,
        [list(plan.schemes)],
    )


def _results(db: Database, models: Sequence[str], plan: Plan) -> pl.DataFrame:
    """Return one row per model, scheme, basis, stage and group."""
    rows = [
        (model, repair.scheme, repair.basis, stage, run)
        for model in models
        for repair in plan.repairs(model)
        for stage, run in [(PLAIN, model), (repair.stage, repair.run)]
    ]
    runs = pl.DataFrame(rows, ["model", "scheme", "basis", "stage", "run"], orient="row")
    runs = runs.unique(maintain_order=True).with_row_index("place")
    gaps = db.frame(
        f"""
        select
            run, scheme, basis, group_name, representation, visibility, disparate_visibility, exposure,
            disparate_exposure, status,
            if(has_negative_scores, null, relative_score_loss) as relative_score_loss,
            k, coproductions, unknown_share, score_loss, mean_new_items, median_old_rank
        from disparity
        left join (select run, group_name, status from rerank_outcomes) using (run, group_name)
        inner join (select run, score_loss, relative_score_loss from runs) using (run)
        left join (
            select run, mean_new_items, median_old_rank, has_negative_scores from loss_summary
        ) using (run)
        where {policy_options.among(plan.schemes)}
        """
    )
    found = runs.join(gaps, on=["run", "scheme", "basis"])
    scores = ndcg.effectiveness(db._store, ndcg.stored_changes(db._store)).select(
        "run", "^ndcg.*$", ndcg_withheld="withheld"
    )
    return found.join(scores, on="run", how="left").sort("place", "group_name").drop("place")


def _metrics(db: Database, model: str, plan: Plan) -> pl.DataFrame:
    """Return the rows of `compare` for the plain lists and both passes on the first scheme."""
    made = [each for each in plan.repairs(model) if (each.scheme, each.stage) == (plan.lead, BOTH)]
    parts = []
    for repair in made:
        rows = db.compare(model, repair.run, allow_unlabelled=plan.allow_unlabelled)
        stage = pl.when(pl.col("run") == model).then(pl.lit(PLAIN)).otherwise(pl.lit(BOTH))
        keys = {"model": pl.lit(model), "basis": pl.lit(repair.basis), "stage": stage}
        # Each comparison has one run, and so nothing to correct for.
        parts.append(rows.with_columns(**keys).select(*keys, *rows.columns).drop("p_holm"))
    return pl.concat(parts)


def _tradeoff(db: Database, model: str, basis: str, plan: Plan) -> pl.DataFrame:
    """Return the steps from the plain lists to both passes on the first scheme."""
    steps = db.frontier(model, steps=FRONTIER_STEPS, scheme=plan.lead, basis=basis, **plan.options(db, model))
    largest = pl.max_horizontal("visibility_gap", "exposure_gap").alias("largest_gap")
    costs = ["relative_score_loss", "score_loss", "mean_new_items", "median_old_rank"]
    return steps.select(pl.col("run").alias("model"), "basis", "step", largest, "ndcg", *costs)
