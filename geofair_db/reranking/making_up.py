"""Make up for a log: check the options, and shift a run's limits by what the log owes."""

import math
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any, Self

from geofair_db.errors import InputError
from geofair_db.metrics.periods import Period
from geofair_db.reranking import served_log, shifted_limits
from geofair_db.reranking.debts import RepaymentPlan
from geofair_db.reranking.preparing import Prepared
from geofair_db.store.store import Store
from geofair_db.text import quoted

# Make-up runs unattended, so by default no limit moves further than this share.
MAX_SHIFT = 0.1


@dataclass(frozen=True, kw_only=True)
class MakeUp:
    """What `--make-up` asks for: to repay a period of a log within the impressions that remain."""

    log: str
    period: Period
    remaining: float
    max_shift: float

    @classmethod
    def of(
        cls,
        log: str | None,
        *,
        remaining: float | None,
        since: date | str | None,
        surface: str | None,
        max_shift: float | None,
    ) -> Self | None:
        """Check the options of make-up. Return None if they name no log."""
        if log is None:
            if any(option is not None for option in (remaining, since, surface, max_shift)):
                raise InputError(
                    "--remaining, --since, --surface and --max-shift go with --make-up, which names the log."
                )
            return None
        if remaining is None or not _is_number(remaining) or not 1 <= remaining < math.inf:
            raise InputError(
                "--make-up needs --remaining: the number of impressions still to come, "
                "which must be 1 or more."
            )
        if max_shift is None:
            max_shift = MAX_SHIFT
        if not _is_number(max_shift) or not 0 <= max_shift <= 1:
            raise InputError(
                "--max-shift must be a share from 0 to 1, such as 0.1 for ten points, "
                f"not {quoted(max_shift)}."
            )
        period = Period.of(since, None, surface)
        return cls(log=log, period=period, remaining=float(remaining), max_shift=float(max_shift))

    @property
    def options(self) -> dict[str, Any]:
        """The options, as the new run stores them."""
        given = {
            "make_up": self.log,
            "remaining": self.remaining,
            "since": self.period.since,
            "surface": self.period.surface,
            "max_shift": self.max_shift,
        }
        return {name: value for name, value in given.items() if value is not None}

    def plan(self, store: Store, prepared: Prepared, *, allow_unlabelled: bool) -> RepaymentPlan:
        """Read the log, and work out how far each limit of a prepared run shifts."""
        limits = prepared.limits
        plain = prepared.pool.plain
        served = served_log.read(store, self.log, self.period, prepared, allow_unlabelled=allow_unlabelled)
        remaining_per_served = self.remaining / served.impressions if served.impressions else 0.0
        to_come = shifted_limits.still_to_come(limits, plain, served.tally, remaining_per_served)
        needed = shifted_limits.needed_shifts(limits, served.tally, to_come, served.checked)
        return RepaymentPlan(
            policy=prepared.policy,
            policy_limits=limits,
            served=served,
            to_come=to_come,
            needed_shifts=needed,
            shifts=shifted_limits.allowed_shifts(limits, plain, needed, self.max_shift),
            max_shift=self.max_shift,
        )


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
