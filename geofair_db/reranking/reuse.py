"""Apply the prices of an earlier run to new candidates, and refuse prices that no longer help."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.option_help import flag
from geofair_db.policies import grouping, policy_options, reranks
from geofair_db.reranking.preparing import Prepared
from geofair_db.reranking.sources import CandidateSource
from geofair_db.solver.limits import MET, SLOTS, Limits, Tally
from geofair_db.solver.repair import apply
from geofair_db.solver.solution import Solution
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import quoted

FIT_ANEW = "Fit new prices: leave out --prices-from."


@dataclass(frozen=True)
class SavedPrices:
    """A re-ranked run, how it was made, and its outcomes, which hold the prices."""

    run: Run
    record: reranks.RerankRecord
    outcomes: pl.DataFrame

    @classmethod
    def of(cls, store: Store, run: str) -> Self:
        return cls(*reranks.find(store, run))

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options that the prices were fitted with, and refuse any given one that differs."""
        policy = self.record.policy
        fitted_with = policy_options.asked_among(
            asdict(policy) | {"scheme": policy.schemes, "order": self.record.scored_by}
        )
        for name, value in given.items():
            in_stored_order = sorted(value) if isinstance(value, list) else value
            if in_stored_order != fitted_with.get(name):
                raise InputError(
                    f"{self._subject} were fitted with {flag(name)} {quoted(fitted_with.get(name))}, "
                    f"not {quoted(value)}. Leave the option out, or fit new prices."
                )
        # Scores that rise with rank need a decision today, whatever was right on another day.
        if self.record.scored_by == "score" and "order" not in given:
            del fitted_with["order"]
        return fitted_with

    def apply(self, source: CandidateSource, prepared: Prepared) -> Solution:
        """Return the lists that the prices give."""
        self._check_meaning(source, prepared)
        pool = prepared.pool
        limits = prepared.limits
        prices = np.nan_to_num(self._arrays(limits, "admit_price", "position_price"))
        # The terms for ties are the same for every group of a segment.
        tie_width, tie_slope = np.nan_to_num(self._arrays(limits, "tie_width", "tie_slope")).max(axis=2)
        pool.price_step = self.record.price_step
        pool.set_tie_terms(tie_width, tie_slope)
        solution = apply(pool, limits, prices, both_passes=prepared.policy.both_passes)

        fitted_on = self._arrays(limits, *(f"{measure}_before" for measure in prepared.policy.measures))
        plain_gap, priced_gap = _worst_gaps(limits, pool.plain, solution.lists.tally, fitted_on)
        if priced_gap > plain_gap + MET:
            raise InputError(
                f"{self._subject} would leave the lists {priced_gap:.4f} from their targets, worse than the "
                f"{plain_gap:.4f} of no repair. The scale of the scores may have changed. {FIT_ANEW}"
            )
        return solution

    @property
    def _subject(self) -> str:
        return f"The prices of {quoted(self.run.run)}"

    def _arrays(self, limits: Limits, *columns: str) -> np.ndarray:
        return grouping.as_arrays(self.outcomes, limits.segments, limits.groups, *columns)

    def _check_meaning(self, source: CandidateSource, prepared: Prepared) -> None:
        """Refuse scores or groups that are not of the kind that the prices were fitted on."""
        if prepared.scored_by != self.record.scored_by:
            raise InputError(f"{self._subject} are in units of score, and this run has no scores.")
        min_score = self.run.min_score
        if min_score is not None and source.has_score("<", min_score, protect_top=0):
            raise InputError(
                f"{self._subject} treat a score below {min_score!r} as masked, and this run has such scores. "
                "Load it with that number as --min-score."
            )
        countries = reranks.countries_of(source.store, prepared.limits.groups)
        for scheme in prepared.policy.schemes:
            if countries.get(scheme) != self.record.countries.get(scheme):
                raise InputError(
                    f"{self._subject} were fitted when the groups of scheme {quoted(scheme)} held other "
                    f"countries. {FIT_ANEW}"
                )


def _worst_gaps(limits: Limits, plain: Tally, priced: Tally, fitted_on: np.ndarray) -> tuple[float, float]:
    """Return how far the plain and the priced lists are from the targets: the mean of each segment's worst.

    Overshooting a floor or cap that the prices were fitted to reach counts as a gap too. `fitted_on`
    (measure, segment, group) holds the shares of the plain lists that they were fitted on.
    """
    measures = slice(len(fitted_on))
    low, high = limits.ranges[:, SLOTS]
    was_under = np.fmin.reduce(fitted_on) < low
    was_over = np.fmax.reduce(fitted_on) > high
    aim = np.select([was_under, was_over], [low, high], default=np.nan)
    overshoot = np.nan_to_num(np.abs(limits.shares(priced)[measures] - aim).min(axis=0))

    plain_gaps = np.abs(limits.gaps(plain)[measures]).max(axis=0)
    priced_gaps = np.maximum(np.abs(limits.gaps(priced)[measures]).max(axis=0), overshoot)
    slots = plain.totals[SLOTS]
    return (
        float(np.average(plain_gaps.max(axis=1), weights=slots)),
        float(np.average(priced_gaps.max(axis=1), weights=slots)),
    )
