"""Say how well the ids of different tables match, and refuse a mismatch that would give a wrong figure.

Each loader compares what it wrote with what was there, so the order of loading does not matter.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import get_args

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.ingest.ids.mismatches import (
    ENOUGH_IDS,
    GROUPED,
    disjoint,
    examples,
    indices,
    other_numbering,
    respelled,
)
from geofair_db.store.ids import IdColumn
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

FORMATTED_NUMBER = rf"^\d[.,]\d+[eE]\+\d\d$|^\d+[.,]0+$|{GROUPED}"


@dataclass(frozen=True)
class Match:
    """What a load reports about ids. As text it is zero or more whole lines, without a final line end.

    `items` and `users` count the distinct ids of loaded ratings or candidates.
    """

    notes: tuple[str, ...] = ()
    items: int = 0
    users: int = 0

    def __str__(self) -> str:
        return "\n".join(self.notes)


def check_labels(store: Store, loaded: str, *, allow_mismatch: bool = False) -> Match:
    """Compare one list of items, by its name in `sides`, with the rest. Call it after `labels.rebuild`.

    A mismatch between two other tables was allowed when they were loaded, and is not raised again.
    """
    rated, runs = id_counts.of_ratings(store, "item_id"), id_counts.of_runs(store, "item_id")
    catalogues, schemes = id_counts.of_catalogues(store), id_counts.of_schemes(store)
    used, listed = [side for side in (rated, *runs) if side], [*catalogues, *schemes]
    faults: list[str | None] = []
    # A scheme of countries lists no items.
    if new := next((side for side in listed if side.name == loaded), None):
        faults += [fault for side in used for fault in _item_faults(side, rated, catalogues, schemes, new)]
        pairs = [(a, b) for a, b in combinations(listed, 2) if new is a or new is b]
        faults += [_about("item", a, b, respelled(a, b)) for a, b in pairs]
        if others := [other for other in (*used, *listed) if other is not new]:
            rest = others[0] if len(others) == 1 else id_counts.united("the rest of the database", others)
            faults.append(_about("item", new, rest, disjoint(new, rest)))
    notes = _settle(faults, allow_mismatch)
    if used:
        everything = id_counts.united("", used)
        notes += _coverage(store, everything, "items in ratings and runs", rated, "ratings")
        notes += _unused(store, everything, "no rating or run")
    return Match(tuple(notes))


def check_ratings(store: Store, *, allow_mismatch: bool = False) -> Match:
    """Compare the ratings with the labels, the runs and the segments, and their two parts with each other."""
    items, users = id_counts.of_ratings(store, "item_id"), id_counts.of_ratings(store, "user_id")
    runs = id_counts.of_runs(store, "item_id")
    faults = list(_item_faults(items, items, id_counts.of_catalogues(store), id_counts.of_schemes(store)))
    faults += [_run_fault(store, run, items) for run in runs]
    faults += [_user_fault(side, users) for side in id_counts.of_runs(store, "user_id")]
    faults.append(_segment_fault(store, users, _segmented(store)))
    for column in get_args(IdColumn):
        if test := id_counts.of_table(store, "the test part", column, "ratings", "part = 'test'"):
            train = id_counts.of_table(store, "the training part", column, "ratings", "part = 'train'")
            faults.append(_about(column.removesuffix("_id"), test, train, respelled(test, train)))
    notes = _settle(faults, allow_mismatch) + _rounded(items) + _rounded(users)
    notes += _coverage(store, items, "rated items", items, "ratings")
    notes += _unused(store, id_counts.united("", [items, *runs]), "no rating or run")
    return Match(tuple(notes), len(items), len(users))


def check_run(store: Store, run_id: int, *, allow_mismatch: bool = False) -> Match:
    """Compare a registered run with the labels, the ratings and the segments."""
    items, rated = id_counts.of_run(store, run_id, "item_id"), id_counts.of_ratings(store, "item_id")
    faults = list(_item_faults(items, rated, id_counts.of_catalogues(store), id_counts.of_schemes(store)))
    faults.append(_run_fault(store, items, rated))
    strangers = []
    raters, segmented = id_counts.of_ratings(store, "user_id"), _segmented(store)
    if known := [side for side in (raters, segmented) if side]:
        users = id_counts.of_run(store, run_id, "user_id")
        faults += [_user_fault(users, raters), _segment_fault(store, users, segmented)]
        strangers = [note for side in known for note in _strangers(users, side)]
    notes = _settle(faults, allow_mismatch) + _rounded(items) + strangers
    notes += _coverage(
        store, items, "items", id_counts.of_run(store, run_id, "item_id", deep=False), "top-k slots"
    )
    notes += _unused(store, id_counts.united("", [items, rated]), "no rating and not in this run")
    return Match(tuple(notes), len(items))


def check_segments(store: Store, *, allow_mismatch: bool = False) -> Match:
    """Compare the users that have a segment with those of every run and the ratings."""
    segmented = _segmented(store)
    used = _users(store)
    if not used or not segmented:
        return Match()
    everyone = used[0] if len(used) == 1 else id_counts.united("the rest of the database", used)
    faults = [_segment_fault(store, side, segmented) for side in used]
    faults.append(_about("user", everyone, segmented, disjoint(everyone, segmented)))
    return Match((*_settle(faults, allow_mismatch), *_strangers(everyone, segmented)))


def check_traffic(store: Store, run_id: int, users: pl.Series, *, allow_mismatch: bool = False) -> Match:
    """Compare the users of a run with those that its traffic names, in the stored type."""
    ours = id_counts.of_run(store, run_id, "user_id")
    theirs = IdCounts("the traffic", users.to_frame("id").with_columns(rows=pl.lit(1, pl.Int64)))
    return check_unstored_users(ours, theirs, allow_mismatch=allow_mismatch)


def check_unstored_users(ours: IdCounts, theirs: IdCounts, *, allow_mismatch: bool = False) -> Match:
    """Compare two sets of users that should be much the same."""
    ours, theirs = _alike(ours, theirs)
    faults = [_user_fault(ours, theirs), _user_fault(theirs, ours)]
    faults.append(_about("user", ours, theirs, disjoint(ours, theirs)))
    return Match(tuple(_settle(faults, allow_mismatch)[:1]))


def check_unstored_items(store: Store, items: IdCounts, *, allow_mismatch: bool = False) -> None:
    """Compare the items of candidates that are not stored with the labels."""
    catalogues, schemes = id_counts.of_catalogues(store), id_counts.of_schemes(store)
    items, rated, *listed = _alike(items, id_counts.of_ratings(store, "item_id"), *catalogues, *schemes)
    _settle(_item_faults(items, rated, listed[: len(catalogues)], listed[len(catalogues) :]), allow_mismatch)


def example_mismatch(store: Store, run_id: int) -> str:
    """Return a sentence with an item in the run's top k that has no label, and a labelled item."""
    shown, labelled = id_counts.of_run(store, run_id, "item_id", deep=False), _labelled(store)
    if not labelled:
        return f"No item has a label, and {shown.name} has items such as {shown.example()}."
    return respelled(shown, labelled) or examples(shown, labelled)


