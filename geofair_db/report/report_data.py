"""Read the figures that several parts of the page share."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.periods import Period
from geofair_db.metrics.scope import Scope
from geofair_db.metrics.selection import ListsBeforeRepair, Selection
from geofair_db.metrics.verdict import MAX_UNLABELLED, PolicyVerdict, judge
from geofair_db.metrics.views import Views
from geofair_db.policies import audit, reranks
from geofair_db.report import choice
from geofair_db.report.rules import Row, Rules, key, side, worst_first
from geofair_db.report.wording import DisplayNames
from geofair_db.store import runs
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.store import Store


@dataclass(frozen=True)
class PageVerbs:
    """The verbs that the page calls. They are passed in, since this package may not import them."""

    rerank: Callable[..., Any]
    frontier: Callable[..., Any]


class ReportData:
    """The run that the page judges, its policy, its verdict and its figures. Use it inside `store.reading()`.

    `name` is the run that the user named, if any, and `asked` has the options of a policy that they gave.
    `titles` has the title of each item by its id as text, if the page may name items.
    """

    def __init__(
        self,
        store: Store,
        verbs: PageVerbs,
        name: str | None,
        asked: Row,
        period: Period,
        *,
        max_missing_days: float,
        allow_unlabelled: bool,
        titles: dict[str, str] | None = None,
    ) -> None:
        self.store = store
        self.verbs = verbs
        self.period = period
        self.titles = titles
        self.max_missing_days = max_missing_days
        self.allow_unlabelled = allow_unlabelled
        self.max_unlabelled = 1 if allow_unlabelled else MAX_UNLABELLED
        self.run_was_named = name is not None
        self._asked_tolerance = asked.get("tolerance")
        self._disparity = cache(self._read_disparity)

        # Every run, oldest first: as the store knows it, and as its row of the view `runs`.
        self._stored = {run.run: run for run in runs.every(store)}
        self.runs = self.query(
            """
            select
                runs.*, run_id, scored_by, schemes,
                parent_changed or labels_changed or targets_changed as stale
            from {ns}.runs
            inner join {ns}.geofair_runs using (run)
            left join {ns}.geofair_reranks using (run_id)
            order by run_id
            """
        )
        self.run_rows = {row["run"]: row for row in self.runs}

        # The judged run, in the same two forms. If it is a repair, `repair` says how it was made.
        self.run_row = self._choose_run(name, asked)
        self.run = self._stored[self.run_row["run"]] if self.run_row else choice.NO_RUN
        self.is_log = self.run.kind == "served"
        self.options = json.loads(self.run_row.get("options", "{}"))
        self.repair = reranks.read(store, self.run)
        self.scope = choice.scope(store, self.run, asked, period)
        self.policy = self.scope.policy
        self.has_own_targets = self.policy.basis not in BUILT_IN_BASES
        self.verdict = self._judge(self.run, self.scope) if self.run_row else None

        self.representation = self.query(
            "select * from {ns}.representation order by scheme, item_count desc, group_name"
        )
        self.has_ratings = any(
            row["basis"] == "ratings" and row["representation"] for row in self.representation
        )
        self.coproductions = dict(store.rows(f"select scheme, coproductions from {store.ns}.geofair_groups"))
        countries = dict(store.rows(f"select country, name from {store.ns}.geofair_countries"))
        groups = {(row["scheme"], row["group_name"]) for row in self.representation}
        shown_schemes = {*self.policy.schemes, *(self.verdict.rules["scheme"] if self.verdict else [])}
        self.names = DisplayNames(countries, groups, sorted(shown_schemes))

    def _judge(self, run: runs.Run, scope: Scope) -> PolicyVerdict:
        return judge(
            self.store,
            run,
            scope,
            tolerance=self._asked_tolerance,
            max_missing_days=self.max_missing_days,
            max_unlabelled=self.max_unlabelled,
            margins=self.is_log,
        )

    def _choose_run(self, name: str | None, asked: Row) -> Row:
        if name is not None:
            runs.find(self.store, name, allow_log=True)  # This refuses an unknown name.
            return self.run_rows[name]
        logs = [row for row in self.runs if row["kind"] == "served"]
        if self.period and logs:
            return logs[-1]
        return choice.default_run(self.runs, asked, lambda run: self.ndcg(run) or 0)

    def query(self, sql: str, *parameters: object) -> list[Row]:
        """Run a select whose text is ours, with `{ns}` for the namespace."""
        return self.store.frame(sql.format(ns=self.store.ns), list(parameters) or None).to_dicts()

    def views(self, chosen: Sequence[runs.Run], schemes: Sequence[str], *, before: bool = False) -> Views:
        """Return the views of the page's period or, with `before`, of the lists that repairs began with."""
        if before:
            return Views(self.store, Selection(chosen, schemes, lists=ListsBeforeRepair()))
        return Views(self.store, Selection(chosen, schemes, self.period))

    def call(self, verb: Callable[..., Any], run: str, **options: Any) -> Any:
        """Return what one of `verbs` makes of a run under the page's policy."""
        return verb(
            self.store,
            run,
            scheme=self.policy.schemes,
            basis=self.policy.basis,
            per_segment=self.policy.per_segment,
            allow_unlabelled=self.allow_unlabelled,
            **options,
        )

    def rules(self, name: str | None = None, *, before: bool = False, **other_policy: Any) -> Rules:
        """Return the rules with their figures in a run, by default the judged one, worst first.

        With `before`, a repair gives the figures of the lists that it was made from. `other_policy` replaces
        fields of the page's policy. A run with too few labels has no figures, and gives no rules.
        """
        if not self.run_row:
            return {}
        run = self._stored[name or self.run.run]
        policy = replace(self.policy, **other_policy)
        unlabelled = self.unlabelled(run.run, policy.schemes)
        try:
            audit.check_labelled(self.store, None, "", unlabelled, allow_unlabelled=self.allow_unlabelled)
        except InputError:
            return {}
        if before:
            run = self._unchanged_parent(run) or run
        segmented_schemes = policy.schemes if policy.per_segment else ()
        # A page on all users together needs few runs by segment, so those are measured one at a time.
        only = run.run if policy.per_segment and not self.policy.per_segment else None
        rows = self._disparity(before and run.kind == "reranked", segmented_schemes, only)
        rows = rows.filter(pl.col("scheme").is_in(policy.schemes), run=run.run, basis=policy.basis)
        return {key(rule): rule for rule in worst_first(rows)}

    def rules_with_before(self, **other_policy: Any) -> Rules:
        """Return the judged run's rules. The `before` of each has its figures before the repair, or None."""
        before = self.rules(before=True, **other_policy) if self.repair else {}
        now = self.rules(**other_policy)
        return {rule_key: rule | {"before": before.get(rule_key)} for rule_key, rule in now.items()}

    def unlabelled(self, run: str, schemes: tuple[str, ...]) -> float:
        """Return the share of a run's slots without a label, in whichever of the schemes has the most."""
        rows = self._disparity(False, (), None).filter(pl.col("scheme").is_in(schemes), run=run)
        return max(rows["unknown_share"], default=0.0)

    def ndcg(self, run: str) -> float | None:
        return self.accuracy.get(run, {}).get("ndcg")

    def _unchanged_parent(self, run: runs.Run) -> runs.Run | None:
        """Return a repair's parent if it has the very lists that the repair began with.

        The parent is measured anyway, so this saves rebuilding those lists.
        """
        row = self.run_rows[run.run]
        parent = self._stored.get(row["parent_run"])
        if parent is None or row["parent_changed"]:
            return None
        if parent.kind == "reranked" or self.run_rows[parent.run]["split_changed"]:
            return None
        return parent if parent.k == run.k and parent.score_order != "rising" else None

    def _read_disparity(
        self, before: bool, segmented_schemes: tuple[str, ...], only: str | None
    ) -> pl.DataFrame:
        """Measure all runs, or `only` one: over all users or, if schemes are given, in those by segment."""
        wanted = [self._stored[only]] if only else list(self._stored.values())
        wanted = [run for run in wanted if run.kind == "reranked" or not before]
        if self.period:  # The period is that of the page's own log, and no other log is measured.
            wanted = [run for run in wanted if run.kind != "served" or run == self.run]
        views = self.views(wanted, segmented_schemes, before=before)
        return views.public("disparity_by_segment" if segmented_schemes else "disparity")

    @cached_property
    def stored_repair(self) -> PolicyVerdict | None:
        """The verdict on a stored repair of the judged run, if that is plain lists which need one."""
        if self.verdict is None or self.verdict.passed or self.repair:
            return None
        row = choice.repair_of(self.run, self.runs, self.policy)
        if row is None:
            return None
        repair = self._stored[row["run"]]
        return self._judge(repair, Scope(policy=reranks.policy_for(self.store, repair, {})))

    @cached_property
    def only_top_k(self) -> bool:
        """Whether no user has a candidate beyond the judged lists, so that a repair can only reorder them.

        The candidates of a repair are those of its parent. If that has changed, there is no telling.
        """
        if not self.run_row or self.is_log or self.run_row["parent_changed"]:
            return False
        candidates = self._stored[self.run_row["parent_run"] or self.run.run]
        (listed,) = self.query("select count(*) as slots from {ns}.top_k where run = ?", self.run.run)
        return candidates.rows == listed["slots"]

    @cached_property
    def lacks_candidates(self) -> bool:
        """Whether a rule needs other items in the lists, and there are none to bring in."""
        return any(side(rule, "visibility") for rule in self.rules_before) and self.only_top_k

    @cached_property
    def new_items(self) -> dict[str, Row]:
        """Each repair's `new_items` with their old ranks, and whether it `has_negative_scores`."""
        repairs = [run for run in self._stored.values() if run.kind == "reranked"]
        return {row["run"]: row for row in self.views(repairs, ()).new_items().to_dicts()}

    @cached_property
    def rules_before(self) -> list[Row]:
        """The judged run's rules before any repair, worst first."""
        return list(self.rules(before=True).values())

    @cached_property
    def main_rule(self) -> Row | None:
        """The rule that the page follows from section to section.

        That is the worst before any repair. On a built-in basis a shortfall goes before an excess.
        """
        if not self.has_own_targets:
            for rule in self.rules_before:
                if rule["has_gap"] and rule["gap"] < 0:
                    return rule
        return self.rules_before[0] if self.rules_before else None

    @cached_property
    def ndcg_changes(self) -> dict[str, NdcgChange | None]:
        """Each repair's change in NDCG, withheld or not."""
        return ndcg.stored_changes(self.store)

    @cached_property
    def accuracy(self) -> dict[str, Row]:
        """Each run's row of `effectiveness`, with a repair's change in NDCG. Empty without test ratings."""
        if not ndcg.has_test_ratings(self.store):
            return {}
        rows = ndcg.effectiveness(self.store, self.ndcg_changes).to_dicts()
        return {row["run"]: row for row in rows}
