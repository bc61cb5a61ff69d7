"""Measure a `Selection` that differs from what is stored, by *substitution*.

The query repeats the views as the steps of a WITH clause, and some of the tables or views that they read are
replaced by other selects:

    with top_k as (the other lists), geofair_list_slots as (its file), ... select * from disparity

A substitute has the columns of the table or view that it stands for. tests/metrics/test_selection.py fails if
the two drift apart.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import polars as pl

from geofair_db import rank_weights
from geofair_db.metrics.periods import Period
from geofair_db.metrics.selection import (
    ComparedLists,
    CountedLists,
    CountedUsers,
    ListsBeforeRepair,
    Selection,
    UnsavedLists,
    UnsavedTest,
)
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal, one_of, statements, with_clause
from geofair_db.store.store import Store

# A select for each table or view that is replaced, by its name.
Substitutes = dict[str, str]

# The day of figures that are not broken down by day. It is not null, because nulls do not join.
_NO_DAY = "date '0001-01-01'"
_WHOLE_RUN = f"""'run' as granularity, {_NO_DAY} as "day", cast(null as varchar) as surface"""


@contextmanager
def source(store: Store, selection: Selection, view: str, more: Substitutes) -> Iterator[str]:
    """Yield what a FROM clause needs to read a view in a selection, with some further substitutes."""
    with ExitStack() as frames:
        substitutes = _logs_in_period(store, selection.runs, selection.period)
        match selection.lists:
            case ListsBeforeRepair():
                substitutes |= _lists_before_repair()
            case ComparedLists(k=None):
                substitutes |= _numbered_runs(store, selection.runs)
            case ComparedLists(k=int(k)):
                substitutes |= _lists_at_k(store, selection.runs, k)
                substitutes |= only_schemes(store, selection.schemes)
            case UnsavedLists() as lists:
                substitutes |= _unsaved_lists(store, lists)
            case CountedLists() as lists:
                substitutes |= _counted_lists(store, lists, frames)
        if selection.users is not None:
            substitutes |= _counted_users(store, selection.users, frames)
        if selection.test is not None:
            substitutes |= _unsaved_test(store, selection.test, frames)
        yield substituted(store, view, substitutes | more)


def substituted(store: Store, view: str, substitutes: Substitutes) -> str:
    """Return a subquery that gives the view with some of the tables or views that it reads replaced."""
    if not substitutes:
        return store.view(view)
    tables = {table: f"select * from {store.ns}.{table}" for table in statements("schema")}
    # Steps are inlined as views are, so that a filter on the result reaches the tables.
    steps = with_clause([view], statements("views") | tables | substitutes, hint="not materialized ")
    return f"({steps} select * from {view})"


def _logs_in_period(store: Store, runs: Sequence[Run], period: Period) -> Substitutes:
    """Keep the impressions of the period, and date each by the first day of its week or month.

    Days and surfaces that the period does not tell apart are merged, which leaves fewer rows to group.
    """
    logs = [run for run in runs if run.kind == "served"]
    if not logs:
        return {}
    if period.unit is None:
        day = _NO_DAY
    elif period.unit == "day":
        day = '"day"'
    else:
        day = f"""cast(date_trunc('{period.unit}', "day") as date)"""
    surface = "surface" if "surface" in period.by else "cast(null as varchar)"
    return {
        table: f"""
            select * replace ({day} as "day", {surface} as surface) from {store.ns}.{table}
            where {_has_id_of(logs)} and {period.where}
        """
        for table in ("geofair_impressions", "geofair_batches")
    }


def logs_added_up(selection: Selection, *, per_segment: bool) -> Substitutes:
    """Add up the impressions of one log over its whole period, so that later steps see few rows.

    That gives the same shares, but no margins. Segments would multiply the rows of each item, so there one
    item stands for all that have its labels.
    """
    if [run.kind for run in selection.runs] != ["served"] or selection.period.by:
        return {}
    rows = "geofair_impressions as served"
    segment = "''"
    keys = "rank, item_id"
    if per_segment:
        rows += """
            left join geofair_items using (item_id)
            left join geofair_segments as segments using (user_id)
        """
        known_segment = "coalesce(served.segment, segments.segment)"
        segment = f"ifnull({known_segment}, '{UNASSIGNED}')"
        keys = f"rank, profile_id, {known_segment}"
    return {
        "geofair_served_slots": f"""
            select
                {literal(selection.runs[0].run)} as run, {not per_segment} as pooled, {segment} as segment,
                {_NO_DAY} as "day", cast(null as varchar) as surface, null as user_id, null as request_id,
                any_value(item_id) as item_id, rank,
                sum(coalesce(impressions, 1)) as impressions, sum(clicks) as clicks
            from {rows} group by {keys}
        """,
        # The steps for lists would be planned only to give no rows.
        "geofair_counts": "select * from geofair_served_counts",
    }


def without_built_in_bases() -> Substitutes:
    """Leave out the shares of items and ratings, which a basis of the user's own does not need."""
    names = ", ".join(f"'' as {column}" for column in ("segment", "scheme", "basis", "group_name"))
    numbers = ", ".join(f"0::double as {column}" for column in ("share", "amount", "mean_rating"))
    return {"geofair_basis_shares": f"select true as pooled, {names}, {numbers} where false"}


