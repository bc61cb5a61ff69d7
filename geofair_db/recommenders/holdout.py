"""Choose which ratings to hold out."""

import numpy as np


def held_out(user: np.ndarray, time: np.ndarray | None, *, share: float, seed: int) -> np.ndarray:
    """Mark `share` of the ratings, to the nearest one: each user's latest, or a random draw without `time`.

    `user` is sorted and counts from 0. Rounding user by user would miss the share badly on short histories,
    so test places are dealt out over all users: a user's j-th has priority `(j + draw) / their ratings`.
    A user's last training rating goes only when nobody has another to give.

    >>> held_out(np.array([0, 0, 0, 0, 1]), np.array([7, 9, 6, 8, 5]), share=0.4, seed=0).tolist()
    [False, True, False, True, False]
    """
    rng = np.random.default_rng(seed)
    total = len(user)
    # Random order first, so that equal times do not fall back on the order of item ids.
    order = rng.permutation(total)
    if time is not None:
        order = order[np.argsort(-time[order], kind="stable")]
    order = order[np.sort(user[order].astype(np.int64) * total + np.arange(total)) % total]

    counts = np.bincount(user)
    place = np.arange(total) - (np.cumsum(counts) - counts)[user]
    priority = (place + rng.random(len(counts))[user]) / counts[user] + (place == counts[user] - 1)
    wanted = min(max(round(share * total), 1), total - 1)
    marked = np.zeros(total, dtype=bool)
    marked[order[np.argpartition(priority, wanted)[:wanted]]] = True
    return marked
