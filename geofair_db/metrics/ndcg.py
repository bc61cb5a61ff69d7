"""Compare the NDCG of two sets of lists, user by user."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from geofair_db.metrics.paired import Paired
from geofair_db.metrics.selection import Selection
from geofair_db.metrics.views import Views
from geofair_db.store import runs
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

# Gains are counted in this many parts of a hit at rank 1, as the views count them in 16 decimals.
GAIN_UNITS = 10**16
NO_RELEVANT_ITEM = "no user has a relevant test item"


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


def by_user(users: np.ndarray, ranks: np.ndarray, relevant: np.ndarray, k: int) -> np.ndarray:
    """Return each user's NDCG at k, from the user's number and the rank of each relevant item in the lists.

    `relevant` has each user's number of relevant items, which is at least 1. This is the formula of the view
    user_effectiveness, for hits that are known already. tests/metrics/test_ndcg.py holds the two together.

    >>> by_user(np.array([0, 2]), np.array([1, 3]), relevant=np.array([1, 4, 1]), k=3).tolist()
    [1.0, 0.0, 0.5]
    """
    discounts = 1 / np.log2(np.arange(1, k + 1) + 1)
    # Whole units add up to the same in any order.
    units = np.rint(discounts * GAIN_UNITS).astype(np.int64)
    gains = np.zeros(len(relevant), dtype=np.int64)
    np.add.at(gains, users, units[ranks - 1])
    return gains / units.cumsum()[np.minimum(relevant, k) - 1]


def stored_changes(
    store: Store, run: str | None = None, segments: Sequence[str] = ()
) -> dict[str, NdcgChange | None]:
    """Return the change of one re-ranked run, or of each, from the lists that it was made from.

    It is over the users of these segments, or of all if none is named.
    """
    return {
        name: _change(users.filter(pl.col("segment").is_in(segments)) if segments else users)
        for name, users in _before_and_after(store, run)
    }


def by_segment(store: Store, run: str | None = None) -> pl.DataFrame:
    """Return each run's NDCG and its change over the users of each segment that has a relevant test item."""
    changes = {
        (name, segment): _change(of_segment)
        for name, users in _before_and_after(store, run)
        for (segment,), of_segment in users.partition_by("segment", as_dict=True).items()
    }
    scores = Views(store, Selection(_one_or_all(store, run))).user_ndcg()
    parts = scores.partition_by("run", "segment", as_dict=True)
    means = [(*key, users.sort("user_id")["ndcg"].mean()) for key, users in parts.items()]
    schema = pl.Schema({"run": pl.String, "segment": pl.String, "ndcg": pl.Float64})
    change_columns = as_columns([changes.get(key) for key in parts]).drop("ndcg")
    return pl.DataFrame(means, schema, orient="row").hstack(change_columns)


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


def _before_and_after(store: Store, run: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the name of one re-ranked run, or of each, with its users' segment and NDCG `before` and `after`.

    A repair keeps each item's old rank beside its new one, so one join to the ratings serves for both.
    """
    repairs = [each for each in _one_or_all(store, run) or runs.every(store) if each.kind == "reranked"]
    if not repairs:
        return
    views = Views(store, Selection(repairs))
    counts = views.relevant_counts()
    moves = views.relevant_moves()
    for repair in repairs:
        users = _users_of(store, repair).join(counts, on="user_id").sort("user_id")
        relevant = users["relevant"].to_numpy()
        hits = moves.filter(run=repair.run).join(users.select("user_id").with_row_index(), on="user_id")
        scores = {}
        for state, rank in {"before": "old_rank", "after": "new_rank"}.items():
            listed = hits.filter(pl.col(rank) <= repair.k)
            scores[state] = by_user(listed["index"].to_numpy(), listed[rank].to_numpy(), relevant, repair.k)
        yield repair.run, users.select("segment", **scores)


def _users_of(store: Store, run: Run) -> pl.DataFrame:
    return store.frame(
        f"""
        select user_id, coalesce(segment, '{UNASSIGNED}') as segment
        from {store.ns}.geofair_top left join {store.ns}.geofair_segments using (user_id)
        where run_id = {run.run_id} and rank = 1
        """
    )


def _change(users: pl.DataFrame) -> NdcgChange | None:
    return NdcgChange.of(users["before"].to_numpy(), users["after"].to_numpy())


def _one_or_all(store: Store, run: str | None) -> list[Run]:
    """Return the runs of a selection, in which none at all stand for every run."""
    return [] if run is None else [runs.find(store, run, allow_log=True)]
