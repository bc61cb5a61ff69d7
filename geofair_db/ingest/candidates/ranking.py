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
# Item ids may settle no more than this share of the top-k slots, unless the user asks for it.
MAX_TIED_SHARE = 0.1


class Ranker:
    """Ranks one run, block after block, and keeps its totals."""

    def __init__(self, run: str, source: SourceTable, k: int) -> None:
        self.run = run
        self.source = source
        self.k = k
        self.users = 0
        self.rows = 0
        # The lists with fewer than k items, and those whose ranks in the source skip a number.
        self.short_lists = 0
        self.gapped_lists = 0
        # "rising" if a score rises anywhere down a list, else "falling" if one falls.
        self.score_order: Literal["falling", "rising", "flat"] = "flat"

    def ranked(self, blocks: Iterable[UserBlock]) -> Iterator[pl.DataFrame]:
        """Yield user_no, user_id, item_id, rank and model_score, sorted by user_no and rank."""
        for block in blocks:
            rows = block.rows
            if block.may_repeat:
                self._refuse_repeats("item_id", "Keep one row per user and item, then load it again.")
            if "rank" in rows:
                self._check_ranks(block)
            if "score" in rows:
                self._note_score_order(block)
            row_numbers = np.arange(1, rows.height + 1, dtype=np.int32)
            no_scores = pl.Series(dtype=pl.Float64)
            yield pl.DataFrame(
                {
                    "user_id": rows["user_id"],
                    "item_id": rows["item_id"],
                    "user_no": self.users + block.users,
                    "rank": row_numbers - np.repeat(block.starts, block.lengths),
                    "model_score": rows["score"] if "score" in rows else no_scores.clear(rows.height),
                }
            )
            self.users += len(block.lengths)
            self.rows += rows.height
            self.short_lists += int((block.lengths < self.k).sum())

    def _check_ranks(self, block: UserBlock) -> None:
        if block.any_step("rank", np.equal):
            self._refuse_repeats("rank", "Give each user one list, and each row of it its own rank.")
        ranks = block.rows["rank"].to_numpy()
        first = ranks[block.starts]
        last = ranks[block.starts + block.lengths - 1]
        has_gap = (first > 1) | (last - first != block.lengths - 1)
        self.gapped_lists += int(has_gap.sum())

    def _note_score_order(self, block: UserBlock) -> None:
        if block.any_step("score", np.greater):
            self.score_order = "rising"
        elif self.score_order == "flat" and block.any_step("score", np.less):
            self.score_order = "falling"

    def _refuse_repeats(self, column: str, remedy: str) -> None:
        """Count in the whole source. There may be none, since a block knows only that it may have one."""
        users, first = self.source.query("repeats", column=column).fetchall()[0]
        if not users:
            return
        user, value = first
        what = "a rank" if column == "rank" else "an item"
        example = f"rank {value:g}" if column == "rank" else f"item {quoted(value)}"
        raise InputError(
            f"Run {quoted(self.run)} repeats {what} within a list for {counted(users, 'user')} "
            f"(first: user {quoted(user)}, {example}). {remedy}"
        )


class TiedScoresError(InputError):
    """Too much of a top k is tied. `finding` says how much, for a caller that has other ways out to offer."""

    finding = ""


def check_ties(store: Store, run: str, k: int, top: str, deep: str, *, settled: bool) -> list[str]:
    """Say how much of a top k was decided by item ids, and refuse too much unless `settled`.

    `top` and `deep` are queries for the run's rows down to rank k, and below it.
    """
    query = f"with top_rows as ({top}), deep_rows as ({deep}) from (\n{statements('loading')['ties']})"
    slots, chosen_by_id, placed_by_id, first_user = store.rows(query, {"k": k})[0]
    share = f"{chosen_by_id / slots:.1%} of the top-k slots ({chosen_by_id:,})"
    if chosen_by_id > MAX_TIED_SHARE * slots and not settled:
        finding = (
            f"{share} are tied with an item left out (first: user {quoted(first_user)}). Item ids would "
            "choose among them, and could invent a disparity."
        )
        error = TiedScoresError(
            f"In run {quoted(run)}, {finding} Add a column of ranks, pass --order rows if each user's rows "
            "come best first, or pass --order score to let the ids choose."
        )
        error.finding = finding
        raise error
    notes = []
    if chosen_by_id:
        notes.append(f"{share} are tied with an item left out, and went to the lower item id.")
    if placed_by_id > MAX_TIED_SHARE * slots:
        notes.append(
            f"Item ids set the order of {placed_by_id / slots:.1%} of the top-k slots, whose scores tie."
        )
    return notes
