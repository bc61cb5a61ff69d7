"""The exposure of each rank, from the text of --rank-weights."""

from collections.abc import Iterable

import numpy as np

from geofair_db.errors import InputError
from geofair_db.text import counted, quoted

LOG = "log"
GEOMETRIC = "geometric:"
# The views add exposure up in decimals of fixed width. Within this factor of 1, they keep twelve digits.
WIDEST_SCALE = 1e6

RankWeights = str | Iterable[float]


def checked(given: RankWeights) -> str:
    """Return the option as a run stores it: `log`, `geometric:P`, or numbers with commas.

    >>> checked(" Geometric:.50"), checked([4, 2.5, 2.5])
    ('geometric:0.5', '4,2.5,2.5')
    """
    parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    spec = ",".join(map(str, parts)).strip().lower()
    if spec == LOG:
        return spec
    try:
        numbers = _numbers(spec.removeprefix(GEOMETRIC))
    except ValueError:
        raise InputError(
            "--rank-weights must be log, geometric:P, or a number for each rank (such as 5,3,2), "
            f"not {quoted(spec)}."
        ) from None
    text = ",".join(repr(number).removesuffix(".0") for number in numbers.tolist())
    if spec.startswith(GEOMETRIC):
        if len(numbers) > 1 or not 0 < numbers[0] <= 1:
            raise InputError(
                f"In --rank-weights geometric:P, P must be above 0 and at most 1, not {quoted(text)}."
            )
        return GEOMETRIC + text
    if not (numbers > 0).all() or (numbers[1:] > numbers[:-1]).any():
        raise InputError(f"--rank-weights must be positive, and never rise with rank, unlike {quoted(text)}.")
    if not 1 / WIDEST_SCALE <= numbers[0] <= WIDEST_SCALE:
        raise InputError(
            f"The first of --rank-weights must be from {1 / WIDEST_SCALE:g} to {WIDEST_SCALE:g}, "
            f"not {numbers[0]:g}. Divide them all by it, which changes no share."
        )
    return text


def weights(spec: str, k: int) -> np.ndarray:
    """Return the exposure of ranks 1 to k: 1 / log2(rank + 1), P ** (rank - 1), or the numbers as given.

    >>> [weights(spec, 3).round(2).tolist() for spec in ("log", "geometric:0.5", "4,2,2,1")]
    [[1.0, 0.63, 0.5], [1.0, 0.5, 0.25], [4.0, 2.0, 2.0]]
    """
    spec = checked(spec)
    ranks = np.arange(1, k + 1)
    if spec == LOG:
        return 1 / np.log2(ranks + 1)
    if spec.startswith(GEOMETRIC):
        return float(spec.removeprefix(GEOMETRIC)) ** (ranks - 1)
    numbers = _numbers(spec)
    if len(numbers) < k:
        raise InputError(
            f"The rank weights cover {counted(len(numbers), 'rank')}, and the lists go to rank {k:,}. "
            f"Pass --k {len(numbers)}, or load them with a weight for each rank."
        )
    return numbers[:k]


def _numbers(text: str) -> np.ndarray:
    return np.array([float(part) for part in text.split(",")])
