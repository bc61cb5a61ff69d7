"""Steps that give the items in a warehouse their groups, under the rules of some schemes of a store."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from geofair_db.engines.facts import Facts, of_kind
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


def label_rows(
    store: Store, schemes: Sequence[str], countries: Countries | None = None, *, catalogue: bool = False
) -> pl.DataFrame:
    """Return what a query must know of some schemes, beside the user's tables, which may have a `catalogue`.

    `countries` gives some schemes other countries than today's.
    """
    ns, rules, countries = store.ns, labels.rules(store), countries or {}
    by_item = sorted(labels.item_schemes(store).intersection(schemes))
    named = store.rows(
        labels.select_on_tables(store, "geofair_scheme_countries")
        + f"select * from geofair_scheme_countries where {policies.among(schemes)}"
    )
    named = [row for row in named if row[0] not in countries]
    named += [(scheme, *pair) for scheme, own in countries.items() for pair in own.items()]
    unrecognised = store.rows(f"select name from {ns}.unrecognised_countries order by 1")
    rows = [
        *(
            of_kind(f"{'item' if name in by_item else 'country'}_scheme", ["scheme", "name"], [(name, rule)])
            for name, rule in sorted(rules.items())
            if name in schemes
        ),
        of_kind("country", ["scheme", "name", "group_name"], sorted(named)),
        of_kind("no_country", ["name"], [(name.upper(),) for (name,) in unrecognised]),
    ]
    if by_item:
        known = sorted({name for _, name in policies.read_groups(store, by_item)[0]})
        # A table of pairs need not have a row for an item without any, so those are named here.
        others = f"""
            select item_id from {ns}.geofair_items where not (in_catalogue and {catalogue})
            except select item_id from {ns}.geofair_item_countries where country is not null
            except select item_id from {ns}.geofair_item_labels where {policies.among(by_item)}
        """
        rows += [
            of_kind("label", ["name"], [(name,) for name in known]),
            of_kind(
                "item", ["name"], store.rows(f"select item_id::varchar from ({others}) order by item_id")
            ),
        ]
    return pl.concat(rows)


def label_steps(store: Store, facts: Facts, inputs: Inputs, tables: Tables) -> dict[str, str]:
    """Return the steps that geofair_memberships reads."""
    d, item = inputs.dialect, {"item_id": inputs.item_type}
    position = {d.quote + "position" + d.quote: "integer"}
    steps = scheme_steps(facts) | {
        # Constants let the planner drop the steps of the kinds of scheme that the policy lacks.
        "geofair_scheme_rules": scheme_steps(Facts(d, facts.rows))["geofair_scheme_rules"],
        "geofair_item_countries": d.rows(item | {"country": d.text} | position, []),
        "geofair_item_labels": d.rows({"scheme": d.text} | item | {"group_name": d.text} | position, []),
        "geofair_catalogue": d.rows(item | {"segment": d.text}, []),
    }
    if "catalogue" in tables:
        segmented = bool(store.value(f"select count(segment) from {store.ns}.geofair_catalogue"))
        table = tables.read("catalogue", "item_id and segment" if segmented else "item_id")
        steps["geofair_catalogue"] = inputs.catalogue(table, segmented=segmented)
    pairs = {
        False: ", one row per pair",
        True: ", one row per pair, and position, lowest for the first listed",
    }
    if by_country := facts.values("country_scheme", "scheme"):
        ordered = "first" in facts.values("country_scheme", "name")
        why = f"Scheme {quoted(by_country[0])} rests on the items' countries"
        table = tables.read("countries", f"item_id and country (alpha-2){pairs[ordered]}", why)
        steps |= inputs.countries(table, ordered=ordered, gap=facts.has("no_country", "code"))
    if by_item := facts.values("item_scheme", "scheme"):
        ordered = "first" in facts.values("item_scheme", "name")
        why = f"Scheme {quoted(by_item[0])} rests on the items' groups"
        columns = f"{'scheme, ' * (len(by_item) > 1)}item_id and group_name{pairs[ordered]}"
        table = tables.read("groups", columns, why)
        steps |= inputs.groups(table, by_item, ordered=ordered, known=facts.has("label", "code"))
        others = facts.values("item", "name")
        if facts.table is None and len(others) > MOST_SPELT_OUT:
            raise InputError(
                f'Over {counted(MOST_SPELT_OUT, "item")} are in "{REST}" of scheme {quoted(by_item[0])} with '
                f"neither a country nor a group (first: {quoted(others[0])}). Load them as the catalogue, "
                "and name its table with --catalogue."
            )
        countries = None
        if "countries" in tables or has_countries(store):
            why = f'Items with a country and no group in scheme {quoted(by_item[0])} are in "{REST}"'
            countries = tables.read("countries", tables.needs.get("countries", "item_id"), why)
        steps |= listing_steps(steps, inputs, countries, facts.select("item", {"item_id": ("name", d.text)}))
    return steps


def has_countries(store: Store) -> bool:
    """Say whether a table of countries was loaded."""
    return bool(store.rows(f"from {store.ns}.geofair_item_countries limit 1"))


def scheme_steps(facts: Facts) -> dict[str, str]:
    """Return each scheme's rule for co-productions, and the countries of its groups."""
    text = facts.dialect.text
    rules = {"scheme": ("scheme", text), "coproductions": ("name", text)}
    return {
        "geofair_scheme_rules": "\nunion all\n".join(
            f"select *, '{by}' as grouped_by from (\n{facts.select(f'{by}_scheme', rules)}\n) as schemes"
            for by in ("country", "item")
        ),
        "geofair_scheme_countries": facts.select(
            "country",
            {"scheme": ("scheme", text), "country": ("name", text), "group_name": ("group_name", text)},
        ),
    }


def listing_steps(
    steps: dict[str, str], inputs: Inputs, countries: str | None, others: str | None
) -> dict[str, str]:
    """Add to geofair_item_countries, without a country, the other items of that table and of a select.

    A scheme of items has them in `rest`, whereas an item that nothing lists is `unknown`.
    """
    d = inputs.dialect
    listed = "\nunion all\n".join(
        f"select {inputs.listed('item_id')} as item_id from {table}"
        for table in (countries, others and f"(\n{others}\n) as others")
        if table
    )
    columns = f"item_id, cast(null as {d.text}) as country, 1 as {d.quote}position{d.quote}"
    return {
        "geofair_made_in": steps["geofair_item_countries"],
        "geofair_item_countries": f"""select * from geofair_made_in
union all
select distinct {columns}\nfrom (\n{listed}\n) as items
where item_id is not null
    and not exists (select 1 from geofair_made_in as made where made.item_id = items.item_id)""",
    }
