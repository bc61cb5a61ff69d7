"""Say where each group stands against its limits. docs/method.md defines the statuses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from geofair_db.solver import reasons
from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.limits import EXPOSURE, MET, ROUNDING, SLOTS, Limits, Tally
from geofair_db.solver.lists import ListConstraints

OUT_OF_REACH = "out_of_reach"
MISSED = "missed"


class StatusCase(NamedTuple):
    """Where a status applies, and why. `applies` and `reason` are segments x groups, or one value for all."""

    applies: Any
    status: str
    reason: Any = ""


def outcomes(
    limits: Limits,
    constraints: ListConstraints,
    plain: Tally,
    tally: Tally,
    shortfalls: Sequence[Shortfall],
    prices: dict[str, np.ndarray],
    *,
    both_passes: bool,
    precision: float = MET,
    miss_reason: str | None = None,
) -> pl.DataFrame:
    """Return one row per segment and group, with the columns of geofair_outcomes that `prices` lacks.

    An exact target is met within `precision`. `miss_reason` is the reason for any miss that has no proof.
    """
    before = limits.shares(plain)
    after = limits.shares(tally)
    target = _visibility_targets(limits, plain, shortfalls)
    proven = _proven_reasons(limits, constraints, tally, shortfalls, both_passes=both_passes)
    measures = [SLOTS, EXPOSURE] if both_passes else [SLOTS]
    cases = _cases(limits, plain, tally, measures, target, proven, precision, miss_reason)

    # The first case that applies decides.
    chosen = np.select([np.broadcast_to(case.applies, target.shape) for case in cases], range(len(cases)))
    status = [cases[number].status for number in chosen.ravel().tolist()]
    reason = np.choose(chosen, [np.asarray(case.reason, dtype=object) for case in cases])

    schemes, names = zip(*limits.groups * len(limits.segments), strict=True)
    figures = prices | {
        "target": target,
        "min_share": limits.min_share,
        "max_share": limits.max_share,
        "visibility_before": before[SLOTS],
        "visibility": after[SLOTS],
        "exposure_before": before[EXPOSURE],
        "exposure": after[EXPOSURE],
    }
    columns = [
        pl.Series("segment", [segment for segment in limits.segments for _ in limits.groups], pl.String),
        pl.Series("scheme", schemes, pl.String),
        pl.Series("group_name", names, pl.String),
    ]
    for name, values in figures.items():
        columns.append(pl.Series(name, np.broadcast_to(values, target.shape).ravel(), nan_to_null=True))
    columns.append(pl.Series("status", status))
    columns.append(pl.Series("reason", [text or None for text in reason.ravel().tolist()], pl.String))
    return pl.DataFrame(columns)


def sentences(outcomes: pl.DataFrame, most: int = 10) -> list[str]:
    """Return a sentence for each target that was not met, or for the first few of many."""
    labels = {OUT_OF_REACH: "Out of reach", MISSED: "Missed"}
    not_met = outcomes.filter(pl.col("status").is_in(list(labels)))
    several_schemes = outcomes["scheme"].n_unique() > 1
    lines = [
        reasons.miss_in_words(row, label=labels[row["status"]], name_scheme=several_schemes)
        for row in not_met.head(most).iter_rows(named=True)
    ]
    if not_met.height > most:
        lines.append(f"The same holds for {not_met.height - most:,} more.")
    return lines


def _visibility_targets(limits: Limits, plain: Tally, shortfalls: Sequence[Shortfall]) -> np.ndarray:
    """Return segments x groups: the allowed visibility nearest to the plain one, or what can be reached."""
    low, high = limits.ranges[:, SLOTS]
    target = np.where(limits.free, np.nan, np.clip(limits.shares(plain)[SLOTS], low, high))
    base = limits.base(plain)[SLOTS]
    for shortfall in shortfalls:
        if shortfall.measure == SLOTS:
            segment = shortfall.segment
            proof = shortfall.proof
            np.divide(proof.reached, base[segment], out=target[segment], where=proof.gave_way)
    return target


def _proven_reasons(
    limits: Limits,
    constraints: ListConstraints,
    tally: Tally,
    shortfalls: Sequence[Shortfall],
    *,
    both_passes: bool,
) -> np.ndarray:
    """Return segments x groups: the first proof that explains the group's miss, in words, or no text."""
    gaps = limits.gaps(tally)
    proven = np.full(limits.free.shape, "", dtype=object)
    for shortfall in shortfalls:
        segment = shortfall.segment
        proof = shortfall.proof
        misses_that_way = gaps[shortfall.measure, segment] * proof.weights < 0
        explained = proof.gave_way & misses_that_way & (proven[segment] == "")
        for is_under, on_that_side in ((True, proof.weights > 0), (False, proof.weights < 0)):
            proven[segment, explained & on_that_side] = reasons.proof_in_words(
                shortfall, limits, constraints, is_under=is_under, both_passes=both_passes
            )
    return proven


