"""Steps that give a warehouse's tables the shape of ours, so that the files in sql/ can read them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import fill

from geofair_db.countries import gazetteer
from geofair_db.engines.dialects import Dialect
from geofair_db.labelling.own_labels import GAPS
from geofair_db.store.labels import REST, UNASSIGNED, UNKNOWN


@dataclass(frozen=True)
class Inputs:
    """Writes selects over the user's tables, whose names are given as SQL.

    Ids are compared in one type, whatever types the tables have, since the engines differ on a join of
    integers to text.
    """

    dialect: Dialect
    item_type: str
    user_type: str

    def item(self, column: str) -> str:
        """Return an item id of a large table in the type in which it is compared."""
        return f"cast({column} as {self.item_type})"

    def user(self, column: str) -> str:
        """Return a user id of a large table in the type in which it is compared."""
        return f"cast({column} as {self.user_type})"

    def listed(self, column: str) -> str:
        """Return the item_id or user_id of a table of labels. Among integers, "007" and "x" match nothing."""
        d = self.dialect
        text = f"cast({column} as {d.text})"
        if (self.item_type if column == "item_id" else self.user_type) == d.text:
            return text
        integer = d.maybe_integer.format(text)
        return f"case when cast({integer} as {d.text}) = {text} then {integer} end"

    def countries(self, table: str, *, ordered: bool, gap: str = "false") -> dict[str, str]:
        """Return geofair_item_countries. A `code` that is none, and no `gap` either, stops the query."""
        d = self.dialect
        codes = [row["country"] for row in gazetteer.countries()]
        aliases = " ".join(
            f"when '{name.upper()}' then '{country}'"
            for name, country in sorted(gazetteer.english_names().items())
            if len(name) == 2 and name.upper() not in codes
        )
        nothing = [name.upper() for name in (*GAPS, "xx", "zz", UNKNOWN)]
        failure = d.fail.format("'geofair: the country ' || code || ' is not an ISO 3166-1 alpha-2 code'")
        # One long text is far quicker to plan than a list of 260 short ones.
        every = fill(f"'/{'/ /'.join(codes)}/'", 96, initial_indent=12 * " ", subsequent_indent=12 * " ")
        checked = f"""case
        when position('/' || code || '/' in\n{every}) > 0 and length(code) <= 4 then code
        when code is null or code in ({self._listing(nothing)}) or {gap} then null
        else case code {aliases} else {failure} end
    end"""
        given = self._pairs(table, f"upper(trim(cast(country as {d.text})))", checked, "country", ordered)
        pairs = f"select distinct item_id, country, 1 as {self._position} from geofair_given_countries"
        if ordered:
            pairs = f"select * from (\n{self._numbered('geofair_given_countries', 'country')}\n) as pairs"
        return {
            "geofair_given_countries": given,
            "geofair_item_countries": f"{pairs}\nwhere item_id is not null and country is not null",
        }

    def groups(
        self, table: str, schemes: Sequence[str] | None, *, ordered: bool, known: str = "false"
    ) -> dict[str, str]:
        """Return geofair_item_labels for some schemes or all. A list that is not `known` stops the query."""
        d = self.dialect
        failure = d.fail.format("'geofair: ' || code || ' is a list of groups. Give each its own row'")
        checked = f"""case
        when lower(code) in ({self._listing([*GAPS, UNKNOWN])}) then null
        when lower(code) = '{REST}' then '{REST}'
        when (code like '%|%' or code like '[%]') and not ({known}) then {failure}
        else code
    end"""
        numbered = self._numbered("geofair_given_groups", "group_name", "scheme, item_id")
        scheme = f"trim(cast(scheme as {d.text}))"
        if schemes:
            table = f"(select * from {table} as given where {scheme} in ({self._listing(schemes)})) as given"
        if schemes and len(schemes) == 1:
            # One scheme needs no column, but a table that has one may hold others. A name is looked for in
            # the inner table first.
            scheme, only = "wanted.scheme", f"select cast({d.constant(schemes[0])} as {d.text}) as scheme"
            table = f"({only}) as wanted, lateral {table}"
        return {
            "geofair_given_groups": self._pairs(
                table, f"trim(cast(group_name as {d.text}))", checked, "group_name", ordered, scheme
            ),
            "geofair_item_labels": f"""select *\nfrom (\n{numbered}\n) as pairs
