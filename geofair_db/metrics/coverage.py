"""Find how much a run holds of what a check asks about: users, impressions, segments and days."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from geofair_db.metrics.days import ONE_DAY, Days
from geofair_db.metrics.scope import Scope
from geofair_db.store import logs, runs
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """What a verdict rests on. Lists have users alone, and a log has the rest."""

    # Of a log, those whom its impressions name, or None if they name nobody.
    users: int | None
    # The segments that should have slots, and those among them that do.
    segments: tuple[str, ...]
    present: frozenset[str]
    impressions: int | None = None
    days: Days | None = None
    # False while the period's last day is today or later, in UTC.
    ended: bool = True
    # Of the checked segments that have impressions.
    days_by_segment: Mapping[str, Days] = field(default_factory=dict)

    @property
    def absent(self) -> list[str]:
        """The segments without a slot. If no slot has a segment at all, nobody can tell which those are."""
        if self.present <= {UNASSIGNED}:
            return []
        return [segment for segment in self.segments if segment not in self.present]

    def gaps_among(self, segments: Iterable[str]) -> dict[str, Days]:
        """Return those of some segments that lack more days than the log as a whole does.

        Stray users land in `unassigned` on some days and not on others, so it has no days to miss.
        """
        wanted = set(segments) - {UNASSIGNED}
        missing_everywhere = self.days.missing if self.days else 0
        return {
            segment: days
            for segment, days in self.days_by_segment.items()
            if segment in wanted and days.missing > missing_everywhere
        }


def read(store: Store, run: Run, scope: Scope) -> Coverage:
    """Return what the run holds within the scope."""
    return _of_log(store, run, scope) if run.kind == "served" else _of_lists(store, run, scope)


def _of_lists(store: Store, run: Run, scope: Scope) -> Coverage:
    users_by_segment = dict(
        store.rows(
            f"""
            select coalesce(segments.segment, '{UNASSIGNED}'), count(*)
            from {store.ns}.geofair_top as lists
            left join {store.ns}.geofair_segments as segments using (user_id)
            where lists.run_id = {run.run_id} and lists.rank = 1
            group by all
            """
        )
    )
    checked = set(scope.segments or users_by_segment)
    return Coverage(
        users=sum(users_by_segment.get(segment, 0) for segment in checked),
        segments=tuple(sorted({*_segments_with_users(store), *users_by_segment})),
        present=frozenset(users_by_segment),
    )


def _of_log(store: Store, log: Run, scope: Scope) -> Coverage:
    users, present = _users_and_segments(store, log, scope)
    held = _held_days(store, log, scope, present)
    if scope.segments:
        held = held.filter(pl.col("segment").is_in(scope.segments))

    first, last = _bounds(store, log, scope)
    today = runs.now().date()
    latest = held.select(pl.col("day").max()).item()
    due_until = today if latest is None else max(today, latest + ONE_DAY)

    def days_of(rows: pl.DataFrame) -> Days:
        return Days.of(first, last, rows["day"].unique().to_list(), due_until=due_until)

    parts = held.drop_nulls("segment").sort("segment").partition_by("segment")
    by_segment = {rows["segment"][0]: rows for rows in parts}
    return Coverage(
        users=users,
        segments=tuple(sorted({*_segments_expected_in_log(store, log, scope), *present})),
        present=present,
        impressions=_impressions(store, log, scope),
        days=days_of(held),
        ended=last < today,
        days_by_segment={segment: days_of(rows) for segment, rows in by_segment.items()},
    )


def _bounds(store: Store, log: Run, scope: Scope) -> tuple[date, date]:
    """Return the first and last day asked for. An omitted bound is that of the whole log, on any surface."""
    since = scope.period.since
    until = scope.period.until
    log_first, log_last = store.rows(
        f'select min("day"), max("day") from {store.ns}.geofair_batches where run_id = {log.run_id}'
    )[0]
    today = runs.now().date()  # For a log that was pruned of all its days.
    first = since or log_first or today
    last = until - ONE_DAY if until else log_last or today
    return first, last


def _held_days(store: Store, log: Run, scope: Scope, present: frozenset[str]) -> pl.DataFrame:
    """Return each day and segment that has impressions. The segment is null when all users count together."""
    in_period = f"run_id = {log.run_id} and {scope.period.where}"
    segment = "segment" if scope.policy.per_segment else "cast(null as varchar)"
    held = store.frame(
        f'select distinct "day", {segment} as segment from {store.ns}.geofair_batches where {in_period}'
    )
    if not scope.policy.per_segment or not held["segment"].has_nulls():
        return held

    # Some impressions take their user's segment, which the summary of the batches cannot know.
    def held_by(condition: str) -> pl.DataFrame:
        rows = f"select * from {store.ns}.geofair_impressions where {in_period} and {condition}"
        return store.frame(f'select distinct "day", segment from {_with_segments(store, rows)}')

    # The first rank alone shows every segment on most days, and those need no further look.
    at_top = held_by("rank = 1")
    full_days = at_top.filter(pl.len().over("day") == len(present))["day"]
    other_days = set(held["day"]) - set(full_days)
    return pl.concat([at_top, held_by(logs.on_days(other_days))]) if other_days else at_top


def _users_and_segments(store: Store, log: Run, scope: Scope) -> tuple[int | None, frozenset[str]]:
    """Return how many users the checked segments have, and which segments of all have impressions."""
    in_period = f"run_id = {log.run_id} and {scope.period.where}"
    names_segments = store.value(
        f"select count(segment) > 0 from {store.ns}.geofair_batches where {in_period}"
    )
    # Without segments of the log's own each user has one row, which is found in two thirds of the time.
    own = "segment" if names_segments else "cast(null as varchar) as segment"
    users = "distinct user_id" if names_segments else "user_id"
    pairs = f"select user_id, {own} from {store.ns}.geofair_impressions where {in_period} group by all"
    user_count, present = store.rows(
        f"""
        select count({users}) filter (where {_is_checked(scope)}), list(distinct segment)
        from {_with_segments(store, pairs)}
        """
    )[0]
    return user_count or None, frozenset(present or ())


def _impressions(store: Store, log: Run, scope: Scope) -> int:
    """Return how many impressions the checked segments have."""
    in_period = f"run_id = {log.run_id} and {scope.period.where}"
    rows = f"{store.ns}.geofair_batches where {in_period}"
    if scope.segments:
        served = f"select * from {store.ns}.geofair_impressions where {in_period}"
        rows = f"{_with_segments(store, served)} where {_is_checked(scope)}"
    return store.value(f"select sum(coalesce(impressions, 1)) from {rows}") or 0


def _is_checked(scope: Scope) -> str:
    return f"segment in ({', '.join(map(literal, scope.segments))})" if scope.segments else "true"


def _with_segments(store: Store, impressions: str) -> str:
    """Return a subquery of some impressions, in which one without a segment of its own has its user's."""
    return f"""(
        select served.* replace (coalesce(served.segment, segments.segment, '{UNASSIGNED}') as segment)
        from ({impressions}) as served
        left join {store.ns}.geofair_segments as segments using (user_id)
    )"""


def _segments_expected_in_log(store: Store, log: Run, scope: Scope) -> set[str]:
    """Return the segments that have users or targets, or that the log had named by the end of the period."""
    until = scope.period.until
    named = store.rows(
        f"""
        select segment from {store.ns}.geofair_own_targets where basis = ? and segment is not null
        union
        select segment from {store.ns}.geofair_batches
        where run_id = {log.run_id} and segment <> '{UNASSIGNED}' and coalesce("day" < ?, true)
        """,
        [scope.policy.basis, until],
    )
    return {*_segments_with_users(store), *(name for (name,) in named)}


def _segments_with_users(store: Store) -> list[str]:
    rows = store.rows(f"select distinct segment from {store.ns}.geofair_segments")
    return [name for (name,) in rows]
