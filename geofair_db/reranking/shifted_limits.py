"""Shift limits so that what was served, and what is still to be served, meet them together.

Arrays have the shape (measure, segment, group). A range has a further first axis, for its low and high end.
"""

from dataclasses import replace

import numpy as np

from geofair_db.solver.limits import EXPOSURE, MET, SLOTS, Limits, Tally

# Lists cannot land on a single point without crossing it, so a shifted band stays this many top slots wide.
NARROWEST_BAND_IN_SLOTS = 2


def still_to_come(limits: Limits, plain: Tally, served: Tally, remaining_per_served: float) -> np.ndarray:
    """Return the slots and exposure, still to be served, that each group's share will be a share of.

    Each segment gets `remaining_per_served` more impressions for each one that it has had. They are taken to
    have the rank weights and the unlabelled share of the plain lists.
    """
    remaining_slots = remaining_per_served * served.totals[SLOTS]
    return limits.base(plain) * (remaining_slots / plain.totals[SLOTS])[:, None]


def needed_shifts(limits: Limits, served: Tally, to_come: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """Return how far each limit must move for the whole period to meet it. A rise is positive.

    A floor of 30% that stands at 28% after 60 impressions is 1.2 impressions short. With 40 to come, it must
    rise by 1.2 / 40 = 0.03. A share that is within its range needs no shift, so a surplus loosens nothing.
    `checked` (segment, group) marks the rules on which the log can be trusted. The others do not move.
    """
    owed = -limits.gaps(served) * limits.base(served)
    return np.divide(owed, to_come, out=np.zeros(owed.shape), where=checked & (to_come > 0))


def allowed_shifts(limits: Limits, plain: Tally, needed: np.ndarray, max_shift: float) -> np.ndarray:
    """Return as much of each needed shift as the brake allows.

    No limit moves by more than `max_shift`, out of the range from 0 to 1, or past the other end of its band.
    """
    low, high = limits.ranges
    shifts = np.clip(needed, -max_shift, max_shift)
    shifts = np.clip(shifts, -np.maximum(high, 0), 1 - np.minimum(low, 1))

    top_slot = 1 / np.maximum(limits.base(plain)[EXPOSURE], 1)
    narrowest = np.maximum(NARROWEST_BAND_IN_SLOTS * top_slot, MET)
    # The distance to the band's other end, without its tolerance. For a lone floor or cap it is infinite.
    width = high - low - limits.tolerance
    room = np.where(_is_exact(limits), np.inf, np.maximum(width - narrowest, 0))
    return _balanced(limits, np.clip(shifts, -room, room))


def shifted(limits: Limits, shifts: np.ndarray) -> Limits:
    """Return the limits with floors raised and caps lowered. An exact target moves as a whole."""
    low, high = limits.ranges
    exact = _is_exact(limits)
    new_low = low + np.where(exact, shifts, np.maximum(shifts, 0))
    new_high = high + np.where(exact, shifts, np.minimum(shifts, 0))
    return limits.within(np.array([new_low, new_high]))


def _is_exact(limits: Limits) -> np.ndarray:
    return limits.min_share == limits.max_share


def _balanced(limits: Limits, shifts: np.ndarray) -> np.ndarray:
    """Scale shifts down so that exact targets which share out all slots still add up.

    If the brake lets one group fall by only 0.1, the others cannot rise by more than 0.1 between them.
    """
    shares_out_all = replace(limits, tolerance=0.0, instead=None).closed
    balanced = shifts.copy()
    for scheme in np.unique(limits.scheme):
        members = shares_out_all & (limits.scheme == scheme)
        rises = np.where(members, np.maximum(shifts, 0), 0).sum(axis=-1, keepdims=True)
        falls = np.where(members, np.maximum(-shifts, 0), 0).sum(axis=-1, keepdims=True)
        slack = limits.tolerance * (members & ~limits.held).sum(axis=-1, keepdims=True)
        own_side = np.where(shifts > 0, rises, falls)
        other_side = np.where(shifts > 0, falls, rises) + slack
        too_large = members & (own_side > other_side)
        balanced *= np.divide(other_side, own_side, out=np.ones(shifts.shape), where=too_large)
    return balanced
