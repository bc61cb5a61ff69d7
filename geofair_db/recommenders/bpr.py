"""Bayesian personalised ranking, trained by implicit."""

import numpy as np

from geofair_db.recommenders.stopwatch import Stopwatch
from geofair_db.recommenders.training import Scorer, Training, dot_products


def bpr(
    training: Training,
    seed: int,
    watch: Stopwatch,
    *,
    factors: int,
    epochs: int,
    learning_rate: float,
    regularisation: float,
    popularity_weight: float,
) -> Scorer:
    """Score a pair by the product of its factors, plus `popularity_weight * ln(the item's users)`.

    implicit draws negative items in proportion to their popularity, where the BPR paper draws them
    uniformly. Its model therefore learns how much more a user likes an item than everyone does, and on
    sparse data loses to MostPop. The added term puts back what the sampling took out.
    """
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from implicit.recommender_base import ModelFitError

    model = BayesianPersonalizedRanking(
        factors=factors,
        iterations=epochs,
        learning_rate=learning_rate,
        regularization=regularisation,
        random_state=seed,
        num_threads=1,  # Threads race for the factors, and the same seed would give other lists.
    )
    with watch.fitting(epochs) as advance:
        try:
            model.fit(training.seen, show_progress=False, callback=lambda *epoch: advance(1))
        except ModelFitError as error:
            raise FloatingPointError from error
    return dot_products(
        np.column_stack([model.user_factors, np.full(training.shape[0], popularity_weight)]),
        np.column_stack([model.item_factors, np.log(training.popularity)]),
    )
