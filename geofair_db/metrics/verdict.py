"""The one verdict on a run, which the gate, the report and make-up all read.

The rows are built from the policy, and the figures are then joined to them. So a missing figure cannot remove
a rule: it leaves the rule `not checked`.
"""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import coverage as coverages
from geofair_db.metrics import figures, obstacles, rules
from geofair_db.metrics.coverage import Coverage
from geofair_db.metrics.days import Days
from geofair_db.metrics.obstacles import Obstacle
from geofair_db.metrics.rules import KEY
from geofair_db.metrics.scope import MEASURES, Scope
from geofair_db.solver import limits
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted

Status = Literal["met", "met within the tolerance", "not met", "not checked"]
MET: Status = "met"
TOLERATED: Status = "met within the tolerance"
NOT_MET: Status = "not met"
NOT_CHECKED: Status = "not checked"
WORST_FIRST = (NOT_CHECKED, NOT_MET, TOLERATED, MET)

MAX_UNLABELLED = 0.1
MAX_MISSING_DAYS = 0.1

OTHER_SCHEME = "its scheme is outside this check"
OTHER_SEGMENT = "its segment is outside this check"
NO_USERS = "its segment has no users"
FIGURES = ("visibility", "disparate_visibility", "exposure", "disparate_exposure", "unknown_share")
MARGINS = ("visibility_margin", "exposure_margin")


@dataclass(frozen=True, kw_only=True, eq=False)
class PolicyVerdict:
    """Where a run stands against every rule of a policy, and how much of the run that rests on.

    `rules` has a row for each rule of the whole policy in each segment where it applies:

    - segment (null for all users), scheme, group_name, min_share and max_share say what the rule is.
    - covered is false if the check was narrowed to other rules.
    - The `FIGURES` are null where there are none, and gap is the larger of the checked gaps, with its sign.
    - tolerance is the gap that the rule is allowed, status is a `Status`, and reason explains any but `met`.
    - If margins were asked for, the `MARGINS` follow, and within_chance says whether they span every gap.
      A log with clicks then has click_share too.
    """

    run: Run
    scope: Scope
    rules: pl.DataFrame
    # The figures of every group in the scope, also of those without a rule.
    groups: pl.DataFrame
    coverage: Coverage
    # Why covered rules are not checked, in sentences with a way out.
    obstacles: tuple[str, ...]

    @property
    def covered(self) -> pl.DataFrame:
        """The rules that the check was asked about."""
        return self.rules.filter("covered")

    @property
    def status(self) -> Status:
        """The worst status of a covered rule. It speaks for the policy unless the check is `narrowed`."""
        if self.obstacles:
            return NOT_CHECKED
        found = set(self.covered["status"])
        return next(status for status in WORST_FIRST if status in found)

    @property
    def passed(self) -> bool:
        return self.status in (MET, TOLERATED)

    @property
    def narrowed(self) -> bool:
        """Whether the check leaves out some rules, or one of the two measures."""
        return self.covered.height < self.rules.height or self.scope.measures != MEASURES

    @property
    def segments_with_gaps(self) -> dict[str, Days]:
        """The segments with a covered rule that lack more days than the log as a whole does."""
        return self.coverage.gaps_among(self.covered["segment"])

    @property
    def absent_segments(self) -> list[str]:
        """The segments of which a check of all users together has seen nothing.

        They have no rule of their own to leave unchecked, but the shares are of the other segments alone.
        """
        return [] if self.scope.policy.per_segment else self.coverage.absent

    @property
    def partial(self) -> bool:
        """Whether a rule, a measure, a segment or a day that is due is left out."""
        lacks_days = self.coverage.days is not None and self.coverage.days.missing > 0
        return self.narrowed or lacks_days or bool(self.segments_with_gaps or self.absent_segments)

    @property
    def qualifications(self) -> list[str]:
        """Sentences on all that was asked for, or belongs to the policy, and that the verdict leaves out."""
        return [*self._narrowing(), *self._absent_segments(), *self._incomplete_period()]

    def _narrowing(self) -> list[str]:
        if not self.narrowed:
            return []
        covers = f"This check covers {self.covered.height:,} of the {counted(self.rules.height, 'rule')}"
        if self.scope.measures != MEASURES:
            covers += f", in {self.scope.measures[0]} only"
        left_out = []
        for reason, column, remark in (
            (OTHER_SCHEME, "scheme", ""),
            (OTHER_SEGMENT, "segment", ""),
            (NO_USERS, "segment", " (no users)"),
        ):
            if names := sorted(set(self.rules.filter(reason=reason)[column])):
                noun = column if len(names) == 1 else f"{column}s"
                left_out.append(f"{noun} {listed(names)}{remark}")
        return [f"{covers}, and leaves out {', and '.join(left_out)}." if left_out else f"{covers}."]

    def _absent_segments(self) -> list[str]:
        absent = self.absent_segments
        if not absent:
            return []
        slots = "impressions" if self.run.kind == "served" else "lists"
        return [f"There are no {slots} in {counted(len(absent), 'segment')}: {listed(absent)}."]

    def _incomplete_period(self) -> list[str]:
        days = self.coverage.days
        if days is None:
            return []
        sentences = []
        if not self.coverage.ended:
            sentences.append(
                f"The period has not ended: {days.with_data:,} of {counted(days.asked, 'day')} so far."
            )
        if days.missing:
            sentences.append(f"The log lacks {days.missing_in_words}.")
        gappy = list(self.segments_with_gaps.items())
        if gappy:
            name, own_days = gappy[0]
            sentences.append(f"Segment {quoted(name)} lacks {own_days.missing_in_words}.")
        if len(gappy) > 1:
            sentences.append(f"Days are also missing in {listed([name for name, _ in gappy[1:]])}.")
        return sentences


