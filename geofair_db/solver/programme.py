"""Hand a linear programme to HiGHS."""

from typing import Any

import highspy
import numpy as np


def new_solver(*, scaled: bool = False) -> Any:
    """Return a quiet simplex solver, which can take one programme after another.

    It is faster on a matrix that is `scaled` already, with entries of about 1.
    """
    solver = highspy.Highs()
    for option, setting in (("output_flag", False), ("presolve", "off"), ("solver", "simplex")):
        solver.setOptionValue(option, setting)
    if scaled:
        solver.setOptionValue("simplex_scale_strategy", 0)
    return solver


def pose(
    solver: highspy.Highs,
    cost: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    row_bounds: tuple[np.ndarray, np.ndarray],
) -> None:
    """Set the solver to minimise the cost. `entries` are columns, rows and values, by column."""
    column, row, value = entries
    starts, continuous = np.searchsorted(column, np.arange(len(cost))), np.zeros(len(cost), dtype=np.int32)
    sizes = len(cost), len(row_bounds[0]), len(value)
    by_column, minimise = int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize)
    solver.passModel(
        *sizes, by_column, minimise, 0, cost, *bounds, *row_bounds, starts, row, value, continuous
    )


def solved(solver: highspy.Highs) -> bool:
    """Solve, from the last basis if there is one, and say whether there is an optimum."""
    solver.run()
    return solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
