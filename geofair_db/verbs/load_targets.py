"""Load targets of the user's own."""

from dataclasses import dataclass
from typing import Unpack

import polars as pl

from geofair_db import text
from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Role, Source, open_source
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.labels import ranges, relabelling, segments, targets
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import labels
from geofair_db.store.labels import UNKNOWN
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, loose, quoted

ROWS_SHOWN = 20


@dataclass(frozen=True)
class LoadedTargets(Result):
    """The ranges as they were stored. A null segment stands for all.

    Where the source named the schemes, `scheme` is None and `targets` has a column of them.
    """

    scheme: str | None
    basis: str
    targets: pl.DataFrame
    notes: tuple[str, ...]

    def __str__(self) -> str:
        shown = self.targets.head(ROWS_SHOWN).with_columns(pl.col("segment").fill_null("(all)"))
        more = self.targets.height - ROWS_SHOWN
        schemes = [self.scheme] if self.scheme else sorted(set(self.targets["scheme"]))
        return "\n".join(
            [
                f"Loaded {counted(self.targets.height, 'target')} as basis {quoted(self.basis)} of "
                f"scheme{'s' * (len(schemes) > 1)} {listed(schemes)}, as shares of all slots. "
                "Other groups are free.",
                text.table(shown),
                *([f"... and {more:,} more."] if more > 0 else []),
                *self.notes,
            ]
        )


def load_targets(
    store: Store,
    source: Source | None = None,
    *,
    basis: str,
    scheme: str | None = None,
    group: Column | None = None,
    min_share: Column | None = None,
    max_share: Column | None = None,
    share: Column | None = None,
    segment: Column | None = None,
    allow_empty_segments: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedTargets:
    """Load floors, caps or exact shares: group_name, min_share, max_share and perhaps segment and scheme.

    An empty floor is 0 and an empty cap is 1. A column `share` gives exact targets. A row with no segment
    holds in every segment that has no row of its own for the group. Without `scheme`, each row names its
    own, and the source is the whole basis: replacing it also removes the rules of schemes that it leaves out.
    """
    relabelling.check_name(basis, "basis", labels.BUILT_IN_BASES)
    given = {"min_share": min_share, "max_share": max_share, "share": share, "segment": segment}
    other_names = (*([scheme] if scheme else []), "country", "continent", "region")
    roles = [
        Role("group_name", labels.GROUP_NAMES, group, fallback=other_names),
        *ranges.roles(given),
        Role("scheme", ("scheme",), required=False, complete=scheme is None),
    ]
    with loading(store, source) as readable:
        if scheme is None:
            what, key = f"targets {quoted(basis)}", {"basis": basis}
        else:
            _check_scheme(store, scheme)
            what, key = (
                f"targets {quoted(basis)} for scheme {quoted(scheme)}",
                {"basis": basis, "scheme": scheme},
            )
        relabelling.make_room(store, "geofair_own_targets", what, replace=replace, **key)
        with open_source(store, readable, roles, layout=ranges.layout, **reading) as table:
            rows, notes = segments.with_segments(_with_schemes(store, table.frame(), scheme))
        by_scheme = sorted(rows.partition_by("scheme", as_dict=True).items())
        rows = pl.concat(_in_our_names(store, name, part) for (name,), part in by_scheme)
        rows = ranges.as_ranges(rows, table.headers, reading.get("decimal"))
        store.insert("geofair_own_targets", rows.with_columns(basis=pl.lit(basis)))
        labels.rebuild_groups(store)
        for (name,), _ in by_scheme:
            which = "" if scheme else f" of scheme {quoted(name)}"
            if found := targets.fault(store, name, basis):
                raise InputError(f"The targets{which} {found}. No lists can meet them.")
            notes += segments.check_named(
                store, allow_empty_segments=allow_empty_segments, basis=(name, basis)
            )
            floored = set(rows.filter(pl.col("min_share") > 0, scheme=name)["group_name"])
            if empty := sorted(floored - targets.filled_groups(store, name)):
                notes += (f"Out of reach, since no item is in the group{which}: {listed(empty)}.",)
        return LoadedTargets(scheme, basis, rows.drop("scheme") if scheme else rows, (table.read, *notes))


def _check_scheme(store: Store, scheme: str) -> None:
    if scheme not in (schemes := sorted(labels.rules(store))):
        others = f"It has {listed(schemes)}. " if schemes else ""
        verb = "load-countries" if scheme in labels.BUILT_IN_SCHEMES else "load-groups"
        raise InputError(f"This database has no scheme {quoted(scheme)}. {others}Load it with {verb}.")


def _with_schemes(store: Store, rows: pl.DataFrame, scheme: str | None) -> pl.DataFrame:
    """Return the rows with the scheme of each. Beside --scheme, a column that names no other is a remark."""
    known = sorted(labels.rules(store))
    by_spelling = {loose(name): name for name in known}
    written = rows["scheme"].drop_nulls().unique().sort().to_list() if "scheme" in rows else []
    named = {name: name if name in known else by_spelling.get(loose(name), name) for name in written}
    if scheme is not None:
        if others := sorted(set(named.values()) & set(known) - {scheme}):
            raise InputError(
                f"--scheme is {quoted(scheme)}, and the targets' column of schemes names {listed(others)}. "
                "Leave out --scheme to load each row for its own."
            )
        return rows.with_columns(scheme=pl.lit(scheme))
    if not named:
        raise InputError('Say whose groups the targets name, with --scheme or a column "scheme".')
    for name in named.values():
        _check_scheme(store, name)
    return rows.with_columns(pl.col("scheme").replace_strict(named))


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
            raise InputError(f'The group "{UNKNOWN}" can have no target. Leave it out.')
        if name not in known:
            hint = f"Its groups are {listed(known)}."
            if scheme == "country":
                filled = sorted(targets.filled_groups(store, scheme))
                hint = f"Give one country to a row, by code or name. Those with items are {listed(filled)}."
            raise InputError(f"Scheme {quoted(scheme)} has no group {quoted(written)}. {hint}")
        ours[written] = name
    return rows.with_columns(pl.col("group_name").replace_strict(ours))
