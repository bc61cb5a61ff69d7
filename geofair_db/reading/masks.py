"""Leave out the rows that a recommender did not mean to offer."""

import math

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.rows import Rows
from geofair_db.text import counted, quoted

# Below this lie -inf and the lowest 32-bit float, with which implicit pads a list.
PADDING = -1e38
# A mask lies below a gap of this many times the span of the scores above it.
GAP = 1000
# No log of a probability is this low: the least is about -745.
BELOW_LOGS = -1000
SEARCH = {"padding": PADDING, "gap": GAP, "below_logs": BELOW_LOGS}


def leave_out(rows: Rows, run: str, min_score: float | None) -> tuple[float | None, list[str]]:
    """Delete masked rows and padding. Return the score below which rows are out, and what to tell the user.

    A `min_score` takes the place of the search for a gap.
    """
    seen, before, cut, low, lost = rows.survey, rows.rows, min_score, 0, 0
    if seen.padded and rows.schema["item_id"] == pl.Int64:
        if "score" in rows:
            rows.rows -= rows.run("drop_zero_padding")[0]
        else:
            lost, _ = _drop(rows, "drop_minus_one_padding")
    if cut is None and may_have_gap(seen.top, seen.lowest, seen.above_zero):
        (cut,) = rows.run("mask_cut", **SEARCH) or [None]
    if seen.lowest < (least := max(PADDING, -math.inf if cut is None else cut)):
        cut, (lost, low) = least, _drop(rows, "drop_masked", min_score=least)
    if not rows.rows:
        raise InputError(
            f"Every row of run {quoted(run)} is masked, padding or below --min-score. Nothing was written."
        )
    scored = f"{low:,} with a score below {cut:.6g} (--min-score)" if low else ""
    padding = f"{before - rows.rows - low:,} of implicit's padding" if before - rows.rows > low else ""
    kinds = " and ".join(filter(None, [scored, padding]))
    notes = [f"Left out {counted(before - rows.rows, 'masked row')}: {kinds}."] if kinds else []
    if lost:
        notes.append(f"Not in the run, since all their rows are masked: {counted(lost, 'user')}.")
    return cut, notes


def _drop(rows: Rows, statement: str, **parameters: float) -> tuple[int, int]:
    """Run a deletion, and return how many users and rows it took."""
    (users,), (deleted,) = rows.run("users"), rows.run(statement, **parameters)
    rows.rows -= deleted
    return users - rows.run("users")[0], deleted


def may_have_gap(top: float, lowest: float, above_zero: float) -> bool:
    """False is certain, and spares most loads the way through SQL."""
    # A gap that ends above BELOW_LOGS counts only if it starts at 0 or higher.
    from_zero = lowest < 0 <= top and GAP * (top - above_zero) < top - lowest
    return lowest < BELOW_LOGS or from_zero
