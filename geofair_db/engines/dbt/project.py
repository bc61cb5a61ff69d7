"""Steps that give what the loaders would store of a project's tables, and find what they would refuse."""

from dataclasses import replace

from geofair_db.ingest.countries import gazetteer
from geofair_db.store.labels import BUILT_IN_BASES, REST
from geofair_db.warehouse import labelling, spelling
from geofair_db.warehouse.dialects import DIALECTS
from geofair_db.warehouse.facts import Facts
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.spelling import (
    GIVES,
    KNOWN,
    OF_GROUPS,
    OF_SCHEMES,
    OF_SEGMENTS,
    REFERS,
    joined,
    mentions,
)

# DuckDB reads PostgreSQL's dialect too, but for these.
OWN_WAYS = ("from_hex", "scatter", "folded", "likeness")
SQL = replace(
    DIALECTS["postgres"],
    **{way: "{{{{ geofair." + way + '("{}") }}}}' for way in OWN_WAYS},  # type: ignore[arg-type]
)
INPUTS = Inputs(SQL, SQL.text, SQL.text)
# The columns of each table that a variable geofair_NAME names. The step geofair_table_NAME reads it.
TABLES = {
    "countries": ("item_id", "country", "position"),
    "groups": ("scheme", "item_id", "group_name", "position"),
    "country_groups": ("scheme", "country", "group_name"),
    "segments": ("user_id", "segment"),
    "catalogue": ("item_id", "segment"),
    "ratings": ("user_id", "item_id"),
    "traffic": ("user_id", "weight"),
    "targets": ("scheme", "basis", "segment", "group_name", "min_share", "max_share"),
}
PROBLEMS_OF_GROUPS = [
    labelling.UNUSED_SCHEMES,
    labelling.LISTS_OF_GROUPS,
    labelling.MAYBE_LISTS + ' and {{ not var("geofair_keep_labels_whole", false) }}',
    "select 'a row of geofair_groups has no scheme' from geofair_given_groups where scheme is null",
]
PROBLEMS = [
    *PROBLEMS_OF_GROUPS,
    """select 'a row of geofair_country_groups lacks a scheme, a country or a group'
from geofair_country_groups where scheme || country || group_name is null""",
    """select country || ' is in several groups of scheme ' || scheme
from geofair_country_groups group by scheme, country having count(*) > 1""",
    """select 'there are two schemes named ' || scheme
from geofair_scheme_rules group by scheme having count(*) > 1""",
    "select 'the target for ' || named || ' ' || fault from geofair_own_targets where fault is not null",
]


def label_steps(countries_first: bool, groups_first: bool, facts: Facts | None = None) -> dict[str, str]:
    """Return the items' countries and groups. `facts` are those of a table of prices."""
    gap = facts.has("no_country", "code") if facts else "false"
    coded = INPUTS.countries("geofair_table_countries", ordered=countries_first, gap=gap)
    steps = INPUTS.item_countries(coded, bare=["geofair_other_items"] if facts else [])
    return steps | INPUTS.groups("geofair_table_groups", ordered=groups_first)


def scheme_steps() -> dict[str, str]:
    """Return the project's schemes, and the names of their groups."""
    continents = [(row["country"], row["continent"]) for row in gazetteer.countries()]
    return {
        "geofair_settings": "select cast('{{ geofair.coproductions() }}' as text) as coproductions",
        "geofair_countries": SQL.rows({"country": SQL.text, "continent": SQL.text}, continents),
        "geofair_own_rules": "{{ geofair.own_rules() }}",
        "geofair_scheme_names": spelling.names(
            SQL,
            OF_SCHEMES,
            mentions(SQL, "geofair_own_rules", "scheme", KNOWN),
            *(
                mentions(SQL, f"geofair_table_{name}", "scheme", GIVES)
                for name in ("groups", "country_groups")
            ),
        ),
        "geofair_group_names": spelling.names(
            SQL,
            OF_GROUPS,
            *(
                mentions(SQL, f"geofair_given_{name}", "group_name", GIVES, by_scheme=True)
                for name in ("groups", "country_groups")
            ),
        ),
        "geofair_coded_groups": INPUTS.coded(
            {"scheme": "scheme", "group_name": "group_name"}, "geofair_table_country_groups"
        ),
        "geofair_given_country_groups": f"""select scheme_names.name as scheme, country, group_name
from geofair_coded_groups as given
{joined(SQL, "scheme", "given.scheme")}""",
        "geofair_country_groups": f"""select distinct scheme, country, group_names.name as group_name
from geofair_given_country_groups as given
{joined(SQL, "group", "given.group_name", "given.scheme")}""",
        "geofair_schemes": """select scheme, grouped_by, coproductions
from (
    select scheme, 'country' as grouped_by from geofair_country_groups
    union
    select scheme, 'item' as grouped_by from geofair_item_labels
) as schemes
left join geofair_own_rules using (scheme)""",
        "geofair_groups": "select * from geofair_scheme_groups",
    }