def _cases(
    limits: Limits,
    plain: Tally,
    tally: Tally,
    measures: list[int],
    target: np.ndarray,
    proven: np.ndarray,
    precision: float,
    miss_reason: str | None,
) -> list[StatusCase]:
    """Return the cases in the order in which they are tried. Every mask is segments x groups."""
    shares = limits.shares(tally)[measures]
    gaps = limits.gaps(tally)[measures]
    worst_gap = np.abs(gaps).max(axis=0)
    base = limits.base(plain)

    met = worst_gap <= np.where(limits.hard, ROUNDING, precision)
    met_with_tolerance = met & (limits.tolerance > 0)
    under = (shares < limits.min_share - ROUNDING).any(axis=0)
    over = (shares > limits.max_share + ROUNDING).any(axis=0)

    # Few users make coarse shares: an exact target may lie between two slots, which needs no proof.
    top_slot = 1 / np.maximum(base[EXPOSURE], 1)
    low, high = limits.ranges[:, SLOTS]
    between_slots = (high - low < 2 * top_slot) & (high > 0) & (worst_gap <= top_slot)
    within_a_slot = ~limits.hard & (worst_gap * base[SLOTS] <= 1)
    has_proof = (proven != "") & ~within_a_slot

    # In a closed scheme, a group is pushed over its target where another is proved to fall short.
    pushed_over = limits.closed & has_proof & (gaps.max(axis=0) == worst_gap)
    pushed_over &= (has_proof & ~pushed_over).any(axis=1, keepdims=True)
    on_new_target = np.abs(shares[SLOTS] - target) <= np.maximum(2 * precision, top_slot)

    slots_met = np.abs(gaps[SLOTS]) <= np.where(limits.hard, ROUNDING, np.maximum(precision, top_slot))
    has_no_share = np.isnan(limits.min_share + shares[SLOTS])
    return [
        StatusCase(limits.held, "held"),
        StatusCase(has_no_share, "no_target", "there is nothing to take a share of"),
        StatusCase(limits.free, "free"),
        StatusCase(met_with_tolerance & under, "met", reasons.tolerance_in_words(limits, is_under=True)),
        StatusCase(met_with_tolerance & over, "met", reasons.tolerance_in_words(limits, is_under=False)),
        StatusCase(met, "met"),
        StatusCase(
            pushed_over & on_new_target, "adjusted", "it takes up its part of what other groups fell short by"
        ),
        StatusCase(has_proof & ~pushed_over, OUT_OF_REACH, proven),
        StatusCase(between_slots, "nearest", "the target lies between two slots"),
        StatusCase(miss_reason is not None, MISSED, miss_reason),
        StatusCase(
            slots_met,
            MISSED,
            "its slots are on target, but no prices were found that order them to its exposure",
        ),
        StatusCase(True, MISSED, "no prices were found that come nearer, though other lists may"),
    ]
