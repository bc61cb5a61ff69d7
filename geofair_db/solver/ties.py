"""A small term that parts equal scores, so that a price can move users and items one at a time."""

from collections.abc import Iterable
from hashlib import md5

import numpy as np

from geofair_db.solver.members import Members

# A prime, 2**31 - 1. With hashes of seven hex digits, a hash times a key fits every engine's 64-bit integer.
MODULUS = 2147483647
HASH_DIGITS = 7
# The part that differs by user, and the part that falls with rank, as parts of the usual step between scores.
WIDTH = 0.05
SLOPE = 0.05
# Two swaps cost the same if they differ by no more than this part of the scale.
EQUAL = 1e-9


class Tied(Exception):
    """Several swaps cost the same, and the limits call for only some of them."""


def text_hashes(names: Iterable[object]) -> np.ndarray:
    """Return the first seven hex digits of the md5 of each name, as a number.

    >>> text_hashes([7, "7", "007"]).tolist()
    [150031941, 150031941, 166284053]
    """
    digests = b"".join([md5(str(name).encode(), usedforsecurity=False).digest() for name in names])
    # A digest is four big-endian words of 32 bits, and a hex digit is four bits.
    first_words = np.frombuffer(digests, ">u4")[::4]
    return (first_words >> (32 - 4 * HASH_DIGITS)).astype(np.int64)


def group_keys(groups: Iterable[str]) -> np.ndarray:
    """Return each group's key, which is never 0 and below 2**31."""
    return 8 * text_hashes(groups) + 1


def pattern_keys(members: Members, groups: Iterable[str]) -> np.ndarray:
    """Return each pattern's key: the weighted sum of its groups' keys, with each term rounded down."""
    return members.prices(group_keys(groups), 1).astype(np.int64) % MODULUS


def tie_term(
    width: np.ndarray | float,
    slope: np.ndarray | float,
    user_hash: np.ndarray,
    key: np.ndarray,
    rank: np.ndarray,
    k: int,
) -> np.ndarray:
    """Return what to add to the scores. Every engine must do these operations in this order."""
    by_user = width * (user_hash * key % MODULUS) / MODULUS
    by_rank = slope * k / (k + rank)
    return by_user + by_rank
