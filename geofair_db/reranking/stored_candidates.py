"""Read a stored run for the solver: first the top ranks, then only the deeper rows that prices call for.

Reading every candidate at once takes 2.3 to 7.3 times as long.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.reranking.item_profiles import ItemProfiles
from geofair_db.solver.base_scores import BaseScores
from geofair_db.solver.log_odds import LEAST_PROBABILITY, STEPS_PER_UNIT
from geofair_db.store import ids
from geofair_db.store.lists import NEAR_RANKS
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

# The first has a run's top k, and the second all its other candidates.
LIST_TABLES = ("geofair_top", "geofair_deep")
# About how many stored rows one query goes through, which bounds the memory of its result.
ROWS_AT_ONCE = 8_000_000
# The first read keeps every row that it goes through, so it takes blocks this many times smaller.
FIRST_READ_DIVISOR = 4


def has_numeric_items(store: Store, run: Run) -> bool:
    """Say whether all of the run's item ids are plain integers, which settle equal scores as numbers."""
    if not ids.is_text(store, "item_id"):
        return True
    return not any(
        store.rows(
            f"select 1 from {store.ns}.{table} where run_id = {run.run_id} "
            "and item_id is distinct from try_cast(item_id as bigint)::varchar limit 1"
        )
        for table in LIST_TABLES
    )


@dataclass(frozen=True, kw_only=True)
class StoredCandidates:
    """The solver's `Candidates`, read from the file. Their rows carry item_id and model_score along."""

    store: Store
    run: Run
    # SQL for the run's rows.
    rows: str
    user_ids: pl.Series
    segment: np.ndarray
    traffic: np.ndarray | None
    pattern_of_profile: np.ndarray
    scored_by_rank: bool

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        for start, stop in self._user_blocks(FIRST_READ_DIVISOR * depth):
            yield self._read(f"where rank <= {depth} and user_no between {start} and {stop - 1}")

    def deeper(
        self, depth: int, prices: np.ndarray, thresholds: np.ndarray, base: BaseScores
    ) -> Iterator[pl.DataFrame]:
        for start, stop in self._user_blocks(self.run.rows // self.run.users):
            users = start + np.flatnonzero(thresholds[start:stop] < np.inf)
            if len(users):
                yield self._deeper_for(users, depth, prices, thresholds, base)

    def _deeper_for(
        self, users: np.ndarray, depth: int, prices: np.ndarray, thresholds: np.ndarray, base: BaseScores
    ) -> pl.DataFrame:
        """Return these users' candidates below `depth` whose priced score reaches their threshold.

        The near ranks are stored together and are cheap to read. The last of them shows which users need
        ranks beyond, and of which patterns. So it is read even if `depth` is already past it.
        """
        last_near_rank = max(depth, self.run.k + NEAR_RANKS)
        first_rank = min(depth + 1, last_near_rank)
        with self._only(users, thresholds, base) as (join, where):
            near = self._read(f"{join} where {where} and rank between {first_rank} and {last_near_rank}")
        user = near["user_no"].to_numpy()
        price = prices[near["pattern"].to_numpy()]
        price_needed = thresholds[user] - base.of(near["score"].to_numpy(), user)
        is_new = last_near_rank > depth
        found = near.filter((price >= price_needed) & (price > -np.inf) & is_new)

        # Scores do not rise further down, so a candidate there needs at least the price of the last near one.
        is_last = (near["rank"] == last_near_rank).to_numpy()
        goes_on = np.flatnonzero(is_last & (prices.max() >= price_needed))
        if not len(goes_on):
            return found
        high_prices = np.where(prices >= price_needed[goes_on].min(), prices, -np.inf)
        deep = self._deep(np.sort(user[goes_on]), last_near_rank, high_prices, thresholds, base)
        return pl.concat([found, deep])

    def _deep(
        self, users: np.ndarray, depth: int, prices: np.ndarray, thresholds: np.ndarray, base: BaseScores
    ) -> pl.DataFrame:
        """Read the rows below `depth` whose priced score reaches the threshold, filtering them in SQL."""
        price_of_profile = prices[self.pattern_of_profile]
        profiles = np.flatnonzero(price_of_profile > -np.inf).astype(np.int32)
        priced = pl.DataFrame({"profile": profiles, "price": price_of_profile[profiles]})
        with self.store.registered(priced) as table, self._only(users, thresholds, base) as (join, where):
            items = f"select item_id, profile_id from {self.store.ns}.geofair_items"
            if 0 in profiles:  # The profile of the items that no table lists.
                join_items = f"left join ({items})"
            else:
                # Most rows are of items with no high price. Dropping them first takes a third of the time.
                join_items = f"inner join ({items} semi join {table} on profile = profile_id)"
            return self._read(
                f"""
                {join_items} using (item_id) {join}
                inner join {table} as priced on priced.profile = coalesce(profile_id, 0)
                where {where} and rank > {depth} and {self._may_reach_threshold(base)}
                """
            )

    def _may_reach_threshold(self, base: BaseScores) -> str:
        """Return a condition that holds for every row whose base score plus price reaches the threshold."""
        if base.as_log_odds:
            # This compares odds, with room for the rounding. The solver works out the log-odds themselves.
            odds_factor = f"exp(price - threshold + {1 / STEPS_PER_UNIT!r})"
            reaches = f"(model_score + {LEAST_PROBABILITY!r}) * {odds_factor} >= 1 - model_score"
        else:
            reaches = f"{self._score} / unit + price >= threshold"
        return f"model_score <> 0 and {reaches}" if base.holds_zeros else reaches

    def _user_blocks(self, rows_per_user: int) -> Iterator[tuple[int, int]]:
        """Yield the start and stop of ranges of user numbers, each with about ROWS_AT_ONCE rows."""
        size = max(1, ROWS_AT_ONCE // max(1, rows_per_user))
        for start in range(0, self.run.users, size):
            yield start, min(start + size, self.run.users)

    @contextmanager
    def _only(self, users: np.ndarray, thresholds: np.ndarray, base: BaseScores) -> Iterator[tuple[str, str]]:
        """Yield a join and a filter that keep these users' rows, and give them a threshold and a unit.

        The join alone would do. The filter lets DuckDB skip the blocks of other users.
        """
        wanted = {
            "user_no": users.astype(np.int32),
            "threshold": thresholds[users],
            "unit": base.units[users],
        }
        with self.store.registered(pl.DataFrame(wanted)) as name:
            join = f"inner join {name} as wanted using (user_no)"
            yield join, f"user_no between {users[0]} and {users[-1]}"

    @property
    def _score(self) -> str:
        return "-ln(rank)" if self.scored_by_rank else "model_score"

    @cached_property
    def _item_profiles(self) -> ItemProfiles:
        id_type = pl.String() if ids.is_text(self.store, "item_id") else pl.Int64()
        return ItemProfiles(self.store, id_type)

    def _read(self, joins_and_filter: str) -> pl.DataFrame:
        columns = f"user_no, item_id, rank, {self._score} as score"
        if self.scored_by_rank:
            columns += ", model_score"
        rows = self.store.frame(f"select {columns} from {self.rows} {joins_and_filter}")
        profiles = self._item_profiles.of_numbers(self._item_profiles.numbers(rows["item_id"]))
        return rows.hstack([pl.Series("pattern", self.pattern_of_profile.take(profiles))])
