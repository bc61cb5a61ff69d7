"""A stored run as the source of a repair."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass

import duckdb
import numpy as np
import polars as pl

from geofair_db.reranking.sources import Comparison, ReadPlan, RunUsers
from geofair_db.reranking.stored_candidates import LIST_TABLES, StoredCandidates, has_numeric_items
from geofair_db.solver.pool import Pool
from geofair_db.store import memory, runs, weights
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store

# Below this many candidates DuckDB's cache stays small by itself.
LARGE_RUN = 20_000_000
# Above it, most are read once, and a larger cache would only cost the time to fill it.
CACHE_MEBIBYTES = 256


@dataclass(frozen=True)
class StoredSource:
    """The `CandidateSource` of a run in the database. Use it inside a verb's transaction."""

    store: Store
    run: runs.Run
    is_stored = True

    @classmethod
    def named(cls, store: Store, run: str) -> "StoredSource":
        return cls(store, runs.find(store, run))

    def users(self, *, per_segment: bool) -> RunUsers:
        ns = self.store.ns
        segment = f"coalesce(segment, '{UNASSIGNED}')" if per_segment else "null::varchar"
        join = f"left join {ns}.geofair_segments using (user_id)" if per_segment else ""
        rows = self.store.frame(
            f"select user_no, user_id, {segment} as segment from {ns}.geofair_top {join} "
            f"where run_id = {self.run.run_id} and rank = 1"
        ).sort("user_no")
        traffic = weights.traffic(self.store, self.run)
        if per_segment and traffic is not None:
            weights.check_segments(self.store, self.run)
        return RunUsers(ids=rows["user_id"], segments=rows["segment"], traffic=traffic)

    def has_score(self, comparison: Comparison, bound: float, protect_top: int) -> bool:
        condition = f"rank > {protect_top} and model_score {comparison} ?"
        return bool(self.store.rows(f"select 1 from {self._all_rows} where {condition} limit 1", [bound]))

    def score_rows(self, protect_top: int) -> AbstractContextManager[str]:
        return nullcontext(self._all_rows)

    @contextmanager
    def candidates(self, plan: ReadPlan) -> Iterator[StoredCandidates]:
        ranked_rows = self._ranked_by_score() if plan.rank_by_score else nullcontext(self._all_rows)
        with self._bounded_memory(sorting=plan.rank_by_score), ranked_rows as rows:
            yield StoredCandidates(
                store=self.store,
                run=self.run,
                rows=rows,
                user_ids=plan.users.ids,
                segment=plan.segment_numbers,
                traffic=plan.users.traffic,
                pattern_of_profile=plan.pattern_of_profile,
                scored_by_rank=plan.scored_by_rank,
            )

    def item_ids(self, pool: Pool, *, users: np.ndarray, rows: np.ndarray) -> pl.Series:
        return pool.values("item_id", rows)

    def refuse_repeats(self, pool: Pool) -> None:
        """There are none, since the load refused them."""

    @property
    def _all_rows(self) -> str:
        selects = [
            f"select user_no, item_id, rank, model_score from {self.store.ns}.{table} "
            f"where run_id = {self.run.run_id}"
            for table in LIST_TABLES
        ]
        return f"({' union all '.join(selects)})"

    def _bounded_memory(self, *, sorting: bool) -> AbstractContextManager[object]:
        if self.run.rows <= LARGE_RUN:
            return nullcontext()
        return memory.bounded(self.store, memory.BASE_MEBIBYTES if sorting else CACHE_MEBIBYTES)

    @contextmanager
    def _ranked_by_score(self) -> Iterator[str]:
        """Yield the name of a temporary table with the run's rows, ranked afresh by score and item id."""
        item = "item_id::bigint" if has_numeric_items(self.store, self.run) else "item_id"
        self.store.execute(
            f"""
            create temp table geofair_by_score as
            select * replace (
                row_number() over (partition by user_no order by model_score desc, {item})::int as rank
            )
            from {self._all_rows}
            """
        )
        try:
            yield "temp.main.geofair_by_score"
        finally:
            with suppress(duckdb.Error):  # The rollback of a failed transaction removes the table.
                self.store.execute("drop table temp.main.geofair_by_score")
