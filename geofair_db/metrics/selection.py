"""Say which lists, runs and period to measure. `metrics/views.py` runs the views' formulas on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.metrics.periods import WHOLE, Period
from geofair_db.store.runs import Run


@dataclass(frozen=True)
class StoredLists:
    """Each run's top k, or a log's impressions, as the views show them."""


@dataclass(frozen=True)
class ListsBeforeRepair:
    """For each re-ranked run, the lists that it was made from.

    The run keeps them itself, so they outlast its parent and have its own k.
    """


@dataclass(frozen=True)
class ComparedLists:
    """The selection's runs as if each had been stored with this k, or with None at its own.

    The first run is the baseline. In results, `run` is the run's id, since numbers join and group faster.
    """

    k: int | None = None


@dataclass(frozen=True, eq=False)
class UnsavedLists:
    """Versions of a run's lists that are held in memory. They serve only to ask which can be scored.

    `seen_shares` has, for each version, the share of its slots that hold an item that the user has in
    training. In results, `run` numbers the versions from 0.
    """

    parent: Run
    seen_shares: Sequence[float]


@dataclass(frozen=True, eq=False)
class CountedLists:
    """One run, named "lists", of which only counts are known. Only its disparity can be measured.

    `counts` has segment, profile_id, rank and slots, and rows with the same keys add up. The segment is ''
    unless `per_segment` is set. `rank_weights` has the exposure of ranks 1 to k.
    """

    counts: pl.DataFrame
    rank_weights: Sequence[float]
    per_segment: bool


@dataclass(frozen=True, eq=False)
class CountedUsers:
    """Users whom another engine holds: the names of their segments, and counts of their training ratings.

    `rating_counts` has pooled, segment, profile_id and amount. None means that there are no ratings.
    """

    segments: Sequence[str]
    rating_counts: pl.DataFrame | None


@dataclass(frozen=True, eq=False)
class UnsavedTest:
    """Test ratings that are held in memory, and take the place of the store's own.

    `rows` has user_id, item_id, rating and is_implicit, with one row for each pair. Its ids have the type of
    the lists' ids. Without a `min_relevant_rating`, the store's own holds.
    """

    rows: pl.DataFrame
    min_relevant_rating: float | None


@dataclass(frozen=True)
class Selection:
    """What to measure. By default, that is every stored run in every scheme, over all of its days."""

    runs: Sequence[Run] = ()
    schemes: Sequence[str] = ()
    period: Period = WHOLE
    lists: StoredLists | ListsBeforeRepair | ComparedLists | UnsavedLists | CountedLists = StoredLists()
    # None stands for the store's own segments and ratings.
    users: CountedUsers | None = None
    test: UnsavedTest | None = None
