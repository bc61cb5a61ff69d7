"""Each user's best list under given prices, for the certificate.

Whichever items a list has, it does best to show them by falling value. So a dynamic programme goes through
the candidates in that order, and takes or skips each.

A limit on newcomers is not a state of that programme, which would multiply its time by the limit. Each
newcomer pays a penalty instead, and a search finds the penalty at which the best list keeps to the limit.
That is exact: choosing a list is a minimum-cost flow, whose value is concave in the number of newcomers.
"""

from dataclasses import dataclass

import numpy as np

from geofair_db.solver.indexing import pick
from geofair_db.solver.lists import ListConstraints


def best_lists(
    value: np.ndarray,
    bonus: np.ndarray,
    useful: np.ndarray,
    constraints: ListConstraints,
    weights: np.ndarray,
) -> np.ndarray:
    """Return each user's highest sum of `weight * value + bonus` over a list, using only useful candidates.

    `weights` is by rank, and the others are users x candidates. Under a limit on newcomers, the plain list's
    items must be useful.

    >>> value, bonus = np.array([[3.0, 2.0, 1.0]]), np.array([[0.0, 0.0, 5.0]])
    >>> best_lists(value, bonus, value > 0, ListConstraints(2), np.array([1, 0.5]))  # 3 + 0.5 * 1 + 5
    array([8.5])
    """
    top = constraints.protect_top
    exists = value > -np.inf
    protected = np.where(exists[:, :top], weights[:top] * value[:, :top] + bonus[:, :top], 0).sum(axis=1)

    useful = useful & exists & (np.arange(value.shape[1]) >= top)
    order = np.argsort(np.where(useful, -value, np.inf), axis=1)[:, : useful.sum(axis=1).max()]
    choices = _Choices(
        value=pick(np.where(useful, value, 0), order).T,
        bonus=pick(np.where(useful, bonus, -np.inf), order).T,
        is_newcomer=(order >= constraints.k).T,
        slots=exists[:, top : constraints.k].sum(axis=1),
        weights=weights[top:],
    )
    return protected + _best_within_limit(choices, constraints.newcomers)


@dataclass(frozen=True)
class _Choices:
    """The candidates for the open slots, by falling value. The first three arrays are candidates x users."""

    value: np.ndarray
    # It is -inf in the padding after a user's last candidate.
    bonus: np.ndarray
    is_newcomer: np.ndarray
    # How many slots each user fills, and the weights of those slots.
    slots: np.ndarray
    weights: np.ndarray

    def of_users(self, users: np.ndarray) -> "_Choices":
        value, bonus, is_newcomer = (each[:, users] for each in (self.value, self.bonus, self.is_newcomer))
        return _Choices(value, bonus, is_newcomer, self.slots[users], self.weights)

    def best(self, penalty: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return each user's best sum less the penalty for each newcomer, and that list's newcomers."""
        bonus = np.where(self.is_newcomer, self.bonus - penalty, self.bonus)
        most_skipped = ((self.bonus > -np.inf).sum(axis=0) - self.slots).max()
        # best[n, user] is the most that the first n slots can hold, of the candidates so far.
        best = np.full((len(self.weights) + 1, len(self.slots)), -np.inf)
        best[0] = 0
        newcomers = np.zeros(best.shape, dtype=np.int16)
        for step in range(len(self.value)):
            # In any other slot, this candidate would leave a gap before it or too few candidates after it.
            slots = slice(max(step - most_skipped, 0), min(step + 1, len(self.weights)))
            filled = slice(slots.start + 1, slots.stop + 1)
            if_taken = best[slots] + (self.weights[slots, None] * self.value[step] + bonus[step])
            is_better = if_taken > best[filled]
            np.copyto(newcomers[filled], newcomers[slots] + self.is_newcomer[step], where=is_better)
            np.maximum(best[filled], if_taken, out=best[filled])
        full_lists = self.slots, np.arange(len(self.slots))
        return best[full_lists], newcomers[full_lists]


def _best_within_limit(choices: _Choices, limit: int) -> np.ndarray:
    """Return each user's best sum over lists with at most `limit` newcomers.

    The search keeps two of the user's lists, one with too many newcomers and one with few enough. It tries
    the penalty at which they are worth the same. The best list under it replaces one of them, unless its
    number of newcomers is not between theirs: then no list beats the two, and the penalty is the right one.
    """
    best, newcomers = choices.best(penalty=0)
    users = np.flatnonzero(newcomers > limit)
    if not len(users):
        return best
    many_sum, many = best.copy(), newcomers
    few_sum, few = np.zeros_like(best), np.zeros_like(newcomers)
    few_sum[users], _ = choices.of_users(users).best(penalty=np.inf)

    while len(users):
        penalty = (many_sum - few_sum)[users] / (many - few)[users]
        penalised_sum, count = choices.of_users(users).best(penalty)
        best[users] = penalised_sum + penalty * limit
        list_sum = penalised_sum + penalty * count
        too_many = (limit < count) & (count < many[users])
        too_few = (few[users] < count) & (count < limit)
        many_sum[users[too_many]] = list_sum[too_many]
        many[users[too_many]] = count[too_many]
        few_sum[users[too_few]] = list_sum[too_few]
        few[users[too_few]] = count[too_few]
        users = users[too_many | too_few]
    return best
