"""Compare the NDCG of two sets of lists, user by user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from geofair_db.metrics.paired import Paired
from geofair_db.metrics.selection import ListsBeforeRepair, Selection, UnsavedLists
from geofair_db.metrics.views import Views
from geofair_db.store import memory, runs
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


def has_test_ratings(store: Store) -> bool:
    """Say whether there is a split to score against."""
    return store.value(f"select split_id is not null from {store.ns}.geofair_settings")


def withheld(store: Store, run: Run) -> str | None:
    """Return the reason why a run cannot be scored against the test ratings, if there is one."""
    return Views(store, Selection([run])).withheld().get(run.run)


def unsaved_changes(
    store: Store, parent: Run, user_ids: pl.Series, item_ids: pl.Series, lists: Sequence[np.ndarray]
) -> list[tuple[NdcgChange | None, str | None]]:
    """Return the change from the first lists to each of the others, or why it is withheld, as if stored.

    Each array of `lists` is users x k, padded with -1. It holds indexes into `item_ids`, which has an entry
    for each candidate.
    """
    with memory.bounded(store):
        unsaved = UnsavedLists(
            parent,
            rows=_rows_that_count(store, user_ids, item_ids, lists),
            versions=len(lists),
            k=lists[0].shape[1],
            slots=int((lists[0] >= 0).sum()),
        )
        views = Views(store, Selection(lists=unsaved))
        return changes_from_first(views.ndcg_in_order(), views.withheld(), len(lists))


def changes_from_first(
    by_user: np.ndarray, reasons: Mapping[int, str], versions: int
) -> list[tuple[NdcgChange | None, str | None]]:
    """Return the change of each later version of `UnsavedLists` from the first, or why it is withheld."""
    # Every version has the same users, so the rows part evenly.
    by_version = np.split(by_user, versions)
    changes: list[tuple[NdcgChange | None, str | None]] = []
    for version in range(1, versions):
        reason = reasons.get(0) or reasons.get(version)
        change = None if reason else NdcgChange.of(by_version[0], by_version[version])
        changes.append((change, reason))
    return changes


def _rows_that_count(
    store: Store, user_ids: pl.Series, item_ids: pl.Series, lists: Sequence[np.ndarray]
) -> pl.DataFrame:
    """Return each list's first row, and those that its user has rated. No other row bears on accuracy."""
    is_rated = _rated_candidates(store, user_ids, item_ids, lists)
    parts = []
    for version, candidates in enumerate(lists):
        is_first = np.arange(candidates.shape[1]) == 0
        user, position = np.nonzero(is_rated[candidates] | is_first)
        rows = {
            "user_id": user_ids.gather(user),
            "item_id": item_ids.gather(candidates[user, position]),
            "rank": position.astype(np.int32) + 1,
        }
        parts.append(pl.DataFrame(rows).with_columns(run=version))
    return pl.concat(parts)


def _rated_candidates(
    store: Store, user_ids: pl.Series, item_ids: pl.Series, lists: Sequence[np.ndarray]
) -> np.ndarray:
    """Say for each listed candidate whether its user has rated it. A last, false entry serves the padding.

    The lists share most of their candidates, and each of those is looked up once.
    """
    user_of = np.full(len(item_ids) + 1, -1, dtype=np.int32)
    for candidates in lists:
        user_of[candidates] = np.arange(len(candidates))[:, None]
    listed = np.flatnonzero(user_of[:-1] >= 0)
    pairs = {
        "candidate": listed,
        "user_id": user_ids.gather(user_of[listed]),
        "item_id": item_ids.gather(listed),
    }
    with store.registered(pl.DataFrame(pairs)) as name:
        rated = store.frame(
            f"select candidate from {name} semi join {store.ns}.ratings using (user_id, item_id)"
        )
    is_rated = np.zeros(len(item_ids) + 1, dtype=bool)
    is_rated[rated["candidate"].to_numpy()] = True
    return is_rated


def stored_changes(
    store: Store, run: str | None = None, segments: Sequence[str] = ()
) -> dict[str, NdcgChange | None]:
    """Return the change of one re-ranked run, or of each, from the lists that it was made from.

    It is over the users of these segments, or of all if none is named.
    """
    chosen = _one_or_all(store, run)
    before = Views(store, Selection(chosen, lists=ListsBeforeRepair())).user_ndcg()
    if segments:
        before = before.filter(pl.col("segment").is_in(segments))
    if before.is_empty():
        return {}
    after = Views(store, Selection(chosen)).user_ndcg().partition_by("run", as_dict=True)
    return {
        key[0]: _change(users, after[key]) for key, users in before.partition_by("run", as_dict=True).items()
    }


def by_segment(store: Store, run: str | None = None) -> pl.DataFrame:
    """Return each run's NDCG and its change over the users of each segment that has a relevant test item."""
    chosen = _one_or_all(store, run)
    keys = ["run", "segment"]
    unrepaired = Selection(chosen, lists=ListsBeforeRepair())
    before = Views(store, unrepaired).user_ndcg().partition_by(keys, as_dict=True)
    after = Views(store, Selection(chosen)).user_ndcg().partition_by(keys, as_dict=True)
    changes = [_change(before[key], users) if key in before else None for key, users in after.items()]
    means = [(*key, users.sort("user_id")["ndcg"].mean()) for key, users in after.items()]
    schema = pl.Schema({"run": pl.String, "segment": pl.String, "ndcg": pl.Float64})
    return pl.DataFrame(means, schema, orient="row").hstack(as_columns(changes).drop("ndcg"))


def effectiveness(
    store: Store, changes: Mapping[str, NdcgChange | None], run: str | None = None
) -> pl.DataFrame:
    """Return the rows of the view `effectiveness`, with these `stored_changes` unless they are withheld."""
    rows = Views(store, Selection(_one_or_all(store, run))).public("effectiveness")
    shown = [None if reason else changes.get(name) for name, reason in rows.select("run", "withheld").rows()]
    return rows.hstack(as_columns(shown).drop("ndcg"))


def as_columns(changes: Sequence[NdcgChange | None]) -> pl.DataFrame:
    """Return a row for each change, in the columns that results give it in."""
    names = ["ndcg", "ndcg_change", "ndcg_change_low", "ndcg_change_high"]
    nulls = (None, None, None, None)
    rows = [(each.after, each.change, each.low, each.high) if each else nulls for each in changes]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")


def _change(before: pl.DataFrame, after: pl.DataFrame) -> NdcgChange | None:
    """Compare two frames of user_id and ndcg, on the users that both have."""
    paired = before.join(after, on="user_id", suffix="_after").sort("user_id")
    return NdcgChange.of(paired["ndcg"].to_numpy(), paired["ndcg_after"].to_numpy())


def _one_or_all(store: Store, run: str | None) -> list[Run]:
    """Return the runs of a selection, in which none at all stand for every run."""
    return [] if run is None else [runs.find(store, run, allow_log=True)]
