"""Steps that give the items in a warehouse their groups, under the rules of some schemes of a store."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from geofair_db.engines.inputs import Inputs
from geofair_db.errors import InputError
from geofair_db.store import labels, policies
from geofair_db.store.labels import REST
from geofair_db.store.reranks import Countries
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


def label_steps(
    store: Store, schemes: Sequence[str], inputs: Inputs, tables: Tables, countries: Countries | None = None
) -> dict[str, str]:
    """Return the steps that geofair_memberships reads. The schemes' rules and their countries are constants.

    `countries` gives some schemes other countries than today's.
    """
    d, rules, countries = inputs.dialect, labels.rules(store), countries or {}
    by_item = sorted(labels.item_schemes(store).intersection(schemes))
    named = store.rows(
        labels.select_on_tables(store, "geofair_scheme_countries")
        + f"select * from geofair_scheme_countries where {policies.among(schemes)}"
    )
    named = [row for row in named if row[0] not in countries]
    named += [(scheme, *pair) for scheme, own in countries.items() for pair in own.items()]
    item = {"item_id": inputs.item_type}
    position = {d.quote + "position" + d.quote: "integer"}
    steps = {
        "geofair_scheme_rules": d.rows(
            dict.fromkeys(("scheme", "grouped_by", "coproductions"), d.text),
            [(scheme, "item" if scheme in by_item else "country", rules[scheme]) for scheme in schemes],
        ),
        "geofair_scheme_countries": d.rows(
            dict.fromkeys(("scheme", "country", "group_name"), d.text), sorted(named)
        ),
        "geofair_item_countries": d.rows(item | {"country": d.text} | position, []),
        "geofair_item_labels": d.rows({"scheme": d.text} | item | {"group_name": d.text} | position, []),
        "geofair_catalogue": d.rows(item | {"segment": d.text}, []),
    }
    if "catalogue" in tables:
        segmented = bool(store.value(f"select count(segment) from {store.ns}.geofair_catalogue"))
        table = tables.read("catalogue", "item_id and segment" if segmented else "item_id")
        steps["geofair_catalogue"] = inputs.catalogue(table, segmented=segmented)

    def pairs(among: Sequence[str]) -> tuple[bool, str]:
        ordered = any(rules[scheme] == "first" for scheme in among)
        return ordered, ", one row per pair" + ", and position, lowest for the first listed" * ordered

    if by_country := [scheme for scheme in schemes if scheme not in by_item]:
        (ordered, how), why = (
            pairs(by_country),
            f"Scheme {quoted(by_country[0])} rests on the items' countries",
        )
        table = tables.read("countries", f"item_id and country (alpha-2){how}", why)
        unrecognised = store.frame(f"select name from {store.ns}.unrecognised_countries order by 1")["name"]
        steps |= inputs.countries(table, ordered=ordered, unrecognised=unrecognised.to_list())
    if by_item:
        (ordered, how), why = pairs(by_item), f"Scheme {quoted(by_item[0])} rests on the items' groups"
        table = tables.read("groups", f"{'scheme, ' * (len(by_item) > 1)}item_id and group_name{how}", why)
        known = [name for _, name in policies.read_groups(store, by_item)[0]]
        steps |= inputs.groups(table, by_item, ordered=ordered, known=known)
        steps["geofair_made_in"] = steps["geofair_item_countries"]
        steps["geofair_item_countries"] = (
            f"select * from geofair_made_in\nunion all\n{_other_items(store, by_item, inputs, tables)}"
        )
    return steps


def _other_items(store: Store, schemes: Sequence[str], inputs: Inputs, tables: Tables) -> str:
    """List the items that are in `rest` for want of a label. One that no table lists is `unknown` instead."""
    d, parts, scheme = inputs.dialect, [], schemes[0]
    if "countries" in tables or store.rows(f"from {store.ns}.geofair_item_countries limit 1"):
        why = f'Items with a country and no group in scheme {quoted(scheme)} are in "{REST}"'
        table = tables.read("countries", tables.needs.get("countries", "item_id"), why)
        parts.append(f"select {inputs.listed('item_id')} as item_id from {table}")
    # A table of pairs need not have a row for an item without any, so the query names those itself.
    others = store.rows(
        f"""
        select item_id from {store.ns}.geofair_items where not (in_catalogue and {"catalogue" in tables})
        except select item_id from {store.ns}.geofair_item_countries where country is not null
        except select item_id from {store.ns}.geofair_item_labels where {policies.among(schemes)}
        order by 1 limit {MOST_SPELT_OUT + 1}
        """
    )
    if len(others) > MOST_SPELT_OUT:
        raise InputError(
            f'Over {counted(MOST_SPELT_OUT, "item")} are in "{REST}" of scheme {quoted(scheme)} with '
            f"neither a country nor a group (first: {quoted(others[0][0])}). Load them as the catalogue, "
            "and name its table with --catalogue."
        )
    listed = "\nunion all\n".join([*parts, d.rows({"item_id": inputs.item_type}, others)])
    columns = f"item_id, cast(null as {d.text}) as country, 1 as {d.quote}position{d.quote}"
    return f"""select distinct {columns}\nfrom (\n{listed}\n) as items
where item_id is not null
    and not exists (select 1 from geofair_made_in as made where made.item_id = items.item_id)"""
