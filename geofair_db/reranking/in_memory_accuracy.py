"""Score lists in memory against test ratings in memory, through the views that score a stored run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from geofair_db.ingest.ids import matching
from geofair_db.ingest.ratings import refuse_leaks
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.selection import Selection, UnsavedLists, UnsavedTest
from geofair_db.metrics.views import Views
from geofair_db.reranking.accuracy import SCORED_AT_ONCE
from geofair_db.reranking.in_memory_source import InMemorySource
from geofair_db.reranking.label_lookup import id_counts_of
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.solution import PoolLists

ID_COLUMNS = ("user_id", "item_id")
NO_RELEVANT_ITEM = "no user has a relevant test item"


@dataclass(frozen=True)
class Scorer:
    """Test ratings that have been checked against a run in memory, with their ids in a type that suits it."""

    source: InMemorySource
    test: UnsavedTest
    has_training: bool

    @classmethod
    def checked(cls, source: InMemorySource, test: UnsavedTest) -> Self:
        """Refuse ids that do not match, and test ratings that are in the training part too."""
        store = source.store
        run = source.rows
        matching.check_unstored_users(
            id_counts_of(run.user_ids),
            id_counts_of(test.rows["user_id"], "the test ratings"),
            allow_mismatch=source.allow_mismatch,
        )
        items = id_counts_of(test.rows["item_id"], "the test ratings")
        # If every item is listed, the ids match, and the slower comparison is not needed.
        if not source.profiles.lists_all(items.ids):
            matching.check_unstored_items(store, items, are_rated=True, allow_mismatch=source.allow_mismatch)

        ids_of_run = {"user_id": run.user_ids, "item_id": run.items}
        text_columns = [column for column, ids in ids_of_run.items() if ids.dtype == pl.String]
        test = replace(test, rows=test.rows.cast(dict.fromkeys(text_columns, pl.String)))
        has_training = store.value(f"select exists (from {store.ns}.ratings where part = 'train')")
        if has_training:
            with Views(store, Selection(test=test)).ratings() as ratings:
                refuse_leaks(store, ratings)
        return cls(source, test, has_training)

    def ndcg_changes(
        self, prepared: Prepared, shown: Sequence[np.ndarray]
    ) -> list[tuple[NdcgChange | None, str | None]]:
        """Return, for each `PoolLists.shown`, its change from the plain lists, or why that is withheld."""
        plain = PoolLists.plain(prepared.pool).shown
        changes = []
        for start in range(0, len(shown), SCORED_AT_ONCE):
            versions = [plain, *shown[start : start + SCORED_AT_ONCE]]
            parts = [self._rows(prepared, lists).with_columns(run=n) for n, lists in enumerate(versions)]
            unsaved = UnsavedLists(
                self.source.run, pl.concat(parts), len(versions), k=plain.shape[1], slots=parts[0].height
            )
            views = Views(self.source.store, Selection(lists=unsaved, test=self.test))
            # Without training ratings, nothing could withhold a figure.
            reasons = views.withheld() if self.has_training else {}
            changes += ndcg.changes_from_first(views.ndcg_in_order(), reasons, len(versions))
        return [(change, None if change else reason or NO_RELEVANT_ITEM) for change, reason in changes]

    def _rows(self, prepared: Prepared, shown: np.ndarray) -> pl.DataFrame:
        """Return user_id, item_id and rank for each filled slot."""
        run = self.source.rows
        user, place = np.nonzero(shown >= 0)
        parent_rank = prepared.pool.rows(shown[user, place])["rank"].to_numpy()
        rows = {
            "user_id": run.user_ids.gather(user),
            "item_id": run.items.gather(run.starts[user] + parent_rank - 1),
            "rank": place.astype(np.int32) + 1,
        }
        return pl.DataFrame(rows).cast({column: self.test.rows[column].dtype for column in ID_COLUMNS})
