"""Student's paired test, and Holm's correction for making several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A difference this small, beside the largest value, comes from the order in which a sum was taken.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Paired:
    """The mean of some users' differences, and its standard error. One user alone gives none.

    SciPy is imported only where it is used, so that commands which make no test start sooner.
    """

    change: float
    error: float | None
    users: int

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray) -> "Paired":
        """Pair the values of one or more users, given in the same order.

        >>> Paired.of(np.array([0.0, 1.0]), np.array([1.0, 4.0]))
        Paired(change=2.0, error=1.0, users=2)
        """
        users = len(after)
        differences = after - before
        differences[np.abs(differences) <= ROUNDING * np.abs(before).max()] = 0
        error = float(differences.std(ddof=1) / users**0.5) if users > 1 else None
        return cls(float(differences.mean()), error, users)

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """Return the ends of the change's 95% confidence interval."""
        if self.error is None:
            return None, None
        from scipy.special import stdtrit  # The quantile function of Student's t.

        margin = float(stdtrit(self.users - 1, 0.975)) * self.error
        return self.change - margin, self.change + margin

    def p_value(self) -> float | None:
        """Return the two-sided p-value. If every difference is the same, it is 1 for none and else 0."""
        if self.error is None:
            return None
        if self.error == 0:
            return 1.0 if self.change == 0 else 0.0
        from scipy.special import stdtr  # The distribution function of Student's t.

        return float(2 * stdtr(self.users - 1, -abs(self.change) / self.error))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Return the p-values adjusted by Holm's step-down method. A null is a test that was not made.

    Of n tests, the smallest p-value is multiplied by n, the next by n - 1, and so on. None may then lie
    below an earlier one, or above 1.

    >>> holm([0.04, None, 0.01, 0.03])
    [0.06, None, 0.03, 0.06]
    """
    smallest_first = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted = list(p_values)
    highest = 0.0
    for earlier, (p, index) in enumerate(smallest_first):
        remaining = len(smallest_first) - earlier
        highest = max(highest, min(1.0, remaining * p))
        adjusted[index] = highest
    return adjusted
