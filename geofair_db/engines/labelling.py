"""Steps that give the items in a warehouse their groups, under the rules of one scheme of a store."""

from dataclasses import dataclass, field

from geofair_db.engines.inputs import Inputs
from geofair_db.errors import InputError
from geofair_db.store import labels, policies
from geofair_db.store.labels import REST
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

MOST_SPELT_OUT = 10_000


@dataclass
class Tables:
    """The names of the user's tables by their option, and the columns of those that a query reads."""

    names: dict[str, str]
    needs: dict[str, str] = field(default_factory=dict)

    def __contains__(self, option: str) -> bool:
        return option in self.names

    def read(self, option: str, columns: str, why: str = "") -> str:
        """Return a table's name as SQL, or refuse to go on without it."""
        if option not in self:
            raise InputError(f"{why}. Name their table with --{option}. It has {columns}.")
        self.needs[option] = columns
        return self.names[option]


def groups_items(store: Store, scheme: str) -> bool:
    """Say whether a scheme gives labels to items, rather than to their countries."""
    return (
        store.value(f"select grouped_by from {store.ns}.geofair_schemes where scheme = ?", [scheme]) == "item"
    )


def label_steps(
    store: Store, scheme: str, inputs: Inputs, tables: Tables, majority: str | None = None
) -> dict[str, str]:
    """Return the steps that geofair_memberships reads. A scheme's rule and its countries are constants."""
    d, by_item = inputs.dialect, groups_items(store, scheme)
    groups, coproductions, _ = policies.read_groups(store, scheme)
    named = store.rows(
        labels.select_on_tables(store, "geofair_scheme_countries")
        + "select * from geofair_scheme_countries where scheme = ? order by country",
        [scheme],
    )
    item = {"item_id": inputs.item_type}
    position = {d.quote + "position" + d.quote: "integer"}
    steps = {
        "geofair_scheme_rules": d.rows(
            dict.fromkeys(("scheme", "grouped_by", "coproductions"), d.text),
            [(scheme, "item" if by_item else "country", coproductions)],
        ),
        "geofair_scheme_countries": d.rows(
            dict.fromkeys(("scheme", "country", "group_name"), d.text),
            [(scheme, majority, majority)] if majority else named,
        ),
        "geofair_item_countries": d.rows(item | {"country": d.text} | position, []),
        "geofair_item_labels": d.rows({"scheme": d.text} | item | {"group_name": d.text} | position, []),
        "geofair_catalogue": d.rows(item | {"segment": d.text}, []),
    }
    if "catalogue" in tables:
        segmented = bool(store.value(f"select count(segment) from {store.ns}.geofair_catalogue"))
        table = tables.read("catalogue", "item_id and segment" if segmented else "item_id")
        steps["geofair_catalogue"] = inputs.catalogue(table, segmented=segmented)
    ordered = coproductions == "first"
    pairs = ", one row per pair" + (", and position, lowest for the first listed" if ordered else "")
    if not by_item:
        why = f"Scheme {quoted(scheme)} rests on the items' countries"
        table = tables.read("countries", f"item_id and country (alpha-2){pairs}", why)
        unrecognised = store.frame(f"select name from {store.ns}.unrecognised_countries order by 1")["name"]
        return steps | inputs.countries(table, ordered=ordered, unrecognised=unrecognised.to_list())
    table = tables.read(
        "groups", f"item_id and group_name{pairs}", f"Scheme {quoted(scheme)} rests on the items' groups"
    )
    steps |= inputs.groups(table, scheme, ordered=ordered, known=groups)
    return steps | {"geofair_item_countries": _other_items(store, scheme, inputs, tables)}


def _other_items(store: Store, scheme: str, inputs: Inputs, tables: Tables) -> str:
    """List the items that are in `rest` for want of a label. One that no table lists is `unknown` instead."""
    d, parts = inputs.dialect, []
    if "countries" in tables or store.rows(f"from {store.ns}.geofair_item_countries limit 1"):
        why = f'Items with a country and no group in scheme {quoted(scheme)} are in "{REST}"'
        parts.append(
            f"select {inputs.listed('item_id')} as item_id from {tables.read('countries', 'item_id', why)}"
        )
    # A table of pairs need not have a row for an item without any, so the query names those itself.
    others = store.rows(
        f"""
        select item_id from {store.ns}.geofair_items where not (in_catalogue and {"catalogue" in tables})
        except select item_id from {store.ns}.geofair_item_countries where country is not null
        except select item_id from {store.ns}.geofair_item_labels where scheme = ?
        order by 1 limit {MOST_SPELT_OUT + 1}
        """,
        [scheme],
    )
    if len(others) > MOST_SPELT_OUT:
        raise InputError(
            f'Over {counted(MOST_SPELT_OUT, "item")} are in "{REST}" of scheme {quoted(scheme)} with '
            f"neither a country nor a group (first: {quoted(others[0][0])}). Load them as the catalogue, "
            "and name its table with --catalogue."
        )
    listed = "\nunion all\n".join([*parts, d.rows({"item_id": inputs.item_type}, others)])
    columns = f"item_id, cast(null as {d.text}) as country, 1 as {d.quote}position{d.quote}"
    return f"select {columns}\nfrom (\n{listed}\n) as items\nwhere item_id is not null"
