"""Read a stored run for the re-ranker: first the near ranks, then only the deep rows that prices call for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import duckdb
import numpy as np
import polars as pl

from geofair_db.store import ids
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.lists import NEAR_RANKS
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

# About how many stored rows one query goes through, which bounds the memory of its result.
ROWS_AT_ONCE = 8_000_000


def has_numeric_items(store: Store, run: Run) -> bool:
    """Say whether all of the run's item ids are plain integers, so that equal scores go by them as numbers."""
    return not ids.is_text(store, "item_id") or not any(
        store.rows(
            f"select 1 from {store.ns}.{table} where run_id = {run.run_id} "
            "and item_id is distinct from try_cast(item_id as bigint)::varchar limit 1"
        )
        for table in ("geofair_top", "geofair_deep")
    )


def read_users(store: Store, run: Run, *, per_segment: bool) -> pl.DataFrame:
    """Return the user_id and segment of each user of a run, in the order of their numbers."""
    segment, join = "null::varchar", ""
    if per_segment:
        segment, join = (
            f"coalesce(segment, '{UNASSIGNED}')",
            f"left join {store.ns}.geofair_segments using (user_id)",
        )
    return store.frame(
        f"select user_no, user_id, {segment} as segment from {store.ns}.geofair_top {join} "
        f"where run_id = {run.run_id} and rank = 1"
    ).sort("user_no")


@contextmanager
def ranked_rows(store: Store, run: Run, *, by_score: bool) -> Iterator[str]:
    """Yield SQL for the run's rows. With `by_score`, they are ranked afresh by score and item id."""
    rows = " union all ".join(
        f"select user_no, item_id, rank, model_score from {store.ns}.{table} where run_id = {run.run_id}"
        for table in ("geofair_top", "geofair_deep")
    )
    if not by_score:
        yield f"({rows})"
        return
    item = "item_id::bigint" if has_numeric_items(store, run) else "item_id"
    store.execute(
        f"""
        create temp table geofair_by_score as
        select * replace (row_number() over (partition by user_no order by model_score desc, {item})::int as rank)
        from ({rows})
        """
    )
    try:
        yield "temp.geofair_by_score"
    finally:
        with suppress(duckdb.Error):  # The rollback of a failed transaction removes the table.
            store.execute("drop table temp.geofair_by_score")


class StoredCandidates:
    """The `Candidates` of rerank/pool.py, read from the file. They carry their item_id and model_score."""

    def __init__(
        self,
        store: Store,
        run: Run,
        rows: str,
        users: pl.DataFrame,
        segment: np.ndarray,
        pattern_of: np.ndarray,
        by_rank: bool,
    ) -> None:
        self.segment = segment
        self._store, self._run, self._rows, self._users, self._pattern_of = (
            store,
            run,
            rows,
            users,
            pattern_of,
        )
        self._score = "-ln(rank)" if by_rank else "model_score"
        self._columns = f"user_no, item_id, rank, {self._score} as score{', model_score' * by_rank}"
        self._profile = "coalesce(profile_id, 0)"

    def user_ids(self) -> pl.Series:
        return self._users["user_id"]

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        for start, stop in self._blocks(2 * depth):
            yield self._read(f"where rank <= {depth} and user_no between {start} and {stop - 1}")

    def deeper(self, depth: int, prices: np.ndarray, floors: np.ndarray) -> Iterator[pl.DataFrame]:
        table = prices.reshape(self.segment.max() + 1, -1)[:, self._pattern_of]
        segment, profile = np.nonzero(table > -np.inf)
        priced = pl.DataFrame({"segment": segment, "profile": profile, "price": table[segment, profile]})
        near_end = max(depth, self._run.k + NEAR_RANKS)
        highest, floors = table.max(axis=1)[self.segment], floors.copy()
        for start, stop in self._blocks(self._run.rows // self._run.users):
            users = start + np.flatnonzero(floors[start:stop] < np.inf)
            if not len(users):
                continue
            # The near ranks are cheap to read, and the last of them shows who needs the deep ones.
            near = self._read_for(
                users,
                floors,
                f"rank > {depth} and rank <= {near_end}" if near_end > depth else f"rank = {depth}",
            )
            user, score = near["user_no"].to_numpy(), near["score"].to_numpy()
            wanted = (
                score + prices[self.segment[user] * (len(prices) // len(table)) + near["pattern"].to_numpy()]
                >= floors[user]
            )
            found = [near.filter(wanted & (near_end > depth))]
            users = np.sort(
                user[(near["rank"] == near_end).to_numpy() & (score + highest[user] >= floors[user])]
            )
            if len(users):
                found.append(self._read_for(users, floors, f"rank > {near_end}", priced))
            yield pl.concat(found)

    def _blocks(self, rows_per_user: int) -> Iterator[tuple[int, int]]:
        size = max(1, ROWS_AT_ONCE // max(1, rows_per_user))
        return ((start, min(start + size, self._run.users)) for start in range(0, self._run.users, size))

    def _read_for(
        self, users: np.ndarray, floors: np.ndarray, ranks: str, priced: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """Read some ranks of some users: all rows, or those whose priced score reaches the user's floor."""
        wanted = pl.DataFrame(
            {"user_no": users.astype(np.int32), "segment": self.segment[users], "floor": floors[users]}
        )
        where = f"where {ranks} and user_no between {users[0]} and {users[-1]}"
        with ExitStack() as stack:
            joins = (
                f"inner join {stack.enter_context(self._store.registered(wanted))} as wanted using (user_no)"
            )
            if priced is not None:
                name = stack.enter_context(self._store.registered(priced))
                joins += f" inner join {name} as priced on priced.segment = wanted.segment and priced.profile = {self._profile}"
                where += f" and {self._score} + price >= floor"
            return self._read(f"{joins} {where}")

    def _read(self, rest: str) -> pl.DataFrame:
        frame = self._store.frame(
            f"select {self._columns}, {self._profile} as pattern from {self._rows} "
            f"left join {self._store.ns}.geofair_items using (item_id) {rest}"
        )
        return frame.with_columns(pattern=self._pattern_of.take(frame["pattern"].to_numpy()))
