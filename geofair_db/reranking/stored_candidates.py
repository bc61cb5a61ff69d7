"""Read a stored run for the re-ranker: first the near ranks, then only the deep rows that prices call for."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np
import polars as pl

from geofair_db.reranking.item_profiles import Items
from geofair_db.store import ids
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.lists import NEAR_RANKS
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

# About how many stored rows one query goes through, which bounds the memory of its result.
ROWS_AT_ONCE = 8_000_000


def has_numeric_items(store: Store, run: Run) -> bool:
    """Say whether all of the run's item ids are plain integers, which settle equal scores as numbers."""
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


def scores_below(store: Store, run: Run, protected: int) -> tuple[bool, int]:
    """Say whether unprotected scores vary, and give the deepest rank at which one rises, or else 0."""
    rows, deepest = f"(select * from ({_rows(store, run)}) where rank > {protected})", 0
    if run.score_order == "rising":
        before = "lag(model_score) over (partition by user_no order by rank)"
        deepest = store.value(f"select max(rank) from (from {rows} qualify model_score > {before})") or 0
    if run.score_order == "flat" or not protected or deepest:
        return run.score_order != "flat", deepest
    firsts = f"(select user_no, model_score as first from {rows} where rank = {protected + 1})"
    return bool(
        store.rows(f"from {rows} inner join {firsts} using (user_no) where model_score <> first limit 1")
    ), 0


def has_score_below(store: Store, run: Run, score: float, protected: int = 0) -> bool:
    """Say whether any candidate below the protected ranks has a lower score than this."""
    return bool(
        store.rows(
            f"from ({_rows(store, run)}) where rank > {protected} and model_score < ? limit 1", [score]
        )
    )


def _rows(store: Store, run: Run) -> str:
    return " union all ".join(
        f"select user_no, item_id, rank, model_score from {store.ns}.{table} where run_id = {run.run_id}"
        for table in ("geofair_top", "geofair_deep")
    )


@contextmanager
def ranked_rows(store: Store, run: Run, *, by_score: bool) -> Iterator[str]:
    """Yield SQL for the run's rows. With `by_score`, they are ranked afresh by score and item id."""
    rows = _rows(store, run)
    if not by_score:
        yield f"({rows})"
        return
    item = "item_id::bigint" if has_numeric_items(store, run) else "item_id"
    store.execute(
        f"""
        create temp table geofair_by_score as select * replace (row_number() over (partition by user_no order
        by model_score desc, {item})::int as rank) from ({rows})
        """
    )
    try:
        yield "temp.main.geofair_by_score"
    finally:
        with suppress(duckdb.Error):  # The rollback of a failed transaction removes the table.
            store.execute("drop table temp.main.geofair_by_score")


@dataclass(frozen=True, kw_only=True)
class StoredCandidates:
    """The `Candidates` of solver/candidates.py, read from the file. They carry item_id and model_score."""

    store: Store
    run: Run
    # SQL for the run's rows.
    rows: str
    user_ids: pl.Series
    segment: np.ndarray
    traffic: np.ndarray | None
    pattern_of_profile: np.ndarray
    by_rank: bool

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        for start, stop in self._blocks(4 * depth):
            yield self._read(f"where rank <= {depth} and user_no between {start} and {stop - 1}")

    def deeper(
        self, depth: int, prices: np.ndarray, thresholds: np.ndarray, units: np.ndarray
    ) -> Iterator[pl.DataFrame]:
        near_end = max(depth, self.run.k + NEAR_RANKS)
        for start, stop in self._blocks(self.run.rows // self.run.users):
            users = start + np.flatnonzero(thresholds[start:stop] < np.inf)
            if not len(users):
                continue
            # The near ranks are cheap to read, and the last of them shows who needs which deep ones.
            with self._among(users, thresholds, units) as (join, where):
                ranks = f"rank between {min(depth + 1, near_end)} and {near_end}"
                near = self._read(f"{join} where {where} and {ranks}")
            user = near["user_no"].to_numpy()
            lacking, price = (
                thresholds[user] - near["score"].to_numpy() / units[user],
                prices[near["pattern"].to_numpy()],
            )
            found = [near.filter((price >= lacking) & (price > -np.inf) & (near_end > depth))]
            last = np.flatnonzero((near["rank"] == near_end).to_numpy() & (prices.max() >= lacking))
            if len(last):
                useful = np.where(prices >= lacking[last].min(), prices, -np.inf)
                found.append(self._deep(near_end, np.sort(user[last]), useful, thresholds, units))
            yield pl.concat(found)

    def _deep(
        self, below: int, users: np.ndarray, prices: np.ndarray, thresholds: np.ndarray, units: np.ndarray
    ) -> pl.DataFrame:
        """Read the rows below a rank whose priced score reaches their user's floor."""
        prices = prices[self.pattern_of_profile]
        profile = np.flatnonzero(prices > -np.inf).astype(np.int32)
        priced = pl.DataFrame({"profile": profile, "price": prices[profile]})
        with self.store.registered(priced) as table, self._among(users, thresholds, units) as (join, where):
            # Most rows are of items with no high price. Dropping them first takes a third of the time.
            items = f"select item_id, profile_id from {self.store.ns}.geofair_items"
            items += "" if 0 in profile else f" semi join {table} on profile = profile_id"
            return self._read(
                f"""
                {"left" if 0 in profile else "inner"} join ({items}) using (item_id) {join}
                inner join {table} as priced on priced.profile = coalesce(profile_id, 0)
                where {where} and rank > {below} and {self._score} / unit + price >= floor
                """
            )

    def _blocks(self, rows_per_user: int) -> Iterator[tuple[int, int]]:
        size = max(1, ROWS_AT_ONCE // max(1, rows_per_user))
        return ((start, min(start + size, self.run.users)) for start in range(0, self.run.users, size))

    @contextmanager
    def _among(
        self, users: np.ndarray, thresholds: np.ndarray, units: np.ndarray
    ) -> Iterator[tuple[str, str]]:
        """Yield a join and a filter that keep these users' rows, and give them a floor and a unit."""
        wanted = {"user_no": users.astype(np.int32), "floor": thresholds[users], "unit": units[users]}
        with self.store.registered(pl.DataFrame(wanted)) as name:
            yield (
                f"inner join {name} as wanted using (user_no)",
                f"user_no between {users[0]} and {users[-1]}",
            )

    @property
    def _score(self) -> str:
        return "-ln(rank)" if self.by_rank else "model_score"

    @cached_property
    def _items(self) -> Items:
        return Items(self.store, pl.String() if ids.is_text(self.store, "item_id") else pl.Int64())

    def _read(self, rest: str) -> pl.DataFrame:
        scores = f"{self._score} as score{', model_score' * self.by_rank}"
        frame = self.store.frame(f"select user_no, item_id, rank, {scores} from {self.rows} {rest}")
        profile = self._items.profiles.take(self._items.numbers(frame["item_id"]), mode="clip")
        return frame.hstack([pl.Series("pattern", self.pattern_of_profile.take(profile))])