where item_id is not null and (group_name is not null or {self._position} = 1)""",
        }

    def segments(self, table: str) -> str:
        """Return geofair_segments. A user who has two stops the query."""
        d = self.dialect
        failure = d.fail.format(f"'geofair: user ' || cast(user_id as {d.text}) || ' has several segments'")
        return f"""select
    user_id,
    case when min(segment) = max(segment) then min(segment) else {failure} end as segment
from (
    select
        {self.listed("user_id")} as user_id,
        {self._named("segment")} as segment
    from {table}
) as given
where user_id is not null and segment <> '{UNASSIGNED}'
group by user_id"""

    def catalogue(self, table: str, *, segmented: bool) -> str:
        """Return geofair_catalogue."""
        segment = self._named("segment") if segmented else f"cast(null as {self.dialect.text})"
        given = f"select {self.listed('item_id')} as item_id, {segment} as segment from {table}"
        return f"select distinct item_id, segment\nfrom ({given}) as given\nwhere item_id is not null"

    def impressions(self, log: str, deepest: str) -> str:
        """Return geofair_impressions for one run, but for a `where`. A row that no load takes stops it."""
        d = self.dialect
        message = "'geofair: an impression of item ' || coalesce(item_id, 'null') || ' lacks an item, a time "
        failure = d.fail.format(f"{message}or a rank from 1 to {deepest}'")
        sound = f'rank between 1 and {deepest} and item_id is not null and "day" is not null'
        return f"""select
    1 as run_id, "day", "timestamp", user_id, null as request_id, item_id, surface, segment, clicked,
    case when {sound} then rank else cast({failure} as integer) end as rank
from (
    select
        date '1970-01-01' + cast(floor(extract(epoch from "timestamp") / 86400) as integer) as "day",
        "timestamp",
        {self.user("user_id")} as user_id,
        {self.item("item_id")} as item_id,
        rank,
        {self._named("surface")} as surface,
        {self._named("segment")} as segment,
        cast(cast(clicked as {d.text}) as boolean) as clicked
    from {log} as impressions
) as served"""

    @property
    def _position(self) -> str:
        return f"{self.dialect.quote}position{self.dialect.quote}"

    def _named(self, column: str) -> str:
        name = f"trim(cast({column} as {self.dialect.text}))"
        return (
            f"case when lower({name}) = '{UNASSIGNED}' then '{UNASSIGNED}' "
            f"when lower({name}) not in ({self._listing(GAPS)}) then {name} end"
        )

    def _listing(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.dialect.constant, names))

    def _pairs(
        self, table: str, given: str, checked: str, label: str, ordered: bool, scheme: str = ""
    ) -> str:
        return f"""select{self.dialect.hint("repartition(item_id)")}
    {"scheme, " * bool(scheme)}item_id,
    place,
    {checked} as {label}
from (
    select
        {scheme and f"{scheme} as scheme, "}{self.listed("item_id")} as item_id,
        {given} as code,
        {self._position if ordered else 1} as place
    from {table}
) as given"""

    def _numbered(self, step: str, label: str, key: str = "item_id") -> str:
        """Return each item's distinct labels, numbered from 1, with a null last."""
        order = f"{label} is null, min(place) nulls last, {self.dialect.by_bytes.format(label)}"
        place = f"row_number() over (partition by {key} order by {order}) as {self._position}"
        return f"    select {key}, {label}, {place}\n    from {step} group by {key}, {label}"
