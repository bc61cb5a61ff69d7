"""A small term that differs by user and group, so that users with the same scores do not all move at once."""

from collections.abc import Iterable
from hashlib import md5

import numpy as np

from geofair_db.rerank.members import Members

MODULUS = 2147483647
HASH_DIGITS = 7
# The term's width, as a part of the fall from a user's first score to the 21st.
WIDTH = 0.003
FALL_RANKS = 21


def text_hashes(names: Iterable[object]) -> np.ndarray:
    """Return the first seven hex digits of the md5 of each name, as a number.

    >>> text_hashes([7, "7", "007"]).tolist()
    [150031941, 150031941, 166284053]
    """
    digests = (md5(str(name).encode(), usedforsecurity=False).hexdigest() for name in names)
    return np.array([int(digest[:HASH_DIGITS], 16) for digest in digests], dtype=np.int64)


def group_keys(groups: Iterable[str]) -> np.ndarray:
    """Return each group's key."""
    return 8 * text_hashes(groups) + 1


def pattern_keys(members: Members, keys: np.ndarray) -> np.ndarray:
    """Return each pattern's key: the weighted mean of its groups' keys, with each term rounded down."""
    return members.whole_mean(keys[None, :]).astype(np.int64) % MODULUS


def tie_term(width: np.ndarray | float, user_hash: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Return what to add to the scores. Every engine must do these operations in this order."""
    return width * (user_hash * key % MODULUS) / MODULUS


def falls(score: np.ndarray) -> np.ndarray:
    """Return how far each row's scores fall from the first to the last that is not padding."""
    last, short = score[:, -1].copy(), np.flatnonzero(score[:, -1] == -np.inf)
    last[short] = score[short].min(axis=1, where=score[short] > -np.inf, initial=np.inf)
    return score[:, 0] - last


def tie_width(score: np.ndarray, scale: float) -> float:
    """Return the width of the term for these users. `scale` is that of their scores around rank k."""
    fall = falls(score[:, :FALL_RANKS])
    # A steep first score, a masked last one or a few wild users must not shuffle the ends of the lists.
    return WIDTH * (min(float(fall.mean()), scale) or scale)
