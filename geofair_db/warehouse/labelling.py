"""What sql/warehouse/labels.sql.j2 needs to give a warehouse's items their groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies import grouping, policy_options
from geofair_db.policies.reranks import Countries
from geofair_db.store import labels
from geofair_db.store.labels import REST
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted
from geofair_db.warehouse.stored_rows import StoredRows, rows_of_kind
from geofair_db.warehouse.user_tables import UserTables

# The most items that a query holds as constants.
MOST_SPELT_OUT = 10_000


@dataclass(frozen=True, kw_only=True)
class LabelTables:
    """The tables of labels that a query reads, as SQL, and how it reads them."""

    countries: str | None
    groups: str | None
    catalogue: str | None
    # Under the rule `first` for co-productions, a table has a column `position`.
    countries_have_position: bool
    groups_have_position: bool
    # As SQL, the scheme of items if there is just one. The table of groups then needs no column `scheme`.
    only_scheme: str | None
    # Tables whose items are in `rest` unless they have a group.
    other_item_tables: list[str]
    # Only a dbt project sets these: its table of groups defines schemes, and it may allow a label like "a/b".
    reads_every_scheme: bool = False
    keeps_labels_whole: bool = False


def label_rows(
    store: Store, schemes: Sequence[str], countries: Countries | None = None, *, catalogue: bool = False
) -> pl.DataFrame:
    """Return the stored rows that describe some schemes.

    `countries` gives some schemes other countries than today's. If the query reads a `catalogue`, its items
    need no rows.
    """
    item_schemes = sorted(labels.item_schemes(store).intersection(schemes))
    rows = []
    for scheme, rule in sorted(labels.rules(store).items()):
        if scheme in schemes:
            kind = "item_scheme" if scheme in item_schemes else "country_scheme"
            rows.append(rows_of_kind(kind, ["scheme", "name"], [(scheme, rule)]))

    country_groups = _country_groups(store, schemes, countries or {})
    rows.append(rows_of_kind("country", ["scheme", "name", "group_name"], country_groups))
    unrecognised = store.rows(f"select name from {store.ns}.unrecognised_countries order by 1")
    rows.append(rows_of_kind("no_country", ["name"], [(name.upper(),) for (name,) in unrecognised]))

    if item_schemes:
        groups, _ = grouping.read_groups(store, item_schemes)
        rows.append(rows_of_kind("label", ["scheme", "name"], groups))
        rows.append(rows_of_kind("item", ["name"], _other_items(store, item_schemes, catalogue)))
    return pl.concat(rows)


def label_tables(store: Store, stored: StoredRows, tables: UserTables) -> LabelTables:
    """Choose the user's tables that the schemes of `stored` rest on, or say which one is missing."""
    country_schemes = stored.distinct("country_scheme", "scheme")
    item_schemes = stored.distinct("item_scheme", "scheme")
    countries_have_position = "first" in stored.distinct("country_scheme", "name")
    groups_have_position = "first" in stored.distinct("item_scheme", "name")
    catalogue = tables.optional("catalogue", "item_id")

    countries = None
    if country_schemes:
        countries = tables.required(
            "countries",
            _pairs("item_id and country (alpha-2)", countries_have_position),
            f"Scheme {quoted(country_schemes[0])} rests on the items' countries",
        )

    groups = None
    other_item_tables = []
    if item_schemes:
        scheme = quoted(item_schemes[0])
        columns = "scheme, item_id and group_name" if len(item_schemes) > 1 else "item_id and group_name"
        rows = f"{_pairs(columns, groups_have_position)}. An item whose group is not known needs a null one"
        groups = tables.required("groups", rows, f"Scheme {scheme} rests on the items' groups")
        _check_other_items(stored, item_schemes[0])
        other_item_tables.append("geofair_other_items")
        if not country_schemes and ("countries" in tables or has_countries(store)):
            why = f'Items with a country and no group in scheme {scheme} are in "{REST}"'
            other_item_tables.append(tables.required("countries", "item_id", why))

    return LabelTables(
        countries=countries,
        groups=groups,
        catalogue=catalogue,
        countries_have_position=countries_have_position,
        groups_have_position=groups_have_position,
        only_scheme=stored.dialect.constant(item_schemes[0]) if len(item_schemes) == 1 else None,
        other_item_tables=other_item_tables,
    )


def has_countries(store: Store) -> bool:
    """Say whether a table of countries was loaded."""
    return bool(store.rows(f"from {store.ns}.geofair_item_countries limit 1"))


def _country_groups(store: Store, schemes: Sequence[str], countries: Countries) -> list[tuple[str, ...]]:
    """Return the scheme, country and group of each country that a scheme names."""
    today = store.rows(
        labels.select_on_tables(store, "geofair_scheme_countries")
        + f"select * from geofair_scheme_countries where {policy_options.among(schemes)}"
    )
    rows = [(scheme, country, group) for scheme, country, group in today if scheme not in countries]
    for scheme, group_of in countries.items():
        rows += [(scheme, country, group) for country, group in group_of.items()]
    return sorted(rows)


def _other_items(store: Store, schemes: Sequence[str], catalogue: bool) -> list[tuple[str]]:
    """Return the items with neither a country nor a group, which a table of labels need not list."""
    return store.rows(
        f"""
        select item_id::varchar
        from (
            select item_id from {store.ns}.geofair_items where not (in_catalogue and {catalogue})
            except
            select item_id from {store.ns}.geofair_item_countries where country is not null
            except
            select item_id from {store.ns}.geofair_item_labels where {policy_options.among(schemes)}
        )
        order by item_id
        """
    )


def _check_other_items(stored: StoredRows, scheme: str) -> None:
    items = stored.distinct("item", "name")
    if stored.table is None and len(items) > MOST_SPELT_OUT:
        raise InputError(
            f'Over {counted(MOST_SPELT_OUT, "item")} are in "{REST}" of scheme {quoted(scheme)} with '
            f"neither a country nor a group (first: {quoted(items[0])}). Load them as the catalogue, "
            "and name its table with --catalogue."
        )


def _pairs(columns: str, has_position: bool) -> str:
    position = ", and position, lowest for the first listed" if has_position else ""
    return f"{columns}, one row per pair{position}"
