"""Steps that give the items in a warehouse their groups, under the rules of some schemes of a store."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies import grouping, policy_options
from geofair_db.policies.reranks import Countries
from geofair_db.store import labels
from geofair_db.store.labels import REST, UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted
from geofair_db.warehouse import spelling
from geofair_db.warehouse.facts import Facts, of_kind
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.spelling import GIVES, KNOWN, mentions

MOST_SPELT_OUT = 10_000
# What a load of groups would refuse. The names that a database knows have been through one.
UNUSED_SCHEMES = """select 'the table of groups has no row for scheme ' || name as problem
from geofair_scheme_names where uses = 0"""
LISTS_OF_GROUPS = f"""select name || ' is a list of groups. Give each its own row' as problem
from geofair_group_names where standing = {GIVES} and (name like '%|%' or name like '[%]')"""
MAYBE_LISTS = f"""select lists.name || ' may be a list of groups. Give each its own row' as problem
from geofair_group_names as lists
inner join geofair_group_names as parts on parts.scope = lists.scope and parts.name <> lists.name
where lists.standing = {GIVES} and translate(lists.name, ',;/', '') <> lists.name and position(
    ',' || replace(parts.name, ' ', '') || ',' in ',' || translate(lists.name, ';/ ', ',,') || ','
) > 0"""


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
        + f"select * from geofair_scheme_countries where {policy_options.among(schemes)}"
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
        # A table of pairs need not have a row for an item without any, so those are named here.
        others = f"""
            select item_id from {ns}.geofair_items where not (in_catalogue and {catalogue})
            except select item_id from {ns}.geofair_item_countries where country is not null
            except select item_id from {ns}.geofair_item_labels where {policy_options.among(by_item)}
        """
        rows += [
            of_kind("label", ["scheme", "name"], grouping.read_groups(store, by_item)[0]),
            of_kind(
                "item", ["name"], store.rows(f"select item_id::varchar from ({others}) order by item_id")
            ),
        ]
    return pl.concat(rows)


def label_steps(
    store: Store, facts: Facts, inputs: Inputs, tables: Tables
) -> tuple[dict[str, str], list[str]]:
    """Return the steps that geofair_memberships reads, and selects of the problems that they could have."""
    d, problems, coded, bare = inputs.dialect, [], [], []
    steps = scheme_steps(facts) | {
        # Constants let the planner drop the steps of the kinds of scheme that the policy lacks.
        "geofair_scheme_rules": scheme_steps(Facts(d, facts.rows))["geofair_scheme_rules"],
        "geofair_item_labels": inputs.no_rows("scheme", "item_id", "group_name", "position"),
        "geofair_catalogue": inputs.no_rows("item_id", "segment"),
    }
    if "catalogue" in tables:
        steps["geofair_catalogue"] = inputs.catalogue(tables.read("catalogue", "item_id"), segmented=False)
    pairs = {
        False: ", one row per pair",
        True: ", one row per pair, and position, lowest for the first listed",
    }
    if by_country := facts.values("country_scheme", "scheme"):
        ordered = "first" in facts.values("country_scheme", "name")
        why = f"Scheme {quoted(by_country[0])} rests on the items' countries"
        table = tables.read("countries", f"item_id and country (alpha-2){pairs[ordered]}", why)
        coded.append(inputs.countries(table, ordered=ordered, gap=facts.has("no_country", "code")))
    if by_item := facts.values("item_scheme", "scheme"):
        ordered = "first" in facts.values("item_scheme", "name")
        why = f"Scheme {quoted(by_item[0])} rests on the items' groups"
        columns = f"{'scheme, ' * (len(by_item) > 1)}item_id and group_name{pairs[ordered]}"
        table = tables.read("groups", columns, why)
        if len(by_item) == 1:
            # One scheme needs no column, but a table that has one may hold others. A name is looked for in
            # the inner table first.
            only = f"select cast({d.constant(by_item[0])} as {d.text}) as scheme"
            own = f"select scheme, item_id, group_name{f', {inputs.position}' * ordered} from {table}"
            table = f"(select given.* from ({only}) as wanted, lateral ({own}) as given)"
        steps |= inputs.groups(table, ordered=ordered, where=f"scheme_names.standing = {KNOWN}")
        steps |= name_steps(facts, table)
        problems = [UNUSED_SCHEMES, LISTS_OF_GROUPS, MAYBE_LISTS]
        others = facts.values("item", "name")
        if facts.table is None and len(others) > MOST_SPELT_OUT:
            raise InputError(
                f'Over {counted(MOST_SPELT_OUT, "item")} are in "{REST}" of scheme {quoted(by_item[0])} with '
                f"neither a country nor a group (first: {quoted(others[0])}). Load them as the catalogue, "
                "and name its table with --catalogue."
            )
        bare.append("geofair_other_items")
        if not by_country and ("countries" in tables or has_countries(store)):
            why = f'Items with a country and no group in scheme {quoted(by_item[0])} are in "{REST}"'
            bare.append(tables.read("countries", "item_id", why))
    return steps | inputs.item_countries(*coded, bare=bare), problems


def name_steps(facts: Facts, groups: str) -> dict[str, str]:
    """Return the names of the schemes and groups in a table, where the facts know them by those."""
    d, scheme = facts.dialect, {"scheme": ("scheme", facts.dialect.text)}
    return {
        "geofair_known_schemes": facts.select("item_scheme", scheme),
        "geofair_known_labels": facts.select("label", scheme | {"group_name": ("name", d.text)}),
        "geofair_scheme_names": spelling.names(
            d,
            spelling.OF_SCHEMES,
            mentions(d, "geofair_known_schemes", "scheme", KNOWN),
            mentions(d, f"{groups} as given", "scheme", GIVES),
        ),
        "geofair_group_names": spelling.names(
            d,
            spelling.OF_GROUPS,
            mentions(d, "geofair_known_labels", "group_name", KNOWN, by_scheme=True),
            mentions(d, "geofair_given_groups", "group_name", GIVES, by_scheme=True),
        ),
    }


def segment_steps(inputs: Inputs, table: str, known: str, *others: str) -> dict[str, str]:
    """Return geofair_segments, in the spellings of a select of `known` ones. `others` are `mentions` too."""
    d = inputs.dialect
    own = mentions(d, "geofair_known_segments", "segment", KNOWN), mentions(d, table, "segment", GIVES)
    return {
        "geofair_known_segments": known,
        "geofair_segment_names": spelling.names(d, spelling.OF_SEGMENTS, *own, *others),
        "geofair_segments": inputs.segments(table),
    }


def unheld(table: str) -> str:
    """Return a select of the problem that a table names a segment which no user has."""
    return f"""select 'no user has the segment ' || segment || ' of a target or the catalogue' as problem
from {table}
where segment not in (select name from geofair_segment_names where uses > 0 and name is not null)
    and segment <> '{UNASSIGNED}'"""


def has_countries(store: Store) -> bool:
    """Say whether a table of countries was loaded."""
    return bool(store.rows(f"from {store.ns}.geofair_item_countries limit 1"))


def scheme_steps(facts: Facts) -> dict[str, str]:
    """Return each scheme's rule for co-productions, the countries of its groups, and items with no label."""
    text = facts.dialect.text
    rules = {"scheme": ("scheme", text), "coproductions": ("name", text)}
    return {
        "geofair_scheme_rules": "\nunion all\n".join(
            f"select *, '{by}' as grouped_by from (\n{facts.select(f'{by}_scheme', rules)}\n) as schemes"
            for by in ("country", "item")
        ),
        "geofair_other_items": facts.select("item", {"item_id": ("name", text)}),
        "geofair_scheme_countries": facts.select(
            "country",
            {"scheme": ("scheme", text), "country": ("name", text), "group_name": ("group_name", text)},
        ),
    }
