"""Read the figures that several parts of the page share."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.periods import Period
from geofair_db.metrics.selection import ListsBeforeRepair, Selection
from geofair_db.metrics.views import Views
from geofair_db.policies import audit, reranks
from geofair_db.report import choice
from geofair_db.report.choice import Row
from geofair_db.report.wording import Names
from geofair_db.solver.limits import MET
from geofair_db.store import runs
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.store import Store

MEASURES = ("visibility", "exposure")
KEY = ("segment", "scheme", "group_name")
Gaps = dict[tuple[str | None, str, str], Row]


def side(row: Row, measure: str) -> int:
    """Return -1, 0 or 1 as a share is under, on or over its target. A floor or a cap allows no slack."""
    gap, slack = row[f"disparate_{measure}"], MET if row["min_share"] == row["max_share"] > 0 else 0
    return (gap > slack) - (gap < -slack)


def ranked(rows: pl.DataFrame) -> list[Row]:
    """Return the rows that have a rule and a share, worst first. `gap` is the larger of their two gaps."""
    slots, exposure = pl.col("disparate_visibility"), pl.col("disparate_exposure")
    rules = rows.filter((pl.col("min_share") > 0) | (pl.col("max_share") < 1), slots.is_not_null())
    rules = rules.with_columns(
        *[pl.lit(None, pl.String).alias("segment")] * ("segment" not in rows),
        gap=pl.when(slots.abs() > exposure.abs()).then(slots).otherwise(exposure),
    )
    # Rounded, so that of two groups with opposite gaps the one that is short always comes first.
    found = rules.sort(-pl.col("gap").abs().round(10), "gap", *KEY).to_dicts()
    return [row | {"off": any(side(row, measure) for measure in MEASURES)} for row in found]


def key(row: Row) -> tuple[str | None, str, str]:
    return row["segment"], row["scheme"], row["group_name"]


@dataclass(eq=False)
class ReportData:
    """One state of a store, with the run that leads and its policy. Use it inside `store.reading()`."""

    store: Store
    verbs: Mapping[str, Callable[..., Any]]
    wanted: str | None
    asked: Row
    period: Period
    allow_unlabelled: bool

    def __post_init__(self) -> None:
        store, name = self.store, self.wanted
        self.stored, self._disparity = {run.run: run for run in runs.every(store)}, cache(self._read)
        if name is not None:
            runs.find(store, name, allow_log=True)
        elif self.period:
            name = next((run.run for run in reversed(self.stored.values()) if run.kind == "served"), None)
        self.runs = self.select(
            "runs.*, run_id, scored_by, schemes, parent_changed or labels_changed or targets_changed stale "
            "from {ns}.runs join {ns}.geofair_runs using (run) left join {ns}.geofair_reranks using (run_id) "
            "order by run_id"
        )
        self.run_row = choice.choose(self.runs, name, self.asked, lambda run: self.ndcg(run) or 0)
        self.run = self.stored[self.run_row["run"]] if self.run_row else choice.NO_RUN
        self.period.check(store, self.run)
        self.policy, self.repair = choice.policy(store, self.run, self.asked), reranks.read(store, self.run)
        self.options = json.loads(self.run_row.get("options", "{}"))
        self.is_log, self.has_own_targets = self.run.kind == "served", self.policy.basis not in BUILT_IN_BASES
        self.representation = self.select(
            "* from {ns}.representation order by scheme, item_count desc, group_name"
        )
        self.has_ratings = any(
            row["basis"] == "ratings" and row["representation"] for row in self.representation
        )
        self.coproductions = dict(store.rows(f"select scheme, coproductions from {store.ns}.geofair_groups"))
        countries = dict(store.rows(f"select country, name from {store.ns}.geofair_countries"))
        groups = {(row["scheme"], row["group_name"]) for row in self.representation}
        self.names = Names(countries, groups, self.policy.schemes)

    def select(self, query: str, *parameters: object) -> list[Row]:
        """Run a select whose text is ours, with `{ns}` for the namespace."""
        return self.store.frame(
            "select " + query.format(ns=self.store.ns), list(parameters) or None
        ).to_dicts()

    def views(self, chosen: Sequence[runs.Run], schemes: Sequence[str], *, before: bool = False) -> Views:
        """Return the views of the page's period or, with `before`, of the lists that repairs began with."""
        if before:
            return Views(self.store, Selection(chosen, schemes, lists=ListsBeforeRepair()))
        return Views(self.store, Selection(chosen, schemes, self.period))

    def call(self, verb: str, run: str, **options: Any) -> Any:
        """Return what `gate`, `rerank` or `frontier` makes of a run under the page's policy."""
        options |= {"scheme": self.policy.schemes, "basis": self.policy.basis}
        options |= {"per_segment": self.policy.per_segment, "allow_unlabelled": self.allow_unlabelled}
        return self.verbs[verb](self.store, run, **options)

    def gaps(self, run: str | None = None, *, before: bool = False, **other: Any) -> Gaps:
        """Return the rules of a run, by default the lead, worst first. Too few labels leave none.

        With `before`, a repair gives those of the lists that it was made from. `other` changes the policy.
        """
        if not self.run_row:
            return {}
        made, policy = self.stored[run or self.run.run], replace(self.policy, **other)
        share = self.unlabelled(made.run, policy.schemes)
        try:
            audit.check_labelled(self.store, None, "", share, allow_unlabelled=self.allow_unlabelled)
        except InputError:
            return {}
        made = self._plain_of(made) if before else made
        rows = self._disparity(before and made.kind == "reranked", policy.schemes * policy.per_segment)
        rows = rows.filter(pl.col("scheme").is_in(policy.schemes), run=made.run, basis=policy.basis)
        return {key(row): row for row in ranked(rows)}

    def changes(self, **other: Any) -> Gaps:
        """Return the lead's rules, each with its row from `before` the repair, or with None."""
        before = self.gaps(before=True, **other) if self.repair else {}
        return {name: row | {"before": before.get(name)} for name, row in self.gaps(**other).items()}

    def unlabelled(self, run: str, schemes: tuple[str, ...]) -> float:
        """Return the share of a run's slots without a label, in whichever of the schemes has the most."""
        rows = self._disparity(False, ()).filter(pl.col("scheme").is_in(schemes), run=run)
        return max(rows["unknown_share"], default=0.0)

    def ndcg(self, run: str) -> float | None:
        return self.accuracy.get(run, {}).get("ndcg")

    def _plain_of(self, run: runs.Run) -> runs.Run:
        """Return a repair's parent if it still has the very lists of before, which saves measuring them."""
        rows = {row["run"]: row for row in self.runs}
        parent = not rows[run.run]["parent_changed"] and self.stored.get(rows[run.run]["parent_run"])
        if not parent or parent.kind == "reranked" or rows[parent.run]["split_changed"]:
            return run
        return parent if parent.k == run.k and parent.score_order != "rising" else run

    def _read(self, before: bool, per_segment_in: tuple[str, ...]) -> pl.DataFrame:
        wanted = [run for run in self.stored.values() if run.kind == "reranked" or not before]
        if self.period:  # The period is that of the page's own log, and no other log is measured.
            wanted = [run for run in wanted if run.kind != "served" or run == self.run]
        views = self.views(wanted, per_segment_in, before=before)
        return views.public("disparity_by_segment" if per_segment_in else "disparity")

    @cached_property
    def rules_before(self) -> list[Row]:
        """The lead's rules before any repair, worst first."""
        return list(self.gaps(before=True).values())

    @cached_property
    def main_rule(self) -> Row | None:
        """The rule that the page follows: the worst, but on a built-in basis the furthest under."""
        short = [
            row for row in self.rules_before if row["off"] and row["gap"] < 0 and not self.has_own_targets
        ]
        return next(iter(short + self.rules_before), None)

    @cached_property
    def ndcg_changes(self) -> dict[str, NdcgChange | None]:
        """Each repair's change in NDCG, withheld or not."""
        return ndcg.stored_changes(self.store)

    @cached_property
    def accuracy(self) -> dict[str, Row]:
        """Each run's row of `effectiveness`, with a repair's change in NDCG. Empty without test ratings."""
        rows = (
            ndcg.effectiveness(self.store, self.ndcg_changes).to_dicts()
            if ndcg.has_test_ratings(self.store)
            else []
        )
        return {row["run"]: row for row in rows}
