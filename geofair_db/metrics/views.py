"""Run the formulas of sql/views on the lists, runs and period of a `Selection`.

Each method reads one view. substitution.py makes the view read other rows than the stored ones.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from geofair_db.metrics import substitution
from geofair_db.metrics.selection import (
    ListsBeforeRepair,
    Selection,
    StoredLists,
)
from geofair_db.metrics.substitution import Substitutes
from geofair_db.store.labels import BUILT_IN_BASES, UNASSIGNED
from geofair_db.store.sqltext import literal, one_of
from geofair_db.store.store import Store
from geofair_db.unlabelled import UNKNOWN

PublicView = Literal[
    "disparity",
    "disparity_by_segment",
    "user_calibration",
    "effectiveness",
    "catalogue_use",
    "user_popularity",
]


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
        where = f"{self._in_population(per_segment)} and {self._in_schemes}"
        if margins:
            view = "geofair_gaps_with_margins"
            observations = f"select * from geofair_observations where {self._in_population(per_segment)}"
            substitutes = {"geofair_margin_observations": observations}
            substitutes |= substitution.only_schemes(self.store, self.selection.schemes)
        else:
            view = "geofair_gaps"
            substitutes = substitution.logs_added_up(self.selection, per_segment=per_segment)
        if basis is not None:
            where += f" and basis = {literal(basis)}"
            if substitutes and basis not in BUILT_IN_BASES:
                substitutes |= substitution.without_built_in_bases()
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
                where {self._in_population(per_segment)} and {self._in_schemes} and basis = {literal(basis)}
                group by all order by all
                """
            )
        figures = dict.fromkeys(("visibility_gap", "exposure_gap", "unknown_share"), pl.Float64)
        return pl.DataFrame(rows, {"run": pl.Int32, "scheme": pl.String, **figures}, orient="row")

    def group_totals(self, *, per_segment: bool) -> pl.DataFrame:
        """Return each group's slots and exposure beside those of all groups, sorted by segment and group."""
        substitutes = substitution.logs_added_up(self.selection, per_segment=per_segment)
        with self._source("geofair_group_totals", substitutes) as source:
            return self.store.frame(
                f"""
                select
                    nullif(segment, '') as segment, scheme, group_name, slots, exposure,
                    all_slots, all_exposure, labelled_slots, labelled_exposure
                from {source}
                where all_slots > 0 and {self._in_population(per_segment)} and {self._in_schemes}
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
            return self.store.frame(
                f"from {substitution.substituted(self.store, 'exposure_by_rank', substitutes)}"
            )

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
        return f"{granularity} and pooled = {not per_segment} and {self._in_runs}"

    def _rows(self, view: str, where: str, more: Substitutes | None = None) -> pl.DataFrame:
        with self._source(view, more) as source:
            return self.store.frame(f"select * from {source} where {where}")

    def _source(self, view: str, more: Substitutes | None = None) -> AbstractContextManager[str]:
        return substitution.source(self.store, self.selection, view, more or {})
