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


def leave_out(rows: Rows, run: str, min_score: float | None) -> tuple[float | None, list[str]]:
    """Delete masked rows and padding. Return the score below which rows are out, and what to tell the user.

    A `min_score` takes the place of the search for a gap.
    """
    if not _suspected(rows, min_score):
        return min_score, []
    before, users = rows.run("sizes")
    cut, low = min_score, 0
    if rows.schema["item_id"] == pl.Int64:
        rows.run("drop_zero_padding" if "score" in rows else "drop_minus_one_padding")
    if "score" in rows:
        if cut is None:
            (cut,) = rows.run("mask_cut", padding=PADDING, gap=GAP, below_logs=BELOW_LOGS) or [None]
        least = max(PADDING, -math.inf if cut is None else cut)
        (low,) = rows.run("drop_masked", min_score=least)
        cut = least if low else cut
    rows.rows, kept_users = rows.run("sizes")
    if not rows.rows:
        raise InputError(
            f"Every row of run {quoted(run)} is masked, padding or below --min-score. Nothing was written."
        )
    scored = f"{low:,} with a score below {cut:.6g} (--min-score)" if low else ""
    padding = f"{before - rows.rows - low:,} of implicit's padding" if before - rows.rows > low else ""
    kinds = " and ".join(filter(None, [scored, padding]))
    notes = [f"Left out {counted(before - rows.rows, 'masked row')}: {kinds}."] if kinds else []
    if lost := users - kept_users:
        notes.append(f"Not in the run, since all their rows are masked: {counted(lost, 'user')}.")
    return cut, notes


def _suspected(rows: Rows, min_score: float | None) -> bool:
    """Say whether any row may be masked. False is certain, and spares most loads the way through SQL."""
    top, lowest, least_above_zero = -math.inf, math.inf, math.inf
    for block in rows.blocks():
        items, scores = block["item_id"], block.get_column("score", default=None)
        if (
            items.dtype == pl.Int64
            and (items == -1 if scores is None else (items == 0) & (scores == 0)).any()
        ):
            return True
        if scores is not None:
            values = scores.to_numpy()
            top, lowest = max(top, float(values.max())), min(lowest, float(values.min()))
            some = values[:10_000]
            least_above_zero = float(some[some >= 0].min(initial=least_above_zero))
    if min_score is not None:
        return lowest < max(min_score, PADDING)
    # A gap that ends above BELOW_LOGS counts only if it starts at 0 or higher.
    return lowest < BELOW_LOGS or (lowest < 0 <= top and GAP * (top - least_above_zero) < top - lowest)