def _alike(*every: IdCounts) -> list[IdCounts]:
    """Make all ids text if some are, as a load would."""
    if len({side.ids.dtype for side in every}) == 1:
        return list(every)
    return [IdCounts(side.name, side.counts.cast({"id": pl.String})) for side in every]


def _item_faults(
    used: IdCounts,
    rated: IdCounts,
    catalogues: list[IdCounts],
    schemes: list[IdCounts],
    only: IdCounts | None = None,
) -> Iterator[str | None]:
    """Compare used items with the catalogues and schemes, or with `only` one of them."""
    asked = [side for side in schemes if only is None or side is only]
    for listed in (side for side in catalogues if only is None or side is only):
        fault = respelled(used, listed) or disjoint(used, listed)
        if used is rated:
            fault = fault or other_numbering(used, listed) or indices(used, listed) or indices(listed, used)
        # A run that keeps to rated items has their numbering, and the ratings are checked on their own.
        elif used.without(rated):
            fault = fault or indices(used, listed)
        yield _about("item", used, listed, fault)
    for listed in asked:
        yield _about("item", used, listed, respelled(used, listed))
    if asked and not catalogues:
        listed = id_counts.united("the table of labels", schemes)
        yield _about("item", used, listed, disjoint(used, listed))


def _run_fault(store: Store, run: IdCounts, rated: IdCounts) -> str | None:
    if not rated:
        return None
    fault = respelled(run, rated)
    # A run of listed items may well hold some that nobody has rated yet.
    if run.without(id_counts.of_table(store, "", "item_id", "geofair_items")):
        fault = fault or indices(run, rated)
        fault = fault or (disjoint(run, rated) if not _labelled(store) and len(run) >= ENOUGH_IDS else None)
    return _about("item", run, rated, fault)


