"""Run the formulas of sql/views on the lists, runs and period of a `Selection`.

A selection that differs from what is stored is measured by *substitution*. The query repeats the views as the
steps of a WITH clause, and some of the tables or views that they read are replaced by other selects:

    with top_k as (the other lists), geofair_list_slots as (its file), ... select * from disparity

Every substitute is in this module, and has the columns of the table or view that it stands for.
tests/metrics/test_selection.py fails if the two drift apart.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from geofair_db import rank_weights
from geofair_db.metrics.periods import Period
from geofair_db.metrics.selection import (
    ComparedLists,
    CountedLists,
    CountedUsers,
    ListsBeforeRepair,
    Selection,
    StoredLists,
    UnsavedLists,
    UnsavedTest,
)
from geofair_db.store.labels import BUILT_IN_BASES, UNASSIGNED, UNKNOWN
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal, one_of, statements, with_clause
from geofair_db.store.store import Store

# A select for each table or view that is replaced, by its name.
Substitutes = dict[str, str]
PublicView = Literal[
    "disparity",
    "disparity_by_segment",
    "user_calibration",
    "effectiveness",
    "catalogue_use",
    "user_popularity",
]

# The day of figures that are not broken down by day. It is not null, because nulls do not join.
_NO_DAY = "date '0001-01-01'"
_WHOLE_RUN = f"""'run' as granularity, {_NO_DAY} as "day", cast(null as varchar) as surface"""


@dataclass(frozen=True)
class Views:
    """The views of a store, narrowed to a selection. Use it inside a verb. Rows come in no order."""

    store: Store
    selection: Selection

    def disparity(
        self, *, basis: str | None = None, per_segment: bool = False, margins: bool = False
    ) -> pl.DataFrame:
        """Return the columns of `disparity`, or of `disparity_by_segment`, for one basis or all.

        The period's `by` adds `period` or `surface`, a log with clicks adds `click_share`, and `margins`
        adds `visibility_margin` and `exposure_margin`.
        """
        period = self.selection.period
        left_out = {
            '"day" as period': period.unit is None,
            "surface": "surface" not in period.by,
            "segment": not per_segment,
            "visibility_margin": not margins,
            "exposure_margin": not margins,
        }
        columns = [
            *("run", '"day" as period', "surface", "segment", "scheme", "basis", "group_name"),
            *("representation", "visibility", "visibility_margin", "disparate_visibility"),
            *("exposure", "exposure_margin", "disparate_exposure", "click_share"),
            *("min_share", "max_share", "k", "coproductions", "unknown_share"),
        ]
        selected = ", ".join(column for column in columns if not left_out.get(column))
        where = self._in_population(per_segment)
        if margins:
            view = "geofair_gaps_with_margins"
            substitutes = {"geofair_margin_observations": f"select * from geofair_observations where {where}"}
        else:
            view = "geofair_gaps"
            substitutes = _logs_added_up(self.selection, per_segment=per_segment)
        if basis is not None:
            where += f" and basis = {literal(basis)}"
            if substitutes and basis not in BUILT_IN_BASES:
                substitutes |= _without_built_in_bases()
        with self._source(view, substitutes) as source:
            rows = self.store.frame(f"select {selected} from {source} where {where}")
        return rows if rows["click_share"].count() else rows.drop("click_share")

    def largest_gaps(self, *, basis: str, per_segment: bool) -> pl.DataFrame:
        """Return each compared run's largest gaps in each scheme, and its share of slots without a label."""
        with self._source("geofair_gaps") as source:
            # As rows, since a frame would have the view planned twice.
            rows = self.store.rows(
                f"""
                select
                    run, scheme,
                    max(abs(disparate_visibility)), max(abs(disparate_exposure)), max(unknown_share)
                from {source}
                where {self._in_population(per_segment)} and basis = {literal(basis)}
                group by all order by all
                """
            )
        figures = dict.fromkeys(("visibility_gap", "exposure_gap", "unknown_share"), pl.Float64)
        return pl.DataFrame(rows, {"run": pl.Int32, "scheme": pl.String, **figures}, orient="row")

    def group_totals(self, *, per_segment: bool) -> pl.DataFrame:
        """Return each group's slots and exposure beside those of all groups, sorted by segment and group."""
        substitutes = _logs_added_up(self.selection, per_segment=per_segment)
        with self._source("geofair_group_totals", substitutes) as source:
            return self.store.frame(
                f"""
                select
                    nullif(segment, '') as segment, scheme, group_name, slots, exposure,
                    all_slots, all_exposure, labelled_slots, labelled_exposure
                from {source}
                where all_slots > 0 and {self._in_population(per_segment)}
                order by segment, scheme, group_name
                """
            )

    def target_ranges(self, *, basis: str, per_segment: bool) -> pl.DataFrame:
        """Return min_share and max_share for each segment, scheme and group. A pooled segment is ''."""
        where = f"{self._in_schemes} and basis = {literal(basis)} and pooled = {not per_segment}"
        return self._rows("geofair_target_ranges", where)

    def rating_counts(self, *, per_segment: bool) -> pl.DataFrame:
        """Return the number of training ratings by segment and profile, as `CountedUsers` takes them."""
        rows = self._rows("geofair_basis_counts", f"basis = 'ratings' and pooled = {not per_segment}")
        return rows.select("pooled", "segment", "profile_id", "amount")

    def user_accuracy(self) -> pl.DataFrame:
        """Return the columns of `user_effectiveness`, for runs whose accuracy is `withheld` too."""
        return self._rows("geofair_user_accuracy", self._in_runs)

    def user_ndcg(self) -> pl.DataFrame:
        """Return run, segment, user_id and ndcg, for runs whose accuracy is `withheld` too."""
        with self._source("geofair_user_accuracy") as source:
            return self.store.frame(
                f"""
                select run, coalesce(segment, '{UNASSIGNED}') as segment, user_id, ndcg
                from {source} left join {self.store.ns}.geofair_segments using (user_id)
                where {self._in_runs}
                """
            )

    def relevant_counts(self) -> pl.DataFrame:
        """Return each user_id that has relevant test items, with the number of those as `relevant`."""
        with self._source("geofair_relevant") as source:
            return self.store.frame(f"select user_id, count(*) as relevant from {source} group by user_id")

    def rated(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the rows of `pairs` whose user_id has rated their item_id, without those two columns.

        `is_seen` marks a training rating, and `is_relevant` a relevant test item.
        """
        test = self.selection.test
        if test is not None:
            pairs = pairs.cast({column: test.rows[column].dtype for column in ("user_id", "item_id")})
        with (
            self.store.registered(pairs) as given,
            self._source("ratings") as ratings,
            self._source("geofair_relevant") as relevant,
        ):
            # The join alone would do. With the range, DuckDB need not hash the ratings of other users.
            first, last = self.store.rows(f"select min(user_id), max(user_id) from {given}")[0]
            in_range = "user_id between $first and $last"
            return self.store.frame(
                f"""
                select
                    pairs.* exclude (user_id, item_id),
                    part = 'train' as is_seen,
                    relevant.user_id is not null as is_relevant
                from {given} as pairs
                inner join (from {ratings} where is_latest and {in_range}) using (user_id, item_id)
                left join (from {relevant} where {in_range}) as relevant using (user_id, item_id)
                """,
                {"first": first, "last": last},
            )

    def relevant_moves(self) -> pl.DataFrame:
        """Return run, user_id, old_rank and new_rank for each relevant item in the old or new lists."""
        with self._source("geofair_moves") as moves, self._source("geofair_relevant") as relevant:
            return self.store.frame(
                f"""
                select run, user_id, old_rank, new_rank
                from {moves} semi join {relevant} using (user_id, item_id)
                where {self._in_runs}
                """
            )

    def withheld(self) -> dict[Any, str]:
        """Return the reason for each run that cannot be scored, by the name or number of the run."""
        with self._source("geofair_scorable") as source:
            rows = self.store.rows(f"select run, withheld from {source} where {self._in_runs}")
        return {run: reason for run, reason in rows if reason}

    def ratings(self) -> AbstractContextManager[str]:
        """Yield what a FROM clause needs to read the ratings, with the selection's test ratings."""
        return self._source("ratings")

    def baseline_loss(self) -> pl.DataFrame:
        """Return how each user's list differs from the baseline's: its new items and its score_loss."""
        return self._rows("geofair_baseline_loss", self._in_runs)

    def new_items(self) -> pl.DataFrame:
        """Return each re-ranked run's new_items with their old ranks, and has_negative_scores."""
        return self._rows("geofair_new_items", self._in_runs)

    def item_moves(self) -> pl.DataFrame:
        """Return, for each re-ranked run and item, the number of `lists` that hold it, and `lists_before`."""
        return self._rows("geofair_item_moves", self._in_runs)

    def public(self, view: PublicView) -> pl.DataFrame:
        """Return the rows of a public view, with exactly its columns."""
        has_schemes = view in ("disparity", "disparity_by_segment", "user_calibration")
        return self._rows(view, f"{self._in_runs} and {self._in_schemes if has_schemes else 'true'}")

    def exposure_by_rank(self, *, segment: str | None, of_all_slots: bool) -> pl.DataFrame:
        """Return `exposure_by_rank` for one segment or all users.

        With `of_all_slots`, the unlabelled slots count towards the whole too, as the group ''.
        """
        unknown = "" if of_all_slots else UNKNOWN
        with self._source("geofair_counts") as counts:
            substitutes = {
                # The view reads the pooled rows, so the segment's rows are passed off as those.
                "geofair_counts": f"""
                    select * replace (true as pooled) from {counts}
                    where {self._in_runs} and segment = {literal(segment or "")}
                """,
                "geofair_profiles": f"""
                    select * replace (if(group_name = '{UNKNOWN}', '{unknown}', group_name) as group_name)
                    from {self.store.ns}.geofair_profiles where {self._in_schemes}
                """,
            }
            return self.store.frame(f"from {_substituted(self.store, 'exposure_by_rank', substitutes)}")

    def item_spread(self, *, groups: Collection[tuple[str, str]]) -> pl.DataFrame:
        """Return `item_spread` for these pairs of scheme and group.

        All other groups are merged into the group ' ', and the unlabelled items form the group ''.
        """
        named = " or ".join(f"(scheme = {literal(s)} and group_name = {literal(g)})" for s, g in groups)
        merged_groups = f"""
            select
                scheme,
                item_id,
                case
                    when group_name = '{UNKNOWN}' then ''
                    when {named or "false"} then group_name
                    else ' '
                end as group_name,
                least(sum(weight), 1) as weight
            from (select distinct item_id from geofair_moves where {self._in_runs})
            left join geofair_items as items using (item_id)
            inner join geofair_profiles as profiles on profiles.profile_id = coalesce(items.profile_id, 0)
            group by all
        """
        where = f"{self._in_runs} and {self._in_schemes}"
        return self._rows("item_spread", where, {"item_groups": merged_groups})

    @property
    def _in_runs(self) -> str:
        if not isinstance(self.selection.lists, StoredLists | ListsBeforeRepair):
            return "true"  # The substitutes hold no other run.
        return one_of("run", [run.run for run in self.selection.runs])

    @property
    def _in_schemes(self) -> str:
        return one_of("scheme", self.selection.schemes)

    def _in_population(self, per_segment: bool) -> str:
        """Return the condition on a view that has rows for every granularity and population."""
        granularity = f"granularity = '{self.selection.period.granularity}'"
        return f"{granularity} and pooled = {not per_segment} and {self._in_runs} and {self._in_schemes}"

    def _rows(self, view: str, where: str, more: Substitutes | None = None) -> pl.DataFrame:
        with self._source(view, more) as source:
            return self.store.frame(f"select * from {source} where {where}")

    @contextmanager
    def _source(self, view: str, more: Substitutes | None = None) -> Iterator[str]:
        """Yield what a FROM clause needs to read the view in this selection, with any further substitutes."""
        store, selection = self.store, self.selection
        with ExitStack() as frames:
            substitutes = _logs_in_period(store, selection.runs, selection.period)
            match selection.lists:
                case ListsBeforeRepair():
                    substitutes |= _lists_before_repair()
                case ComparedLists(k=None):
                    substitutes |= _numbered_runs(store, selection.runs)
                case ComparedLists(k=int(k)):
                    substitutes |= _lists_at_k(store, selection.runs, k) | _only_schemes(
                        store, selection.schemes
                    )
                case UnsavedLists() as lists:
                    substitutes |= _unsaved_lists(store, lists)
                case CountedLists() as lists:
                    substitutes |= _counted_lists(store, lists, frames)
            if selection.users is not None:
                substitutes |= _counted_users(store, selection.users, frames)
            if selection.test is not None:
                substitutes |= _unsaved_test(store, selection.test, frames)
            yield _substituted(store, view, substitutes | (more or {}))


def _substituted(store: Store, view: str, substitutes: Substitutes) -> str:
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


def _logs_added_up(selection: Selection, *, per_segment: bool) -> Substitutes:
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


def _without_built_in_bases() -> Substitutes:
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
    # DuckDB takes each filter to leave few rows, and would then hash all the lists in place of the ratings.
    lists = f"select * from {ns}.geofair_top semi join geofair_runs using (run_id)"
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


def _only_schemes(store: Store, schemes: Sequence[str]) -> Substitutes:
    """Narrow the labels themselves, since a filter cannot pass the ranking in `user_calibration`."""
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
