"""All that the engines spell differently. Templates read it as `geofair.engine()`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from geofair_db.errors import InputError
from geofair_db.store.sqltext import literal, table_name
from geofair_db.text import quoted

# Rows of constants share a line up to about this width.
_LINE_WIDTH = 100
_COUNT_FIRST_ROW = "0 < (select count(*) from (\n{} limit 1\n) as found)"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """An engine's types and expressions. In an expression, {} or {0} stands for the argument."""

    name: str
    # The character around a quoted name, and the case in which the engine takes a name without quotes.
    quote: str
    bare_case: Literal["lower", "upper"] | None = None
    # How a text holds an awkward character: through chr(), or as a backslash with its code or its bytes.
    escapes: Literal["chr", "unicode", "bytes"] = "chr"
    # The names of types.
    double: str
    text: str
    bigint: str = "bigint"
    integer: str = "integer"
    # `text_hashes` of solver/ties.py: the first seven hexadecimal digits of a text's md5, as a bigint.
    text_hash: str
    # Any whole number that depends on nothing but the text.
    scatter: str
    # Stops the query with a message. Its type is text.
    fail: str
    # The text as a bigint, or null.
    maybe_integer: str = "try_cast({0} as bigint)"
    # The text, sorted by its bytes.
    by_bytes: str = "{}"
    # Whether a join has a row. It is to end at the first, and to take linear time if there is none.
    any_row: str = "exists (\n{}\n)"
    # What a query must end with.
    settings: str = ""
    takes_hints: bool = False

    # The rest is for the queries that work out labels. An engine without `folded` has none of those.
    # As much as the engine can do of `text.loose`'s work on case, width and spacing, final sigma included.
    folded: str | None = None
    # Equal for all texts that `text.loose` could merge after that, and for few others.
    likeness: str = "{}"
    floor: str = "floor({})"
    # What makes the planner compute a small select once, if the engine needs telling.
    once: str = ""
    # Whether the planner forgets the key of a step that is read twice, and then chooses a slow join.
    forgets_keys: bool = False

    @property
    def reads_labels(self) -> bool:
        """Whether the engine has the queries that work out each item's groups."""
        return self.folded is not None

    def constant(self, value: str | float | None) -> str:
        r"""Return a value as text in SQL.

        >>> print(DIALECTS["postgres"].constant("it's\n"), DIALECTS["spark"].constant("it's $"))
        'it''s' || chr(10) 'it\u0027s \u0024'
        """
        if value is None:
            return "null"
        text = str(value)
        if self.escapes != "chr":
            escape = _escape_code if self.escapes == "unicode" else _escape_bytes
            escaped = "".join(each if _is_safe(each) and each != "'" else escape(each) for each in text)
            return f"'{escaped}'"
        parts = []
        for is_safe, characters in groupby(text, _is_safe):
            if is_safe:
                parts.append(literal("".join(characters)))
            else:
                parts += [f"chr({ord(each)})" for each in characters]
        return " || ".join(parts) or "''"

    def number(self, value: float) -> str:
        """Return a float with every bit. A bare 0.1 would be read as a decimal."""
        spelt = {"nan": "NaN", "inf": "Infinity"}.get(str(value), str(value))
        return f"cast('{spelt}' as {self.double})"

    def rows(self, types: Mapping[str, str], rows: Iterable[Sequence[str | float | None]]) -> str:
        """Return a select of constant rows, which may be none. `types` has each column's type by its name.

        >>> print(DIALECTS["duckdb"].rows({"rank": "integer", "name": "text"}, [(1, "a"), (2, None)]))
        select
            cast(rank as integer) as rank,
            cast(name as text) as name
        from (values
            ('1', 'a'), ('2', null)
        ) as listed (rank, name)
        """
        values = [f"({', '.join(map(self.constant, row))})" for row in rows]
        columns = ",\n".join(
            f"    cast({name if values else 'null'} as {kind}) as {name}" for name, kind in types.items()
        )
        if not values:
            return f"select\n{columns}\nwhere false"
        lines = [values[0]]
        for value in values[1:]:
            if len(lines[-1]) + len(value) < _LINE_WIDTH:
                lines[-1] += f", {value}"
            else:
                lines.append(value)
        body = ",\n".join(f"    {line}" for line in lines)
        return f"select\n{columns}\nfrom (values\n{body}\n) as listed ({', '.join(types)})"

    def table(self, name: str) -> str:
        """Quote the name of a table, with or without its schema. Whatever it holds, it stays a name.

        >>> print(DIALECTS["postgres"].table('Recs."Top 10"'), DIALECTS["spark"].table("a.b; c"))
        "recs"."Top 10" `a`.`b; c`
        """
        sql = table_name(name, self.quote, bare_case=self.bare_case)
        # BigQuery and ClickHouse read a backslash in a name as an escape, which could hide the last quote.
        if "\\" in name and not self.reads_labels:
            raise InputError(f"The name of a table cannot hold a backslash here, as {quoted(name)} does.")
        return sql


