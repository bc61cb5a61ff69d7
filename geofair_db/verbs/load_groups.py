"""Load a scheme of the user's own."""

from dataclasses import dataclass
from typing import Literal, Unpack

import polars as pl

from geofair_db import text
from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Role, Source, item_role, open_source
from geofair_db.ingest.countries.aliases import Aliases, country_role, recogniser
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.column import describe, read_column
from geofair_db.ingest.countries.names import country_of
from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.labels import relabelling
from geofair_db.ingest.labels.own_labels import one_label_to_a_row, tidied
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import labels
from geofair_db.store.labels import REST, UNKNOWN
from geofair_db.store.store import Store
from geofair_db.text import counted, loose, quoted

GROUPS_SHOWN = 20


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
        more = self.groups.height - GROUPS_SHOWN
        return "\n".join(
            [
                f"Loaded scheme {quoted(self.scheme)}: {named} by {self.grouped_by} "
                f"(--coproductions {self.coproductions}).",
                text.table(self.groups.head(GROUPS_SHOWN)),
                *([f"... and {more:,} more."] if more > 0 else []),
                *self.notes,
            ]
        )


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
    """Load a scheme of your own: group_name, with country or with item_id.

    Countries and items that are not listed are in `rest`. Without `coproductions`, the scheme follows the
    rule that the countries were loaded with.
    """
    relabelling.check_name(scheme, "scheme", labels.BUILT_IN_SCHEMES)
    if coproductions not in (None, "split", "first", "whole"):
        raise InputError(f'--coproductions is "split", "first" or "whole", not {quoted(coproductions)}.')
    if country is not None and item is not None:
        raise InputError("A scheme groups either countries or items. Pass one of --country and --item.")
    if label_separator == "":
        raise InputError('--label-separator needs a mark, such as ",".')
    roles = [
        Role("group_name", labels.GROUP_NAMES, group, complete=False, fallback=(scheme, "region")),
        *([country_role(country, required=False)] if item is None else []),
        *([item_role(item, required=False, fallback=["id"])] if country is None else []),
    ]
    with loading(store, source) as readable:
        relabelling.make_room(
            store, "geofair_schemes", f"a scheme {quoted(scheme)}", replace=replace, scheme=scheme
        )
        with open_source(store, readable, roles, layout=_layout, **reading) as table:
            rows = table.frame()
        if ("country" in table) == ("item_id" in table):
            has = "both a country and an item column" if "country" in table else "no country or item column"
            raise InputError(
                f"{quoted(table.label)} has {has}. Name the one to group by with --country or --item."
            )
        if "country" in table:
            grouped_by, into = "country", "geofair_country_groups"
            members, notes = _by_country(rows, recogniser(store, aliases))
        else:
            grouped_by, into = "item", "geofair_item_labels"
            # RecBole says in the header that a column holds lists, and parts them with spaces.
            tokens = table.headers["group_name"].endswith(":token_seq")
            members, notes = _by_item(rows, label_separator or (" " if tokens else None))
        labels.check_size(scheme, members["group_name"].drop_nulls().n_unique())
        for name in ("geofair_country_groups", "geofair_item_labels"):
            store.execute(f"delete from {store.ns}.{name} where scheme = ?", [scheme])
        store.execute(
            f"insert into {store.ns}.geofair_schemes values (?, ?, ?)", [scheme, grouped_by, coproductions]
        )
        store.insert(into, members.with_columns(scheme=pl.lit(scheme)))
        notes += relabelling.finish(
            store, id_counts.scheme_name(scheme), drop_targets=drop_targets, allow_mismatch=allow_mismatch
        )
        rule = labels.rules(store)[scheme]
        return LoadedGroups(scheme, grouped_by, rule, _sizes(store, scheme), (table.read, *notes))


def _by_country(rows: pl.DataFrame, known: Recogniser) -> tuple[pl.DataFrame, tuple[str, ...]]:
    rows, notes = tidied(rows, "group_name", reserved=REST)
    column = read_column(rows.with_columns(cell="country"), known)
    for group, code, cell, name in column.rows.select("group_name", "country", "cell", "name").iter_rows():
        if group is None:
            problem = f"The row for {quoted(cell)} has no group. Fill it in, or leave out the row."
        elif loose(group) == UNKNOWN:
            problem = f'The group name "{UNKNOWN}" is kept for items with no country. Choose another.'
        elif name is None:
            problem = f"A row of group {quoted(group)} has no country. " + " ".join(
                column.notes or ["Fill it in."]
            )
        elif code is None:
            problem = (
                f"In group {quoted(group)}, {describe(name)} is not a country that is recognised. "
                "Write its alpha-2 code, or explain it with --aliases."
            )
        else:
            continue
        raise InputError(problem)
    members = column.rows.select("country", "group_name").unique().sort("country", "group_name")
    if (twice := members.filter(pl.col("country").is_duplicated())).height:
        (code, first), (_, second) = twice.head(2).rows()
        raise InputError(
            f"{code} is in both {quoted(first)} and {quoted(second)}, and a country can be in only one "
            f"group of a scheme (countries in several: {twice['country'].n_unique():,}). "
            "Load groups that overlap as separate schemes."
        )
    return members, notes


def _by_item(rows: pl.DataFrame, separator: str | None) -> tuple[pl.DataFrame, tuple[str, ...]]:
    rows, notes = tidied(one_label_to_a_row(rows, separator), "group_name", reserved=REST)
    unknown = [name for name in rows["group_name"].drop_nulls().unique() if loose(name) == UNKNOWN]
    rows = rows.with_columns(group_name=pl.when(~pl.col("group_name").is_in(unknown)).then("group_name"))
    if rows["group_name"].null_count() == rows.height:
        raise InputError("No item has a label. Name the right column with --group.")
    return relabelling.numbered(rows, "group_name"), notes


def _layout(rows: list[list[str]]) -> list[str]:
    """Without a header, a column of numbers holds the items, or else a column of countries the countries."""
    columns = list(zip(*rows, strict=False))
    for role, holds in (("item_id", str.isdecimal), ("country", country_of)):
        fits = [all(map(holds, cells)) for cells in columns]
        if len(fits) == 2 and any(fits):
            return [] if all(fits) else [role if fit else "group_name" for fit in fits]
    return []


def _sizes(store: Store, scheme: str) -> pl.DataFrame:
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
