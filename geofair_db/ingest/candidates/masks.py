"""Leave out the rows that a recommender did not mean to offer."""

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
SEARCH = {"padding": LOWEST_SCORE, "gap": GAP, "below_logs": BELOW_LOGS}


def leave_out(
    given: SourceTable, run: str, min_score: float | None
) -> tuple[SourceTable, float | None, list[str]]:
    """Return the rows that are neither masked nor padding, the score below which rows are out, and notes.

    A `min_score` takes the place of the search for a gap.
    """
    table = unpadded = _unpadded(given)
    cut, score = min_score, pl.col("score")
    if "score" in table:
        above_zero = score.filter(score >= 0).min().fill_null(math.inf)
        top, lowest, least_above_zero = table.values(score.max(), score.min(), above_zero)
        if cut is None and may_have_gap(top, lowest, least_above_zero):
            cut = pl.DataFrame(table.query("mask_cut", **SEARCH))["cut"].first()  # type: ignore[assignment]
        if lowest < (least := max(LOWEST_SCORE, -math.inf if cut is None else cut)):
            cut, table = least, _where(table, score >= least)
    if not table.rows:
        raise InputError(f"Every row of run {quoted(run)} is masked, padding or below --min-score.")
    if table.rows == given.rows:
        return table, cut, []
    kinds = (
        [f"{low:,} with a score below {cut:.6g} (--min-score)"] if (low := unpadded.rows - table.rows) else []
    )
    kinds += [f"{padding:,} of implicit's padding"] if (padding := given.rows - unpadded.rows) else []
    notes = [f"Left out {counted(low + padding, 'masked row')}: {' and '.join(kinds)}."]
    (before,), (after,) = (each.values(pl.col("user_id").n_unique()) for each in (given, table))
    if after < before:
        notes.append(f"Not in the run, since all their rows are masked: {counted(before - after, 'user')}.")
    return table, cut, notes


def may_have_gap(top: float, lowest: float, above_zero: float) -> bool:
    """False is certain, and spares most loads the way through SQL."""
    # A gap that ends above BELOW_LOGS counts only if it starts at 0 or higher.
    from_zero = lowest < 0 <= top and GAP * (top - above_zero) < top - lowest
    return lowest < BELOW_LOGS or from_zero


def _unpadded(table: SourceTable) -> SourceTable:
    """implicit fills short lists with item -1, which only scores would show as masked, or with item 0."""
    item = pl.col("item_id")
    if table.lazy.collect_schema()["item_id"] != pl.Int64:
        return table
    if "score" not in table:
        return _where(table, item != -1) if table.values(item.min()) == (-1,) else table
    if not table.values(((item == 0) & (pl.col("score") == 0)).any())[0]:
        return table
    repeats = pl.DataFrame(table.query("zero_padding"))["row_no"].implode()
    return _where(table, ~pl.row_index().is_in(repeats))


def _where(table: SourceTable, kept: pl.Expr) -> SourceTable:
    return replace(table, lazy=table.lazy.filter(kept), rows=table.values(kept.sum())[0])
