"""Load targets of the user's own."""

from dataclasses import dataclass
from typing import Unpack

import polars as pl

from geofair_db import text
from geofair_db.countries.cells import Recogniser
from geofair_db.countries.own_labels import loose
from geofair_db.errors import InputError
from geofair_db.reading import Column, ReadOptions, Role, Source, open_source
from geofair_db.store import labels, relabelling, segments, targets
from geofair_db.store.labels import UNKNOWN, listed
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

ROWS_SHOWN = 20
SHARE_NAMES = {
    "min_share": ("min_share", "min", "minimum", "minimum_share", "floor", "at_least", "lower"),
    "max_share": ("max_share", "max", "maximum", "maximum_share", "cap", "ceiling", "at_most", "upper"),
    "share": ("share", "target", "target_share", "exact_share"),
}


@dataclass(frozen=True)
class LoadedTargets:
    """The ranges as they were stored. A null segment stands for all."""

    scheme: str
    basis: str
    targets: pl.DataFrame
    notes: tuple[str, ...]

    def __str__(self) -> str:
        shown = self.targets.head(ROWS_SHOWN).with_columns(pl.col("segment").fill_null("(all)"))
        more = self.targets.height - ROWS_SHOWN
        return "\n".join(
            [
                f"Loaded {counted(self.targets.height, 'target')} as basis {quoted(self.basis)} of scheme "
                f"{quoted(self.scheme)}, as shares of all slots. Other groups are free.",
                text.table(shown),
                *([f"... and {more:,} more."] if more > 0 else []),
                *self.notes,
            ]
        )


def load_targets(
    store: Store,
    source: Source | None = None,
    *,
    scheme: str,
    basis: str,
    group: Column | None = None,
    min_share: Column | None = None,
    max_share: Column | None = None,
    share: Column | None = None,
    segment: Column | None = None,
    allow_empty_segments: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedTargets:
    """Load floors, caps or exact shares: group_name, min_share, max_share and perhaps segment.

    An empty floor is 0 and an empty cap is 1. A column `share` gives exact targets. A row with no segment
    holds in every segment that has no row of its own for the group.
    """
    relabelling.check_name(basis, "basis", labels.BUILT_IN_BASES)
    given = {"min_share": min_share, "max_share": max_share, "share": share}
    roles = [
        Role("group_name", labels.GROUP_NAMES, group, fallback=(scheme, "country", "continent", "region")),
        *(Role(name, usual, given[name], "number", False, False) for name, usual in SHARE_NAMES.items()),
        # Beside the group, a country can only be a market, and to pass over it would pool the targets.
        Role("segment", segments.SEGMENT_NAMES, segment, "text", False, False, ("country", "region")),
    ]
    key = {"scheme": scheme, "basis": basis}
    with store.writing(create=True):
        if scheme not in (schemes := sorted(labels.rules(store))):
            others = f"It has {listed(schemes)}. " if schemes else ""
            verb = "load-countries" if scheme in labels.BUILT_IN_SCHEMES else "load-groups"
            raise InputError(f"This database has no scheme {quoted(scheme)}. {others}Load it with {verb}.")
        what = f"targets {quoted(basis)} for scheme {quoted(scheme)}"
        relabelling.make_room(store, "geofair_own_targets", what, replace=replace, **key)
        with open_source(store, source, roles, layout=_layout, **reading) as table:
            rows = table.frame()
        if not any(name in table for name in given):
            raise InputError(
                f"{quoted(table.label)} has no column min_share, max_share or share. "
                "Name one with --min-share, --max-share or --share. Nothing was written."
            )
        rows, notes = segments.with_segments(_in_our_names(store, scheme, rows))
        rows = _ranges(rows)
        store.insert("geofair_own_targets", rows.with_columns(scheme=pl.lit(scheme), basis=pl.lit(basis)))
        if found := targets.fault(store, scheme, basis):
            raise InputError(f"The targets {found}. No lists can meet them. Nothing was written.")
        labels.rebuild_groups(store)
        notes += segments.check_named(store, allow_empty_segments=allow_empty_segments, basis=(scheme, basis))
        floored = set(rows.filter(pl.col("min_share") > 0)["group_name"])
        if empty := sorted(floored - targets.filled_groups(store, scheme)):
            notes += (f"Out of reach, since no item is in the group: {listed(empty)}.",)
        return LoadedTargets(scheme, basis, rows, notes)


def _in_our_names(store: Store, scheme: str, rows: pl.DataFrame) -> pl.DataFrame:
    known = targets.nameable_groups(store, scheme)
    by_spelling = {loose(name): name for name in known}
    recogniser = Recogniser()
    ours = {}
    for written in rows["group_name"].unique(maintain_order=True):
        name = by_spelling.get(loose(written))
        if name is None and scheme in ("country", "majority"):
            found = [mention.country for mention in recogniser.mentions(written)]
            name = found[0] if len(found) == 1 else None
        if loose(written) == UNKNOWN:
            raise InputError(f'The group "{UNKNOWN}" can have no target. Leave it out. Nothing was written.')
        if name not in known:
            hint = f"Its groups are {listed(known)}."
            if scheme == "country":
                filled = sorted(targets.filled_groups(store, scheme))
                hint = f"Give one country to a row, by code or name. Those with items are {listed(filled)}."
            raise InputError(
                f"Scheme {quoted(scheme)} has no group {quoted(written)}. {hint} Nothing was written."
            )
        ours[written] = name
    return rows.with_columns(pl.col("group_name").replace_strict(ours))


def _ranges(rows: pl.DataFrame) -> pl.DataFrame:
    """Return segment, group_name, min_share and max_share, or refuse the first row that cannot be a range."""
    ranges: dict[tuple[str | None, str], tuple[float, float]] = {}
    for row in rows.iter_rows(named=True):
        key = (row["segment"], row["group_name"])
        # Rounded, so that 33.3% and 0.333 are one number.
        shares = {name: round(row[name], 12) for name in SHARE_NAMES if row.get(name) is not None}
        low = shares.get("share", shares.get("min_share", 0.0))
        high = shares.get("share", shares.get("max_share", 1.0))
        if outside := [share for share in shares.values() if not 0 <= share <= 1]:
            wrong = outside[0]
            remedy = (
                f" For {wrong:g} per cent, write {wrong / 100:g} or {wrong:g}%." if 2 <= wrong <= 100 else ""
            )
            problem = f"has the share {wrong:g}, and a share lies from 0 to 1.{remedy}"
        elif "share" in shares and len(shares) > 1:
            problem = "has both an exact share and a floor or cap. Keep one or the other."
        elif low > high:
            problem = f"has a floor of {low:g} above its cap of {high:g}. Correct one of them."
        elif key in ranges:
            problem = "is given twice. Put its floor and its cap in one row."
        else:
            ranges[key] = (low, high)
            continue
        where = "" if key[0] is None else f" in segment {quoted(key[0])}"
        raise InputError(f"The target for {quoted(key[1])}{where} {problem} Nothing was written.")
    schema = {"segment": pl.String, "group_name": pl.String, "min_share": pl.Float64, "max_share": pl.Float64}
    frame = pl.DataFrame([(*key, *ends) for key, ends in ranges.items()], schema=schema, orient="row")
    return frame.sort("segment", "group_name")


def _layout(rows: list[list[str]]) -> list[str]:
    """Without a header, a lone share could be a floor, a cap or exact."""
    return (
        ["group_name", "min_share", "max_share", "segment"][: len(rows[0])] if len(rows[0]) in (3, 4) else []
    )
