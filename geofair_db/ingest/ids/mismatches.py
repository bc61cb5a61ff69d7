"""Recognise the ways in which two tables' ids for the same things fail to match.

Each rule returns a sentence with an id from each table, or None. Partial overlap alone is never a fault:
labels often cover part of a catalogue, and a run often uses part of it.
"""

import numpy as np
import polars as pl

from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.text import counted, quoted

# With fewer ids than this, a pattern is as likely to be chance.
ENOUGH_IDS = 50
# Ranges that differ are weaker evidence than the other patterns, and need more ids.
ENOUGH_IDS_FOR_RANGES = 4 * ENOUGH_IDS
# Real data has a few misspelled ids. They pass while they cost at most this share of the rows.
TOLERATED_SLIPS = 0.01
# A library may have numbered a few more ids than the other table has.
SPARE_INDICES = 1.1
# If n of the highest real ids were due in a table, it has none with a chance of exp(-n): under 2% for 4.
MIN_MISSED_AT_TOP = 4
# Indices fall into the gaps between real ids at least so often, and at this share of the rate of chance.
MIN_IN_GAPS = 5
MIN_SHARE_OF_CHANCE = 0.6
# Indices that cover half of a range or more would hardly miss all of its first ten.
MAX_FIRST_INDEX = 10
WITH_THOUSANDS_SEPARATORS = r"^[1-9]\d{0,2}([.,\s']\d{3})+$"


def respelled(ours: IdCounts, theirs: IdCounts) -> str | None:
    """Find ids that match only without leading zeros, thousands separators, a final ".0" or letter case."""
    if ours.ids.dtype != pl.String:
        return None
    key = _plain_spelling(pl.col("id"))
    unmatched = ours.without(theirs)
    twins = theirs.without(ours).counts.group_by(key=key).agg(twin=pl.col("id").min())
    pairs = unmatched.counts.with_columns(key=key).join(twins, on="key")
    lost_rows = int(pairs["rows"].sum())
    matched_rows = ours.rows - unmatched.rows
    if lost_rows <= TOLERATED_SLIPS * (lost_rows + matched_rows):
        return None
    first = pairs.sort("rows", "id", descending=[True, False]).row(0, named=True)
    return (
        f"{counted(pairs.height, 'id')} would match if spelled alike: {quoted(first['id'])} in {ours.name} "
        f"is {quoted(first['twin'])} in {theirs.name}. A spreadsheet drops leading zeros, and a column of "
        'floats adds ".0". Export the ids as text.'
    )


def disjoint(ours: IdCounts, theirs: IdCounts) -> str | None:
    """Find tables with no id in common."""
    if len(ours.without(theirs)) < len(ours):
        return None
    return f"None is in both. {examples(ours, theirs)} Use one kind of id."


def other_numbering(ours: IdCounts, theirs: IdCounts) -> str | None:
    """Find numberings that meet by chance: most of ours are not theirs, and most of theirs are out of range.

    Ours must be the ratings, which span the catalogue where a run need not.
    """
    our_ids = ours.integers
    their_ids = theirs.integers
    if min(len(our_ids), len(their_ids)) < ENOUGH_IDS_FOR_RANGES:
        return None
    shared = int(np.isin(our_ids, their_ids).sum())
    if shared >= len(our_ids) / 2 or _count_in_range(their_ids, of=our_ids) >= len(their_ids) / 2:
        return None
    return (
        f"They share only {counted(shared, 'id')}, and run {_range_in(ours)} but {_range_in(theirs)}. "
        f"{examples(ours, theirs)} Use one kind of id."
    )


def indices(ours: IdCounts, theirs: IdCounts) -> str | None:
    """Find a library's row numbers, 0 to N-1 or 1 to N, in place of the real ids, which are theirs."""
    suspects = ours.integers
    real = theirs.integers
    if min(len(suspects), len(real)) < ENOUGH_IDS:
        return None
    if suspects[0] < 0 or suspects[-1] > SPARE_INDICES * len(real):
        return None
    unmatched = int((~np.isin(suspects, real)).sum())
    if len(real) < _span(real):
        are_indices = _ignore_gaps(suspects, real, unmatched)
    else:
        are_indices = _are_off_by_one(suspects, real)
    if not are_indices:
        return None
    return (
        f"They run {_range_in(ours)} and {_range_in(theirs)}, and {1 - unmatched / len(suspects):.0%} of the "
        f"first match, as a library's internal indices would by chance. {examples(ours, theirs)} "
        "Map the indices back to the ids. Real ids can look the same, where only some of them are labelled "
        "or rated."
    )


def examples(ours: IdCounts, theirs: IdCounts) -> str:
    """Return a sentence with an id from each table, one that the other table lacks if there is any."""
    our_example = (ours.without(theirs) or ours).example()
    their_example = (theirs.without(ours) or theirs).example()
    return f"For example, {ours.name} has {our_example}, and {theirs.name} has {their_example}."


def _plain_spelling(ids: pl.Expr) -> pl.Expr:
    """Return ids without what spreadsheets add or take away: "'007", "7.0" and "7" all become "7"."""
    text = ids.str.normalize("NFKC")
    is_grouped = text.str.contains(WITH_THOUSANDS_SEPARATORS)
    ungrouped = pl.when(is_grouped).then(text.str.replace_all(r"\D", "")).otherwise(text)
    whole = ungrouped.str.replace(r"^(\d+)[.,]0+$", "${1}")
    return whole.str.strip_chars_start("'0").str.to_lowercase()


def _ignore_gaps(suspects: np.ndarray, real: np.ndarray, unmatched: int) -> bool:
    """Say whether the suspects behave as row numbers do beside real ids with gaps.

    Row numbers stay within the count of the real ids, so they stop short of the highest, and they fall into
    the gaps between real ids as often as chance would.
    """
    span = _span(suspects)
    missed_at_top = int((real > suspects[-1]).sum()) * len(suspects) / span
    share_of_gaps = 1 - _count_in_range(real, of=suspects) / span
    unmatched_by_chance = len(suspects) * share_of_gaps
    fall_in_gaps = unmatched >= max(MIN_IN_GAPS, MIN_SHARE_OF_CHANCE * unmatched_by_chance)
    return missed_at_top >= MIN_MISSED_AT_TOP and fall_in_gaps


def _are_off_by_one(suspects: np.ndarray, real: np.ndarray) -> bool:
    """Beside real ids with no gaps, row numbers show only by starting at 0 in place of 1, or the reverse."""
    if real[0] == 1:
        return suspects[0] == 0 and suspects[-1] < real[-1]
    if real[0] == 0:
        covers_half = 2 * len(suspects) >= len(real)
        return covers_half and 0 < suspects[0] <= MAX_FIRST_INDEX and suspects[-1] == real[-1] + 1
    return False


def _span(ascending: np.ndarray) -> int:
    """Return the number of integers from the first id to the last."""
    return int(ascending[-1]) - int(ascending[0]) + 1


def _count_in_range(ids: np.ndarray, *, of: np.ndarray) -> int:
    """Count the ids that lie between the first and the last of the others, which ascend."""
    return int(((of[0] <= ids) & (ids <= of[-1])).sum())


def _range_in(table: IdCounts) -> str:
    return f"from {table.integers[0]} to {table.integers[-1]} in {table.name}"
