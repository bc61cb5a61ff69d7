"""Fit prices on a sample of users, and correct them until the counts over all users are on target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from geofair_db.rerank.fit import Fit, fit
from geofair_db.rerank.outcome import OUT_OF_REACH, as_rows, gaps
from geofair_db.rerank.policy import Policy
from geofair_db.rerank.stage import Stage

MOST_ROUNDS = 8
# A share within rounding of a limit is on it, as in the views.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Trial:
    """Prices by segment and group, each segment's tie width, and the share by which each target gave way."""

    admit: np.ndarray
    position: np.ndarray
    tie_width: np.ndarray
    gave_way: np.ndarray

    @classmethod
    def of(cls, stage: Stage, found: Fit) -> Self:
        """Return what a fit on the sample proposes."""
        admit, position = stage.market.stored(found.admit), stage.market.stored(found.position)
        return cls(
            admit, position, stage.tie_width[:, None].copy(), found.shortfall / stage.totals[0][:, None]
        )

    def keeping(self, segments: np.ndarray, other: Self) -> Self:
        """Return this trial with the other's prices for some segments. No segment affects another."""
        mixed = {
            name: np.where(segments[:, None], kept, getattr(self, name)) for name, kept in vars(other).items()
        }
        return replace(self, **mixed)


@dataclass(frozen=True)
class Counts:
    """Each segment and group's amount, and each segment's total. The first axis is slots, then exposure."""

    amounts: np.ndarray
    totals: np.ndarray

    @property
    def parts(self) -> np.ndarray:
        return self.amounts / self.totals[:, :, None]

    def shares(self, policy: Policy) -> np.ndarray:
        """Return visibility and exposure as the views give them."""
        base = np.array([policy.base(*pair) for pair in zip(self.amounts, self.totals, strict=True)])
        return self.amounts / np.where(base > 1e-6, base, np.nan)

    def limits(self, policy: Policy) -> np.ndarray:
        """Return the low and the high limits as parts of the totals, if these are the plain lists' counts."""
        limits = [policy.limits(self.amounts[kind], self.totals[kind], kind) for kind in (0, 1)]
        return np.array(limits).swapaxes(0, 1) / self.totals[:, :, None]


@dataclass(frozen=True)
class Corrected:
    """The last trial that was counted, its counts, and whether every segment came to rest."""

    trial: Trial
    counts: Counts
    settled: bool


def correct(
    stage: Stage, found: Fit, plain: Counts, count: Callable[[Trial], Counts], precision: float
) -> Corrected:
    """Shift the sample's aim by what it got wrong about all users, and fit again, until little is wrong."""
    policy, kinds = stage.policy, 1 + stage.policy.both_passes
    sample = Counts(np.array(stage.plain), np.array(stage.totals))
    (low, high), (sample_low, sample_high) = plain.limits(policy), sample.limits(policy)
    partial = (plain.totals[0] > sample.totals[0] + 0.5)[:, None]
    firm = _firm(policy)
    margin = np.where(firm & partial, precision / 2, 0) + 0 * low

    def shift(seen: np.ndarray, true: np.ndarray) -> np.ndarray:
        at_floor = np.abs(true - low) <= np.abs(true - high)
        inside = np.minimum(margin, (high - low) / 2)
        limit = np.where(at_floor, low - sample_low + inside, high - sample_high - inside)
        return np.where(partial, seen - true + limit, 0)

    aim, best, least = shift(sample.parts, plain.parts), None, np.full(len(policy.segments), np.inf)
    stride = np.ones(len(least))
    for _ in range(MOST_ROUNDS):
        if aim.any():
            found = fit(stage, replace(policy, correction=(aim[0], aim[1])), start=found)
        trial = Trial.of(stage, found)
        trial = trial if best is None else trial.keeping(least <= 1, best)
        counts = count(trial)
        seen = Counts(np.array(stage.tallies(found.lists)), sample.totals).parts
        gap = _gaps(policy, plain, counts)
        drift = np.abs(shift(seen, counts.parts) - aim)
        # A target that gave way can come no nearer than where the sample put it.
        yielded = np.abs(trial.gave_way) > margin[0]
        broken = firm & ~yielded & (np.abs(gap) > ROUNDING)
        # Going further inside a range than it asks breaks no rule, and only costs score.
        waste = np.where(firm & ((trial.admit != 0) | (trial.position != 0)), drift / 3, 0)
        miss = np.where(yielded, np.minimum(drift, np.abs(gap)), np.maximum(np.abs(gap), waste)) / precision
        miss = np.where(partial & ~policy.free, miss + 1e3 * broken, 0)[:kinds].max(axis=(0, 2))
        better = (miss < least) | (least <= 1)
        best = trial if best is None else trial.keeping(~better, best)
        least = np.where(least <= 1, least, np.minimum(least, miss))
        if (least <= 1).all():
            break
        margin = np.where(broken & (np.abs(gap) < 4 * margin), 2 * margin, margin)
        # A step that made things worse is followed by shorter ones.
        stride = np.where(better, stride, stride / 2)
        aim = aim + np.where(least <= 1, 0, stride)[:, None] * (shift(seen, counts.parts) - aim)
    assert best is not None
    return Corrected(best, counts if better.all() else count(best), bool((least <= 1).all()))


def outcomes(policy: Policy, plain: Counts, found: Corrected, precision: float) -> pl.DataFrame:
    """Return one row per segment and group, with the shares over all users, like the view rerank_outcomes."""
    before, after, trial = plain.shares(policy), found.counts.shares(policy), found.trial
    gap = np.abs(_gaps(policy, plain, found.counts)[: 1 + policy.both_passes]).max(axis=0)
    one_slot = 1 / np.maximum(policy.base(plain.amounts[1], plain.totals[1]), 1)
    low, high = policy.shares
    anchored = (
        (trial.gave_way < 0) & (low == high) & (trial.gave_way > 0).any(axis=1, keepdims=True) & (high > 0)
    )
    cases = [
        (np.arange(len(policy.groups)) == len(policy.groups) - 1, "held", None),
        (np.isnan(policy.min_share + after[0]), "no_target", "there is nothing to take a share of"),
        (policy.free, "free", None),
        (gap <= np.where(_firm(policy), ROUNDING, precision), "met", None),
        (
            (high - low < 2 * one_slot) & (high > 0) & (gap <= one_slot),
            "nearest",
            "the target lies between two slots",
        ),
        (anchored, "adjusted", "it takes up its part of what other groups fell short by"),
        (trial.gave_way != 0, OUT_OF_REACH, "the candidates and any guard rails allow no nearer share"),
        (True, "missed", "the corrections to the sample did not settle"),
    ]
    case = np.select([np.broadcast_to(test, gap.shape) for test, _, _ in cases], range(len(cases))).ravel()
    status, reason = np.array([(name, why or "") for _, name, why in cases])[case].T
    prices = {"admit_price": trial.admit, "position_price": trial.position}
    return as_rows(policy, prices, before, after, status, reason)


def _firm(policy: Policy) -> np.ndarray:
    """Mark the floors, caps and bans, which must hold to the letter."""
    low, high = policy.shares
    named = np.arange(len(policy.groups)) < len(policy.groups) - 1
    return named & ~policy.free & ((low < high) | ((high == 0) & policy.of_all_slots))


def _gaps(policy: Policy, plain: Counts, counts: Counts) -> np.ndarray:
    """Return the distance from each share to its range. That of `unknown` is the share that it had."""
    shares = counts.shares(policy)
    gap = gaps(shares, *policy.shares)
    gap[:, :, -1] = (shares - plain.shares(policy))[:, :, -1]
    return gap
