"""Read all candidates once, for what a sample could get wrong: the users, the kind of ids and the masks."""

import math
from dataclasses import dataclass
from typing import Self

import polars as pl

from geofair_db.engines.spark.frames import SPARK, collect
from geofair_db.engines.spark.job import SparkJob
from geofair_db.errors import InputError
from geofair_db.ingest.candidates import masks
from geofair_db.limits import LOWEST_SCORE
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.sqltext import statements

_SCORE = (
    f"case when score >= {SPARK.number(LOWEST_SCORE)} and score < {SPARK.number(math.inf)} then score end"
)


@dataclass(frozen=True)
class InputStats:
    """What holds for the whole frame, and so cannot be taken from a sample."""

    # One row per segment, with its numbers of `users` and of rows (`size`).
    sizes: pl.DataFrame
    # Whether every item id is a plain integer, so that equal scores go by number.
    numeric_items: bool
    # Lower scores are masks. None if the frame has no scores.
    min_score: float | None
    # The highest score, and whether any that is not a mask is below 0, or exactly 0.
    highest: float
    has_negatives: bool
    has_zeros: bool

    @classmethod
    def of(cls, job: SparkJob, min_score: float | None) -> Self:
        """Count a job's rows. Without a `min_score`, look for masks as a load does."""
        sizes = _by_segment(job)
        if sizes.is_empty():
            raise InputError("There are no rows in the frame.")
        if job.per_segment and sizes["segment"].to_list() == [UNASSIGNED]:
            raise InputError("No user of the candidates is in the frame of segments. Make the ids agree.")
        ends = sizes.select(pl.max("top"), pl.min("lowest", "least_above_zero")).fill_null(math.inf)
        top, lowest, least_above_zero = ends.row(0)
        if "score" in job.columns and min_score is None:
            may_have_masks = masks.may_have_gap(top, lowest, least_above_zero)
            min_score = _mask_cut(job, top) if may_have_masks else LOWEST_SCORE
        cut = LOWEST_SCORE if min_score is None else min_score
        return cls(
            sizes=sizes,
            numeric_items=bool(sizes["numeric_items"].all()),
            min_score=min_score,
            highest=top,
            has_negatives=bool((sizes["greatest_below_zero"] >= cut).any()),
            has_zeros=least_above_zero == 0,
        )

    @property
    def users(self) -> int:
        return int(self.sizes["users"].sum())


def _by_segment(job: SparkJob) -> pl.DataFrame:
    """Return each segment's size, kind of item ids and extreme scores, from one pass over the frame."""
    is_integer = f"cast(try_cast(item_id as bigint) as {SPARK.text}) <=> item_id"
    score = f"cast({_SCORE if 'score' in job.columns else 0} as double)"
    # Each figure is aggregated by user and then by segment, so that only users are joined to segments.
    figures = {
        "size": ("sum", "1"),
        "numeric_items": ("min", "true" if job.ids.item == "bigint" else is_integer),
        "top": ("max", score),
        "lowest": ("min", score),
        "least_above_zero": ("min", f"case when {score} >= 0 then {score} end"),
        "greatest_below_zero": ("max", f"case when {score} < 0 then {score} end"),
    }
    of_user = ", ".join(f"{function}({value}) as {name}" for name, (function, value) in figures.items())
    of_segment = ", ".join(f"{function}({name}) as {name}" for name, (function, _) in figures.items())
    segment, joins = job.segment_of("users")
    users = f"(select user_id, {of_user} from {{candidates}} group by user_id) as users {joins}"
    return collect(
        job.select(f"select {segment} as segment, count(*) as users, {of_segment} from {users} group by 1")
    )


def _mask_cut(job: SparkJob, top: float) -> float:
    """Run a load's search for masks on the driver.

    It looks only at the lowest and highest score within each power of two below `top`, which are few.
    A score that is alone there comes only once.
    """
    ends = job.select(
        f"""
        select explode(slice(array(min(score), max(score)), 1, if(count(*) > 1, 2, 1))) as score
        from (select cast({_SCORE} as double) as score from {{candidates}})
        where score is not null
        group by floor(log2({SPARK.number(top)} - score))
        """
    )
    with job.db._store.reading(), job.db._store.registered(collect(ends)) as name:
        search = f"with source as (from {name}) from (\n{statements('loading')['mask_cut']}\n)"
        found = job.db._store.rows(search, masks.SEARCH)
    return found[0][0] if found else LOWEST_SCORE
