"""Say which kinds of mismatch are looked for between which tables.

Each function returns a fault, which is a few sentences that name both tables, or None if the ids match.
"""

from collections.abc import Iterator

from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.ingest.ids.mismatches import ENOUGH_IDS, disjoint, indices, other_numbering, respelled
from geofair_db.store.store import Store

Fault = str | None


def spelled_alike(noun: str, ours: IdCounts, theirs: IdCounts) -> Fault:
    """Require that the ids of users or items, by `noun`, are written in the same way in both tables."""
    return _fault(noun, ours, theirs, respelled(ours, theirs))


def overlapping(noun: str, ours: IdCounts, theirs: IdCounts) -> Fault:
    """Require that both tables have an id in common."""
    return _fault(noun, ours, theirs, disjoint(ours, theirs))


def items_with_labels(
    used: IdCounts,
    rated: IdCounts,
    catalogues: list[IdCounts],
    schemes: list[IdCounts],
    only: IdCounts | None = None,
) -> Iterator[Fault]:
    """Compare the items of a run, or the `rated` ones, with the catalogues and schemes, or `only` one."""
    for catalogue in catalogues:
        if only is None or catalogue is only:
            yield _items_with_catalogue(used, rated, catalogue)
    chosen_schemes = [scheme for scheme in schemes if only is None or scheme is only]
    for scheme in chosen_schemes:
        yield spelled_alike("item", used, scheme)
    # One scheme may list only a few items. Without a catalogue, some scheme must list one that is used.
    if chosen_schemes and not catalogues:
        yield overlapping("item", used, id_counts.united(id_counts.LABELS, schemes))


def run_with_ratings(store: Store, run: IdCounts, rated: IdCounts) -> Fault:
    """Compare the items of a run with those of the ratings."""
    if not rated:
        return None
    mismatch = respelled(run, rated)
    # A run of listed items may well hold some that nobody has rated yet.
    listed = id_counts.of_table(store, "the listed items", "item_id", "geofair_items")
    if not mismatch and run.without(listed):
        mismatch = indices(run, rated)
        if not mismatch and len(run) >= ENOUGH_IDS and not id_counts.with_any_label(store):
            mismatch = disjoint(run, rated)
    return _fault("item", run, rated, mismatch)


def users_with_users(ours: IdCounts, theirs: IdCounts) -> Fault:
    """Compare two tables' users. New users are no fault, so tables with no user in common pass."""
    return _fault("user", ours, theirs, respelled(ours, theirs) or indices(ours, theirs))


def users_with_segments(store: Store, users: IdCounts, segmented: IdCounts) -> Fault:
    """Compare users with those that have a segment.

    Not every user has one, and the gaps that this leaves can make real ids look like indices. They pass if
    the users of the tables that do match fill those gaps.
    """
    if indices(users, segmented) and not respelled(users, segmented):
        matching = [table for table in id_counts.of_users(store) if not indices(table, segmented)]
        if not indices(users, id_counts.united("the known users", [segmented, *matching])):
            return None
    return users_with_users(users, segmented)


def _items_with_catalogue(used: IdCounts, rated: IdCounts, catalogue: IdCounts) -> Fault:
    mismatch = respelled(used, catalogue) or disjoint(used, catalogue)
    if used is rated:
        mismatch = mismatch or other_numbering(used, catalogue)
        mismatch = mismatch or indices(used, catalogue) or indices(catalogue, used)
    # A run that keeps to rated items has their numbering, and the ratings are checked on their own.
    elif used.without(rated):
        mismatch = mismatch or indices(used, catalogue)
    return _fault("item", used, catalogue, mismatch)


def _fault(noun: str, ours: IdCounts, theirs: IdCounts, mismatch: str | None) -> Fault:
    if mismatch is None:
        return None
    return f"The {noun} ids in {ours.name} do not match those in {theirs.name}. {mismatch}"
