"""Find the settings that bring a peer nearest to its targets."""

from math import sqrt

from benchmarks.peers.method import Method, Settings
from benchmarks.peers.problem import Problem
from benchmarks.peers.scorer import score


def best_settings(kind: type[Method], problem: Problem) -> tuple[Settings, int]:
    """Return the settings with the least gap, or of equal gaps the least loss, and the number of trials."""
    space = kind.space
    assert space is not None
    method, trials = kind(problem.sample(space.users)), 0

    def outcome(value: float, others: Settings) -> tuple[float, float]:
        nonlocal trials
        trials += 1
        scores = score(method.problem, method.lists(method.configured({space.knob: value, **others})()))
        # Without exposure to aim at, all settings that come within one list of the target count as equal.
        gap = scores.gap if space.aims_at_exposure else max(scores.visibility_gap, 1 / method.problem.users)
        return round(gap, 5), scores.loss

    grid = [(outcome(value, others), value, others) for others in space.others for value in space.values]
    least, best, others = min(grid, key=lambda trial: trial[0])
    if space.zoom_on_all:
        method = kind(problem)
        least = outcome(best, others)
    place = space.values.index(best)
    low, high = space.values[max(place - 1, 0)], space.values[min(place + 1, len(space.values) - 1)]
    for _ in range(space.zooms):
        value = _between(low, best, high)
        if (found := outcome(value, others)) < least:
            low, high = (low, best) if value < best else (best, high)
            least, best = found, value
        else:
            low, high = (value, high) if value < best else (low, value)
    return {space.knob: best, **others}, trials


def _between(low: float, best: float, high: float) -> float:
    """Return the middle of the wider side of `best`, on a log scale if the values are all above 0."""
    if low > 0:
        middle = sqrt(best * (low if best / low > high / best else high))
    else:
        middle = (best + (low if best - low > high - best else high)) / 2
    return float(f"{middle:.4g}")
