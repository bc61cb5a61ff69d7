"""Find what keeps rules from being checked: missing lists, segments, days, labels or figures.

Each finder takes the rules that a check covers, with their figures, and yields what stands in the way.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics.coverage import Coverage
from geofair_db.metrics.days import Days
from geofair_db.metrics.scope import Scope
from geofair_db.policies import audit
from geofair_db.solver.limits import ROUNDING
from geofair_db.store import split, weights
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted

EVERY_RULE = pl.lit(True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Obstacle:
    """One cause for which some rules cannot be checked."""

    # True for the rules that it stops.
    stops: pl.Expr
    # A few words for each rule's row.
    reason: str
    # Sentences for the user, with the way out.
    message: str


def find(
    store: Store,
    run: Run,
    scope: Scope,
    rules: pl.DataFrame,
    groups: pl.DataFrame,
    coverage: Coverage,
    *,
    max_missing_days: float,
    max_unlabelled: float,
) -> list[Obstacle]:
    """Return all obstacles, the broadest first. `groups` has the figures of every group in the scope."""
    if groups.is_empty() and not scope.segments:
        return [_nothing_shown(run, scope)]
    shown_in = groups["segment"].unique().to_list()
    with_figures = rules.filter(pl.col("unknown_share").is_not_null())
    return [
        *_missing_segments(store, run, scope, rules, shown_in),
        *_missing_days(run, rules, coverage, max_missing_days),
        *_missing_labels(store, run, groups, max_unlabelled),
        *_missing_targets(store, run, scope, with_figures),
        *_no_rules(scope, rules),
    ]


def _nothing_shown(run: Run, scope: Scope) -> Obstacle:
    if run.kind == "served":
        message = f"Log {quoted(run.run)} has no impressions {scope.period}".rstrip() + "."
        return Obstacle(stops=EVERY_RULE, reason="there are no impressions", message=message)
    return Obstacle(
        stops=EVERY_RULE, reason="there are no lists", message=f"Run {quoted(run.run)} has no lists."
    )


def _missing_segments(
    store: Store, run: Run, scope: Scope, rules: pl.DataFrame, shown_in: list[str | None]
) -> Iterator[Obstacle]:
    """A market that dropped out of tonight's lists has no figures, and must not pass for lack of them."""
    missing = sorted({*scope.segments, *rules["segment"].drop_nulls()}.difference(shown_in))
    if not missing:
        return
    slots = "impressions" if run.kind == "served" else "lists"
    weightless = " Lists without traffic do not count." if weights.traffic(store, run) is not None else ""
    yield Obstacle(
        stops=pl.col("segment").is_in(missing),
        reason=f"the segment has no {slots}",
        message=f"Run {quoted(run.run)} has no {slots} in {counted(len(missing), 'segment')}: "
        f"{listed(missing)}.{weightless} Name the segments to check with --segment.",
    )


def _missing_days(run: Run, rules: pl.DataFrame, coverage: Coverage, most: float) -> Iterator[Obstacle]:
    def lacks_too_many(days: Days) -> bool:
        return days.missing_share > most + ROUNDING

    def in_words(days: Days) -> str:
        # The report quotes the first sentence alone, under a qualification that has named the days already.
        return (
            f"has impressions on {days.with_data:,} of the {counted(days.due, 'day')} "
            f"{'' if days.due == days.asked else 'so far '}of the period {days}. "
            f"It lacks {days.missing_in_words}. Load those days, choose the period with --since and "
            f"--until, or raise --max-missing-days from {most:g}."
        )

    if coverage.days and coverage.impressions and lacks_too_many(coverage.days):
        message = f"Log {quoted(run.run)} {in_words(coverage.days)}"
        yield Obstacle(stops=EVERY_RULE, reason="too many days have no impressions", message=message)
        return
    gappy = coverage.gaps_among(rules["segment"])
    if segments := [name for name, days in gappy.items() if lacks_too_many(days)]:
        first, *others = segments
        also = f" Too many days are also missing in {listed(others)}." if others else ""
        yield Obstacle(
            stops=pl.col("segment").is_in(segments),
            reason="too many days have no impressions in the segment",
            message=f"In segment {quoted(first)}, log {quoted(run.run)} {in_words(gappy[first])}{also}",
        )


def _missing_labels(store: Store, run: Run, groups: pl.DataFrame, most: float) -> Iterator[Obstacle]:
    if groups.is_empty():
        return
    worst = groups.sort("unknown_share", descending=True, maintain_order=True).row(0, named=True)
    try:
        audit.check_labelled(
            store,
            run,
            worst["scheme"],
            worst["unknown_share"],
            allow_unlabelled=False,
            most=most,
            way_out=f"label the items, or raise --max-unlabelled from {most:g}",
        )
    except InputError as error:
        where = "" if worst["segment"] is None else f"In segment {quoted(worst['segment'])}: "
        unlabelled = pl.col("unknown_share")
        yield Obstacle(
            stops=(unlabelled > most + ROUNDING) | (unlabelled >= 1),
            reason="too many slots have no label",
            message=where + error.reason,
        )


def _missing_targets(store: Store, run: Run, scope: Scope, rules: pl.DataFrame) -> Iterator[Obstacle]:
    """A built-in basis takes its targets from the items or the ratings, and there may be none."""
    has_gaps = pl.all_horizontal(
        pl.col(f"disparate_{measure}").is_finite().fill_null(False) for measure in scope.measures
    )
    blank = rules.filter(~has_gaps & (pl.col("unknown_share") < 1))
    if blank.is_empty():
        return
    if scope.policy.basis == "ratings" and run.run in split.outdated(store):
        reason = "the run is older than the split of the ratings"
        message = (
            f'Run {quoted(run.run)} was {split.OUTDATED}, and has no gaps on the basis "ratings". '
            "Make it again, or choose another basis."
        )
    else:
        segment, group = blank.select("segment", "group_name").row(0)
        where = "" if segment is None else f" in segment {quoted(segment)}"
        reason = "the basis counts no labelled item or rating there"
        message = (
            f"Run {quoted(run.run)} has no figure for {counted(blank.height, 'group')} "
            f"(first: {quoted(group)}{where}), since {reason}. Load those, or choose another basis."
        )
    yield Obstacle(stops=~has_gaps, reason=reason, message=message)


def _no_rules(scope: Scope, rules: pl.DataFrame) -> Iterator[Obstacle]:
    if rules.is_empty():
        where = f" in {listed(scope.segments)}" if scope.segments else ""
        message = f"Basis {quoted(scope.policy.basis)} has no rule to check{where}."
        yield Obstacle(stops=EVERY_RULE, reason="there is no rule to check", message=message)
