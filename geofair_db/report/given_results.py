"""Recognise the results that a user hands back to us, in Polars or pandas, to be laid out for a paper."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.forks import refuse_forked_worker
from geofair_db.metrics import ndcg
from geofair_db.reranking.summary import Reranked
from geofair_db.result_frame import is_pandas
from geofair_db.text import listed

# The columns by which each kind of result is known.
COLUMNS_OF = {
    "compare": ("run", "metric", "k", "value", "change", "low", "high", "p_holm", "users", "note"),
    "frontier": (
        "run",
        "scheme",
        "basis",
        "step",
        "visibility_gap",
        "exposure_gap",
        "mean_new_items",
        "ndcg",
    ),
    "measure": (
        *("run", "scheme", "basis", "group_name", "min_share", "max_share", "k"),
        *("visibility", "disparate_visibility", "exposure", "disparate_exposure"),
    ),
    "repair": (
        *("scheme", "group_name", "min_share", "max_share", "status"),
        *("visibility_before", "visibility", "exposure_before", "exposure"),
    ),
    "runs": ("run", "kind", "k", "users", "parent_run", "scheme", "basis"),
}
# These name their runs themselves, so a mapping's keys cannot.
OF_SEVERAL_RUNS = ("compare", "runs")


def recognised(given: Any, caller: str, kinds: tuple[str, ...]) -> tuple[str, pl.DataFrame]:
    """Return the kind of a result, and its rows. In a mapping of results, each key names a run."""
    refuse_forked_worker()
    if not isinstance(given, Mapping):
        return _kind_and_rows(given, caller, kinds)
    kinds = tuple(kind for kind in kinds if kind not in OF_SEVERAL_RUNS)
    found = {
        str(name): _kind_and_rows(each, f"A mapping for {caller}", kinds) for name, each in given.items()
    }
    found_kinds = {kind for kind, _ in found.values()}
    has_several_runs = any("run" in rows and rows["run"].n_unique() > 1 for _, rows in found.values())
    if len(found_kinds) != 1 or has_several_runs:
        raise InputError(f"A mapping for {caller} needs results of one kind, each of them for one run.")
    named = [rows.with_columns(run=pl.lit(name)) for name, (_, rows) in found.items()]
    return found_kinds.pop(), pl.concat(named, how="diagonal_relaxed")


def _kind_and_rows(given: Any, caller: str, kinds: tuple[str, ...]) -> tuple[str, pl.DataFrame]:
    wanted = f"{caller} takes the result of {' or '.join(kinds)}"
    rows = _in_polars(given)
    if rows is None:
        raise InputError(f"{wanted}, and not a {type(given).__name__}.")
    missing = {kind: [name for name in COLUMNS_OF[kind] if name not in rows] for kind in kinds}
    nearest = min(kinds, key=lambda kind: len(missing[kind]) / len(COLUMNS_OF[kind]))
    if missing[nearest]:
        raise InputError(
            f"{wanted}, whose rows may be filtered but whose columns must stay. "
            f"To be that of {nearest}, this table would need {listed(missing[nearest])}."
        )
    if rows.is_empty():
        raise InputError(f"{wanted}, and this one has no rows.")
    return nearest, rows


def _outcomes_with_cost(repair: Reranked) -> pl.DataFrame:
    """Return the outcomes, each row with the repair's basis, k and cost."""
    whole = ndcg.as_columns([repair.ndcg]).with_columns(
        basis=pl.lit(repair.basis),
        k=repair.k,
        mean_new_items=repair.mean_new_items,
        ndcg_before=pl.col("ndcg") - pl.col("ndcg_change"),
    )
    return repair.outcomes.join(whole, how="cross", maintain_order="left")


def _in_polars(given: Any) -> pl.DataFrame | None:
    if isinstance(given, Reranked):
        return _outcomes_with_cost(given)
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given.lazy().collect()
    if not is_pandas(given):
        return None
    # Polars' own conversion would need pyarrow.
    cells = given.astype(object).where(given.notna(), None).to_dict("list")
    return pl.DataFrame({str(name): values for name, values in cells.items()}, strict=False)
