"""Recognise the ways in which two tables' ids for the same things fail to match.

Each rule returns a sentence with an id from each side, or None. Partial overlap alone is never a fault:
labels often cover part of a catalogue, and a run often uses part of it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.text import counted, quoted

# With fewer ids than this, a pattern is as likely to be chance.
ENOUGH_IDS = 50
GROUPED = r"^[1-9]\d{0,2}([.,\s']\d{3})+$"


@dataclass(frozen=True)
class Side:
    """The distinct ids of one table, with the number of rows of each, in columns `id` and `rows`."""

    name: str
    counts: pl.DataFrame

    def __len__(self) -> int:
        return self.counts.height

    @property
    def ids(self) -> pl.Series:
        """The ids alone."""
        return self.counts["id"]

    @cached_property
    def integers(self) -> np.ndarray:
        """The ids in ascending order if all are integers, else nothing."""
        integers = self.ids.cast(pl.Int64, strict=False)
        return np.sort((integers.clear() if integers.has_nulls() else integers).to_numpy())

    @property
    def density(self) -> float:
        """The share of the integers between the least id and the greatest that are ids."""
        ids = self.integers
        return len(ids) / (int(ids[-1]) - int(ids[0]) + 1) if len(ids) else 0.0

    def without(self, other: "Side") -> "Side":
        """Return the ids that the other side lacks."""
        return Side(self.name, self.counts.join(other.counts, on="id", how="anti"))

    def example(self) -> str:
        """Return the id with the most rows, quoted."""
        return quoted(self.counts.top_k(1, by=["rows", "id"], reverse=[False, True])["id"][0])


def respelled(ours: Side, theirs: Side) -> str | None:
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


def disjoint(ours: Side, theirs: Side) -> str | None:
    """Find tables with no id in common."""
    if len(ours.without(theirs)) < len(ours):
        return None
    return f"None is in both. {examples(ours, theirs)} Use one kind of id."


def other_numbering(ours: Side, theirs: Side) -> str | None:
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


def indices(
    ours: Side, theirs: Side, fit: tuple[float, float] = (0.8, 1.1), evidence: int = 14
) -> str | None:
    """Find a library's row numbers, 0 to N-1 or 1 to N, in place of ids that have gaps.

    Row numbers end near the count of the real ids (within `fit` times it), never reach the real ids above
    that, and land in the gaps between real ids as often as chance would have it. Real ids would miss all
    of those above with a chance of at most exp(-evidence).
    """
    a, b = ours.integers, theirs.integers
    if min(len(a), len(b)) < ENOUGH_IDS or a[0] < 0 or not fit[0] * len(b) <= a[-1] <= fit[1] * len(b):
        return None
    if _round_ranges(ours, theirs):
        return None
    span = int(a[-1] - a[0]) + 1
    gaps = 1 - ((a[0] <= b) & (b <= a[-1])).sum() / span
    in_gaps = (~np.isin(a, b)).sum()
    expected_above = (b > a[-1]).sum() * len(a) / span
    if expected_above < evidence or in_gaps < max(5, 0.6 * gaps * len(a)):
        return None
    return (
        f"Those in {ours.name} look like a library's internal indices: they stop at {a[-1]}, while the "
        f"{len(b):,} ids in {theirs.name} go on to {b[-1]}, and {1 - in_gaps / len(a):.0%} of them match, as "
        f"they would by chance. {examples(ours, theirs)} Map the indices back to the ids."
    )


def _round_ranges(ours: Side, theirs: Side) -> bool:
    """Say whether ours fill a range up to a round hundred, and theirs are a sample of another such range.

    The first 900 of 1,000 ids look just like indices for a sample of 900. But generated data is made so,
    whereas a real count of items and a real greatest id are both that round about 3 times in 1,000.
    """
    a, b = ours.integers, theirs.integers
    filled = ours.density >= 0.9 and a[0] <= 3 and -int(a[-1]) % 100 <= 3
    # A sample misses the last ids of its range with a chance of at most exp(-7).
    sampled = theirs.density >= 0.2 and -int(b[-1]) % 100 * theirs.density <= 7
    return bool(filled and sampled and not a[0] == 0 < b[0])


def off_by_one(ours: Side, theirs: Side, *, whole_range: bool = False) -> str | None:
    """Find 0 to N-1 in place of 1 to N, or the reverse, where all ids but one match and all are wrong.

    With `whole_range` both ends must be off by one. That suits users, of whom one may well be new.
    """
    a, b = ours.integers, theirs.integers
    if len(a) < max(ENOUGH_IDS, len(b) / 2) or theirs.density < 1:
        return None
    lower = (a[0], b[0]) == (0, 1) and a[-1] < b[-1]
    # Ours hold half of the range or more, so they would hardly miss all of its first ten ids.
    higher = b[0] == 0 < a[0] <= 10 and a[-1] == b[-1] + 1
    if not (lower or higher) or (whole_range and a[0] - b[0] != a[-1] - b[-1]):
        return None
    return (
        f"They run from {a[0]} to {a[-1]} in {ours.name} and from {b[0]} to {b[-1]} in {theirs.name}, so one "
        "side looks like a library's internal indices. Map the indices back to the ids."
    )


def examples(ours: Side, theirs: Side) -> str:
    """Return a sentence with an id from each side, one that the other side lacks if there is any."""
    return (
        f"For example, {ours.name} has {(ours.without(theirs) or ours).example()}, "
        f"and {theirs.name} has {(theirs.without(ours) or theirs).example()}."
    )
