"""Take counts that Spark made through the views on the driver."""

from contextlib import ExitStack
from typing import Any

import polars as pl

from geofair_db.database import Database
from geofair_db.engines.spark.frames import check_columns, collect
from geofair_db.engines.spark.job import Job
from geofair_db.errors import InputError
from geofair_db.metrics.views import rebuilt
from geofair_db.store.sqltext import statements
from geofair_db.warehouse.counting import ratings_step


def count_ratings(job: Job, ratings: Any, labels: Any, basis: str | None) -> pl.DataFrame | None:
    """Return the rows of geofair_basis_counts for a frame of ratings, or else for those of a `Database`."""
    if basis not in (None, "ratings"):
        return None
    counts = pl.DataFrame()
    wanted = (
        "select pooled, segment, basis, profile_id, amount from {} "
        f"where basis = 'ratings' and pooled = {not job.per_segment}"
    )
    if ratings is not None:
        check_columns(ratings, "ratings", "user_id", "item_id")
        steps = {
            "geofair_ratings": ratings_step(job.inputs, "{ratings}"),
            "geofair_availability": job.inputs.no_rows("partition_name", "item_id"),
            "geofair_segment_partitions": job.inputs.no_rows("segment", "partition_name"),
        }
        counts = collect(job.select(wanted.format("geofair_basis_counts"), steps, ratings=ratings))
    elif isinstance(labels, Database):
        with (store := labels._store).reading():
            if not job.per_segment or store.rows(f"from {store.ns}.geofair_segments limit 1"):
                counts = store.frame(wanted.format(f"{store.ns}.geofair_basis_counts"))
    if basis and counts.is_empty():
        raise InputError('Basis "ratings" needs training ratings. Pass a frame of them as `ratings`.')
    return counts if counts.height else None


def view(
    job: Job, name: str, where: str, segments: list[str], rated: pl.DataFrame | None, **counted: pl.DataFrame
) -> pl.DataFrame:
    """Return rows of a view, for these segments and ratings, with frames in place of some that it reads."""
    store, steps = job.db._store, {}
    counted["geofair_segments"] = pl.DataFrame({"segment": segments}, {"segment": pl.String}).with_columns(
        user_id=pl.lit(None, pl.Int64)
    )
    if rated is not None:
        counted["geofair_rated"] = rated
        steps = {
            "geofair_on_offer": statements("views")["geofair_basis_counts"],
            "geofair_basis_counts": "from geofair_on_offer union all by name from geofair_rated",
            # The views ask whether there are ratings, and this row says so without being counted.
            "ratings": f"select * from {store.ns}.ratings union all by name select null as part",
        }
    with store.reading(), ExitStack() as stack:
        for step, frame in counted.items():
            steps[step] = f"select * from {stack.enter_context(store.registered(frame))}"
        return store.frame(f"select * from {rebuilt(store, name, steps)} where {where}")
