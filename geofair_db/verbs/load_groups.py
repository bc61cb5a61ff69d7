"""Load a scheme of the user's own."""

from dataclasses import dataclass
from typing import Literal, Unpack

import polars as pl

from geofair_db import text
from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Role, Source, item_role, open_source
from geofair_db.ingest.countries.aliases import Aliases, recogniser_with
from geofair_db.ingest.countries.column import country_role
from geofair_db.ingest.countries.names import country_of
from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.labels import members, relabelling
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import labels
from geofair_db.store.labels import REST
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted
from geofair_db.unlabelled import UNKNOWN

GROUPS_SHOWN = 20
# The table that holds the members of a scheme, by what the scheme groups.
MEMBER_TABLES = {"country": "geofair_country_groups", "item": "geofair_item_labels"}


@dataclass(frozen=True)
class LoadedGroups(Result):
    """A scheme, with the number of catalogue items that count for each group."""

    scheme: str
    grouped_by: str
    coproductions: str
    groups: pl.DataFrame
    notes: tuple[str, ...]

    def __str__(self) -> str:
        named = counted(self.groups.filter(~pl.col("group_name").is_in([REST, UNKNOWN])).height, "group")
        lines = [
            f"Loaded scheme {quoted(self.scheme)}: {named} by {self.grouped_by} "
            f"(--coproductions {self.coproductions}).",
            text.table(self.groups.head(GROUPS_SHOWN)),
        ]
        if self.groups.height > GROUPS_SHOWN:
            lines.append(f"... and {self.groups.height - GROUPS_SHOWN:,} more.")
        return "\n".join([*lines, *self.notes])


def load_groups(
    store: Store,
    source: Source | None = None,
    *,
    scheme: str,
    group: Column | None = None,
    country: Column | None = None,
    item: Column | None = None,
    coproductions: Literal["split", "first", "whole"] | None = None,
    label_separator: str | None = None,
    aliases: Aliases | None = None,
    allow_mismatch: bool = False,
    drop_targets: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedGroups:
    """Load your own groups of countries or of items, as a scheme.

    The columns are group_name, and either country or item_id.
    Countries and items that are not listed are in `rest`. Without `coproductions`, the scheme follows the
    rule that the countries were loaded with.
    """
    relabelling.check_name(scheme, "scheme", labels.BUILT_IN_SCHEMES)
    if coproductions not in (None, "split", "first", "whole"):
        raise InputError(f'--coproductions must be "split", "first" or "whole", not {quoted(coproductions)}.')
    if country is not None and item is not None:
        raise InputError("A scheme groups either countries or items. Pass one of --country and --item.")
    if label_separator == "":
        raise InputError('--label-separator needs a character, such as ",".')
    roles = [Role("group_name", labels.GROUP_NAMES, group, complete=False, fallback=(scheme, "region"))]
    if item is None:
        roles.append(country_role(country, required=False))
    if country is None:
        roles.append(item_role(item, required=False, fallback=["id"]))
    with loading(store, source) as readable:
        relabelling.make_room(
            store, "geofair_schemes", f"a scheme {quoted(scheme)}", replace=replace, scheme=scheme
        )
        with open_source(store, readable, roles, layout=_layout, **reading) as table:
            rows = table.frame()
        if ("country" in table) == ("item_id" in table):
            has = "both a country and an item column" if "country" in table else "no country or item column"
            raise InputError(
                f"{quoted(table.label)} has {has}. If it gives each item's group, name the column of item "
                "ids with --item. If it gives each country's group, name the countries with --country."
            )
        if "country" in table:
            grouped_by = "country"
            rows, notes = members.by_country(rows, recogniser_with(store, aliases))
        else:
            grouped_by = "item"
            # RecBole says in the header that a column holds lists, and parts them with spaces.
            if label_separator is None and table.headers["group_name"].endswith(":token_seq"):
                label_separator = " "
            rows, notes = members.by_item(rows, label_separator)
        labels.check_size(scheme, rows["group_name"].drop_nulls().n_unique())
        _write(store, scheme, grouped_by, coproductions, rows)
        notes += relabelling.finish(
            store, id_counts.scheme_name(scheme), drop_targets=drop_targets, allow_mismatch=allow_mismatch
        )
        rule = labels.rules(store)[scheme]
        return LoadedGroups(scheme, grouped_by, rule, _sizes(store, scheme), (table.read, *notes))


def _write(store: Store, scheme: str, grouped_by: str, coproductions: str | None, rows: pl.DataFrame) -> None:
    for table in MEMBER_TABLES.values():
        store.execute(f"delete from {store.ns}.{table} where scheme = ?", [scheme])
    store.execute(
        f"insert into {store.ns}.geofair_schemes values (?, ?, ?)", [scheme, grouped_by, coproductions]
    )
    store.insert(MEMBER_TABLES[grouped_by], rows.with_columns(scheme=pl.lit(scheme)))


def _layout(rows: list[list[str]]) -> list[str]:
    """Without a header, a column of numbers holds the items, or else a column of countries the countries.

    There must be two columns, of which only one is such a column.
    """
    columns = list(zip(*rows, strict=False))
    if len(columns) != 2:
        return []
    for role, is_member in (("item_id", str.isdecimal), ("country", country_of)):
        first_fits, second_fits = (all(is_member(cell) for cell in cells) for cells in columns)
        if first_fits and second_fits:
            return []
        if first_fits:
            return [role, "group_name"]
        if second_fits:
            return ["group_name", role]
    return []


def _sizes(store: Store, scheme: str) -> pl.DataFrame:
    """Return each group with the number of catalogue items that count for it, largest first."""
    return store.frame(
        f"""
        select group_name, round(coalesce(sum(weight * items), 0), 6) as items
        from {store.ns}.geofair_groups
        left join {store.ns}.geofair_profiles using (scheme, group_name)
        left join (
            select profile_id, count(*) as items from {store.ns}.geofair_items where in_catalogue group by 1
        ) using (profile_id)
        where scheme = ?
        group by group_name
        order by group_name = '{UNKNOWN}', 2 desc, group_name
        """,
        [scheme],
    )
