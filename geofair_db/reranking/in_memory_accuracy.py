"""Score lists in memory against test ratings in memory, as a stored run is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from geofair_db.ingest.ids import matching
from geofair_db.ingest.ratings import refuse_leaks
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.selection import Selection, UnsavedTest
from geofair_db.metrics.views import Views
from geofair_db.reranking.accuracy import ndcg_changes
from geofair_db.reranking.in_memory_source import InMemorySource
from geofair_db.reranking.label_lookup import id_counts_of
from geofair_db.reranking.preparing import Prepared


@dataclass(frozen=True)
class Scorer:
    """Test ratings that have been checked against a run in memory, with their ids in a type that suits it."""

    source: InMemorySource
    test: UnsavedTest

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
        if store.value(f"select exists (from {store.ns}.ratings where part = 'train')"):
            with Views(store, Selection(test=test)).ratings() as ratings:
                refuse_leaks(store, ratings)
        return cls(source, test)

    def ndcg_changes(
        self, prepared: Prepared, shown: Sequence[np.ndarray]
    ) -> list[tuple[NdcgChange | None, str | None]]:
        """Return, for each `PoolLists.shown`, its change from the plain lists, or why that is withheld."""
        changes = ndcg_changes(self.source, prepared, shown, self.test)
        return [(change, None if change else reason or ndcg.NO_RELEVANT_ITEM) for change, reason in changes]
