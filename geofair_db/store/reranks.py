"""Store a re-ranked run, and read back the rule that made it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.store import runs, weights
from geofair_db.store.lists import Writer
from geofair_db.store.store import Store
from geofair_db.text import quoted


@dataclass(frozen=True, kw_only=True)
class Rerank:
    """A row of geofair_reranks, whose file in sql/schema explains each field."""

    parent_run: str
    parent_run_id: int
    scheme: str
    basis: str
    per_segment: bool
    labels_id: str
    passes: str
    scored_by: str
    parent_ranked_by: str
    numeric_items: bool
    protect_top: int
    max_changes: int | None
    tolerance: float
    price_step: float
    lists_changed: int
    score_loss: float
    plain_score: float
    loss_bound: float | None


def find(store: Store, run: str) -> tuple[runs.Run, Rerank, pl.DataFrame]:
    """Return a re-ranked run, its rule, and its rows of geofair_outcomes, which hold the prices."""
    made = runs.find(store, run)
    names = [field.name for field in fields(Rerank)]
    found = store.rows(
        f"select {', '.join(names)} from {store.ns}.geofair_reranks where run_id = {made.run_id}"
    )
    if not found:
        raise InputError(
            f"Run {quoted(run)} has no prices, since it was not made by rerank. Name a re-ranked run."
        )
    outcomes = store.frame(
        f"select * exclude (run_id) from {store.ns}.geofair_outcomes where run_id = {made.run_id}"
    )
    return made, Rerank(**dict(zip(names, found[0], strict=True))), outcomes


def write(
    store: Store,
    run: runs.Run,
    rerank: Rerank,
    options: Mapping[str, Any],
    *,
    lists: pl.DataFrame,
    displaced: pl.DataFrame,
    outcomes: pl.DataFrame,
    overwrite: bool,
) -> None:
    """Store a re-ranked run. This fills in the id, the number of rows and the order of scores."""
    run_id = runs.claim(store, run.run, replace=overwrite)
    row = {"run_id": run_id, **asdict(rerank)}
    store.insert_row("geofair_reranks", row)
    tables = {"geofair_top": lists, "geofair_displaced": displaced, "geofair_outcomes": outcomes}
    for table, rows in tables.items():
        writer = Writer(store, table, f"{run_id} as run_id")
        writer.add(rows)
        writer.write()
    steps = lists.select(pl.col("model_score").diff().filter(pl.col("rank") > 1)).to_series()
    order: Any = "rising" if (steps > 0).any() else "falling" if (steps < 0).any() else "flat"
    made = replace(run, run_id=run_id, rows=lists.height, score_order=order)
    runs.register(store, made, options)
    weights.inherit(store, runs.find(store, rerank.parent_run), made)
