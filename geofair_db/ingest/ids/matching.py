"""After each kind of load, refuse ids that do not match those of the other tables, and say how well they do.

Each loader compares what it wrote with what was there, so the order of loading does not matter.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import get_args

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.ids import comparisons, id_counts, mismatches, notes
from geofair_db.ingest.ids.comparisons import Fault
from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.store.ids import IdColumn
from geofair_db.store.store import Store

MAX_FAULTS_SHOWN = 3


@dataclass(frozen=True)
class IdReport:
    """What a load reports about ids. As text it is zero or more whole lines, without a final line end.

    `items` and `users` count the distinct ids of loaded ratings or candidates.
    """

    notes: tuple[str, ...] = ()
    items: int = 0
    users: int = 0

    def __str__(self) -> str:
        return "\n".join(self.notes)


def check_labels(store: Store, loaded: str, *, allow_mismatch: bool = False) -> IdReport:
    """Compare the table of labels whose `IdCounts.name` is `loaded` with the rest, after `labels.rebuild`.

    A mismatch between two other tables was allowed when they were loaded, and is not raised again.
    """
    rated = id_counts.of_ratings(store, "item_id")
    using = [table for table in (rated, *id_counts.of_runs(store, "item_id")) if table]
    catalogues = id_counts.of_catalogues(store)
    schemes = id_counts.of_schemes(store)
    listing = [*catalogues, *schemes]

    faults: list[Fault] = []
    new = next((table for table in listing if table.name == loaded), None)
    if new:  # A scheme of countries lists no items.
        for used in using:
            faults += comparisons.items_with_labels(used, rated, catalogues, schemes, only=new)
        for first, second in combinations(listing, 2):
            if new is first or new is second:
                faults.append(comparisons.spelled_alike("item", first, second))
        others = [table for table in (*using, *listing) if table is not new]
        if others:
            faults.append(comparisons.overlapping("item", new, _rest_of_database(others)))

    lines = _refuse_or_note(faults, allow_mismatch)
    if new:
        lines += notes.reformatted_ids(new)
    if using:
        all_used = id_counts.united("the ratings and runs", using)
        lines += notes.country_coverage(store, all_used, "items in ratings and runs", rated, "ratings")
        lines += notes.unused_items(store, all_used, "no rating or run")
    return IdReport(tuple(lines))


def check_ratings(store: Store, *, allow_mismatch: bool = False) -> IdReport:
    """Compare the ratings with the labels, the runs and the segments, and their two parts with each other."""
    items = id_counts.of_ratings(store, "item_id")
    users = id_counts.of_ratings(store, "user_id")
    items_of_runs = id_counts.of_runs(store, "item_id")

    faults = _faults_with_labels(store, items, rated=items)
    faults += [comparisons.run_with_ratings(store, run, items) for run in items_of_runs]
    faults += [comparisons.users_with_users(run, users) for run in id_counts.of_runs(store, "user_id")]
    faults.append(comparisons.users_with_segments(store, users, id_counts.of_segments(store)))
    for column in get_args(IdColumn):
        test = id_counts.of_table(store, "the test part", column, "ratings", "part = 'test'")
        if test:
            train = id_counts.of_table(store, "the training part", column, "ratings", "part = 'train'")
            faults.append(comparisons.spelled_alike(column.removesuffix("_id"), test, train))

    lines = _refuse_or_note(faults, allow_mismatch)
    lines += notes.reformatted_ids(items) + notes.reformatted_ids(users)
    lines += notes.country_coverage(store, items, "rated items", items, "ratings")
    all_used = id_counts.united("the ratings and runs", [items, *items_of_runs])
    lines += notes.unused_items(store, all_used, "no rating or run")
    return IdReport(tuple(lines), len(items), len(users))


def check_run(store: Store, run_id: int, *, allow_mismatch: bool = False) -> IdReport:
    """Compare a registered run with the labels, the ratings and the segments."""
    items = id_counts.of_run(store, run_id, "item_id")
    rated = id_counts.of_ratings(store, "item_id")
    raters = id_counts.of_ratings(store, "user_id")
    segmented = id_counts.of_segments(store)

    faults = _faults_with_labels(store, items, rated)
    faults.append(comparisons.run_with_ratings(store, items, rated))
    about_users = []
    if raters or segmented:
        users = id_counts.of_run(store, run_id, "user_id")
        faults.append(comparisons.users_with_users(users, raters))
        faults.append(comparisons.users_with_segments(store, users, segmented))
        for known in (raters, segmented):
            if known:
                about_users += notes.unknown_users(users, known)

    lines = _refuse_or_note(faults, allow_mismatch) + notes.reformatted_ids(items) + about_users
    shown = id_counts.of_run(store, run_id, "item_id", deep=False)
    lines += notes.country_coverage(store, items, "items", shown, "top-k slots")
    all_used = id_counts.united("the ratings and this run", [items, rated])
    lines += notes.unused_items(store, all_used, "no rating and not in this run")
    return IdReport(tuple(lines), len(items))


def check_segments(store: Store, *, allow_mismatch: bool = False) -> IdReport:
    """Compare the users that have a segment with those of every run and the ratings."""
    segmented = id_counts.of_segments(store)
    tables = id_counts.of_users(store)
    if not tables or not segmented:
        return IdReport(tuple(notes.reformatted_ids(segmented)))
    everyone = _rest_of_database(tables)
    faults = [comparisons.users_with_segments(store, users, segmented) for users in tables]
    faults.append(comparisons.overlapping("user", everyone, segmented))
    lines = _refuse_or_note(faults, allow_mismatch) + notes.unknown_users(everyone, segmented)
    return IdReport(tuple(lines))


def check_traffic(store: Store, run_id: int, users: pl.Series, *, allow_mismatch: bool = False) -> IdReport:
    """Compare the users of a run with those that its traffic names, in the stored type."""
    in_run = id_counts.of_run(store, run_id, "user_id")
    in_traffic = IdCounts("the traffic", users.to_frame("id").with_columns(rows=pl.lit(1, pl.Int64)))
    return check_unstored_users(in_run, in_traffic, allow_mismatch=allow_mismatch)


def check_unstored_users(ours: IdCounts, theirs: IdCounts, *, allow_mismatch: bool = False) -> IdReport:
    """Compare two sets of users that should be much the same."""
    ours, theirs = id_counts.in_one_type(ours, theirs)
    faults = [
        comparisons.users_with_users(ours, theirs),
        comparisons.users_with_users(theirs, ours),
        comparisons.overlapping("user", ours, theirs),
    ]
    lines = _refuse_or_note(faults, allow_mismatch)
    return IdReport(tuple(lines[:1]))  # The others say the same of the same two tables.


def check_unstored_items(
    store: Store, items: IdCounts, *, are_rated: bool = False, allow_mismatch: bool = False
) -> None:
    """Compare the items of candidates, or of ratings, that are not stored with the labels."""
    catalogues = id_counts.of_catalogues(store)
    schemes = id_counts.of_schemes(store)
    rated = id_counts.of_ratings(store, "item_id")
    items, rated, *listing = id_counts.in_one_type(items, rated, *catalogues, *schemes)
    if are_rated:  # As in a load, the test and training ratings are judged together.
        items = rated = id_counts.united(items.name, [items, rated])
    schemes = listing[len(catalogues) :]
    catalogues = listing[: len(catalogues)]
    _refuse_or_note(comparisons.items_with_labels(items, rated, catalogues, schemes), allow_mismatch)


def example_mismatch(store: Store, run_id: int) -> str:
    """Return a sentence with an item in the run's top k that has no label, and a labelled item."""
    shown = id_counts.of_run(store, run_id, "item_id", deep=False)
    labelled = id_counts.with_any_label(store)
    if not labelled:
        return f"No item has a label, and {shown.name} has items such as {shown.example()}."
    return mismatches.respelled(shown, labelled) or mismatches.examples(shown, labelled)


def _faults_with_labels(store: Store, items: IdCounts, rated: IdCounts) -> list[Fault]:
    catalogues = id_counts.of_catalogues(store)
    schemes = id_counts.of_schemes(store)
    return list(comparisons.items_with_labels(items, rated, catalogues, schemes))


def _rest_of_database(tables: list[IdCounts]) -> IdCounts:
    """Unite the tables. A single one keeps its name, which tells the user more."""
    return tables[0] if len(tables) == 1 else id_counts.united("the rest of the database", tables)


def _refuse_or_note(faults: Iterable[Fault], allow_mismatch: bool) -> list[str]:
    """Raise the first fault or, if the user allows them, return the first few as notes."""
    found = [fault for fault in faults if fault]
    if found and not allow_mismatch:
        raise InputError(f"{found[0]} If the ids are right, pass --allow-mismatch.")
    return found[:MAX_FAULTS_SHOWN]
