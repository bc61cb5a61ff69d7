"""Judge whether prices that were fitted on other candidates still help."""

import numpy as np

from geofair_db.solver.limits import SLOTS, Limits, Tally


def distances(limits: Limits, plain: Tally, priced: Tally, fitted_on: np.ndarray) -> tuple[float, float]:
    """Return how far the plain and the priced lists are from the targets: the mean of each segment's worst.

    Going past a floor or cap that the prices were fitted to reach counts too. `fitted_on` holds the shares of
    the plain lists that they were fitted on, for each kind that counts.
    """
    kinds, (low, high) = slice(len(fitted_on)), (end[SLOTS] for end in limits.ranges)
    limit = np.where(
        np.fmin.reduce(fitted_on) < low, low, np.where(np.fmax.reduce(fitted_on) > high, high, np.nan)
    )
    past = np.nan_to_num(np.abs(limits.shares(priced)[kinds] - limit).min(axis=0))
    before, after = (np.abs(limits.gaps(tally)[kinds]).max(axis=0) for tally in (plain, priced))
    worst = np.array([before, np.maximum(after, past)]).max(axis=2)
    return tuple(np.average(worst, axis=1, weights=plain.totals[SLOTS]).tolist())
