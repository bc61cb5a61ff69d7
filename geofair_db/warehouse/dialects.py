"""All that DuckDB, PostgreSQL and Spark spell differently. Templates read it as `geofair.engine()`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from geofair_db.errors import InputError
from geofair_db.store.sqltext import literal, table_name
from geofair_db.text import quoted

# Rows of constants share a line up to about this width.
_LINE_WIDTH = 100


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """An engine's types and expressions. In an expression, {} or {0} stands for the argument."""

    name: str
    # The character around a quoted name, and the names of two types.
    quote: str
    double: str
    text: str
    # Seven hexadecimal digits as a bigint.
    from_hex: str
    # Any whole number that depends on nothing but the text.
    scatter: str
    # Stops the query with a message. Its type is text.
    fail: str
    # As much as the engine can do of `text.loose`'s work on case, width and spacing, final sigma included.
    folded: str
    # Equal for all texts that `text.loose` could merge after that, and for few others.
    likeness: str
    # The text as a bigint, or null.
    maybe_integer: str = "try_cast({0} as bigint)"
    # The text, sorted by its bytes.
    by_bytes: str = '{} collate "C"'
    floor: str = "floor({})"
    # Whether a join has a row. It is to end at the first, and to take linear time if there is none.
    any_row: str = "exists (\n{}\n)"
    # What makes the planner compute a small select once, if the engine needs telling.
    once: str = ""
    # Whether the planner forgets the key of a step that is read twice, and then chooses a slow join.
    forgets_keys: bool = False
    takes_hints: bool = False

    def constant(self, value: str | float | None) -> str:
        r"""Return a value as text in SQL.

        >>> print(DIALECTS["postgres"].constant("it's\n"), DIALECTS["spark"].constant("it's $"))
        'it''s' || chr(10) 'it\u0027s \u0024'
        """
        if value is None:
            return "null"
        text = str(value)
        if self.name == "spark":
            escaped = "".join(each if _is_safe(each) and each != "'" else _escape(each) for each in text)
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
        listed = ",\n".join(f"    {line}" for line in lines)
        return f"select\n{columns}\nfrom (values\n{listed}\n) as listed ({', '.join(types)})"

    def table(self, name: str) -> str:
        """Quote the name of a table, with or without its schema. Whatever it holds, it stays a name.

        >>> print(DIALECTS["postgres"].table('Recs."Top 10"'), DIALECTS["spark"].table("a.b; c"))
        "recs"."Top 10" `a`.`b; c`
        """
        return table_name(name, self.quote, fold=self.name == "postgres")


def _is_safe(character: str) -> bool:
    # Spark and dbt expand what is in braces even inside quotes, and a backslash can hide a quote's end.
    return character.isprintable() and character not in "\\${}"


def _escape(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"


DIALECTS = {
    "duckdb": Dialect(
        name="duckdb",
        quote='"',
        double="double",
        text="varchar",
        from_hex="cast('0x' || {} as bigint)",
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
        double="double precision",
        text="text",
        from_hex="cast(cast('x' || {} as bit(28)) as bigint)",
        scatter="hashtext({})",
        # Plain SQL cannot raise an error here, but a cast that fails quotes its input.
        fail="cast(cast({} as integer) as text)",
        # A database's own collation may know the case of no letter beyond ASCII.
        folded=(
            'regexp_replace(replace(lower(normalize({}, nfkc) collate "und-x-icu"), '
            "chr(962), chr(963)), '[[:space:]]+', ' ', 'g')"
        ),
        likeness="{}",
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
        double="double",
        text="string",
        from_hex="cast(conv({}, 16, 10) as bigint)",
        scatter="hash({})",
        fail="cast(raise_error({}) as string)",
        folded=r"regexp_replace(replace(lower({}), '\u03c2', '\u03c3'), '[\\s\\pZ]+', ' ')",
        likeness="collate({}, 'UNICODE_CI')",
        by_bytes="{}",
        # Spark's floor gives a bigint, which would overflow. A double this large is whole already.
        floor="case when abs({0}) < 1e16 then cast(floor({0}) as double) else {0} end",
        # Spark copies a step to each place that reads it, and plans the whole again after every stage.
        once="select inline((select collect_list(struct(*)) from (\n{}\n)))",
        takes_hints=True,
    ),
}


def dialect_named(name: str) -> Dialect:
    """Return a dialect, or say which there are."""
    if name not in DIALECTS:
        raise InputError(f"--dialect is duckdb, postgres or spark, not {quoted(name)}.")
    return DIALECTS[name]
