"""Open the labels that one call is given, as a store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from geofair_db.database import Database
from geofair_db.errors import InputError
from geofair_db.ingest.labels.target_names import SchemeNotNamedError
from geofair_db.ingest.stream import unused_note_in
from geofair_db.onecall.tables import Tables, is_mapping
from geofair_db.policies.policy_options import default_scheme
from geofair_db.store import copying
from geofair_db.store.scratch_store import ScratchStore
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN
from geofair_db.verbs.load_countries import load_countries
from geofair_db.verbs.load_groups import load_groups
from geofair_db.verbs.load_ratings import load_ratings
from geofair_db.verbs.load_segments import load_segments
from geofair_db.verbs.load_targets import LoadedTargets, load_targets

# The scheme of `groups=` and the basis of `targets=`.
GROUPS = "groups"
TARGETS = "targets"
LABEL_TABLES = ("countries", "groups", "ratings", "segments", "targets")


@dataclass(frozen=True)
class OpenLabels:
    """A store that is open to read, and what its loads had to say."""

    store: Store
    notes: tuple[str, ...] = ()
    # The schemes that are meant where the call names none: those of `targets=`, or else of `groups=`.
    schemes: tuple[str, ...] = ()


@contextmanager
def open_labels(
    database: Database | None, tables: Tables, schemes: Sequence[str], *, allow_mismatch: bool
) -> Iterator[OpenLabels]:
    """Yield a store with the labels of the tables, over those of a `Database`, which is never written to.

    `schemes` are the ones that the call names.
    """
    if database is not None and not any(name in tables for name in LABEL_TABLES):
        with database._store.reading():
            yield OpenLabels(database._store)
        return
    if database is None and "countries" not in tables and "groups" not in tables:
        raise InputError("The items need labels. Pass countries= or groups=.")
    with ScratchStore() as store:
        if database is not None:
            user_tables = {"segments": "geofair_segments", "ratings": "ratings"}
            kept_tables = [table for name, table in user_tables.items() if name not in tables]
            copying.copy_labels(database._store, store, *kept_tables)
        with store.writing():
            notes = _load_labels(store, tables, allow_mismatch=allow_mismatch)
            meant: tuple[str, ...] = (GROUPS,) if "groups" in tables else ()
            if "targets" in tables:
                targets = _load_targets(store, tables, schemes)
                notes += _notes_on("targets", *targets.notes)
                meant = _schemes_of(targets, schemes)
            yield OpenLabels(store, tuple(notes), meant)


def _load_labels(store: Store, tables: Tables, *, allow_mismatch: bool) -> list[str]:
    """Load all but the targets, which may name groups and segments, and return notes."""
    notes = []

    def options(name: str) -> dict[str, Any]:
        return {"allow_mismatch": allow_mismatch, **tables.options(name)}

    if "countries" in tables:
        with tables.reading("countries") as source:
            countries = load_countries(store, source, **options("countries"))
        notes += _notes_on("countries", *countries.notes, countries.unrecognised_note)
    if "groups" in tables:
        # What is replaced or dropped is only our copy of a Database's labels.
        with tables.reading("groups") as source:
            groups = load_groups(
                store, source, scheme=GROUPS, replace=True, drop_targets=True, **options("groups")
            )
        if groups.groups.filter(pl.col("group_name") != UNKNOWN).height == 1:
            raise InputError(
                f"All the items of groups= are in {quoted(groups.groups['group_name'][0])}, which leaves "
                "nothing to compare. Give the other items a group too."
            )
        notes += _notes_on("groups", *groups.notes)
    if "ratings" in tables:
        with tables.reading("ratings") as source:
            ratings = load_ratings(store, source, **options("ratings"))
        unused_test = ""
        if ratings.test_rows and "test" not in tables:
            unused_test = f"Did not use the {ratings.test_rows:,} rows of the test part. NDCG needs test=."
        # The load's other notes are about stored runs, of which this store has none.
        notes += _notes_on("ratings", ratings.read, unused_test)
    if "segments" in tables:
        with tables.reading("segments") as source:
            segments = load_segments(store, source, **options("segments"))
        notes += _notes_on("segments", *segments.notes)
    return notes


def _load_targets(store: Store, tables: Tables, asked: Sequence[str]) -> LoadedTargets:
    """Load the targets for the scheme that the call names, or for those of their column, or the default."""
    with tables.reading("targets") as source:
        load = partial(load_targets, store, source, basis=TARGETS, replace=True, **tables.options("targets"))
        if asked:
            return load(scheme=asked[0] if len(asked) == 1 else None)
        if not is_mapping(tables.given["targets"]):
            with suppress(SchemeNotNamedError):
                return load()
        return load(scheme=GROUPS if "groups" in tables else default_scheme(store))


def _schemes_of(targets: LoadedTargets, asked: Sequence[str]) -> tuple[str, ...]:
    """Return the schemes that have targets, and refuse one that the call would leave out."""
    schemes = [targets.scheme] if targets.scheme else sorted(set(targets.targets["scheme"]))
    left_out = [scheme for scheme in schemes if asked and scheme not in asked]
    if left_out:
        raise InputError(
            f"The targets have rules for scheme {quoted(left_out[0])} too. Add it to --scheme, or drop them."
        )
    return tuple(schemes)


def _notes_on(name: str, read: str, *others: str) -> list[str]:
    """Return a load's notes. Of `read`, which tells what was read, only the unused columns are news."""
    return [f"In {name}: {note}" for note in (unused_note_in(read), *others) if note]