def _is_safe(character: str) -> bool:
    # Spark and dbt expand what is in braces even inside quotes, and a backslash can hide a quote's end.
    return character.isprintable() and character not in "\\${}"


def _escape_code(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"


def _escape_bytes(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode())


DIALECTS = {
    "duckdb": Dialect(
        name="duckdb",
        quote='"',
        double="double",
        text="varchar",
        text_hash="cast('0x' || substr(md5({}), 1, 7) as bigint)",
        by_bytes='{} collate "C"',
        scatter="hash({})",
        fail="error({})",
        folded=(
            "regexp_replace(replace(lower(replace(nfc_normalize({}), chr(304), 'i' || chr(775))), "
            r"chr(962), chr(963)), '[[:space:]\pZ]+', ' ', 'g')"
        ),
        likeness="icu_sort_key({}, 'und-u-ks-level2')",
    ),
    "postgres": Dialect(
        name="postgres",
        quote='"',
        bare_case="lower",
        double="double precision",
        text="text",
        text_hash="cast(cast('x' || substr(md5({}), 1, 7) as bit(28)) as bigint)",
        by_bytes='{} collate "C"',
        scatter="hashtext({})",
        # Plain SQL cannot raise an error here, but a cast that fails quotes its input.
        fail="cast(cast({} as integer) as text)",
        # A database's own collation may know the case of no letter beyond ASCII.
        folded=(
            'regexp_replace(replace(lower(normalize({}, nfkc) collate "und-x-icu"), '
            "chr(962), chr(963)), '[[:space:]]+', ' ', 'g')"
        ),
        # Asked for one row, the planner would compare every pair. This plans the join for all rows.
        any_row="exists (with found as materialized (\n{}\n) select 1 from found)",
        forgets_keys=True,
        maybe_integer=(
            "case when {0} ~ '^-?[0-9]{{1,19}}$' then case when cast({0} as numeric) "
            "between -9223372036854775808 and 9223372036854775807 then cast({0} as bigint) end end"
        ),
    ),
    "spark": Dialect(
        name="spark",
        quote="`",
        escapes="unicode",
        double="double",
        text="string",
        text_hash="cast(conv(substr(md5({}), 1, 7), 16, 10) as bigint)",
        scatter="hash({})",
        fail="cast(raise_error({}) as string)",
        folded=r"regexp_replace(replace(lower({}), '\u03c2', '\u03c3'), '[\\s\\pZ]+', ' ')",
        likeness="collate({}, 'UNICODE_CI')",
        # Spark's floor gives a bigint, which would overflow. A double this large is whole already.
        floor="case when abs({0}) < 1e16 then cast(floor({0}) as double) else {0} end",
        # Spark copies a step to each place that reads it, and plans the whole again after every stage.
        once="select inline((select collect_list(struct(*)) from (\n{}\n)))",
        takes_hints=True,
    ),
    "trino": Dialect(
        name="trino",
        quote='"',
        double="double",
        text="varchar",
        text_hash="from_base(substr(to_hex(md5(to_utf8({}))), 1, 7), 16)",
        scatter="crc32(to_utf8({}))",
        fail="cast(fail({}) as varchar)",
        # EXISTS would finish the join first.
        any_row=_COUNT_FIRST_ROW,
    ),
    "clickhouse": Dialect(
        name="clickhouse",
        quote="`",
        escapes="bytes",
        double="Float64",
        text="String",
        text_hash="toInt64(bitShiftRight(halfMD5({}), 36))",
        scatter="cityHash64({})",
        # The message of throwIf must be a constant, but a conversion that fails quotes its input.
        fail="toString(toInt32(ifNull({}, '0')))",
        maybe_integer="toInt64OrNull({0})",
        # Without these, a left join fills in zeros, and a cast fails on a null.
        settings="settings join_use_nulls = 1, cast_keep_nullable = 1",
    ),
    "bigquery": Dialect(
        name="bigquery",
        quote="`",
        escapes="unicode",
        double="float64",
        text="string",
        bigint="int64",
        integer="int64",
        text_hash="cast('0x' || substr(to_hex(md5({})), 1, 7) as int64)",
        scatter="farm_fingerprint({})",
        fail="error({})",
        maybe_integer="safe_cast({0} as int64)",
    ),
    "snowflake": Dialect(
        name="snowflake",
        quote='"',
        bare_case="upper",
        double="double",
        text="varchar",
        text_hash="to_number(substr(md5({}), 1, 7), 'XXXXXXX')",
        scatter="hash({})",
        # A query cannot raise an error here, but a cast that fails quotes its input.
        fail="cast(cast({} as integer) as varchar)",
        # EXISTS is documented only for WHERE clauses, and a scalar subquery for any expression.
        any_row=_COUNT_FIRST_ROW,
    ),
}


def dialect_named(name: str) -> Dialect:
    """Return a dialect, or say which there are."""
    if name not in DIALECTS:
        raise InputError(f"--dialect is one of {', '.join(DIALECTS)}, not {quoted(name)}.")
    return DIALECTS[name]