def judge(
    store: Store,
    run: Run,
    scope: Scope,
    *,
    tolerance: float | None,
    max_missing_days: float = MAX_MISSING_DAYS,
    max_unlabelled: float = MAX_UNLABELLED,
    margins: bool = False,
) -> PolicyVerdict:
    """Judge a run, or a period of a log. What cannot be checked is reported, and does not raise.

    A `tolerance` holds for every rule. Without one it is that of the run's repair, or else 0, and an exact
    target may also be missed by what whole slots cannot resolve. `margins` take several times as long.
    """
    if tolerance is not None:
        check_share("--tolerance", tolerance)
    check_share("--max-missing-days", max_missing_days)
    check_share("--max-unlabelled", max_unlabelled)

    coverage = coverages.read(store, run, scope)
    groups = _read_figures(store, run, scope, margins=margins)
    table = rules.of_policy(store, scope, coverage.segments)
    table = table.with_columns(left_out=_why_left_out(scope, coverage))
    table = table.with_columns(covered=pl.col("left_out").is_null())
    table = _with_figures(table, groups, scope)
    if tolerance is None:
        table = _with_usual_tolerance(store, run, scope, table)
    else:
        table = table.with_columns(tolerance=pl.lit(tolerance, pl.Float64))

    in_the_way = obstacles.find(
        store,
        run,
        scope,
        table.filter("covered"),
        groups,
        coverage,
        max_missing_days=max_missing_days,
        max_unlabelled=max_unlabelled,
    )
    table = _with_statuses(table, in_the_way)
    if margins:
        table = table.with_columns(within_chance=_within_chance(scope))
    return PolicyVerdict(
        run=run,
        scope=scope,
        rules=table,
        groups=groups,
        coverage=coverage,
        obstacles=tuple(obstacle.message for obstacle in in_the_way),
    )


def check_share(option: str, share: float) -> None:
    """Refuse a limit that is no share, since it could not fail or could not pass."""
    if isinstance(share, bool | str) or share is None or not 0 <= share <= 1:
        raise InputError(
            f"{option} must be a number from 0 to 1, such as 0.01 for one point, not {quoted(share)}."
        )


def _read_figures(store: Store, run: Run, scope: Scope, *, margins: bool) -> pl.DataFrame:
    policy = scope.policy
    rows = figures.disparity(
        store,
        [run],
        schemes=policy.schemes,
        basis=policy.basis,
        per_segment=policy.per_segment,
        period=scope.period,
        margins=margins,
    )
    if not policy.per_segment:
        rows = rows.with_columns(segment=pl.lit(None, pl.String))
    if scope.segments:
        rows = rows.filter(pl.col("segment").is_in(scope.segments))
    details = [name for name in (*MARGINS, "click_share") if margins and name in rows]
    return rows.select(*KEY, "min_share", "max_share", *FIGURES, *details).sort(KEY)


