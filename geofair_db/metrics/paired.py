"""Student's paired test, and Holm's correction for making several."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

# A difference this small, beside the largest value, comes from the order in which a sum was taken.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Paired:
    """The mean of some users' differences, and its standard error. One user alone gives none."""

    change: float
    error: float | None
    users: int

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray) -> "Paired":
        """Pair the values of one or more users, given in the same order.

        >>> Paired.of(np.array([0.0, 1.0]), np.array([1.0, 4.0]))
        Paired(change=2.0, error=1.0, users=2)
        """
        steps, users = after - before, len(after)
        steps[np.abs(steps) <= ROUNDING * np.abs(before).max()] = 0
        return cls(float(steps.mean()), float(steps.std(ddof=1) / users**0.5) if users > 1 else None, users)

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """Return the ends of the change's 95% confidence interval."""
        if self.error is None:
            return None, None
        reach = _student(self.users - 1) * self.error
        return self.change - reach, self.change + reach

    def p_value(self) -> float | None:
        """Return the two-sided p-value. If every difference is the same, it is 1 for none and else 0."""
        if not self.error:
            return None if self.error is None else float(self.change == 0)
        from scipy.special import stdtr

        return float(2 * stdtr(self.users - 1, -abs(self.change) / self.error))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Return the p-values adjusted by Holm's step-down method. A null is a test that was not made.

    >>> holm([0.04, None, 0.01, 0.03])
    [0.06, None, 0.03, 0.06]
    """
    made = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted, highest = list(p_values), 0.0
    for earlier, (p, place) in enumerate(made):
        adjusted[place] = highest = max(highest, min(1.0, (len(made) - earlier) * p))
    return adjusted


def _student(freedom: int) -> float:
    """Return the 97.5% point of Student's t."""
    if freedom >= 50:  # Abramowitz and Stegun's 26.7.5 is then right to six digits, and spares a slow import.
        z = NormalDist().inv_cdf(0.975)
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        )
        return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
