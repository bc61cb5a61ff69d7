"""The view `disparity` or `disparity_by_segment` as a query over a warehouse's tables.

The formulas are those of sql/views. sql/warehouse/disparity.sql.j2 and measuring.sql.j2 stand in for the
tables that they read.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from geofair_db.errors import InputError
from geofair_db.policies import audit, grouping, policy_options, reranks
from geofair_db.policies.policy import Policy, named
from geofair_db.rank_weights import LOG, weights
from geofair_db.reranking import stored_candidates
from geofair_db.store import labels, runs
from geofair_db.store import weights as stored_weights
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse import labelling
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.formulas import Query
from geofair_db.warehouse.specs import IdTypes, PlainOrder
from geofair_db.warehouse.stored_rows import StoredRows
from geofair_db.warehouse.templates import render, render_steps
from geofair_db.warehouse.user_tables import UserTables


def disparity_query(
    store: Store,
    run: str,
    dialect: Dialect,
    ids: IdTypes,
    tables: UserTables,
    asked: Mapping[str, Any],
    *,
    by_score: bool,
    allow_unlabelled: bool,
) -> Query:
    """Return the query. The run gives k, the weights, and the parts of the policy that are not `asked`.

    With `by_score`, candidates go by their scores, and item ids may settle any number of ties.
    """
    made = runs.find(store, run)
    policy = reranks.policy_for(store, made, asked)
    counts_ratings = policy.basis == "ratings" and "ratings" in tables
    # Ratings that the warehouse holds need not be in the database.
    audit.check_policy(store, replace(policy, basis="items") if counts_ratings else policy)

    builder = _DisparityBuilder(store, made, policy, dialect, ids, tables)
    builder.add_lists(by_score)
    builder.add_ratings(counts_ratings)
    builder.add_weights()
    builder.add_groups(allow_unlabelled)
    builder.add_segments()
    builder.add_targets()
    return builder.query()


@dataclass
class _DisparityBuilder:
    """Gathers the query's steps, the names of those that can stop it, and its opening comments."""

    store: Store
    run: runs.Run
    policy: Policy
    dialect: Dialect
    ids: IdTypes
    tables: UserTables
    steps: dict[str, str] = field(default_factory=dict)
    fault_steps: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)

    def add_lists(self, by_score: bool) -> None:
        """Add the top k of the table to measure."""
        if ("lists" in self.tables) == ("candidates" in self.tables):
            raise InputError(
                "Name one table to measure: --lists for ranked lists, or --candidates for their plain top k."
            )
        option = "lists" if "lists" in self.tables else "candidates"
        if by_score and option == "lists":
            raise InputError("--order goes with --candidates. Lists are measured by their ranks.")
        rerank = reranks.read(self.store, self.run)
        if rerank:
            ranked_by = rerank.parent_ranked_by
            numeric_items = rerank.numeric_items
        else:
            ranked_by = self.run.ranked_by
            numeric_items = stored_candidates.has_numeric_items(self.store, self.run)

        has_ranks = option == "lists" or (ranked_by == "input" and not by_score)
        order = PlainOrder(
            by_rank=has_ranks,
            input_order=has_ranks,
            numeric_items=numeric_items,
            min_score=None if option == "lists" else self.run.min_score,
        )
        table = self.tables.optional(option, f"user_id, item_id and {'rank' if has_ranks else 'score'}")
        self._add("top_k_steps", self.ids, order, table, self.run.k)
        if not has_ranks and not by_score:
            self._add("tie_faults_step", self.ids, self.run.k)
            self.fault_steps.append("geofair_tie_faults")

    def add_ratings(self, counts_ratings: bool) -> None:
        columns = "user_id and item_id, of training only"
        self._add(
            "ratings_step", self.ids, self.tables.optional("ratings", columns) if counts_ratings else None
        )

    def add_weights(self) -> None:
        """Add the run, with the weights of its ranks and of its users."""
        run, dialect = self.run, self.dialect
        run_row = dialect.rows(
            {"run_id": "integer", "run": dialect.text, "k": "integer"}, [(1, run.run, run.k)]
        )
        weight_rows = None
        if run.rank_weights != LOG:
            by_rank = enumerate(weights(run.rank_weights, run.k).tolist(), start=1)
            weight_rows = dialect.rows({"rank": "integer", "weight": dialect.double}, by_rank)
            self.comments.append(f"Rank weights: {quoted(run.rank_weights)}.")
        self._add("run_steps", self.ids, run_row, weight_rows)

        traffic = None
        if "traffic" in self.tables or stored_weights.traffic(self.store, run) is not None:
            why = f"Run {quoted(run.run)} weighs its users by traffic"
            traffic = self.tables.required("traffic", "user_id and weight", why)
        self._add("traffic_steps", self.ids, traffic)

    def add_groups(self, allow_unlabelled: bool) -> None:
        """Add the items' labels, and the totals of each group."""
        schemes, text = self.policy.schemes, self.dialect.text
        rows = labelling.label_rows(self.store, schemes, catalogue="catalogue" in self.tables)
        stored = StoredRows(self.dialect, rows)
        label_tables = labelling.label_tables(self.store, stored, self.tables)
        self._add("label_steps", self.ids, label_tables, stored)
        if label_tables.groups:
            self.fault_steps.append("geofair_group_faults")
        groups, _ = grouping.read_groups(self.store, schemes)
        self._add("group_steps", self.dialect.rows({"scheme": text, "group_name": text}, groups))
        self._add("checked_totals_steps", allow_unlabelled)

    def add_segments(self) -> None:
        """Add the users' segments and the catalogue, which may differ by segment."""
        catalogue = self.tables.optional("catalogue", "item_id")
        if not self.policy.per_segment:
            self._add("pooled_steps", self.ids, catalogue)
            return
        why = "The shares are taken for each of the users' segments"
        segments = self.tables.required("segments", "user_id and segment", why)
        self._add("user_faults_step", self.ids, "geofair_top_k", segments)
        self.fault_steps.append("geofair_user_faults")
        of_users = self._stored_segments("geofair_segments")
        of_targets = self._stored_segments("geofair_own_targets", self._policy_condition())
        of_catalogue = self._stored_segments("geofair_catalogue")

        # A segment that has no user in the database was allowed to be empty when it was loaded.
        must_have_users = of_targets & of_users
        if must_have_users:
            self.fault_steps.append("geofair_target_faults")
        catalogue_by_segment = bool(catalogue and of_catalogue)
        if catalogue_by_segment:
            self.tables.needs["catalogue"] = "item_id and segment"
            self.fault_steps.append("geofair_catalogue_faults")
        self._add(
            "per_segment_steps",
            self.ids,
            segments,
            catalogue,
            catalogue_by_segment,
            self._segment_rows(of_users | of_targets | of_catalogue),
            self._segment_rows(must_have_users),
        )

    def add_targets(self) -> None:
        """Add the user's own targets or, if the query cannot count a built-in basis, all as constants."""
        option = self._missing_table()
        if option is None:
            self.steps["geofair_own_targets"] = self._target_rows("geofair_own_targets")
            return
        self.comments.append(
            f"The targets are constants from the database. Pass --{option} to count them here."
        )
        ranges = self._target_rows(
            "geofair_target_ranges",
            flags=("pooled", "is_own"),
            where=f"pooled = {not self.policy.per_segment}",
        )
        self._add("constant_target_steps", ranges, option)
        if self.policy.per_segment:
            self.fault_steps.append("geofair_new_segment_faults")

    def query(self) -> Query:
        policy = self.policy
        view = "disparity_by_segment" if policy.per_segment else "disparity"
        _, coproductions = grouping.read_groups(self.store, policy.schemes)
        comments = [
            f"The disparity of the top {self.run.k}, in the columns of the view {view}.",
            f"For {named(policy.schemes)}, basis {quoted(policy.basis)}. Co-productions: {coproductions}.",
            *self.comments,
        ]
        basis = self.dialect.constant(policy.basis)
        last = render(self.dialect, "disparity_select", basis, policy.per_segment, self.fault_steps)
        return Query(comments, self.steps, last)

    def _add(self, macro: str, *arguments: Any) -> None:
        self.steps |= render_steps(self.dialect, macro, *arguments)

    def _policy_condition(self) -> str:
        return f"{policy_options.among(self.policy.schemes)} and basis = {literal(self.policy.basis)}"

    def _stored_segments(self, table: str, where: str = "true") -> set[str]:
        rows = self.store.rows(f"select distinct segment from {self.store.ns}.{table} where {where}")
        return {segment for (segment,) in rows if segment}

    def _segment_rows(self, segments: set[str]) -> str:
        return self.dialect.rows({"segment": self.dialect.text}, [(name,) for name in sorted(segments)])

    def _target_rows(self, table: str, *, flags: tuple[str, ...] = (), where: str = "true") -> str:
        """Return the policy's rows of a table or view of targets, as constants."""
        types = dict.fromkeys(flags, "boolean")
        types |= dict.fromkeys(("segment", "scheme", "basis", "group_name"), self.dialect.text)
        types |= dict.fromkeys(("min_share", "max_share"), self.dialect.double)
        rows = self.store.rows(
            f"select {', '.join(types)} from {self.store.ns}.{table} "
            f"where {self._policy_condition()} and {where} order by all"
        )
        return self.dialect.rows(types, rows)

    def _missing_table(self) -> str | None:
        """Return the option for a table on which the targets rest, and that the query was not given."""
        basis = self.policy.basis
        if basis == "ratings":
            return None if "ratings" in self.tables else "ratings"
        if basis not in BUILT_IN_BASES or "catalogue" in self.tables:
            return None
        has_item_scheme = labels.item_schemes(self.store).intersection(self.policy.schemes)
        has_catalogue = self.store.rows(f"from {self.store.ns}.geofair_catalogue limit 1")
        return "catalogue" if has_item_scheme or has_catalogue else None