def _lists_before_repair() -> Substitutes:
    return {
        "top_k": """
            select run, user_id, item_id, old_rank as rank, model_score, cast(null as integer) as parent_rank
            from geofair_moves where old_rank <= k
        """
    }


def _numbered_runs(store: Store, runs: Sequence[Run]) -> Substitutes:
    chosen = _has_id_of(runs)
    return {"geofair_runs": f"select * replace (run_id as run) from {store.ns}.geofair_runs where {chosen}"}


def _lists_at_k(store: Store, runs: Sequence[Run], k: int) -> Substitutes:
    ns = store.ns
    # DuckDB takes a filter or semi join to leave few rows, and would hash the lists in place of the ratings.
    lists = f"select * from {ns}.geofair_top inner join (select run_id from geofair_runs) using (run_id)"
    if any(run.k > k for run in runs):
        lists += f" where rank <= {k}"
    shorter = [run for run in runs if run.k < k]
    if shorter:
        lists += f"""
            union all by name
            select * from (from {ns}.geofair_deep where {_has_id_of(shorter)} and rank <= {k})
            inner join (select run_id, user_no, user_id from {ns}.geofair_top where rank = 1)
                using (run_id, user_no)
        """
    weights = {run.run_id: rank_weights.weights(run.rank_weights, k) for run in runs}
    baseline = runs[0].run_id
    return {
        "top_k": f"select run_id as run, user_id, item_id, rank, model_score, parent_rank from ({lists})",
        "geofair_runs": f"""
            select * replace (run_id as run, {k} as k) from {ns}.geofair_runs where {_has_id_of(runs)}
        """,
        "geofair_run_weights": _run_weights(weights),
        "geofair_baselines": f"""
            select run, {baseline} as base, coalesce(parent_run_id = {baseline}, false) as is_child
            from geofair_runs left join geofair_reranks using (run_id) where run <> {baseline}
        """,
        # These two leave out the steps for logs, which would be planned only to give no rows.
        "geofair_periods": f"select run, {_WHOLE_RUN} from geofair_runs",
        "geofair_counts": f"select *, {_WHOLE_RUN}, 0 as clicks from geofair_list_counts",
    }


def only_schemes(store: Store, schemes: Sequence[str]) -> Substitutes:
    """Narrow the labels themselves, since a filter on several schemes stops at a left join."""
    return {
        table: f"select * from {store.ns}.{table} where {one_of('scheme', schemes)}"
        for table in ("geofair_profiles", "geofair_groups")
    }


