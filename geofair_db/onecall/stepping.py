"""Price the steps towards the targets for a frame or arrays of candidates, in one call."""

from typing import Any, Unpack, overload

import polars as pl

from geofair_db.ingest import Source
from geofair_db.ingest.formats.arrays import Arrays
from geofair_db.onecall import inputs
from geofair_db.onecall.call_options import Countries, FrontierKeywords, Labels, Pandas, Ratings, TableOptions
from geofair_db.options import with_short_signature
from geofair_db.reranking import output
from geofair_db.reranking.frontier import DEFAULT_STEPS, check_steps, figures_by_step
from geofair_db.verbs.frontier import as_result


@overload
def frontier(
    candidates: Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[FrontierKeywords],
) -> Pandas: ...
@overload
def frontier(
    candidates: Source | Arrays,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[FrontierKeywords],
) -> pl.DataFrame: ...
@with_short_signature(folded=TableOptions)
def frontier(
    candidates: Source | Arrays | Pandas,
    countries: Countries | None = None,
    groups: Labels | None = None,
    targets: Labels | None = None,
    test: Ratings | None = None,
    **options: Unpack[FrontierKeywords],
) -> Any:
    """Show disparity, cost and NDCG at steps from the plain lists to the full repair.

    The inputs and defaults are those of `repair`, and the rows those of `Database.frontier`, in pandas for a
    pandas frame and else in Polars. `to_svg` draws them. Nothing is stored.
    """
    asked_steps = options.get("steps")
    steps = DEFAULT_STEPS if asked_steps is None else asked_steps
    check_steps(steps)
    labels = {"countries": countries, "groups": groups, "targets": targets}
    with inputs.opened(candidates, {**labels, "test": test, **options}) as given:
        figures, notes = figures_by_step(
            given.source,
            given.policy,
            steps,
            given.scorer.ndcg_changes if given.scorer else None,
            allow_unlabelled=options.get("allow_unlabelled", False),
        )
    return output.as_figures(as_result(figures), candidates, [*notes, *given.notes])