def _user_fault(ours: IdCounts, theirs: IdCounts) -> str | None:
    """New users are no fault, so tables with no user in common pass, with a note."""
    return _about("user", ours, theirs, respelled(ours, theirs) or indices(ours, theirs))


def _segment_fault(store: Store, ours: IdCounts, segmented: IdCounts) -> str | None:
    """Not every user has a segment. A gap there is none between real ids if a table that matches fills it."""
    if indices(ours, segmented) and not respelled(ours, segmented):
        matching = [side for side in _users(store) if not indices(side, segmented)]
        if not indices(ours, id_counts.united("", [segmented, *matching])):
            return None
    return _user_fault(ours, segmented)


def _users(store: Store) -> list[IdCounts]:
    return [
        side
        for side in (id_counts.of_ratings(store, "user_id"), *id_counts.of_runs(store, "user_id"))
        if side
    ]


def _about(noun: str, ours: IdCounts, theirs: IdCounts, fault: str | None) -> str | None:
    return fault and f"The {noun} ids in {ours.name} do not match those in {theirs.name}. {fault}"


def _settle(faults: Iterable[str | None], allowed: bool) -> list[str]:
    found = [fault for fault in faults if fault]
    if found and not allowed:
        raise InputError(f"{found[0]} If the ids are right, pass --allow-mismatch.")
    return found[:3]


def _segmented(store: Store) -> IdCounts:
    return id_counts.of_table(store, "the segment table", "user_id", "geofair_segments")


def _labelled(store: Store) -> IdCounts:
    tables = {"geofair_item_countries": "country", "geofair_item_labels": "group_name"}
    found = [
        id_counts.of_table(store, "", "item_id", table, f"{c} is not null") for table, c in tables.items()
    ]
    return id_counts.united("the table of labels", found)


def _strangers(users: IdCounts, known: IdCounts) -> list[str]:
    if not (new := users.without(known)):
        return []
    share = f"{len(new):,} of {counted(len(users), 'user')}"
    return [f"Not in {known.name}: {share}. {examples(users, known)}"]


def _rounded(side: IdCounts) -> list[str]:
    """Point out ids that have been through a number format, even with nothing to match them to."""
    found = side.ids.filter(side.ids.cast(str).str.contains(FORMATTED_NUMBER))
    if found.is_empty():
        return []
    some = f"{counted(len(found), 'id')}, such as {quoted(found.min())}"
    return [f"Kept as text, though they look like numbers that a program has reformatted: {some}."]


def _coverage(store: Store, items: IdCounts, noun: str, weighted: IdCounts, rows: str) -> list[str]:
    placed = id_counts.of_table(store, "", "item_id", "geofair_item_countries", "country is not null")
    if not placed:
        return []
    shares = f"{1 - len(items.without(placed)) / len(items):.1%} of the {noun}"
    if weighted:
        missing = int(weighted.without(placed).counts["rows"].sum()) / int(weighted.counts["rows"].sum())
        shares += f" and {1 - missing:.1%} of the {rows}"
    return [f"{shares} have a country."]


def _unused(store: Store, used: IdCounts, where: str) -> list[str]:
    unused = _labelled(store).without(used)
    if not unused or store.value(f"select count(*) from {store.ns}.geofair_catalogue"):
        return []
    return [
        f"Labelled, but in {where}: {counted(len(unused), 'item')}, such as {unused.example()}. "
        "They count towards the basis `items`, unless load-catalogue says what is on offer."
    ]
