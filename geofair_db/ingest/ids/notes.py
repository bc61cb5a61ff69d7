"""What a load tells the user about ids that do not stop it. Each function returns one sentence or none."""

import polars as pl

from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.ingest.ids.mismatches import WITH_THOUSANDS_SEPARATORS, examples
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

# Such as 9.78E+12, 12.0 and 1,234.
FORMATTED_NUMBER = rf"^\d[.,]\d+[eE]\+\d\d$|^\d+[.,]0+$|{WITH_THOUSANDS_SEPARATORS}"


def unknown_users(users: IdCounts, known: IdCounts) -> list[str]:
    """Count the users that another table lacks."""
    unknown = users.without(known)
    if not unknown:
        return []
    share = f"{len(unknown):,} of {counted(len(users), 'user')}"
    return [f"Not in {known.name}: {share}. {examples(users, known)}"]


def reformatted_ids(table: IdCounts) -> list[str]:
    """Point out ids that have been through a number format, even with nothing to match them to."""
    if table.ids.dtype != pl.String:
        return []
    found = table.ids.filter(table.ids.str.contains(FORMATTED_NUMBER))
    if found.is_empty():
        return []
    some = f"{counted(len(found), 'id')}, such as {quoted(found.min())}"
    return [f"Kept as text, though they look like numbers that a program has reformatted: {some}."]


def country_coverage(
    store: Store, items: IdCounts, items_noun: str, rows: IdCounts, rows_noun: str
) -> list[str]:
    """Give the share of the distinct `items` that have a country, and that of the rows of `rows`."""
    with_country = id_counts.with_country(store)
    if not with_country:
        return []
    shares = f"{1 - len(items.without(with_country)) / len(items):.1%} of the {items_noun}"
    if rows:
        shares += f" and {1 - rows.without(with_country).rows / rows.rows:.1%} of the {rows_noun}"
    return [f"{shares} have a country."]


def unused_items(store: Store, used: IdCounts, where: str) -> list[str]:
    """Count the labelled items that nothing uses, since without a catalogue they enter the basis."""
    unused = id_counts.with_any_label(store).without(used)
    if not unused or store.value(f"select count(*) from {store.ns}.geofair_catalogue"):
        return []
    return [
        f"Labelled, but in {where}: {counted(len(unused), 'item')}, such as {unused.example()}. "
        "They count towards the basis `items`, unless load-catalogue says what is on offer."
    ]
