"""Shift limits so that what was served, and what is still to be served, meet them together."""

import numpy as np

from geofair_db.solver.limits import SLOTS, Limits, Tally


def needed(limits: Limits, plain: Tally, served: Tally, ahead: float) -> np.ndarray:
    """Return the range of shares that the remaining impressions must have, by kind, segment and group.

    `ahead` of them remain for each one served. They have the rank weights and the labels of the plain lists.
    """
    to_come = limits.base(plain) * (ahead * served.totals[SLOTS] / plain.totals[SLOTS])[:, None]
    ranges, past = limits.ranges, limits.base(served)
    owed = np.where(np.isfinite(ranges), ranges, 0) * past - served.amounts
    return ranges + np.divide(owed, to_come, out=np.zeros(owed.shape), where=to_come > 0)


def making_up(limits: Limits, needed: np.ndarray) -> Limits:
    """Return the part of the needed range that is within the policy's, or else the nearest end of it."""
    return limits.within(np.clip(limits.ranges, *needed))
