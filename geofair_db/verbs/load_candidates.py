"""Load each user's candidates as a run."""

from dataclasses import dataclass
from typing import Unpack

import polars as pl

from geofair_db.reading import Column, ReadOptions, Role, Source, item_role, open_source, user_role
from geofair_db.store import lists, runs
from geofair_db.store.store import Store


@dataclass(frozen=True)
class LoadedCandidates:
    rows: int

    def __str__(self) -> str:
        return f"Loaded {self.rows:,} candidates."


def load_candidates(
    store: Store,
    source: Source | None = None,
    *,
    run: str,
    k: int = 10,
    user: Column | None = None,
    item: Column | None = None,
    score: Column | None = None,
    rank: Column | None = None,
    allow_seen: bool = False,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedCandidates:
    """Load each user's candidates as a run."""
    runs.check_k(k)
    roles = [
        user_role(user),
        item_role(item),
        Role("score", ("score", "model_score"), score, "number", required=False),
        Role("rank", ("rank",), rank, "number", required=False),
    ]
    with store.writing(create=True), open_source(store, source, roles, **reading) as table:
        run_id = runs.claim(store, run, replace=replace)
        rows = pl.concat(table.blocks())
        if "score" not in table:
            rows = rows.with_columns(score=pl.lit(None, pl.Float64))
        rows = rows.sort("user_id", "rank" if "rank" in table else -pl.col("score"), "item_id").select(
            "user_id",
            "item_id",
            user_no=pl.col("user_id").rle_id(),
            rank=pl.int_range(1, pl.len() + 1).over("user_id"),
            model_score="score",
        )
        steps = rows["model_score"].diff().filter(rows["rank"] > 1)
        lists.append(store, run_id, k, rows)
        made = runs.Run(
            run_id=run_id,
            run=run,
            k=k,
            kind="loaded",
            users=rows["user_no"].n_unique(),
            rows=rows.height,
            ranked_by="input" if "rank" in table else "score",
            score_order="rising" if (steps > 0).any() else "falling" if (steps < 0).any() else "flat",
            allow_seen=allow_seen,
        )
        runs.register(store, made, {"source": table.label})
        return LoadedCandidates(table.rows)