def target_steps() -> dict[str, str]:
    """Return the project's targets, each with the `fault` for which a load would refuse it."""
    table, share = "geofair_table_targets", f"coalesce(cast({{}}_share as {SQL.double}), {{}})"
    return {
        "geofair_target_scheme_names": spelling.names(
            SQL,
            OF_SCHEMES,
            mentions(SQL, "geofair_scheme_rules", "scheme", KNOWN),
            mentions(SQL, table, "scheme", REFERS),
        ),
        "geofair_basis_names": spelling.names(SQL, OF_SCHEMES, mentions(SQL, table, "basis", GIVES)),
        "geofair_given_targets": f"""select
    target_scheme_names.name as scheme,
    basis_names.name as basis,
    segment_names.name as segment,
    group_name,
    {share.format("min", 0)} as min_share,
    {share.format("max", 1)} as max_share
from {table} as given
{joined(SQL, "target_scheme", "given.scheme")}
{joined(SQL, "basis", "given.basis")}
{joined(SQL, "segment", "given.segment")}""",
        "geofair_target_group_names": spelling.names(
            SQL,
            OF_GROUPS,
            mentions(SQL, "geofair_scheme_countries", "group_name", KNOWN, by_scheme=True),
            mentions(SQL, "geofair_item_labels", "group_name", KNOWN, by_scheme=True),
            mentions(SQL, "geofair_given_targets", "group_name", REFERS, by_scheme=True),
        ),
        "geofair_own_targets": f"""select
    scheme, basis, segment, name as group_name, min_share, max_share,
    concat(group_name, ' in scheme ', scheme) as named,
    case
        when scheme is null or scheme not in (select scheme from geofair_scheme_rules)
            then 'names no scheme of the project'
        when basis is null or lower(basis) in {BUILT_IN_BASES} then 'needs a basis with a name of its own'
        when name is null or standing = {REFERS} and (name <> '{REST}' or scheme in ('continent', 'country'))
            then 'names no group of that scheme'
        when not (0 <= min_share and min_share <= max_share and max_share <= 1)
            then 'needs a floor and a cap from 0 to 1, in that order'
        when count(*) over (partition by scheme, basis, segment, name) > 1 then 'is given twice'
    end as fault
from geofair_given_targets as given
{joined(SQL, "target_group", "given.group_name", "given.scheme")}""",
    }


def segment_steps(log: bool) -> dict[str, str]:
    """Return the segments of the users and the catalogue, and with a `log` its surfaces' names."""
    tables = ["geofair_table_targets", "geofair_table_catalogue", *["geofair_given_log"] * log]
    named = [mentions(SQL, table, "segment", REFERS) for table in tables]
    return labelling.segment_steps(INPUTS, "geofair_table_segments", INPUTS.no_rows("segment"), *named) | {
        "geofair_catalogue": INPUTS.catalogue("geofair_table_catalogue", segmented=True),
        # A log has segments of its own, and the test fails for a target that meets none.
        "geofair_wanted_segments": "select name as segment from geofair_segment_names\n"
        "where exists (select 1 from geofair_segments)\n"
        '    and {{ not log and not var("geofair_allow_empty_segments", false) }}',
    }


def log_steps(rows: str) -> dict[str, str]:
    """Return geofair_impressions for one run. A row that no load takes stops the query."""
    deepest = "{{ geofair.deepest_rank() }}"
    item = "'an impression of item ' || coalesce(item_id, 'null')"
    failure = SQL.stop(f"{item} || ' lacks an item, a time or a rank from 1 to {deepest}'", "integer")
    sound = f'rank between 1 and {deepest} and item_id is not null and "day" is not null'
    return {
        "geofair_given_log": f"select surface, segment from {rows} as given",
        "geofair_surface_names": spelling.names(
            SQL, OF_SEGMENTS, mentions(SQL, "geofair_given_log", "surface", REFERS)
        ),
        "geofair_impressions": f"""select
    1 as run_id, "day", "timestamp", user_id, null as request_id, item_id, surface, segment, clicked,
    case when {sound} then rank else {failure} end as rank
from (
    select
        date '1970-01-01' + cast(floor(extract(epoch from "timestamp") / 86400) as integer) as "day",
        "timestamp",
        {INPUTS.user("user_id")} as user_id,
        {INPUTS.item("item_id")} as item_id,
        rank,
        surface_names.name as surface,
        segment_names.name as segment,
        cast(cast(clicked as text) as boolean) as clicked
    from {rows} as given
    {joined(SQL, "surface", "given.surface")}
    {joined(SQL, "segment", "given.segment")}
) as served
where {{{{ period }}}}{{% if k %}} and (rank is null or rank <= {{{{ k | int }}}}){{% endif %}}""",
    }
