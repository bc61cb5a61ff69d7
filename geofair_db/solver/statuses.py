"""Say where each group stands against its limits, and why."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.limits import EXPOSURE, MET, ROUNDING, SLOTS, Limits, Tally
from geofair_db.solver.lists import ListConstraints
from geofair_db.text import quoted

OUT_OF_REACH, MISSED = "out_of_reach", "missed"
MOST_NAMED = 5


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
    before, after, measures = limits.shares(plain), limits.shares(tally), slice(1 + both_passes)
    (low, high), gaps = limits.ranges, limits.gaps(tally)[measures]
    target = np.where(limits.free, np.nan, np.clip(before[SLOTS], low[SLOTS], high[SLOTS]))
    proven, base = np.full(target.shape, "", dtype=object), limits.base(plain)
    for each in shortfalls:
        proof, row = each.proof, each.segment
        if each.measure == SLOTS:
            np.divide(proof.reached, base[SLOTS, row], out=target[row], where=proof.gave_way)
        failed = proof.gave_way & (gaps[each.measure, row] * proof.weights < 0) & (proven[row] == "")
        for sign in (1, -1):
            proven[row, failed & (sign * proof.weights > 0)] = _why(
                each, sign, limits, constraints, both_passes
            )

    # Few users make coarse shares: an exact target may lie between two slots.
    one_slot, gap = 1 / np.maximum(base[EXPOSURE], 1), np.abs(gaps).max(axis=0)
    proven[~limits.hard & (gap * base[SLOTS] <= 1)] = ""
    met = gap <= np.where(limits.hard, ROUNDING, precision)
    narrow = (high[SLOTS] - low[SLOTS] < 2 * one_slot) & (high[SLOTS] > 0)
    takes_up = limits.closed & (proven != "") & (gaps.max(axis=0) == gap)
    takes_up &= ((proven != "") & ~takes_up).any(axis=1, keepdims=True)
    on_aim = np.abs(after[SLOTS] - target) <= np.maximum(2 * precision, one_slot)
    slots_hold = np.abs(gaps[SLOTS]) <= np.where(limits.hard, ROUNDING, np.maximum(precision, one_slot))
    under, over = (
        (after[measures] < limits.min_share - ROUNDING).any(axis=0),
        (after[measures] > limits.max_share + ROUNDING).any(axis=0),
    )
    within = (
        f", within the tolerance of {100 * limits.tolerance:g} point{'' if limits.tolerance == 0.01 else 's'}"
    )
    exact = limits.min_share == limits.max_share
    cases = [
        (limits.held, "held", ""),
        (np.isnan(limits.min_share + after[SLOTS]), "no_target", "there is nothing to take a share of"),
        (limits.free, "free", ""),
        (
            met & under & (limits.tolerance > 0),
            "met",
            np.where(exact, "under its target" + within, "under its floor" + within),
        ),
        (
            met & over & (limits.tolerance > 0),
            "met",
            np.where(exact, "over its target" + within, "over its cap" + within),
        ),
        (met, "met", ""),
        (takes_up & on_aim, "adjusted", "it takes up its part of what other groups fell short by"),
        ((proven != "") & ~takes_up, OUT_OF_REACH, proven),
        (narrow & (gap <= one_slot), "nearest", "the target lies between two slots"),
        (miss_reason is not None, MISSED, miss_reason),
        (
            slots_hold,
            MISSED,
            "its slots are on target, but no prices were found that order them to its exposure",
        ),
        (True, MISSED, "no prices were found that come nearer, though other lists may"),
    ]
    case = np.select([np.broadcast_to(test, gap.shape) for test, _, _ in cases], range(len(cases)))
    reason = np.choose(case, [np.asarray(why, dtype=object) for _, _, why in cases])
    figures = prices | {
        "target": target,
        "min_share": limits.min_share,
        "max_share": limits.max_share,
        "visibility_before": before[SLOTS],
        "visibility": after[SLOTS],
        "exposure_before": before[EXPOSURE],
        "exposure": after[EXPOSURE],
    }
    schemes, names = zip(*limits.groups * len(limits.segments), strict=True)
    texts = {
        "segment": [name for name in limits.segments for _ in limits.groups],
        "scheme": schemes,
        "group_name": names,
    }
    return pl.DataFrame(
        [
            *(pl.Series(name, each, pl.String) for name, each in texts.items()),
            *(
                pl.Series(name, np.broadcast_to(each, gap.shape).ravel(), nan_to_null=True)
                for name, each in figures.items()
            ),
            pl.Series("status", [cases[number][1] for number in case.ravel().tolist()]),
            pl.Series("reason", [text or None for text in reason.ravel().tolist()], pl.String),
        ]
    )


def _why(
    shortfall: Shortfall, sign: int, limits: Limits, constraints: ListConstraints, both_passes: bool
) -> str:
    """Put a proof into words, for a group that it holds under its limit (`sign` 1) or over it."""
    proof = shortfall.proof
    if proof.absent:
        return "no user has a candidate from it"
    cause = (
        "the guard rails and the candidates" if constraints.newcomers < constraints.k else "the candidates"
    )
    # In a closed scheme every group bears on every other, which explains nothing.
    involved = (proof.weights != 0) & ~limits.held
    alone = limits.closed[shortfall.segment, involved].all() and len(set(limits.scheme[involved])) == 1
    names = [limits.name(group) for group in np.flatnonzero(involved & (not alone)).tolist()]
    unlabelled = (proof.weights[limits.held] != 0).any() and (limits.of_all_slots or not alone)
    if len(names) > 1:
        who = ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (
            len(names) > MOST_NAMED
        )
        since = "unlabelled items keep their slots, and " * bool(unlabelled)
        return f"the rules for {who} collide: {since}{cause} cannot meet them together"
    if shortfall.measure == EXPOSURE:
        return f"{cause} allow no {'more' if sign > 0 else 'less'} exposure"
    since, then = (
        "unlabelled items keep their slots, and " * bool(unlabelled),
        ", and pass 2 aims at the same share" * both_passes,
    )
    return f"{since}{cause} allow no {'more' if sign > 0 else 'fewer'} slots{then}"


def sentences(outcomes: pl.DataFrame, most: int = 10) -> list[str]:
    """Return a sentence for each target that was not met, or for the first few of many."""
    missed, several = (
        outcomes.filter(pl.col("status").is_in([OUT_OF_REACH, MISSED])),
        outcomes["scheme"].n_unique() > 1,
    )
    lines = []
    for row in missed.head(most).iter_rows(named=True):
        low, high = row["min_share"], row["max_share"]
        lines.append(
            f"{'Out of reach' if row['status'] == OUT_OF_REACH else 'Missed'}: {quoted(row['group_name'])}"
            + (f" of scheme {quoted(row['scheme'])}" if several else "")
            + ("" if row["segment"] is None else f" in segment {quoted(row['segment'])}")
            + f" has visibility {row['visibility']:.4f} and exposure {row['exposure']:.4f} for a target of "
            + (f"{low:.4f}" if low == high else f"{low:.4f} to {high:.4f}")
            + f": {row['reason']}."
        )
    if missed.height > most:
        lines.append(f"The same holds for {missed.height - most:,} more.")
    return lines
