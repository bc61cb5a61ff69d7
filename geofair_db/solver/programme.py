"""Hand a linear programme to HiGHS."""

from typing import Any

import highspy
import numpy as np


def new_solver(*, scaled: bool = False) -> Any:
    """Return a quiet simplex solver, which can take one programme after another.

    It is faster on a matrix that is `scaled` already, with entries of about 1.
    """
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    solver.setOptionValue("solver", "simplex")
    if scaled:
        solver.setOptionValue("simplex_scale_strategy", 0)
    return solver


def pose(
    solver: highspy.Highs,
    *,
    cost: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    row_bounds: tuple[np.ndarray, np.ndarray],
) -> None:
    """Set the solver to minimise `cost @ x`, with x within `bounds` and `matrix @ x` within `row_bounds`.

    `entries` are the matrix's columns, rows and values, sorted by column.
    """
    column, row, value = entries
    column_count = len(cost)
    row_count = len(row_bounds[0])
    column_starts = np.searchsorted(column, np.arange(column_count))
    constant_cost = 0
    is_integer = np.zeros(column_count, dtype=np.int32)
    solver.passModel(
        column_count,
        row_count,
        len(value),
        int(highspy.MatrixFormat.kColwise),
        int(highspy.ObjSense.kMinimize),
        constant_cost,
        cost,
        *bounds,
        *row_bounds,
        column_starts,
        row,
        value,
        is_integer,
    )


def solve(solver: highspy.Highs) -> bool:
    """Solve, from the last basis if there is one, and say whether there is an optimum."""
    solver.run()
    return solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
