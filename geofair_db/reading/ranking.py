"""Put each user's candidates in order, check them, and number them as the store wants."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.grouping import Group, order_within
from geofair_db.text import counted, quoted

Order: TypeAlias = Literal["rank", "score", "rows"]
# implicit fills a list that it cannot complete with seen items at the lowest 32-bit float.
PADDING_SCORE = -3.4e38


class Ranker:
    """Ranks one run, group after group, and keeps its totals."""

    def __init__(self, run: str, order: Order, k: int) -> None:
        self.run = run
        self.order = order
        self.k = k
        self.users = self.rows = self.short_lists = 0
        self._rises = self._falls = False

    @property
    def score_order(self) -> Literal["falling", "rising", "flat"]:
        """How the scores seen so far move down the lists."""
        return "rising" if self._rises else "falling" if self._falls else "flat"

    def ranked(self, groups: Iterable[Group]) -> Iterator[pl.DataFrame]:
        """Yield user_no, user_id, item_id, rank and model_score, sorted by user_no and rank."""
        groups = iter(groups)
        for group in groups:
            if group.may_repeat() and _repeats(group, "item_id").height:
                remedy = "Keep one row per user and item, then load it again."
                raise self._repeat_error(chain([group], groups), "item_id", "an item", remedy)
            same_user = group.users[1:] == group.users[:-1]
            rows = group.rows
            if self.order != "rows":
                rows, tied = _in_order(group, same_user, self.order)
                if self.order == "rank" and tied.any():
                    remedy = "Give each row of a list its own rank, or pass --order score."
                    raise self._repeat_error(chain([group], groups), "rank", "a rank", remedy)
                rows = _ties_by_item(rows, tied)
            yield self._numbered(rows, group.users, same_user)

    def _numbered(self, rows: pl.DataFrame, users: np.ndarray, same_user: np.ndarray) -> pl.DataFrame:
        starts = np.flatnonzero(np.append(True, ~same_user)).astype(np.int32)
        lengths = np.diff(starts, append=len(users))
        if "score" in rows.columns:
            self._watch_scores(rows, same_user)
        numbered = rows.select("user_id", "item_id").hstack(
            [
                pl.Series("user_no", users + self.users),
                pl.Series("rank", np.arange(1, len(users) + 1, dtype=np.int32) - np.repeat(starts, lengths)),
                rows.get_column("score", default=pl.Series(dtype=pl.Float64).clear(len(users))).alias(
                    "model_score"
                ),
            ]
        )
        self.users += len(starts)
        self.rows += len(users)
        self.short_lists += int((lengths < self.k).sum())
        return numbered

    def _watch_scores(self, rows: pl.DataFrame, same_user: np.ndarray) -> None:
        scores = rows["score"].to_numpy()
        self._rises = self._rises or bool((same_user & (scores[1:] > scores[:-1])).any())
        self._falls = self._falls or bool((same_user & (scores[1:] < scores[:-1])).any())
        if scores.min() <= PADDING_SCORE:
            first = rows.row(int(scores.argmin()), named=True)
            raise InputError(
                f"Run {quoted(self.run)} has a score of {first['score']:.2g} "
                f"(user {quoted(first['user_id'])}, item {quoted(first['item_id'])}), "
                "which libraries use to pad a list. Leave out those rows. Nothing was written."
            )

    def _repeat_error(self, groups: Iterable[Group], column: str, what: str, remedy: str) -> InputError:
        found = pl.concat(_repeats(group, column) for group in groups)
        user, value = found.row(0)
        instance = f"rank {value:g}" if column == "rank" else f"item {quoted(value)}"
        return InputError(
            f"Run {quoted(self.run)} repeats {what} within a list for {counted(found.height, 'user')} "
            f"(first: user {quoted(user)}, {instance}). {remedy} Nothing was written."
        )


def _repeats(group: Group, column: str) -> pl.DataFrame:
    """Return, for each user with a repeated value in this column, the least such value."""
    pairs = group.rows.select("user_id", column)
    return pairs.filter(pairs.is_duplicated()).group_by("user_id", maintain_order=True).min()


def _in_order(group: Group, same_user: np.ndarray, order: Order) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the rows in order within each user, and for each row but the last whether the next one ties."""
    rows = group.rows
    keys = rows["rank"].to_numpy() if order == "rank" else -rows["score"].to_numpy()
    if (same_user & (keys[1:] < keys[:-1])).any():
        moved = order_within(group.users, keys.argsort())
        rows, keys = rows[moved], keys[moved]
    return rows, same_user & (keys[1:] == keys[:-1])


def _ties_by_item(rows: pl.DataFrame, tied: np.ndarray) -> pl.DataFrame:
    items = rows["item_id"]
    if not tied.any() or not (tied & (items[1:] < items[:-1]).to_numpy()).any():
        return rows
    after_tie = np.append(False, tied)
    places = np.flatnonzero(after_tie | np.append(tied, False))
    among = items.gather(places)
    by_item = among.arg_sort().to_numpy() if among.dtype == pl.String else among.to_numpy().argsort()
    moved = np.arange(len(items))
    moved[places] = places[order_within(np.cumsum(~after_tie[places]), by_item)]
    return rows[moved]
