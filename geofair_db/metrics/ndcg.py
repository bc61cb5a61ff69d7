"""Compare the NDCG of two sets of lists, user by user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from geofair_db.metrics.paired import Paired
from geofair_db.metrics.views import PLAIN_LISTS, rebuilt
from geofair_db.store import memory
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.store import Store


@dataclass(frozen=True)
class NdcgChange:
    """Mean NDCG before and after on the same users, with a 95% confidence interval for the change."""

    before: float
    after: float
    low: float | None
    high: float | None
    users: int

    @classmethod
    def of(cls, old: np.ndarray, new: np.ndarray) -> Self | None:
        """Compare the same users' scores, if there are any. The interval is Student's, on the differences."""
        if not len(old):
            return None
        low, high = Paired.of(old, new).interval()
        return cls(float(old.mean()), float(new.mean()), low, high, len(old))

    @property
    def change(self) -> float:
        return self.after - self.before

    def __str__(self) -> str:
        interval = "" if self.low is None else f", 95% interval {self.low:+.4f} to {self.high:+.4f}"
        return (
            f"NDCG {self.before:.4f} -> {self.after:.4f} ({self.change:+.4f}{interval}; {self.users:,} users)"
        )


def compare(before: pl.DataFrame, after: pl.DataFrame) -> NdcgChange | None:
    """Pair two frames of user_id and ndcg."""
    paired = before.join(after, on="user_id", suffix="_after").sort("user_id")
    return NdcgChange.of(paired["ndcg"].to_numpy(), paired["ndcg_after"].to_numpy())


def has_test_ratings(store: Store) -> bool:
    """Say whether there is a split to score against."""
    return store.value(f"select split_id is not null from {store.ns}.geofair_settings")


def withheld(store: Store, run: Run) -> str | None:
    """Return the reason why a run cannot be scored against the test ratings, if there is one."""
    return store.value(f"select withheld from {store.ns}.geofair_scorable where run = ?", [run.run])


def unsaved_changes(
    store: Store, parent: Run, user_ids: pl.Series, item_ids: pl.Series, lists: Sequence[np.ndarray]
) -> list[tuple[NdcgChange | None, str | None]]:
    """Return the change from the first lists to each of the others, or why it is withheld, as if stored.

    Lists are users x k places in `item_ids`, which has an entry for each candidate, and are padded with -1.
    """
    with memory.bounded(store), store.registered(_rows_that_count(store, user_ids, item_ids, lists)) as name:
        made_up = {
            "top_k": f"select * from {name}",
            "geofair_list_sizes": f"select run, {(lists[0] >= 0).sum()} as slots from geofair_runs",
            "geofair_moves": "select *, rank as old_rank, rank as new_rank, 0 as k from top_k where false",
            "geofair_runs": f"""
                select range as run, {lists[0].shape[1]} as k, split_id, allow_seen
                from range({len(lists)}), {store.ns}.geofair_runs where run_id = {parent.run_id}
            """,
        }
        scores = store.frame(
            f"select ndcg from {rebuilt(store, 'geofair_user_accuracy', made_up)} order by run, user_id"
        )
        reasons = dict(store.rows(f"select run, withheld from {rebuilt(store, 'geofair_scorable', made_up)}"))
    before, *after = np.split(scores["ndcg"].to_numpy(), len(lists))
    withheld = (reasons[0] or reasons[run] for run in range(1, len(lists)))
    return [
        (None if reason else NdcgChange.of(before, each), reason)
        for each, reason in zip(after, withheld, strict=True)
    ]


def _rows_that_count(
    store: Store, user_ids: pl.Series, item_ids: pl.Series, lists: Sequence[np.ndarray]
) -> pl.DataFrame:
    """Return each list's first row and those that its user has rated. No other bears on accuracy.

    The lists share most of their candidates, and each of those is looked up once.
    """
    owner, rated = np.full(len(item_ids) + 1, -1, dtype=np.int32), np.zeros(len(item_ids) + 1, dtype=bool)
    for each in lists:
        owner[each] = np.arange(len(each))[:, None]
    shown = np.flatnonzero(owner[:-1] >= 0)
    pairs = {"place": shown, "user_id": user_ids.gather(owner[shown]), "item_id": item_ids.gather(shown)}
    with store.registered(pl.DataFrame(pairs)) as name:
        found = store.frame(f"select place from {name} semi join {store.ns}.ratings using (user_id, item_id)")
    rated[found["place"].to_numpy()] = True
    parts = []
    for run, each in enumerate(lists):
        user, place = np.nonzero(rated[each] | (np.arange(each.shape[1]) == 0))
        rows = {"user_id": user_ids.gather(user), "item_id": item_ids.gather(each[user, place])}
        parts.append(pl.DataFrame(rows | {"rank": place.astype(np.int32) + 1}).with_columns(run=run))
    return pl.concat(parts)


def stored_changes(
    store: Store, run: str | None = None, segments: Sequence[str] = ()
) -> dict[str, NdcgChange | None]:
    """Return the change of one re-ranked run, or of each, from the lists that it was made from.

    It is over the users of these segments, or of all if none is named.
    """
    before = _user_scores(store, run, PLAIN_LISTS, "run", segments=segments)
    after = before and _user_scores(store, run, {}, "run", segments=segments)
    return {key[0]: compare(before[key], after[key]) for key in before}


def by_segment(store: Store, run: str | None = None) -> pl.DataFrame:
    """Return each run's NDCG and its change over the users of each segment that has a relevant test item."""
    before, after = (_user_scores(store, run, lists, "run", "segment") for lists in (PLAIN_LISTS, {}))
    changes = as_columns([compare(before[key], after[key]) if key in before else None for key in after])
    rows = [(*key, scores.sort("user_id")["ndcg"].mean()) for key, scores in after.items()]
    schema = pl.Schema({"run": pl.String, "segment": pl.String, "ndcg": pl.Float64})
    return pl.DataFrame(rows, schema, orient="row").hstack(changes.drop("ndcg"))


def _user_scores(
    store: Store, run: str | None, replaced: Mapping[str, str], *keys: str, segments: Sequence[str] = ()
) -> dict[tuple, pl.DataFrame]:
    where, parameters = _only(run)
    query = f"""
        select run, coalesce(segment, '{UNASSIGNED}') as segment, user_id, ndcg
        from {rebuilt(store, "geofair_user_accuracy", replaced)}
        left join {store.ns}.geofair_segments using (user_id) {where}
    """
    rows = store.frame(query, parameters).filter(pl.col("segment").is_in(segments) if segments else True)
    return rows.partition_by(keys, as_dict=True, include_key=False)


def effectiveness(
    store: Store, found: Mapping[str, NdcgChange | None], run: str | None = None
) -> pl.DataFrame:
    """Return the rows of the view `effectiveness`, with these `stored_changes` unless they are withheld."""
    where, parameters = _only(run)
    rows = store.frame(f"from {store.ns}.effectiveness {where}", parameters)
    changes = [
        None if reason else found.get(name) for name, reason in rows.select("run", "withheld").iter_rows()
    ]
    return rows.hstack(as_columns(changes).drop("ndcg"))


def as_columns(changes: Sequence[NdcgChange | None]) -> pl.DataFrame:
    """Return a row for each change, in the columns that results give it in."""
    names = ["ndcg", "ndcg_change", "ndcg_change_low", "ndcg_change_high"]
    rows = [(c.after, c.change, c.low, c.high) if c else (None,) * 4 for c in changes]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")


def _only(run: str | None) -> tuple[str, list[str]]:
    return ("", []) if run is None else ("where run = ?", [run])