def _unsaved_lists(store: Store, lists: UnsavedLists) -> Substitutes:
    """Make each version a copy of the parent run, with a share of training items of its own."""
    split_id = "null" if lists.parent.split_id is None else literal(lists.parent.split_id)
    return {
        "geofair_runs": f"""
            select * replace (0 as run) from {store.ns}.geofair_runs where false
            union all by name
            select range as run, {split_id} as split_id, {lists.parent.allow_seen} as allow_seen
            from range({len(lists.seen_shares)})
        """,
        "geofair_seen_shares": f"""
            select run, shares[run + 1] as seen_share, shares[run + 1] as most_seen
            from geofair_runs, (select '{list(map(float, lists.seen_shares))}'::double[] as shares)
        """,
    }


def _unsaved_test(store: Store, test: UnsavedTest, frames: ExitStack) -> Substitutes:
    """Set the test ratings beside the store's training ratings, whose ids become text if theirs are."""
    rows = frames.enter_context(store.registered(test.rows))
    user_type, item_type = ("varchar" if each == pl.String else "bigint" for each in test.rows.dtypes[:2])
    typed_ids = f"cast(user_id as {user_type}) as user_id, cast(item_id as {item_type}) as item_id"
    threshold = test.min_relevant_rating
    least = "min_relevant_rating" if threshold is None else f"cast('{float(threshold)!r}' as double)"
    return {
        "ratings": f"""
            select * replace ({typed_ids}) from {store.ns}.ratings where part = 'train'
            union all by name select *, 'test' as part, true as is_latest from {rows}
        """,
        "geofair_settings": f"""
            select * replace ('unsaved' as split_id, {least} as min_relevant_rating)
            from {store.ns}.geofair_settings
        """,
    }


def _counted_lists(store: Store, lists: CountedLists, frames: ExitStack) -> Substitutes:
    """Stand the counts in for the lists, as run 0, which no stored run is."""
    counts = frames.enter_context(store.registered(lists.counts))
    return {
        "geofair_list_counts": f"""
            select
                'lists' as run, {not lists.per_segment} as pooled, segment, profile_id, rank,
                cast(sum(cast(slots as decimal(38, 18))) as double) as slots
            from {counts} group by all
        """,
        "geofair_runs": f"""
            select * from {store.ns}.geofair_runs where false
            union all by name select 0 as run_id, 'lists' as run, {len(lists.rank_weights)} as k
        """,
        "geofair_run_weights": _run_weights({0: lists.rank_weights}),
    }


def _counted_users(store: Store, users: CountedUsers, frames: ExitStack) -> Substitutes:
    segments = f"cast([{', '.join(map(literal, users.segments))}] as varchar[])"
    substitutes = {"geofair_segments": f"select null::bigint as user_id, unnest({segments}) as segment"}
    if users.rating_counts is not None:
        counts = frames.enter_context(store.registered(users.rating_counts))
        substitutes["geofair_basis_counts"] = f"""
            from ({statements("views")["geofair_basis_counts"]})
            union all by name select pooled, segment, 'ratings' as basis, profile_id, amount from {counts}
        """
        # The views offer the basis only if there is a rating. This row is one, in neither part of a split.
        substitutes["ratings"] = f"select * from {store.ns}.ratings union all by name select null as part"
    return substitutes


def _run_weights(by_run_id: Mapping[int, Iterable[float]]) -> str:
    """Return the rows of geofair_run_weights for these weights of ranks 1 to k."""
    rows = [f"({run_id}, '{list(map(float, weights))}'::double[])" for run_id, weights in by_run_id.items()]
    return f"""
        select run_id, generate_subscripts(weights, 1) as rank, unnest(weights) as weight
        from (values {", ".join(rows)}) as given (run_id, weights)
    """


def _has_id_of(runs: Sequence[Run]) -> str:
    return f"run_id in ({', '.join(str(run.run_id) for run in runs)})"
