"""Draw a sample of users from Spark, and set it before the re-ranker."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from geofair_db.engines.spark.frames import SPARK, collect
from geofair_db.engines.spark.job import SparkJob
from geofair_db.errors import InputError
from geofair_db.ingest.candidates.ranking import TiedScoresError
from geofair_db.ingest.columns.cells import as_ids
from geofair_db.metrics.selection import CountedUsers, Selection
from geofair_db.metrics.views import Views
from geofair_db.policies import grouping
from geofair_db.policies.policy_options import RankOrScore
from geofair_db.reranking.preparing import Prepared, prepare
from geofair_db.reranking.stored_source import StoredSource

# A first sample has at least this many users of each segment, this many for each group, and this many rows.
FIRST_USERS = 500
USERS_PER_GROUP = 32
FIRST_ROWS = 500_000
# A sample is cut down to its bound on rows, but not below this many users of each segment.
FEWEST_USERS = 20
# A user's id is hashed to a number below this.
HASH_RANGE = 2**30


class Sampler:
    """Draws the same number of users from each segment, as far as it has them.

    `sizes` is `InputStats.sizes`, and `groups` the number of groups that get a price.
    """

    def __init__(self, job: SparkJob, sizes: pl.DataFrame, most_rows: int, groups: int) -> None:
        self._job = job
        self.sizes = sizes
        self._most_rows = most_rows
        rows_per_user = int(sizes["size"].sum()) / int(sizes["users"].sum())
        self._per_segment = max(
            FIRST_USERS, USERS_PER_GROUP * groups, FIRST_ROWS / rows_per_user / sizes.height
        )
        while self._rows(self._per_segment) > most_rows and self._per_segment > FEWEST_USERS:
            self._per_segment *= 0.9

    def grow(self) -> bool:
        """Make the next sample up to four times as large, and say whether there was room for that."""
        for factor in (4, 2):
            if self._rows(self._per_segment) < self._rows(factor * self._per_segment) <= self._most_rows:
                self._per_segment *= factor
                return True
        return False

    def draw(self) -> pl.DataFrame:
        """Return all candidates of the users whose ids hash low, with their segment."""
        job = self._job
        limits = " ".join(
            f"when {SPARK.constant(name)} then {int(min(1, self._per_segment / users) * HASH_RANGE)}"
            for name, users in self.sizes.select("segment", "users").rows()
        )
        drawn = f"pmod(xxhash64(user_id), {HASH_RANGE}) < case segment {limits} end"
        columns = ", ".join(name for name in ("user_id", "item_id", "score", "rank") if name in job.columns)
        segment, joined = job.segment_of("users")
        if not joined:
            rows = f"select {columns}, '' as segment from {{candidates}}"
            return collect(job.select(f"select {columns} from ({rows}) where {drawn}"))
        users = f"""
            select users.user_id, {segment} as segment, {job.weight} as weight
            from (select distinct user_id from {{candidates}}) as users {joined}
        """
        rows = f"""
            select /*+ broadcast(drawn) */ {columns}, drawn.segment, drawn.weight
            from {{candidates}}
            inner join (select * from ({users}) where {drawn}) as drawn using (user_id)
        """
        return collect(job.select(rows))

    def _rows(self, per_segment: float) -> float:
        """Return about how many rows a sample has that takes this many users of each segment."""
        share = (per_segment / self.sizes["users"]).clip(upper_bound=1)
        return float((self.sizes["size"] * share).sum())


def load(job: SparkJob, sample: pl.DataFrame, order: RankOrScore | None, **loading: Any) -> pl.DataFrame:
    """Load a sample into the job's database, with all of a load's checks. Return its users."""
    users = sample.select("user_id", "^(segment|weight)$").unique()
    load_order: Literal["rank", "score"] | None = None
    if "rank" in sample.columns:
        load_order = "rank"
    elif order == "score":
        load_order = "score"
    try:
        job.db.load_candidates(
            sample.drop("segment", "weight", strict=False),
            run="sample",
            order=load_order,
            traffic=users.select("user_id", "weight") if job.has_traffic else None,
            replace=True,
            **loading,
        )
    except TiedScoresError as error:
        # A load also offers the order of the rows, which a frame in Spark does not have.
        raise InputError(
            f"In a sample of the users, {error.finding} Add a column rank, or pass --order score to let the "
            "ids choose."
        ) from None
    return users


@contextmanager
def prepared_sample(
    job: SparkJob,
    sample: pl.DataFrame,
    asked: dict[str, Any],
    loading: dict[str, Any],
    rated: pl.DataFrame | None,
    *,
    allow_unlabelled: bool,
    holds_zeros: bool,
) -> Iterator[Prepared]:
    """Yield a sample ready for a fit. `rated` are the counts of ratings, if those are the basis."""
    db = job.db
    users = load(job, sample, asked.get("order"), **loading)
    with db._store.writing():
        if job.per_segment:
            db._store.execute(f"delete from {db._store.ns}.geofair_segments")
            db._store.insert("geofair_segments", users.select(as_ids(users["user_id"]), "segment"))
        # The ratings stay in Spark, so their shares are put in afterwards.
        with prepare(
            StoredSource.named(db._store, "sample"),
            asked if rated is None else asked | {"basis": "items"},
            allow_unlabelled=allow_unlabelled,
            holds_zeros=holds_zeros,
        ) as ready:
            job.check_segments(ready.policy.schemes, ready.policy.basis)
            yield ready if rated is None else _on_ratings(job, ready, rated)


def _on_ratings(job: SparkJob, ready: Prepared, rated: pl.DataFrame) -> Prepared:
    """Return the sample with its targets taken from the counts of ratings."""
    policy = replace(ready.policy, basis="ratings")
    limits = ready.limits
    users = CountedUsers([name for name in limits.segments if name], rated)
    with job.db._store.reading():
        views = Views(job.db._store, Selection(schemes=policy.schemes, users=users))
        ranges = views.target_ranges(basis="ratings", per_segment=job.per_segment)
    limits = grouping.as_limits(policy, ranges, limits.members, limits.groups, limits.segments)
    return replace(ready, policy=policy, limits=limits)
