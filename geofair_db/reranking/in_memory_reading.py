"""Read candidates into memory, under the rules of a load."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import open_source
from geofair_db.ingest.candidates import masks
from geofair_db.ingest.candidates.choices import order_of, roles_of
from geofair_db.ingest.candidates.distances import refuse_distances
from geofair_db.ingest.candidates.ranking import ListOrder, Ranker, check_ties
from geofair_db.ingest.candidates.unused import candidate_checks
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.columns.roles import Role
from geofair_db.ingest.formats.arrays import CandidateMatrix
from geofair_db.ingest.ordering import by_user
from geofair_db.limits import LOWEST_SCORE
from geofair_db.reranking.in_memory_run import NAME, InMemoryRun
from geofair_db.solver.indexing import blocks, leading
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

# The scores of this many users are enough to show a usual positive score, for the test for masks.
SAMPLED_USERS = 10


def read_run(
    store: Store,
    source: Any,
    matrix: CandidateMatrix | None,
    options: Mapping[str, Any],
    *,
    k: int,
    order: ListOrder | None,
    min_score: float | None,
) -> InMemoryRun:
    """Return the candidates of a table, a file or arrays. `matrix` is the source, if that is arrays.

    `options` name the columns of a table and say how to read it, as those of `load_candidates` do.
    """
    reading = dict(options)
    columns = {name: reading.pop(name, None) for name in ("user", "item", "score", "rank", "algorithm")}
    roles = roles_of(columns, order, min_score, one_run=False)
    run = _from_clean_arrays(matrix, order, min_score) if matrix else None
    if run is None:
        table = matrix.frame(order) if matrix else source
        run = _from_table(store, table, roles, reading, k, order, min_score)
    tie_notes = _check_ties(store, run, k, order_was_given=order is not None)
    return replace(run, notes=(*run.notes, *tie_notes), min_score=min_score)


def _from_table(
    store: Store,
    source: Any,
    roles: list[Role],
    reading: dict[str, Any],
    k: int,
    order: ListOrder | None,
    min_score: float | None,
) -> InMemoryRun:
    """Take a source through the same steps as a load, and keep the rows that a load would store."""
    checks = candidate_checks(order)
    with open_source(
        store, source, roles, layout=layouts.candidates_layout, widen=False, checks=checks, **reading
    ) as table:
        if "algorithm" in table and table.values(pl.col("algorithm").n_unique())[0] > 1:
            column = quoted(table.headers["algorithm"])
            raise InputError(f"Column {column} names several algorithms. Pass the rows of one, or drop it.")
        ordered_by = order_of(table, order)
        table, _, notes = masks.leave_out(table, NAME, min_score)
        if table.unused_note:
            notes.append(table.unused_note)
        ranker = Ranker(NAME, table, k)
        has_scores = "score" in table
        # A query may have given a column another type than it has in the source.
        headers = {} if "query" in reading else dict(table.headers)
        with closing(by_user(table, ordered_by)) as user_blocks:
            rows = pl.concat((block.drop("user_no") for block in ranker.ranked(user_blocks)), rechunk=False)
        refuse_distances(table, order)
    starts = (rows["rank"] == 1).arg_true().to_numpy().astype(np.int64)
    return InMemoryRun(
        user_ids=rows["user_id"].gather(starts),
        starts=starts,
        lengths=np.diff(starts, append=rows.height),
        items=rows["item_id"].rechunk(),
        scores=rows["model_score"].to_numpy() if has_scores else None,
        ranked_by="score" if ordered_by == "score" else "input",
        score_order=ranker.score_order,
        headers=headers,
        notes=tuple(notes),
    )


def _from_clean_arrays(
    matrix: CandidateMatrix, order: ListOrder | None, min_score: float | None
) -> InMemoryRun | None:
    """Take arrays as they are, which is about 13 times as fast as making a table of them.

    Return None if a load must look at them: for ids that are not integers, for scores that are missing or
    not numbers, and for scores that may be masks.
    """
    items = matrix.items
    scores = matrix.scores
    if scores is None or not np.can_cast(items.dtype, np.int64):
        return None
    by_score = order == "score" or not matrix.in_order
    if by_score:
        if order in ("rank", "rows"):
            return None
        items, scores = _sorted_by_score(items, scores)
    # Each row now falls, so an infinite score would be in its first column and a NaN in its last.
    highest = float(scores[:, 0].max())
    if not highest < np.inf or np.isnan(scores[:, -1]).any():
        return None

    lengths = _unmasked_lengths(scores, min_score)
    rows = matrix.user_ids.arg_sort().to_numpy().astype(np.int64)
    rows = rows[lengths[rows] > 0]
    if not len(rows):
        return None
    last_scores = scores[rows, lengths[rows] - 1]
    sample = scores[rows[:SAMPLED_USERS]]
    least_not_negative = float(sample[sample >= 0].min(initial=np.inf))
    if min_score is None and masks.may_have_gap(highest, float(last_scores.min()), least_not_negative):
        return None

    masked = scores.size - int(lengths.sum())
    return InMemoryRun(
        user_ids=matrix.user_ids.gather(rows),
        starts=rows * scores.shape[1],
        lengths=lengths[rows],
        items=pl.Series(items.ravel()),
        scores=scores.ravel(),
        ranked_by="score" if by_score else "input",
        score_order="falling" if (last_scores < scores[rows, 0]).any() else "flat",
        may_repeat=True,
        notes=(f"Left out {counted(masked, 'masked row')}.",) if masked else (),
    )


def _unmasked_lengths(scores: np.ndarray, min_score: float | None) -> np.ndarray:
    """Return how many scores of each falling row come before its first mask."""
    users, depth = scores.shape
    # As a float64, the limit is not rounded to the precision of the scores.
    lowest = np.float64(LOWEST_SCORE if min_score is None else max(LOWEST_SCORE, min_score))
    lengths = np.full(users, depth)
    if not (scores[:, -1] < lowest).any():
        return lengths
    rows = np.arange(users)
    return leading(lambda place: scores[rows, place] >= lowest, lengths)


def _sorted_by_score(items: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort each row by falling score and then by id. NaN comes last."""
    sorted_items = np.empty(items.shape, items.dtype)
    sorted_scores = np.empty(scores.shape, scores.dtype)
    for block in blocks(*scores.shape):
        order = np.argsort(-scores[block])
        falling = np.take_along_axis(scores[block], order, axis=1)
        # A sort on two keys takes several times as long, so only rows with ties get one. Masks may tie.
        has_tie = ((falling[:, 1:] == falling[:, :-1]) & (falling[:, 1:] >= LOWEST_SCORE)).any(axis=1)
        order[has_tie] = np.lexsort((items[block][has_tie], -scores[block][has_tie]))
        sorted_items[block] = np.take_along_axis(items[block], order, axis=1)
        sorted_scores[block] = falling
    return sorted_items, sorted_scores


def _check_ties(store: Store, run: InMemoryRun, k: int, *, order_was_given: bool) -> list[str]:
    """Refuse a top k that item ids chose too much of, as a load does. Return sentences on lesser ties."""
    if run.ranked_by != "score" or run.scores is None:
        return []
    user, rank, offsets = run.top(k + 1)
    rows = pl.DataFrame(
        {
            "user_no": user,
            "user_id": run.user_ids.gather(user),
            "rank": rank,
            "model_score": run.scores[offsets],
        }
    )
    with store.registered(rows) as name:
        top = f"from {name} where rank <= {k}"
        return check_ties(store, NAME, k, top, f"from {name}", settled=order_was_given)
