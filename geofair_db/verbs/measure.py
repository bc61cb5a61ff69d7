"""Read the disparity of runs from the views."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.store import audit, ndcg, runs
from geofair_db.store.store import Store

SCHEME_ORDER = {"majority": 0, "continent": 1, "country": 3}


def measure(
    store: Store,
    run: str | None = None,
    *,
    scheme: str | None = None,
    basis: str | None = None,
    per_segment: bool = False,
    allow_unlabelled: bool = False,
) -> pl.DataFrame:
    """Show how far each group's visibility and exposure are from its target.

    Returns the rows of `disparity` or `disparity_by_segment`, for every run, scheme and basis unless one is
    named. With a test split they also carry the run's NDCG and, for a re-ranked run, its change from the
    parent.
    """
    with store.reading():
        if run is not None:
            runs.find(store, run)
        audit.check_request(store, scheme, basis, per_segment=per_segment)
        filters = {
            name: value for name, value in (("run", run), ("scheme", scheme), ("basis", basis)) if value
        }
        where = " and ".join([f"{name} = ${name}" for name in filters] or ["true"])
        view = "disparity_by_segment" if per_segment else "disparity"
        rows = store.frame(f"select * from {store.ns}.{view} where {where}", filters)
        if not rows.height:
            raise InputError(
                "There is nothing to measure. Load a run with load-candidates, and labels for its items."
            )
        doubtful = rows.filter(pl.col("unknown_share") > 0.5).select("run", "scheme").unique()
        for name, labels in doubtful.sort("run", "scheme").iter_rows():
            unknown_share = store.value(
                f"select max(unknown_share) from {store.ns}.disparity where run = ? and scheme = ?",
                [name, labels],
            )
            audit.check_labelled(
                store, runs.find(store, name), labels, unknown_share, allow_unlabelled=allow_unlabelled
            )
        if ndcg.has_test_ratings(store):
            scores = ndcg.effectiveness(store, run).select("run", "^ndcg.*$", ndcg_withheld="withheld")
            rows = rows.join(scores, on="run", how="left")
    scheme_order = pl.col("scheme").replace_strict(SCHEME_ORDER, default=2)
    keys = [
        "run",
        scheme_order,
        "scheme",
        "basis",
        *(["segment"] if per_segment else []),
        -pl.col("min_share"),
        "group_name",
    ]
    return rows.sort(keys, nulls_last=True)
