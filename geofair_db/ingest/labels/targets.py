"""Check that the user's targets name groups that exist, and do not contradict each other."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from geofair_db.errors import InputError
from geofair_db.ingest.countries.gazetteer import CONTINENTS, countries
from geofair_db.store import labels
from geofair_db.store.labels import REST, UNKNOWN
from geofair_db.store.store import Store
from geofair_db.text import quoted

Range = tuple[float, float]
_ROUNDING = 1e-9


def nameable_groups(store: Store, scheme: str) -> list[str]:
    """Return the groups that a target may name, whether or not an item is in them."""
    if scheme == "country":
        return [row["country"] for row in countries()]
    if scheme == "continent":
        return list(CONTINENTS)
    named = store.rows(
        f"""
        select group_name from {store.ns}.geofair_profiles where scheme = $1
        union select group_name from {store.ns}.geofair_country_groups where scheme = $1
        union select group_name from {store.ns}.geofair_item_labels where scheme = $1
        """,
        [scheme],
    )
    return [*sorted({name for (name,) in named} - {UNKNOWN, REST, None}), REST]


def filled_groups(store: Store, scheme: str) -> set[str]:
    """Return the groups that hold an item."""
    rows = store.rows(
        f"select distinct group_name from {store.ns}.geofair_profiles where scheme = ?", [scheme]
    )
    return {name for (name,) in rows} - {UNKNOWN}


def fault(store: Store, scheme: str, basis: str) -> str | None:
    """Say what is wrong with these stored targets, if anything, in words that follow "The targets"."""
    rows = store.rows(
        f"""
        select segment, group_name, min_share, max_share from {store.ns}.geofair_own_targets
        where scheme = ? and basis = ? order by segment nulls first, group_name
        """,
        [scheme, basis],
    )
    if gone := {row[1] for row in rows} - set(nameable_groups(store, scheme)):
        return f"name the group {quoted(min(gone))}, which the scheme no longer has"
    ranges: dict[str | None, dict[str, Range]] = defaultdict(dict)
    for segment, group, low, high in rows:
        ranges[segment][group] = (low, high)
    whole = labels.rules(store)[scheme] == "whole"
    filled = filled_groups(store, scheme)
    for segment, own in ranges.items():
        if found := contradiction(ranges.get(None, {}) | own, filled, whole=whole):
            shared = " (the rows for all segments included)" if None in ranges else ""
            return found if segment is None else f"{found}, in segment {quoted(segment)}{shared}"
    return None


def contradiction(ranges: Mapping[str, Range], filled: Collection[str], *, whole: bool) -> str | None:
    """Say why no lists can meet these ranges, given the groups that hold items.

    >>> contradiction({"EU": (0.7, 1), "UK": (0.4, 1)}, ["EU", "UK"], whole=False)
    'have floors that add up to 1.1, which is over 1'
    >>> contradiction({"EU": (0.7, 1), "UK": (0.4, 1)}, ["EU", "UK"], whole=True)
    """
    floors = {group: low for group, (low, _) in ranges.items()}
    rest = floors.pop(REST, 0)
    # Counted whole, one slot can serve every named group at once. It cannot serve 'rest' as well.
    needed = rest + (max(floors.values(), default=0) if whole else sum(floors.values()))
    if needed > 1 + _ROUNDING:
        which = f'for "{REST}" and {quoted(max(floors, key=floors.__getitem__))} ' if whole else ""
        return f"have floors {which}that add up to {needed:.10g}, which is over 1"
    allowed = sum(high for _, high in ranges.values())
    if filled and all(group in ranges for group in filled) and allowed < 1 - _ROUNDING:
        return f"cap every group that has items, and the caps add up to {allowed:.10g}, which is under 1"
    return None


def recheck(store: Store, *, drop_targets: bool) -> tuple[str, ...]:
    """Refuse new labels that stored targets no longer fit, or delete those targets. Return notes."""
    notes = []
    for key in store.rows(f"select distinct scheme, basis from {store.ns}.geofair_own_targets order by all"):
        if found := fault(store, *key):
            which = f"targets {quoted(key[1])} of scheme {quoted(key[0])}"
            if not drop_targets:
                raise InputError(
                    f"After this load, the {which} would {found}. "
                    "Pass --drop-targets to delete them, then load new ones."
                )
            store.execute(f"delete from {store.ns}.geofair_own_targets where scheme = ? and basis = ?", key)
            notes.append(f"Deleted the {which}: they {found}.")
    if notes:
        labels.rebuild_groups(store)
    return tuple(notes)
