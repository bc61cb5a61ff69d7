"""Check that the user's targets name groups that exist, and do not contradict each other."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal

from geofair_db.errors import InputError
from geofair_db.ingest.countries.gazetteer import CONTINENTS, countries
from geofair_db.store import labels
from geofair_db.store.labels import REST
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN

Range = tuple[float, float]  # A floor and a cap.
# A sum of floats may be so far from the sum of the numbers that were written.
FLOAT_ERROR = 1e-9
# Nobody rounds a share further than to a whole per cent, so 0.3 stands for 0.30.
MIN_DECIMALS = 2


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
    gone = {group for _, group, _, _ in rows} - set(nameable_groups(store, scheme))
    if gone:
        return f"name the group {quoted(min(gone))}, which the scheme no longer has"
    by_segment: dict[str | None, dict[str, Range]] = defaultdict(dict)
    for segment, group, floor, cap in rows:
        by_segment[segment][group] = (floor, cap)
    for_all_segments = by_segment.get(None, {})
    whole = labels.rules(store)[scheme] == "whole"
    filled = filled_groups(store, scheme)
    for segment, own_ranges in by_segment.items():
        problem = contradiction(for_all_segments | own_ranges, filled, whole=whole)
        if problem is None:
            continue
        if segment is None:
            return problem
        included = " (the rows for all segments included)" if for_all_segments else ""
        return f"{problem}, in segment {quoted(segment)}{included}"
    return None


def contradiction(ranges: Mapping[str, Range], filled: Collection[str], *, whole: bool) -> str | None:
    """Say why no lists can meet these ranges, given the groups that hold items.

    >>> contradiction({"EU": (0.7, 1), "UK": (0.4, 1)}, ["EU", "UK"], whole=False)
    'have floors that add up to 1.1, which is over 1'
    >>> contradiction({"EU": (0.7, 1), "UK": (0.4, 1)}, ["EU", "UK"], whole=True)
    """
    floors = {group: floor for group, (floor, _) in ranges.items()}
    floor_of_rest = floors.pop(REST, 0)
    # Counted whole, one slot can serve every named group at once. It cannot serve 'rest' as well.
    if whole:
        floors_to_add = [floor_of_rest, max(floors.values(), default=0)]
    else:
        floors_to_add = [floor_of_rest, *floors.values()]
    needed = sum(floors_to_add)
    if needed > 1 + FLOAT_ERROR:
        which = ""
        if whole:
            highest = max(floors, key=lambda group: floors[group])
            which = f'for "{REST}" and {quoted(highest)} '
        hint = _hint_on_rounding(floors_to_add)
        return f"have floors {which}that add up to {needed:.10g}, which is over 1{hint}"
    caps = [cap for _, cap in ranges.values()]
    if filled and all(group in ranges for group in filled) and sum(caps) < 1 - FLOAT_ERROR:
        hint = _hint_on_rounding(caps)
        return (
            f"cap every group that has items, and the caps add up to {sum(caps):.10g}, which is under 1{hint}"
        )
    return None


def _hint_on_rounding(shares: list[float]) -> str:
    """Say how to mend shares whose sum misses 1 by no more than rounding can explain.

    We do not rescale them, since that would change limits that someone has agreed to.

    >>> _hint_on_rounding([0.333, 0.333, 0.333]), _hint_on_rounding([0.3, 0.3, 0.3])
    (' (rounding is the likely cause: raise one share by 0.001, which is 0.1%)', '')
    """
    written = [Decimal(repr(share)) for share in shares if share]
    decimals = max([MIN_DECIMALS, *(-int(share.as_tuple().exponent) for share in written)])
    largest_error = len(written) * Decimal("0.5").scaleb(-decimals)
    excess = sum(written, Decimal(0)) - 1
    if abs(excess) > largest_error:
        return ""
    verb = "lower" if excess > 0 else "raise"
    amount = abs(excess).normalize()
    return f" (rounding is the likely cause: {verb} one share by {amount:f}, which is {amount:%})"


def recheck(store: Store, *, drop_targets: bool) -> tuple[str, ...]:
    """Refuse new labels that stored targets no longer fit, or delete those targets. Return notes."""
    table = f"{store.ns}.geofair_own_targets"
    notes = []
    for scheme, basis in store.rows(f"select distinct scheme, basis from {table} order by all"):
        problem = fault(store, scheme, basis)
        if problem is None:
            continue
        which = f"targets {quoted(basis)} of scheme {quoted(scheme)}"
        if not drop_targets:
            raise InputError(
                f"After this load, the {which} would {problem}. "
                "Pass --drop-targets to delete them, then load new ones."
            )
        store.execute(f"delete from {table} where scheme = ? and basis = ?", [scheme, basis])
        notes.append(f"Deleted the {which}: they {problem}.")
    if notes:
        labels.rebuild_groups(store)
    return tuple(notes)
