"""BiasedMF and SVD++, trained by Surprise and scored from their factors, without clipping."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from geofair_db.errors import InputError
from geofair_db.progress import Advance
from geofair_db.recommenders.stopwatch import Stopwatch
from geofair_db.recommenders.training import Scorer, Training, dot_products

CHUNK_RATINGS = 20_000
# The step sizes suit scales like 1 to 5 and 1 to 10. On 0 to 100 they diverge, so that is rescaled.
USUAL_SPANS = (2.0, 10.0)
STAR_SPAN = 4.0


class SurpriseTrainset:
    """The explicit ratings, standing in for Surprise's `Trainset`, which keeps a tuple for each rating.

    It has only what `fit` reads, under Surprise's names: n_users, n_items, global_mean, all_ratings and ur.
    Users and items are numbered by first appearance, as Surprise would number the same rows.
    """

    advance: Advance

    def __init__(self, training: Training) -> None:
        explicit = ~np.isnan(training.rating)
        rating = training.rating[explicit]
        span = float(np.ptp(rating)) if rating.size else 0.0
        if not span:
            raise InputError(
                "This model predicts ratings, and the training ratings have no values or only one. "
                "Load them with their rating column, or use bpr, itemknn or userknn."
            )
        self.unit = 1.0 if USUAL_SPANS[0] <= span <= USUAL_SPANS[1] else span / STAR_SPAN
        self.rating = rating / self.unit
        self.global_mean = float(self.rating.mean())
        self.users, self.user = _by_first_appearance(training.user[explicit])
        self.items, self.item = _by_first_appearance(training.item[explicit])
        self.n_users = len(self.users)
        self.n_items = len(self.items)

    def all_ratings(self) -> Iterator[tuple[int, int, float]]:
        """Return one epoch's ratings."""
        return chain.from_iterable(self._chunks())

    @cached_property
    def ur(self) -> list[list[tuple[int, float]]]:
        """Each user's items and ratings."""
        pairs = list(zip(self.item.tolist(), self.rating.tolist(), strict=True))
        starts = np.searchsorted(self.user, np.arange(self.n_users + 1))
        return [pairs[start:stop] for start, stop in pairwise(starts)]

    def _chunks(self) -> Iterator[Iterator[Any]]:
        # Between chunks Python runs, so the bar moves and Ctrl-C is heard.
        for start in range(0, len(self.user), CHUNK_RATINGS):
            chunk = slice(start, start + CHUNK_RATINGS)
            columns = [column[chunk].tolist() for column in (self.user, self.item, self.rating)]
            yield zip(*columns, strict=True)
            self.advance(len(columns[0]))


def biasedmf(training: Training, seed: int, watch: Stopwatch, **parameters: Any) -> Scorer:
    """Score a pair by `mean + user bias + item bias + user factors . item factors`."""
    from surprise import SVD

    trainset = SurpriseTrainset(training)
    model = _fit(SVD(**surprise_options(seed, **parameters)), trainset, watch)
    return _scorer(model, model.pu, trainset, training.shape)


def svdpp(training: Training, seed: int, watch: Stopwatch, **parameters: Any) -> Scorer:
    """Score as BiasedMF does, with the user's factors shifted by those of the items that they rated."""
    from scipy.sparse import csr_matrix
    from surprise import SVDpp

    trainset = SurpriseTrainset(training)
    model = _fit(SVDpp(**surprise_options(seed, **parameters), cache_ratings=True), trainset, watch)
    weights = np.bincount(trainset.user)[trainset.user] ** -0.5
    rated = csr_matrix((weights, (trainset.user, trainset.item)))
    return _scorer(model, model.pu + rated @ model.yj, trainset, training.shape)


def surprise_options(
    seed: int,
    *,
    factors: int,
    epochs: int,
    learning_rate: float,
    item_bias_rate: float,
    regularisation: float,
    initial_spread: float,
) -> dict[str, Any]:
    """Return our parameters under Surprise's names."""
    return {
        "n_factors": factors,
        "n_epochs": epochs,
        "lr_all": learning_rate,
        "lr_bi": item_bias_rate,
        "reg_all": regularisation,
        "init_std_dev": initial_spread,
        "random_state": seed,
    }


def _fit(model: Any, trainset: SurpriseTrainset, watch: Stopwatch) -> Any:
    with watch.fitting(model.n_epochs * len(trainset.user)) as advance:
        trainset.advance = advance
        return model.fit(trainset)


def _scorer(
    model: Any, user_factors: np.ndarray, trainset: SurpriseTrainset, shape: tuple[int, int]
) -> Scorer:
    """Return the model's scorer, with the biases as two more factors.

    A user's row is (factors, mean + bias, 1) and an item's is (factors, 1, bias), so their product is the
    prediction. Users and items without an explicit rating keep zero bias and factors, as in Surprise.
    """
    user_count, item_count = shape
    users = np.zeros((user_count, model.n_factors + 2))
    users[trainset.users, :-2] = user_factors
    users[trainset.users, -2] = model.bu
    users[:, -2] += trainset.global_mean
    users[:, -1] = 1

    items = np.zeros((item_count, model.n_factors + 2))
    items[trainset.items, :-2] = model.qi
    items[:, -2] = 1
    items[trainset.items, -1] = model.bi
    return dot_products(users * trainset.unit, items)


def _by_first_appearance(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct numbers in order of appearance, and each number's place among them."""
    distinct, first, place = np.unique(numbers, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[place]
