"""Compare the NDCG of two sets of lists, user by user."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import polars as pl

from geofair_db.store.runs import Run
from geofair_db.store.sqltext import statements, with_clause
from geofair_db.store.store import Store


@dataclass(frozen=True)
class NdcgChange:
    """Mean NDCG before and after on the same users, with a 95% confidence interval for the change."""

    before: float
    after: float
    low: float | None
    high: float | None
    users: int

    @property
    def change(self) -> float:
        return self.after - self.before

    def __str__(self) -> str:
        interval = "" if self.low is None else f", 95% interval {self.low:+.4f} to {self.high:+.4f}"
        return (
            f"NDCG {self.before:.4f} -> {self.after:.4f} ({self.change:+.4f}{interval}; {self.users:,} users)"
        )


def compare(before: pl.DataFrame, after: pl.DataFrame) -> NdcgChange | None:
    """Pair two frames of user_id and ndcg. The interval is Student's, on the differences."""
    paired = before.join(after, on="user_id", suffix="_after").sort("user_id")
    if not paired.height:
        return None
    old, new = paired["ndcg"].to_numpy(), paired["ndcg_after"].to_numpy()
    low = high = None
    if paired.height > 1:
        reach = _student(paired.height - 1) * (new - old).std(ddof=1) / paired.height**0.5
        low, high = float((new - old).mean() - reach), float((new - old).mean() + reach)
    return NdcgChange(float(old.mean()), float(new.mean()), low, high, paired.height)


def _student(freedom: int) -> float:
    """Return the 97.5% point of Student's t."""
    if freedom >= 1000:  # Its expansion is then right to six digits, and spares a slow import.
        z = NormalDist().inv_cdf(0.975)
        return z + (z**3 + z) / (4 * freedom)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def has_test_ratings(store: Store) -> bool:
    """Say whether there is a split to score against."""
    return store.value(f"select split_id is not null from {store.ns}.geofair_settings")


def withheld(store: Store, run: Run) -> str | None:
    """Return the reason why a run cannot be scored against the test ratings, if there is one."""
    return store.value(f"select withheld from {store.ns}.geofair_scorable where run = ?", [run.run])


def of_unsaved(store: Store, k: int, lists: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Return user_id and ndcg for each frame of user_id, item_id and rank, by the formula of the views."""
    together = pl.concat(
        part.select("user_id", "item_id", "rank", run=pl.lit(number)) for number, part in enumerate(lists)
    )
    selects = {
        name: f"select * from {store.ns}.{name}" for name in ("geofair_relevant", "geofair_rank_weights")
    }
    with store.registered(together) as name:
        selects["top_k"] = f"select * from {name}"
        selects["geofair_runs"] = f"select range as run, {k} as k from range({len(lists)})"
        clause = with_clause(["geofair_user_scores"], statements("views") | selects, hint="not materialized ")
        scores = store.frame(f"{clause} select run, user_id, ndcg from geofair_user_scores")
    return [scores.filter(run=number).drop("run") for number in range(len(lists))]


def change_of_stored(store: Store, run: str) -> NdcgChange | None:
    """Return the change from the plain lists that a run was made from, or None if it is not a re-ranked run.

    The run keeps those lists itself, so this holds after its parent has been replaced.
    """
    moves = store.frame(
        f"select k, user_id, item_id, old_rank, new_rank from {store.ns}.geofair_moves where run = ?", [run]
    )
    if not moves.height:
        return None
    k = moves["k"][0]
    lists = [moves.filter(pl.col(rank) <= k).rename({rank: "rank"}) for rank in ("old_rank", "new_rank")]
    return compare(*of_unsaved(store, k, lists))


def as_columns(changes: Sequence[NdcgChange | None]) -> dict[str, list[float | None]]:
    """Return the columns in which results give changes."""
    names = {"ndcg": "after", "ndcg_change": "change", "ndcg_change_low": "low", "ndcg_change_high": "high"}
    return {
        column: [change and getattr(change, name) for change in changes] for column, name in names.items()
    }
