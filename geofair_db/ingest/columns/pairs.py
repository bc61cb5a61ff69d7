"""Refuse item cells that join a value to each id, as in 11:4.5, since they would pass for ids."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import as_text
from geofair_db.ingest.columns.locating import Locations
from geofair_db.ingest.recipes import RECIPES, query_option, sql_name
from geofair_db.store.sqltext import literal
from geofair_db.text import quoted

SAMPLED_CELLS = 100
# What stands around and between the entries of a printed list, for use in a class of characters.
PUNCTUATION = r"\[\]{} ,;|"
QUOTES = "'\""
NUMBER = "-?[0-9][0-9.eE+-]*"
# Entries that all end in -0 or -1, which is how MIND marks a click.
WITH_CLICKS = r"^\S+-[01]( \S+-[01])*$"


def refuse_pairs(cells: pl.DataFrame, locations: Locations, label: str) -> None:
    """Look at the first items of a block, which has the raw cells of each role."""
    if cells["item_id"].dtype.is_numeric():
        return
    sample = as_text(cells["item_id"].head(SAMPLED_CELLS)).drop_nulls()
    if sample.is_empty():
        return
    where = f"Column {quoted(locations.roles['item_id'].header)} of {label}"
    if sample.str.contains(WITH_CLICKS).all() and sample.str.contains(" ").any():
        raise InputError(
            f"{where} seems to hold items with their clicks, such as {quoted(sample[0], 60)}. Take them "
            f"apart with --query, as {RECIPES} shows for MIND's behaviours."
        )
    has_values = "score" in cells or "rating" in cells
    if not has_values and _are_ids_with_scores(sample):
        has_quotes = sample.str.contains(f"[{QUOTES}]").any()
        raise InputError(
            f"{where} seems to hold items with their scores, such as {quoted(sample[0], 60)}. Take them "
            f"apart with {_advice(locations, has_quotes=has_quotes)}. If each is one id, give it a row of "
            "its own and pass --item-separator none."
        )


def _are_ids_with_scores(sample: pl.Series) -> bool:
    """An id such as movie:11 has a colon too. So the scores must have decimals, or the ids be numbers."""
    pair = f"[^:{PUNCTUATION}{QUOTES}]+: ?{NUMBER}"
    only_pairs = sample.str.contains(f"^(?:{pair}|[{PUNCTUATION}{QUOTES}])*$").all()
    if not only_pairs:
        return False
    pairs = sample.str.extract_all(pair).explode(empty_as_null=False)
    are_lists_of_numbers = len(pairs) > len(sample) and pairs.str.contains("^[0-9]+:").all()
    return are_lists_of_numbers or pairs.str.contains(r":.*\.").any()


def _advice(locations: Locations, *, has_quotes: bool) -> str:
    """Return a query that gives each pair a row."""
    if not all(location.is_plain_column for location in locations.roles.values()):
        return f"--query: see {RECIPES}"
    items = locations.roles["item_id"]
    # Without a header, further pairs may have been taken for further columns.
    further = [column for column in locations.unused if items.is_unnamed and column.is_unnamed]
    cell = ", ".join(sql_name(column.name) for column in (items, *further))
    # Without backslashes the query is easier to read, and a "]" needs none at the start of its class.
    pattern = f"[^][:{{}} ,;|{QUOTES if has_quotes else ''}]+: ?{NUMBER}"
    others = [
        f"{sql_name(found.name)} as {role}" for role, found in locations.roles.items() if found != items
    ]
    return query_option(
        f"select {', '.join(others)}, split_part(pair, ':', 1) as item_id, split_part(pair, ':', 2) as score "
        f"from (select *, unnest(regexp_extract_all(concat_ws(' ', {cell}), {literal(pattern)})) as pair "
        "from source)"
    )
