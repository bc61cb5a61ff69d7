"""Measure a frame or arrays of lists in one call."""

from typing import Any, Unpack, overload

import numpy as np
import polars as pl

from geofair_db.ingest import Source
from geofair_db.ingest.formats.arrays import Arrays
from geofair_db.onecall import inputs
from geofair_db.onecall.call_options import Countries, Labels, MeasureKeywords, Pandas, TableOptions
from geofair_db.options import with_short_signature
from geofair_db.policies import audit
from geofair_db.reranking import in_memory_figures, output
from geofair_db.verbs.measure import in_reading_order


@overload
def measure(
    lists: Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[MeasureKeywords],
) -> Pandas: ...
@overload
def measure(
    lists: Source | Arrays,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[MeasureKeywords],
) -> pl.DataFrame: ...
@with_short_signature(folded=TableOptions)
def measure(
    lists: Source | Arrays | Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    **options: Unpack[MeasureKeywords],
) -> Any:
    """Show how far each group's visibility and exposure in the top k are from its target.

    By default, that is the top 10 in every scheme and on every basis, or only for `groups` and `targets` if
    those are given. `lists` is what `rerank` takes or returns. The rows are those of the view `disparity`,
    or with segments of `disparity_by_segment`, in pandas for a pandas frame and else in Polars.
    """
    arguments: dict[str, Any] = {"countries": countries, "groups": groups, "targets": targets, **options}
    if isinstance(lists, np.ndarray) and lists.dtype.kind != "f":  # Ids, as `rerank` returns them.
        arguments["order"] = options.get("order") or "rank"
    with inputs.opened(lists, arguments) as given:
        if given.matrix and not arguments.get("order"):
            given.matrix.refuse_unsorted_lists()
        schemes = inputs.schemes_in(given.policy)
        basis = given.policy.get("basis")
        per_segment = given.policy["per_segment"]
        for scheme in schemes if schemes else (None,):
            audit.check_request(given.source.store, scheme, basis, per_segment=per_segment)
        rows = in_memory_figures.disparity(
            given.source,
            schemes,
            basis,
            per_segment=per_segment,
            allow_unlabelled=options.get("allow_unlabelled", False),
        )
    return output.as_figures(in_reading_order(rows), lists, given.notes)
