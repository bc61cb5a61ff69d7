"""Recommend log-odds where the default loss falls hard on some users of a model that gives probabilities."""

from collections.abc import Callable

from geofair_db.solver.cost import Cost

# The worst-off user may lose this part of their list's score before another loss is worth a word.
HEAVY_LOSS = 1 / 3


def recommendation(cost: Cost, are_probabilities: Callable[[], bool]) -> str | None:
    """Return the advice on a repair of scores for which no loss was named, if there is any.

    `are_probabilities` may have to read all candidates, so it is called last.
    """
    worst_loss = cost.worst_relative_loss or 0
    if worst_loss <= HEAVY_LOSS or not are_probabilities():
        return None
    return (
        f"All scores lie between 0 and 1, and one user loses {worst_loss:.0%} of their list's score. If "
        "these are probabilities, try --loss log-odds: the default takes most from the users whose "
        "probabilities are smallest. To keep the default without this advice, pass --loss score."
    )
