"""Number each user's candidates as the store wants them, and refuse lists that are not lists."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.ordering import UserBlock
from geofair_db.ingest.table import SourceTable
from geofair_db.store.sqltext import statements
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

ListOrder: TypeAlias = Literal["rank", "score", "rows"]
MOST_TIED = 0.1


class Ranker:
    """Ranks one run, group after group, and keeps its totals."""

    def __init__(self, run: str, source: SourceTable, k: int) -> None:
        self.run = run
        self.source = source
        self.k = k
        self.users = self.rows = self.short_lists = self.gapped_lists = 0
        self.score_order: Literal["falling", "rising", "flat"] = "flat"

    def ranked(self, groups: Iterable[UserBlock]) -> Iterator[pl.DataFrame]:
        """Yield user_no, user_id, item_id, rank and model_score, sorted by user_no and rank."""
        for group in groups:
            rows, starts, lengths = group.rows, group.starts, group.lengths
            if group.may_repeat:
                self._refuse_repeats("item_id", "Keep one row per user and item, then load it again.")
            if "rank" in rows:
                if group.any_step("rank", np.equal):
                    self._refuse_repeats("rank", "Give each user one list, and each row of it its own rank.")
                first, last = rows["rank"].to_numpy()[[starts, starts + lengths - 1]]
                self.gapped_lists += int(((first > 1) | (last - first != lengths - 1)).sum())
            if "score" in rows and group.any_step("score", np.greater):
                self.score_order = "rising"
            elif "score" in rows and self.score_order == "flat" and group.any_step("score", np.less):
                self.score_order = "falling"
            ranks = np.arange(1, rows.height + 1, dtype=np.int32) - np.repeat(starts, lengths)
            scores = rows["score"] if "score" in rows else pl.Series(dtype=pl.Float64).clear(rows.height)
            numbers = {"user_no": group.users + self.users, "rank": ranks, "model_score": scores}
            yield pl.DataFrame({"user_id": rows["user_id"], "item_id": rows["item_id"], **numbers})
            self.users += len(lengths)
            self.rows += rows.height
            self.short_lists += int((lengths < self.k).sum())

    def _refuse_repeats(self, column: str, remedy: str) -> None:
        ((users, first),) = self.source.query("repeats", column=column).fetchall()
        if users:
            user, value = first
            what, instance = ("a rank", f"rank {value:g}") if column == "rank" else ("an item", "")
            raise InputError(
                f"Run {quoted(self.run)} repeats {what} within a list for {counted(users, 'user')} (first: "
                f"user {quoted(user)}, {instance or f'item {quoted(value)}'}). {remedy}"
            )


def check_ties(store: Store, run: str, k: int, top: str, deep: str, *, settled: bool) -> list[str]:
    """Say how much of a top k was decided by item ids, and refuse too much unless `settled`.

    `top` and `deep` are queries for the run's rows down to rank k, and below it.
    """
    ((slots, chosen, placed, user),) = store.rows(
        f"with top_rows as ({top}), deep_rows as ({deep}) from (\n{statements('loading')['ties']})", {"k": k}
    )
    share = f"{chosen / slots:.1%} of the top-k slots ({chosen:,})"
    if chosen > MOST_TIED * slots and not settled:
        raise InputError(
            f"In run {quoted(run)}, {share} are tied with an item left out (first: user "
            f"{quoted(user)}). Item ids would choose among them, and could invent a disparity. Add a column "
            "of ranks, pass --order rows if each user's rows come best first, or pass --order score to let "
            "the ids choose."
        )
    notes = [f"{share} are tied with an item left out, and went to the lower item id."] if chosen else []
    if placed > MOST_TIED * slots:
        notes.append(f"Item ids set the order of {placed / slots:.1%} of the top-k slots, whose scores tie.")
    return notes
