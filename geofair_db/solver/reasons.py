"""Put into words why a group is off its limits."""

import numpy as np

from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.limits import EXPOSURE, Limits
from geofair_db.solver.lists import ListConstraints
from geofair_db.text import quoted

# Of rules that collide, this many are named.
MOST_NAMED = 5
ZERO_RULE = "candidates with a score of exactly 0 are never promoted, unless --min-score is 0"


def proof_in_words(
    shortfall: Shortfall, limits: Limits, constraints: ListConstraints, *, is_under: bool, both_passes: bool
) -> str:
    """Explain a proof to a group that it holds under its limit, or else over it."""
    words = _obstacle(shortfall, limits, constraints, is_under=is_under, both_passes=both_passes)
    return f"{words}; {ZERO_RULE}" if shortfall.zeros_held else words


def _obstacle(
    shortfall: Shortfall, limits: Limits, constraints: ListConstraints, *, is_under: bool, both_passes: bool
) -> str:
    proof = shortfall.proof
    if proof.absent:
        return "no user has a candidate from it" + (" that scores above 0" if shortfall.zeros_held else "")
    has_guard_rails = constraints.newcomers < constraints.k
    cause = "the guard rails and the candidates" if has_guard_rails else "the candidates"

    # In a closed scheme every group bears on every other, which explains nothing.
    involved = (proof.weights != 0) & ~limits.held
    in_one_closed_scheme = (
        limits.closed[shortfall.segment, involved].all() and len(set(limits.scheme[involved])) == 1
    )
    unlabelled_involved = (proof.weights[limits.held] != 0).any()
    names_unlabelled = unlabelled_involved and (limits.of_all_slots or not in_one_closed_scheme)
    since = "unlabelled items keep their slots, and " if names_unlabelled else ""

    if involved.sum() > 1 and not in_one_closed_scheme:
        names = [limits.name(group) for group in np.flatnonzero(involved).tolist()]
        who = ", ".join(names[:MOST_NAMED])
        if len(names) > MOST_NAMED:
            who += f" and {len(names) - MOST_NAMED:,} more"
        return f"the rules for {who} collide: {since}{cause} cannot meet them together"
    if shortfall.measure == EXPOSURE:
        return f"{cause} allow no {'more' if is_under else 'less'} exposure"
    then = ", and pass 2 aims at the same share" if both_passes else ""
    return f"{since}{cause} allow no {'more' if is_under else 'fewer'} slots{then}"


def tolerance_in_words(limits: Limits, *, is_under: bool) -> np.ndarray:
    """Return, as segments x groups, what to say of a share that only the tolerance lets pass."""
    side = "under" if is_under else "over"
    limit = "floor" if is_under else "cap"
    unit = "point" if limits.tolerance == 0.01 else "points"
    within = f"within the tolerance of {100 * limits.tolerance:g} {unit}"
    exact = limits.min_share == limits.max_share
    return np.where(exact, f"{side} its target, {within}", f"{side} its {limit}, {within}")


def miss_in_words(row: dict, *, label: str, name_scheme: bool) -> str:
    """Return the sentence for a row of outcomes whose target was not met."""
    who = quoted(row["group_name"])
    if name_scheme:
        who += f" of scheme {quoted(row['scheme'])}"
    if row["segment"] is not None:
        who += f" in segment {quoted(row['segment'])}"
    target = f"{row['min_share']:.4f}"
    if row["max_share"] != row["min_share"]:
        target += f" to {row['max_share']:.4f}"
    return (
        f"{label}: {who} has visibility {row['visibility']:.4f} and exposure {row['exposure']:.4f} "
        f"for a target of {target}: {row['reason']}."
    )
