"""Leave out the rows that a recommender did not mean to offer.

A *masked* row has a score so low that it would never be chosen. *Padding* fills up a list that is too short.
"""

import math
from dataclasses import replace

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.table import SourceTable
from geofair_db.limits import LOWEST_SCORE
from geofair_db.text import counted, quoted

# A mask lies below a gap of this many times the span of the scores above it.
GAP = 1000
# No log of a probability is this low: the least is about -745.
BELOW_LOGS = -1000
# A constant may be a mask if it is this or lower. A higher one may be the honest score of unscored items.
MILD_MASK = -99
# The parameters of sql/loading/mask_cut.sql.
SEARCH = {"padding": LOWEST_SCORE, "gap": GAP, "below_logs": BELOW_LOGS, "mild_mask": MILD_MASK}


def leave_out(
    given: SourceTable, run: str, min_score: float | None
) -> tuple[SourceTable, float | None, list[str]]:
    """Return the rows that are neither masked nor padding, the score below which rows are out, and notes.

    A `min_score` takes the place of the search for a gap.
    """
    unpadded = _without_padding(given)
    kept, threshold = _without_masks(unpadded, min_score)
    if not kept.rows:
        raise InputError(
            f"Every row of run {quoted(run)} is masked, is padding, or scores below --min-score. "
            "Check the scores."
        )
    if kept.rows == given.rows:
        return kept, threshold, []
    reasons = []
    if masked := unpadded.rows - kept.rows:
        reasons.append(f"{masked:,} with a score below {threshold:.6g} (--min-score)")
    if padding := given.rows - unpadded.rows:
        reasons.append(f"{padding:,} of implicit's padding")
    notes = [f"Left out {counted(masked + padding, 'masked row')}: {' and '.join(reasons)}."]
    if lost_users := _user_count(given) - _user_count(kept):
        notes.append(f"Not in the run, since all their rows are masked: {counted(lost_users, 'user')}.")
    return kept, threshold, notes


def may_have_gap(top: float, lowest: float, above_zero: float) -> bool:
    """Say whether to search for a gap, given the highest score, the lowest, and the lowest from 0 up.

    False is certain, and spares most loads the search in SQL.
    """
    # A gap that ends above BELOW_LOGS counts only if it starts at 0 or higher.
    from_zero = lowest < 0 <= top and GAP * (top - above_zero) < top - lowest
    below_probabilities = lowest < 0 <= top <= 1
    may_be_constant = float(lowest).is_integer() and (lowest <= MILD_MASK or below_probabilities)
    return lowest < BELOW_LOGS or from_zero or may_be_constant


def _without_masks(table: SourceTable, min_score: float | None) -> tuple[SourceTable, float | None]:
    if "score" not in table:
        return table, min_score
    score = pl.col("score")
    top, lowest, above_zero = table.values(
        score.max(), score.min(), score.filter(score >= 0).min().fill_null(math.inf)
    )
    threshold = min_score
    if threshold is None and may_have_gap(top, lowest, above_zero):
        found = pl.DataFrame(table.query("mask_cut", **SEARCH))
        threshold = found.item() if found.height else None
    floor = LOWEST_SCORE if threshold is None else max(LOWEST_SCORE, threshold)
    if lowest < floor:
        return _where(table, score >= floor), floor
    return table, threshold


def _without_padding(table: SourceTable) -> SourceTable:
    """implicit fills short lists with item -1, which only scores would show as masked, or with item 0."""
    item = pl.col("item_id")
    if table.lazy.collect_schema()["item_id"] != pl.Int64:
        return table
    if "score" not in table:
        (lowest_id,) = table.values(item.min())
        return _where(table, item != -1) if lowest_id == -1 else table
    (may_be_padded,) = table.values(((item == 0) & (pl.col("score") == 0)).any())
    if not may_be_padded:
        return table
    padding_rows = pl.DataFrame(table.query("zero_padding"))["row_no"].implode()
    return _where(table, ~pl.row_index().is_in(padding_rows))


def _where(table: SourceTable, is_kept: pl.Expr) -> SourceTable:
    return replace(table, lazy=table.lazy.filter(is_kept), rows=table.values(is_kept.sum())[0])


def _user_count(table: SourceTable) -> int:
    return table.values(pl.col("user_id").n_unique())[0]
