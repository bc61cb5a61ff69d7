"""Count training ratings for the views on the driver."""

from typing import Any

import polars as pl

from geofair_db.database import Database
from geofair_db.engines.spark.frames import check_columns, collect, template_select, template_steps
from geofair_db.engines.spark.job import SparkJob
from geofair_db.errors import InputError
from geofair_db.metrics.selection import Selection
from geofair_db.metrics.views import Views


def count_ratings(job: SparkJob, ratings: Any, labels: Any, basis: str | None) -> pl.DataFrame | None:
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
        steps = template_steps("ratings_step", job.ids, "{ratings}") | {
            "geofair_availability": template_select("no_rows", job.ids, ["partition_name", "item_id"]),
            "geofair_segment_partitions": template_select("no_rows", job.ids, ["segment", "partition_name"]),
        }
        counts = collect(job.select(wanted.format("geofair_basis_counts"), steps, ratings=ratings))
    elif isinstance(labels, Database):
        store = labels._store
        with store.reading():
            if not job.per_segment or store.rows(f"from {store.ns}.geofair_segments limit 1"):
                counts = Views(store, Selection()).rating_counts(per_segment=job.per_segment)
    if basis and counts.is_empty():
        raise InputError('Basis "ratings" needs training ratings. Pass a frame of them as `ratings`.')
    return counts if counts.height else None
