"""Recognise the ways in which two tables' ids for the same things fail to match.

Each rule returns a sentence with an id from each side, or None. Partial overlap alone is never a fault:
labels often cover part of a catalogue, and a run often uses part of it.
"""

import numpy as np
import polars as pl

from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.text import counted, quoted

# With fewer ids than this, a pattern is as likely to be chance.
ENOUGH_IDS = 50
# A library may have numbered a few more ids than the other table has.
SPARE_INDICES = 1.1
GROUPED = r"^[1-9]\d{0,2}([.,\s']\d{3})+$"


def respelled(ours: IdCounts, theirs: IdCounts) -> str | None:
    """Find ids that match only without leading zeros, thousands separators, a final ".0" or letter case.

    Real data has a few such slips, so they count once they cost a hundredth of the rows that could match.
    """
    if ours.ids.dtype != pl.String:
        return None
    text = pl.col("id").str.normalize("NFKC")
    digits = pl.when(text.str.contains(GROUPED)).then(text.str.replace_all(r"\D", "")).otherwise(text)
    key = digits.str.replace(r"^(\d+)[.,]0+$", "${1}").str.strip_chars_start("'0").str.to_lowercase()
    strays = ours.without(theirs).counts
    twins = theirs.without(ours).counts.group_by(key=key).agg(twin=pl.col("id").min())
    near = strays.with_columns(key=key).join(twins, on="key").sort("rows", "id", descending=[True, False])
    lost = int(near["rows"].sum())
    if lost <= 0.01 * (lost + int(ours.counts["rows"].sum()) - int(strays["rows"].sum())):
        return None
    return (
        f"{counted(near.height, 'id')} would match if spelled alike: {quoted(near['id'][0])} in {ours.name} "
        f"is {quoted(near['twin'][0])} in {theirs.name}. A spreadsheet drops leading zeros, and a column of "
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
    a, b = ours.integers, theirs.integers
    if min(len(a), len(b)) < 4 * ENOUGH_IDS:
        return None
    shared = np.isin(a, b).sum()
    if shared >= len(a) / 2 or ((a[0] <= b) & (b <= a[-1])).mean() >= 0.5:
        return None
    return (
        f"They share only {counted(int(shared), 'id')}, and run from {a[0]} to {a[-1]} in {ours.name} "
        f"but from {b[0]} to {b[-1]} in {theirs.name}. {examples(ours, theirs)} Use one kind of id."
    )


def indices(ours: IdCounts, theirs: IdCounts) -> str | None:
    """Find a library's row numbers, 0 to N-1 or 1 to N, in place of the real ids, which are theirs.

    Row numbers stay within the count of the real ids, so they stop short of the highest, and they fall into
    the gaps between real ids as often as chance would. Where the real ids have no gaps, row numbers show only
    by starting at 0 in place of 1, or the reverse.
    """
    a, b = ours.integers, theirs.integers
    if min(len(a), len(b)) < ENOUGH_IDS or a[0] < 0 or a[-1] > SPARE_INDICES * len(b):
        return None
    span, in_gaps = int(a[-1] - a[0]) + 1, (~np.isin(a, b)).sum()
    by_chance = len(a) * (1 - ((a[0] <= b) & (b <= a[-1])).sum() / span)
    # Real ids, as dense as ours, would miss all of theirs above ours with a chance of exp(-missed).
    missed = (b > a[-1]).sum() * len(a) / span
    if theirs.density < 1:
        found = missed >= 4 and in_gaps >= max(5, 0.6 * by_chance)
    else:
        lower = (a[0], b[0]) == (0, 1) and a[-1] < b[-1]
        # Ids that hold half of the range or more would hardly miss all of its first ten.
        found = lower or (b[0] == 0 < a[0] <= 10 and a[-1] == b[-1] + 1 and 2 * len(a) >= len(b))
    if not found:
        return None
    return (
        f"They run from {a[0]} to {a[-1]} in {ours.name} and from {b[0]} to {b[-1]} in {theirs.name}, and "
        f"{1 - in_gaps / len(a):.0%} of the first match, as a library's internal indices would by chance. "
        f"{examples(ours, theirs)} Map the indices back to the ids. Real ids can look the same, where only "
        "some of them are labelled or rated."
    )


def examples(ours: IdCounts, theirs: IdCounts) -> str:
    """Return a sentence with an id from each side, one that the other side lacks if there is any."""
    return (
        f"For example, {ours.name} has {(ours.without(theirs) or ours).example()}, "
        f"and {theirs.name} has {(theirs.without(ours) or theirs).example()}."
    )
