"""Hold out a share of each user's ratings for testing."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from geofair_db.errors import InputError
from geofair_db.recommenders.holdout import held_out
from geofair_db.recommenders.models import SEED
from geofair_db.recommenders.stored_ratings import numbered
from geofair_db.results import Result
from geofair_db.store import history
from geofair_db.store.split import outdated, outdated_notes, refresh
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class Split(Result):
    """The sizes of the two parts. A user-item pair counts once.

    `outdated_runs` were made under another split. They have no gaps on the basis `ratings`.
    """

    by: str
    train: int
    test: int
    users_without_test: int
    users_without_training: int
    outdated_runs: int

    @property
    def test_share(self) -> float:
        """The share of ratings that was held out."""
        return self.test / (self.train + self.test)

    def __str__(self) -> str:
        how = "each user's latest" if self.by == "time" else "at random within each user"
        notes = {
            "Users with no test rating": self.users_without_test,
            "Users with no training rating, held out whole to reach the share": self.users_without_training,
        }
        held = f"Held out {counted(self.test, 'rating')} ({self.test_share:.2%}), {how}."
        lines = [f"{note}: {count:,}." for note, count in notes.items() if count]
        return "\n".join(
            [f"{held} Training has {self.train:,}.", *lines, *outdated_notes(self.outdated_runs)]
        )


def split(
    store: Store,
    *,
    test_share: float = 0.2,
    by: Literal["random", "time"] = "random",
    seed: int = 0,
    replace: bool = False,
) -> Split:
    """Hold out a share of each user's ratings for testing, at random or the latest.

    Training and the basis `ratings` then use the rest. Every repeat of a user-item pair goes to the side
    of its latest. The same ratings and seed give the same split, in whatever order they were loaded.
    """
    if not isinstance(test_share, int | float) or not 0 < test_share < 1:
        raise InputError(f"--test-share must be above 0 and below 1, like 0.2, not {quoted(test_share)}.")
    if by not in ("random", "time"):
        raise InputError(f"--by must be random or time, not {quoted(by)}.")
    seed = int(SEED.checked("seed", seed))
    with store.writing():
        ns = store.ns
        if not replace and store.value(f"select split_id from {ns}.geofair_settings") is not None:
            raise InputError("The ratings are already split. Pass --replace to split again.")
        pairs = _read_pairs(store, by)
        time = pairs["timestamp"].to_numpy() if by == "time" else None
        marked = pl.Series(held_out(pairs["user"].to_numpy(), time, share=test_share, seed=seed))
        train = pairs.filter(~marked)
        test = pairs.filter(marked)
        history.record(store)
        store.execute(f"update {ns}.ratings set part = 'train' where part = 'test'")
        with store.registered(test.select("user_id", "item_id")) as held:
            store.execute(
                f"""
                update {ns}.ratings as rated set part = 'test' from {held} as held
                where held.user_id = rated.user_id and held.item_id = rated.item_id
                """
            )
        refresh(store, {"by": by, "test_share": test_share, "seed": seed})
        left_behind = len(outdated(store))
    users = pairs["user"].n_unique()
    return Split(
        by=by,
        train=len(train),
        test=len(test),
        users_without_test=users - test["user"].n_unique(),
        users_without_training=users - train["user"].n_unique(),
        outdated_runs=left_behind,
    )


def _read_pairs(store: Store, by: str) -> pl.DataFrame:
    """Return each user's latest rating of each item, numbered and sorted."""
    pairs = store.frame(f'select user_id, item_id, "timestamp" from {store.ns}.ratings where is_latest')
    if len(pairs) < 2:
        raise InputError(
            f"A split needs at least 2 ratings, and this database has {len(pairs)}. "
            "Load them with load-ratings."
        )
    pairs, _, _ = numbered(pairs)
    if by == "time" and pairs["timestamp"].has_nulls():
        undated = pairs.filter(pl.col("timestamp").is_null())
        raise InputError(
            f"--by time needs a timestamp on every rating, and {len(undated):,} of {len(pairs):,} lack one "
            f"(first: user {quoted(undated['user_id'][0])}, item {quoted(undated['item_id'][0])}). "
            "Load the ratings with --timestamp, or split at random."
        )
    return pairs
