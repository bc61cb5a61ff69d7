"""Compare the NDCG of two sets of lists, user by user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.paired import Paired
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.store.views import PLAIN_LISTS, rebuilt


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
    low, high = Paired.of(old, new).interval()
    return NdcgChange(float(old.mean()), float(new.mean()), low, high, paired.height)


def has_test_ratings(store: Store) -> bool:
    """Say whether there is a split to score against."""
    return store.value(f"select split_id is not null from {store.ns}.geofair_settings")


def withheld(store: Store, run: Run) -> str | None:
    """Return the reason why a run cannot be scored against the test ratings, if there is one."""
    return store.value(f"select withheld from {store.ns}.geofair_scorable where run = ?", [run.run])


def unsaved_changes(
    store: Store, parent: Run, k: int, plain: pl.DataFrame, lists: Sequence[pl.DataFrame]
) -> list[tuple[NdcgChange | None, str | None]]:
    """Return each set of lists' change from the plain ones, or why it is withheld, as if it had been stored.

    The frames have user_id, item_id and rank. Without test ratings there is neither a change nor a reason.
    """
    if not has_test_ratings(store):
        return [(None, None)] * len(lists)
    together = pl.concat(
        part.select("user_id", "item_id", "rank", run=pl.lit(number))
        for number, part in enumerate([plain, *lists])
    )
    with store.registered(together) as name:
        made_up = {
            "top_k": f"select * from {name}",
            "geofair_moves": "select *, rank as old_rank, rank as new_rank, 0 as k from top_k where false",
            "geofair_runs": f"""
                select range as run, {k} as k, split_id, allow_seen
                from range({1 + len(lists)}), {store.ns}.geofair_runs where run_id = {parent.run_id}
            """,
        }
        scores = store.frame(
            f"select run, user_id, ndcg from {rebuilt(store, 'geofair_user_scores', made_up)}"
        )
        reasons = dict(store.rows(f"select run, withheld from {rebuilt(store, 'geofair_scorable', made_up)}"))

    def change(number: int) -> tuple[NdcgChange | None, str | None]:
        reason = reasons[0] or reasons[number]
        return None if reason else compare(scores.filter(run=0), scores.filter(run=number)), reason

    return [change(number) for number in range(1, 1 + len(lists))]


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
        from {rebuilt(store, "geofair_user_scores", replaced)}
        left join {store.ns}.geofair_segments using (user_id) {where}
    """
    rows = store.frame(query, parameters).filter(pl.col("segment").is_in(segments) if segments else True)
    return rows.partition_by(keys, as_dict=True, include_key=False)


def effectiveness(store: Store, run: str | None = None) -> pl.DataFrame:
    """Return the rows of the view `effectiveness`, with each re-ranked run's change in NDCG."""
    where, parameters = _only(run)
    rows, found = (
        store.frame(f"from {store.ns}.effectiveness {where}", parameters),
        stored_changes(store, run),
    )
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