def _why_left_out(scope: Scope, coverage: Coverage) -> pl.Expr:
    """Return why the check does not cover a rule, or null if it does."""
    segment = pl.col("segment")
    reason = pl.when(~pl.col("scheme").is_in(scope.policy.schemes)).then(pl.lit(OTHER_SCHEME))
    if scope.segments:
        return reason.when(~segment.is_in(scope.segments)).then(pl.lit(OTHER_SEGMENT))
    # Targets may be loaded for a market ahead of its users. There is nobody there to make a list for.
    return reason.when(segment.is_not_null() & ~segment.is_in(coverage.segments)).then(pl.lit(NO_USERS))


def _with_figures(table: pl.DataFrame, groups: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    """Join each rule's figures, and add its larger gap. A built-in basis has its limits among the figures."""
    if scope.policy.basis in BUILT_IN_BASES:
        table = table.drop("min_share", "max_share")
    else:
        groups = groups.drop("min_share", "max_share")
    table = table.join(groups, on=KEY, how="left", nulls_equal=True, maintain_order="left")
    first_gap = pl.col(f"disparate_{scope.measures[0]}")
    last_gap = pl.col(f"disparate_{scope.measures[-1]}")
    return table.with_columns(
        gap=pl.when(first_gap.abs() > last_gap.abs()).then(first_gap).otherwise(last_gap)
    )


def _with_usual_tolerance(store: Store, run: Run, scope: Scope, table: pl.DataFrame) -> pl.DataFrame:
    """Allow what `rerank` allows: the run's tolerance and, for an exact target, 0.0001 or one top slot."""
    policy = scope.policy
    is_exact = (pl.col("min_share") == pl.col("max_share")) & (pl.col("max_share") > 0)
    if run.kind == "reranked" and table.select(is_exact.any()).item():
        shown = figures.served(
            store, run, scope.period, schemes=policy.schemes, per_segment=policy.per_segment
        )
        whole = "labelled_exposure" if policy.basis in BUILT_IN_BASES else "all_exposure"
        slots = shown.select(*KEY, top_slot=float(policy.weights[0]) / pl.col(whole))
        table = table.join(slots, on=KEY, how="left", nulls_equal=True, maintain_order="left")
    else:
        table = table.with_columns(top_slot=0.0)
    for_exact = pl.max_horizontal("top_slot", limits.MET, policy.tolerance)
    tolerance = pl.when(is_exact).then(for_exact).otherwise(float(policy.tolerance))
    return table.with_columns(tolerance=tolerance).drop("top_slot")


def _with_statuses(table: pl.DataFrame, in_the_way: list[Obstacle]) -> pl.DataFrame:
    why_not_checked = pl.coalesce(
        "left_out",
        *(pl.when(obstacle.stops).then(pl.lit(obstacle.reason)) for obstacle in in_the_way),
    )
    gap = pl.col("gap")
    # A null gap is not within anything, so it could only ever fall through to NOT_MET.
    status = (
        pl.when(why_not_checked.is_not_null())
        .then(pl.lit(NOT_CHECKED))
        .when(gap.abs() <= limits.ROUNDING)
        .then(pl.lit(MET))
        .when(gap.abs() <= pl.col("tolerance") + limits.ROUNDING)
        .then(pl.lit(TOLERATED))
        .otherwise(pl.lit(NOT_MET))
    )
    is_exact = pl.col("min_share") == pl.col("max_share")
    side = (
        pl.when(gap < -limits.ROUNDING)
        .then(pl.when(is_exact).then(pl.lit("under its target")).otherwise(pl.lit("under its floor")))
        .when(gap > limits.ROUNDING)
        .then(pl.when(is_exact).then(pl.lit("over its target")).otherwise(pl.lit("over its cap")))
    )
    return table.with_columns(status=status, reason=pl.coalesce(why_not_checked, side)).drop("left_out")


def _within_chance(scope: Scope) -> pl.Expr:
    """True if each checked gap is within its 95% margin, false if one is not, and null without margins."""
    return pl.all_horizontal(
        pl.col(f"disparate_{measure}").abs() <= pl.col(f"{measure}_margin") for measure in scope.measures
    )
