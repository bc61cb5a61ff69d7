"""The log-odds of probabilities. sql/warehouse/scores.sql.j2 does the same operations in SQL."""

import numpy as np

# The log-odds of 0 and 1 are infinite, so those count as these. The first lies far below the tail of a
# peaked softmax, and the second is the last float before 1.
LEAST_PROBABILITY = 1e-300
GREATEST_PROBABILITY = 1 - 2.0**-53
# Engines' logarithms can differ in the last bit. Rounding to steps that are thousands of times as large
# gives them the same number, so that a price which parts two candidates by a hair does so in all of them.
STEPS_PER_UNIT = 2.0**36


def log_odds(scores: np.ndarray) -> np.ndarray:
    """Return ln(p / (1 - p)), which is finite for any score and never falls as the score rises.

    >>> log_odds(np.array([0, 0.2, 0.5, 0.8, 1])).round(2).tolist()
    [-690.78, -1.39, 0.0, 1.39, 36.74]
    """
    probability = np.clip(scores.astype(np.float64, copy=False), LEAST_PROBABILITY, GREATEST_PROBABILITY)
    unrounded = np.log(probability / (1 - probability))
    return np.floor(unrounded * STEPS_PER_UNIT + 0.5) / STEPS_PER_UNIT
