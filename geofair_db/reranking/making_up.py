"""Read what a log has served, and say what a re-rank must make up for."""

import math
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import figures
from geofair_db.metrics.periods import Period
from geofair_db.policies import grouping
from geofair_db.policies.policy import Policy
from geofair_db.reranking import shifted_limits
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.limits import MET, ROUNDING, Limits, Tally
from geofair_db.store import runs
from geofair_db.store.store import Store
from geofair_db.text import quoted

MEASURES = ("visibility", "exposure")


@dataclass(frozen=True)
class Debt:
    """A period of a log, and the impressions that remain to repay its shortfall."""

    log: str
    remaining: float
    period: Period

    @classmethod
    def of(
        cls,
        log: str | None,
        remaining: float | None,
        since: date | str | None,
        surface: str | None,
        *,
        fitting: bool,
    ) -> Self | None:
        """Return what these options ask to make up for, if anything."""
        if log is None:
            if (remaining, since, surface) != (None, None, None):
                raise InputError("--remaining, --since and --surface go with --make-up, which names the log.")
            return None
        if not fitting:
            raise InputError("--make-up fits new prices, and --prices-from does not. Leave one out.")
        if (
            isinstance(remaining, bool)
            or not isinstance(remaining, Real)
            or not 1 <= float(remaining) < math.inf
        ):
            raise InputError("--make-up needs --remaining: the number of impressions still to come, from 1.")
        return cls(log, float(remaining), Period.of(since, None, surface))

    @property
    def options(self) -> dict[str, Any]:
        given = {
            "make_up": self.log,
            "remaining": self.remaining,
            "since": self.period.since,
            "surface": self.period.surface,
        }
        return {name: value for name, value in given.items() if value is not None}

    def limits(self, store: Store, ready: Prepared) -> tuple[Limits, pl.DataFrame]:
        """Return the shifted limits, and a row for each limit that the log is short of or past.

        A period with no impressions yet, as on its first day, owes nothing.
        """
        log, limits, policy = runs.find(store, self.log, allow_log=True), ready.limits, ready.policy
        if log.kind != "served":
            raise InputError(f"--make-up names a log from load-log, and run {quoted(self.log)} is none.")
        if log.rank_weights != policy.rank_weights:
            raise InputError(
                f"Log {quoted(self.log)} has the rank weights {quoted(log.rank_weights)}, and the candidates "
                f"{quoted(policy.rank_weights)}. Load both with the same, so that their exposure adds up."
            )
        rows = figures.served(store, log, self.period, schemes=policy.schemes, per_segment=policy.per_segment)
        if lacking := sorted(set(rows["segment"]) - set(limits.segments) - {"unassigned"}):
            raise InputError(
                f"Log {quoted(self.log)} has impressions in segment {quoted(lacking[0])}, and run "
                f"{quoted(ready.parent.run)} has no user there. Load candidates for every segment."
            )
        served = grouping.as_tally(policy, rows, limits.segments, limits.groups)
        everywhere = rows.unique("segment")["all_slots"].sum() or 1
        needed = shifted_limits.needed(limits, ready.pool.plain, served, self.remaining / float(everywhere))
        return shifted_limits.making_up(limits, needed), _owed(limits, served, needed)


def _owed(limits: Limits, served: Tally, needed: np.ndarray) -> pl.DataFrame:
    gaps, shares = limits.gaps(served), limits.shares(served)
    kind, segment, group = spots = np.nonzero(np.abs(gaps) > ROUNDING)
    return pl.DataFrame(
        {
            "segment": pl.Series(limits.segments, dtype=pl.String).gather(segment),
            **pl.DataFrame(limits.groups, ["scheme", "group_name"], orient="row")[group].to_dict(),
            "measure": pl.Series(MEASURES).gather(kind),
            "served": shares[spots],
            "limit": (shares - gaps)[spots],
            "needed": np.where(gaps < 0, *needed)[spots],
        }
    ).sort(-(pl.col("served") - pl.col("limit")).abs(), maintain_order=True)


def with_verdicts(owed: pl.DataFrame, outcomes: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Add the share that the new lists have, and whether it repays the debt in time."""
    keys = ["segment", "scheme", "group_name"]
    rows = owed.join(
        outcomes.select(*keys, *MEASURES, "status"), on=keys, nulls_equal=True, maintain_order="left"
    )
    reached = pl.when(pl.col("measure") == "visibility").then("visibility").otherwise("exposure")
    surplus = (reached - pl.col("needed")) * (pl.col("limit") - pl.col("served")).sign()
    coarse = (pl.col("status") == "nearest") & pl.col("needed").is_between(0, 1)
    rows = rows.filter((pl.col("measure") == "visibility") | policy.both_passes)
    return rows.select(*owed.columns, reached=reached, in_time=(surplus >= -MET) | coarse)
