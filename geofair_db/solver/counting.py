"""Add up the slots and exposure that lists give to each cell."""

import numpy as np

from geofair_db.solver.indexing import BLOCK, map_blocks


def count_amounts(
    cells: np.ndarray, traffic: np.ndarray | None, rank_weights: np.ndarray, cell_count: int
) -> np.ndarray:
    """Return measures x cells, given `cells` as users x ranks and `rank_weights` as measures x ranks.

    The plain loop is `amounts[measure, cells[user, rank]] += traffic[user] * rank_weights[measure, rank]`.

    >>> count_amounts(np.array([[0, 1], [1, 1]]), None, np.array([[1, 1], [1, 0.5]]), 2).tolist()
    [[1.0, 3.0], [1.0, 2.0]]
    """

    def count_block(block: slice) -> list[np.ndarray]:
        flat_cells = cells[block].ravel().astype(np.intp)
        user_weights = np.ones(len(cells[block])) if traffic is None else traffic[block]
        by_measure = []
        for by_rank in rank_weights:
            unweighted = traffic is None and (by_rank == 1).all()
            weights = None if unweighted else np.outer(user_weights, by_rank).ravel()
            by_measure.append(np.bincount(flat_cells, weights, cell_count))
        return by_measure

    # Each block makes an array of all cells, so with very many cells the blocks are made longer.
    width = max(1, cells.shape[1] * BLOCK // max(cell_count, BLOCK))
    amounts = np.zeros((len(rank_weights), cell_count))
    for of_block in map_blocks(count_block, len(cells), width):
        amounts += of_block
    return amounts
