"""Apply prices that were fitted on other candidates, and judge whether they still help."""

import numpy as np

from geofair_db.rerank.fit import Fit
from geofair_db.rerank.outcome import gaps, shares
from geofair_db.rerank.stage import Stage


def apply_prices(stage: Stage, admit: np.ndarray, position: np.ndarray) -> Fit:
    """Return the lists that these prices give."""
    everyone = np.arange(len(stage.pool.segment))
    lists = stage.market.admitted(admit, everyone)
    while stage.read_deeper(admit, lists):
        lists = stage.market.admitted(admit, everyone)
    if stage.policy.both_passes:
        lists = stage.market.arranged(position, lists, everyone)
    return Fit(admit, position, lists, np.zeros(admit.shape))


def distances(stage: Stage, lists: np.ndarray, fitted_on: list[np.ndarray]) -> tuple[float, float]:
    """Return how far the plain lists and these are from the targets: the mean of each segment's worst.

    Going past a floor or cap that the prices were fitted to reach counts too. `fitted_on` holds the shares of
    the plain lists that they were fitted on.
    """
    policy, kinds = stage.policy, 1 + stage.policy.both_passes
    low, high = policy.shares
    before, after = (shares(stage, tallies)[:kinds] for tallies in (stage.plain, stage.tallies(lists)))
    limit = np.where(
        np.fmin.reduce(fitted_on) < low, low, np.where(np.fmax.reduce(fitted_on) > high, high, np.nan)
    )
    past = np.nan_to_num(np.abs(np.array(after) - limit).min(axis=0))
    worst = (
        np.abs([gaps(share, low, high) for share in before]).max(axis=(0, 2)),
        np.abs([past, *(gaps(share, low, high) for share in after)]).max(axis=(0, 2)),
    )
    plain, priced = (float(np.average(figures, weights=stage.totals[0])) for figures in worst)
    return plain, priced
