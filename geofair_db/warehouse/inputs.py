"""Steps that give a warehouse's tables the shape of ours, so that the files in sql/ can read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import fill, indent

from geofair_db.ingest.countries import gazetteer
from geofair_db.ingest.labels.own_labels import GAPS
from geofair_db.store.labels import UNASSIGNED, UNKNOWN
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.spelling import joined


@dataclass(frozen=True)
class Inputs:
    """Writes selects over the user's tables, whose names are given as SQL.

    Ids are compared in one type, whatever types the tables have, since the engines differ on a join of
    integers to text. Names come from the steps of spelling.py.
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

    def coded(self, columns: Mapping[str, str], table: str, gap: str = "false") -> str:
        """Return some columns and `country`. A `code` that is no country, and no `gap`, stops the query."""
        d = self.dialect
        codes = [row["country"] for row in gazetteer.countries()]
        aliases = " ".join(
            f"when '{name.upper()}' then '{country}'"
            for name, country in sorted(gazetteer.english_names().items())
            if len(name) == 2 and name.upper() not in codes
        )
        nothing = ", ".join(d.constant(name.upper()) for name in (*GAPS, "xx", "zz", UNKNOWN))
        failure = d.stop("'the country ' || code || ' is not an ISO 3166-1 alpha-2 code'")
        # One long text is far quicker to plan than a list of 260 short ones.
        every = fill(f"'/{'/ /'.join(codes)}/'", 96, initial_indent=12 * " ", subsequent_indent=12 * " ")
        return f"""select
    {", ".join(columns)},
    case
        when position('/' || code || '/' in\n{every}) > 0 and length(code) <= 4 then code
        when code is null or code in ({nothing}) or {gap} then null
        else case code {aliases} else {failure} end
    end as country
from (
    select {_named(columns)}, upper(trim(cast(country as {d.text}))) as code
    from {table}
) as given"""

    def countries(self, table: str, *, ordered: bool, gap: str) -> str:
        """Return the rows that `item_countries` takes."""
        return self.coded(self._placed(ordered), table, gap)

    def item_countries(self, *coded: str, bare: Sequence[str] = ()) -> dict[str, str]:
        """Return geofair_item_countries from selects of `countries`, and from tables of `bare` items.

        An item without a country keeps a row, since a scheme of items has it in `rest`, and not in `unknown`.
        """
        nowhere = f"1 as place, cast(null as {self.dialect.text}) as country"
        given = [
            *coded,
            *(f"select {self.listed('item_id')} as item_id, {nowhere} from {each}" for each in bare),
        ]
        return {
            "geofair_given_countries": "\nunion all\n".join(given),
            "geofair_item_countries": self._numbered("geofair_given_countries", "item_id", "country"),
        }

    def groups(self, table: str, *, ordered: bool, where: str = "true") -> dict[str, str]:
        """Return geofair_item_labels, for the rows whose scheme_names meet a condition."""
        d = self.dialect
        return {
            "geofair_given_groups": f"""select
    scheme_names.name as scheme, {_named(self._placed(ordered))}, group_name
from {table} as given
{joined(d, "scheme", "given.scheme")}
where {where}""",
            "geofair_named_groups": f"""select scheme, item_id, place, group_names.name as group_name
from geofair_given_groups as given
{joined(d, "group", "given.group_name", "given.scheme")}""",
            "geofair_item_labels": self._numbered("geofair_named_groups", "scheme, item_id", "group_name"),
        }

    def segments(self, table: str) -> str:
        """Return geofair_segments. A user who has two stops the query."""
        failure = self.dialect.stop("'user ' || user_id || ' has several segments'")
        return f"""select
    user_id,
    case when min(segment) = max(segment) then min(segment) else {failure} end as segment
from (
{self._with_segments("user_id", table)}
) as given
where user_id is not null and segment <> '{UNASSIGNED}'
group by user_id"""

    def catalogue(self, table: str, *, segmented: bool) -> str:
        """Return geofair_catalogue."""
        everywhere = f"cast(null as {self.dialect.text}) as segment"
        given = f"    select {self.listed('item_id')} as item_id, {everywhere} from {table}"
        given = self._with_segments("item_id", table) if segmented else given
        return f"select distinct item_id, segment\nfrom (\n{given}\n) as given\nwhere item_id is not null"

    def no_rows(self, *columns: str) -> str:
        """Return an empty table. Columns are text, unless their names say otherwise."""
        d = self.dialect
        types = dict.fromkeys(("run_id", "profile_id", "rank", "position"), "integer")
        types |= dict.fromkeys(("weight", "slots", "clicks"), d.double)
        types |= {"item_id": self.item_type, "user_id": self.user_type, "pooled": "boolean"}
        types |= {"day": "date", "timestamp": "timestamp", "clicked": "boolean"}
        return d.rows({d.quote + name + d.quote: types.get(name, d.text) for name in columns}, [])

    @property
    def position(self) -> str:
        return f"{self.dialect.quote}position{self.dialect.quote}"

    def _with_segments(self, key: str, table: str) -> str:
        select = f"select {self.listed(key)} as {key}, segment_names.name as segment\nfrom {table} as given"
        return indent(f"{select}\n{joined(self.dialect, 'segment', 'given.segment')}", "    ")

    def _placed(self, ordered: bool) -> dict[str, str]:
        return {"item_id": self.listed("item_id"), "place": self.position if ordered else "1"}

    def _numbered(self, step: str, key: str, label: str) -> str:
        """Return each item's distinct labels, numbered from 1, or else a null."""
        order = f"{label} is null, min(place) nulls last, {self.dialect.by_bytes.format(label)}"
        return f"""select *
from (
    select {key}, {label}, row_number() over (partition by {key} order by {order}) as {self.position}
    from (select{self.dialect.hint("repartition(item_id)")} * from {step} where item_id is not null) as given
    group by {key}, {label}
) as pairs
where {label} is not null or {self.position} = 1"""


def _named(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{value} as {name}" for name, value in columns.items())
