"""Load targets of the user's own."""

from dataclasses import dataclass
from typing import Unpack

import polars as pl

from geofair_db import text
from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source, open_source
from geofair_db.ingest.labels import ranges, relabelling, segments, target_columns, target_names, targets
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import labels
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted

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
        schemes = [self.scheme] if self.scheme else sorted(set(self.targets["scheme"]))
        noun = "scheme" if len(schemes) == 1 else "schemes"
        lines = [
            f"Loaded {counted(self.targets.height, 'target')} as basis {quoted(self.basis)} of "
            f"{noun} {listed(schemes)}, as shares of all slots. Other groups are free.",
            text.table(shown),
        ]
        if self.targets.height > ROWS_SHOWN:
            lines.append(f"... and {self.targets.height - ROWS_SHOWN:,} more.")
        return "\n".join([*lines, *self.notes])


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
    """Load your own floors, caps or exact shares for groups, as a basis.

    The columns are group_name, min_share and max_share, and optionally segment and scheme.
    An empty floor is 0 and an empty cap is 1. A column `share` gives exact targets. A row with no segment
    holds in every segment that has no row of its own for the group. Without `scheme`, each row names its
    own, and the source is the whole basis: replacing it also removes the rules of schemes that it leaves out.
    """
    relabelling.check_name(basis, "basis", labels.BUILT_IN_BASES)
    roles = target_columns.target_roles(
        scheme=scheme, group=group, min_share=min_share, max_share=max_share, share=share, segment=segment
    )
    with loading(store, source) as readable:
        _make_room(store, basis, scheme, replace=replace)
        with open_source(store, readable, roles, layout=target_columns.layout, **reading) as table:
            rows = target_names.with_schemes(store, table.frame(), scheme)
        ranges.refuse_spreadsheet_errors(rows, table.headers)
        rows, notes = segments.with_segments(rows)
        schemes = sorted(set(rows["scheme"]))
        rows = pl.concat(
            target_names.with_stored_groups(store, each, rows.filter(scheme=each)) for each in schemes
        )
        rows = ranges.as_ranges(rows, table.headers, reading.get("decimal"))
        store.insert("geofair_own_targets", rows.with_columns(basis=pl.lit(basis)))
        labels.rebuild_groups(store)

        for each in schemes:
            of_scheme = "" if scheme else f" of scheme {quoted(each)}"
            problem = targets.fault(store, each, basis)
            if problem:
                raise InputError(f"The targets{of_scheme} {problem}. No lists can meet them.")
            notes += segments.check_targets(
                store, allow_empty_segments=allow_empty_segments, only=(each, basis)
            )
            with_floor = set(rows.filter(pl.col("min_share") > 0, scheme=each)["group_name"])
            empty = sorted(with_floor - targets.filled_groups(store, each))
            if empty:
                notes += (f"Out of reach, since no item is in the group{of_scheme}: {listed(empty)}.",)
        return LoadedTargets(scheme, basis, rows.drop("scheme") if scheme else rows, (table.read, *notes))


def _make_room(store: Store, basis: str, scheme: str | None, *, replace: bool) -> None:
    """Delete the targets that this load replaces: those of one scheme or, without one, the whole basis."""
    what = f"targets {quoted(basis)}"
    key = {"basis": basis}
    if scheme is not None:
        target_names.check_scheme(store, scheme)
        what += f" for scheme {quoted(scheme)}"
        key["scheme"] = scheme
    relabelling.make_room(store, "geofair_own_targets", what, replace=replace, **key)
