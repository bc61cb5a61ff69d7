"""Give the accuracy of compared runs for each segment of users, to show who pays for a repair."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from geofair_db.metrics.compare_rows import Metric, Row
from geofair_db.metrics.compared_runs import ComparedRuns
from geofair_db.metrics.paired import holm
from geofair_db.store.labels import UNASSIGNED

# A segment's metrics have names of their own, so that "ndcg" always means that of all users.
PREFIX = "segment_"


def rows_by_segment(compared: ComparedRuns, accuracy: Sequence[Metric]) -> list[Row]:
    """Return a row for each metric, segment and run. The metrics share one frame.

    A segment in which no user has a relevant test item gets rows without figures. Holm's correction is over
    all the runs and segments of a metric.
    """
    if not accuracy:
        return []
    store = compared.store
    segments = store.frame(f"select user_id, segment from {store.ns}.geofair_segments")
    users = accuracy[0].frame.join(segments, on="user_id", how="left", maintain_order="left")
    users = users.with_columns(pl.col("segment").fill_null(UNASSIGNED))
    by_segment = users.partition_by("segment", as_dict=True)
    names = sorted({*segments["segment"].unique(), *users["segment"].unique()})
    rows = []
    for metric in accuracy:
        of_metric = []
        for name in names:
            of_segment = replace(metric, frame=by_segment.get((name,), users.clear()))
            of_metric += [row | {"segment": name} for row in of_segment.rows(compared.runs, compared.k)]
        adjusted = holm([row.get("p_value") for row in of_metric])
        for row, p_holm in zip(of_metric, adjusted, strict=True):
            rows.append(row | {"metric": PREFIX + metric.name, "p_holm": p_holm})
    return rows
