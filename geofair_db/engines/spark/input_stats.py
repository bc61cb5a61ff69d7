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
    """`sizes` has each segment's `users` and their rows as `size`. `min_score` is None without scores."""

    sizes: pl.DataFrame
    numeric_items: bool
    min_score: float | None

    @classmethod
    def of(cls, job: SparkJob, min_score: float | None) -> Self:
        """Count a job's rows. Without a `min_score`, look for masks as a load does."""
        plain = f"cast(try_cast(item_id as bigint) as {SPARK.text}) <=> item_id"
        score = f"cast({_SCORE if 'score' in job.columns else 0} as double)"
        figures = {
            "size": ("sum", "1"),
            "numeric_items": ("min", "true" if job.ids.item == "bigint" else plain),
            "top": ("max", score),
            "lowest": ("min", score),
            "least_above_zero": ("min", f"case when {score} >= 0 then {score} end"),
        }
        of_user = ", ".join(f"{how}({what}) as {name}" for name, (how, what) in figures.items())
        of_segment = ", ".join(f"{how}({name}) as {name}" for name, (how, _) in figures.items())
        segment, joined = job.segment_of("users")
        users = f"(select user_id, {of_user} from {{candidates}} group by user_id) as users {joined}"
        sizes = collect(
            job.select(
                f"select {segment} as segment, count(*) as users, {of_segment} from {users} group by 1"
            )
        )
        if sizes.is_empty():
            raise InputError("There are no rows in the frame.")
        if job.per_segment and sizes["segment"].to_list() == [UNASSIGNED]:
            raise InputError("No user of the candidates is in the frame of segments. Make the ids agree.")
        if "score" in job.columns and min_score is None:
            ends = (
                sizes.select(pl.max("top"), pl.min("lowest", "least_above_zero")).fill_null(math.inf).row(0)
            )
            min_score = _mask_cut(job, ends[0]) if masks.may_have_gap(*ends) else LOWEST_SCORE
        return cls(sizes, bool(sizes["numeric_items"].all()), min_score)

    @property
    def users(self) -> int:
        return int(self.sizes["users"].sum())


def _mask_cut(job: SparkJob, top: float) -> float:
    """The search of a load looks only at the ends of a few levels of score, so those are all it gets."""
    ends = job.select(
        f"""
        select explode(array(min(score), max(score))) as score
        from (select cast({_SCORE} as double) as score from {{candidates}})
        where score is not null
        group by floor(log2({SPARK.number(top)} - score))
        """
    )
    with job.db._store.reading(), job.db._store.registered(collect(ends)) as name:
        search = f"with source as (from {name}) from (\n{statements('loading')['mask_cut']}\n)"
        found = job.db._store.rows(search, masks.SEARCH)
    return found[0][0] if found else LOWEST_SCORE
