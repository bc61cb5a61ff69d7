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
    # Line each user's ratings up in the order in which they would be held out. The random order comes first,
    # so that equal times do not fall back on the order of item ids.
    order = rng.permutation(total)
    if time is not None:
        order = order[np.argsort(-time[order], kind="stable")]
    # A stable sort by user. With the positions packed in, a plain sort does that faster than argsort.
    packed = user[order].astype(np.int64) * total + np.arange(total)
    order = order[np.sort(packed) % total]

    counts = np.bincount(user)
    starts = np.cumsum(counts) - counts
    place = np.arange(total) - starts[user]
    draw = rng.random(len(counts))
    priority = (place + draw[user]) / counts[user]
    is_last = place == counts[user] - 1
    priority[is_last] += 1  # Every other priority is below 1.

    # Each side gets at least one rating.
    wanted = min(max(round(share * total), 1), total - 1)
    marked = np.zeros(total, dtype=bool)
    marked[order[np.argpartition(priority, wanted)[:wanted]]] = True
    return marked
