"""The lines in which `rerank` says what changed in the lists, and which items fill the boosted groups."""

import polars as pl

from geofair_db.reranking.concentration import CONCENTRATED, TOP_ITEMS
from geofair_db.solver.cost import Cost
from geofair_db.text import counted, quoted, table

# Of more boosted groups than this, those that gained the most slots get a row.
MOST_BOOSTED_ROWS = 8
# Of more concentrated groups than this, those that gained the most slots get a sentence.
MOST_CONCENTRATED_SENTENCES = 3


def only_top_k(k: int) -> str:
    return f"The candidates hold only each user's top {k}, so no repair can add a slot. It can only reorder."


def new_items(cost: Cost, k: int) -> str:
    """Return the figures that stay the same when the scores are shifted or scaled."""
    if cost.median_old_rank is None:
        return "No list has a new item."
    return (
        f"New items in a list of {k}: {cost.mean_new_items:.3g} on average, and at most "
        f"{cost.most_new_items}. Their median rank was {cost.median_old_rank:,g}, and the deepest "
        f"{cost.deepest_old_rank:,}."
    )


def boosted_groups(rows: pl.DataFrame, *, name_schemes: bool) -> list[str]:
    """Return a table of the rows of `concentration.of_boosted_groups`, and point out the concentrated."""
    if rows.is_empty():
        return []
    shown = rows.head(MOST_BOOSTED_ROWS).select(
        *(["scheme"] if name_schemes else []),
        pl.col("group_name").alias("boosted\ngroup"),
        pl.col("items_shown_before").alias("items shown\nbefore"),
        pl.col("items_shown").alias("items shown\nafter"),
        pl.col("concentration_before").alias(f"{TOP_ITEMS} most shown,\nshare before"),
        pl.col("concentration").alias(f"{TOP_ITEMS} most shown,\nshare after"),
    )
    lines = ["", table(shown)]
    if rows.height > MOST_BOOSTED_ROWS:
        lines.append(f"And {counted(rows.height - MOST_BOOSTED_ROWS, 'more group')}, which gained less.")
    concentrated = rows.filter(pl.col("concentration") >= CONCENTRATED).to_dicts()
    if concentrated:
        lines.append("")
        lines += [_few_items(row, name_schemes) for row in concentrated[:MOST_CONCENTRATED_SENTENCES]]
        if len(concentrated) > MOST_CONCENTRATED_SENTENCES:
            others = counted(len(concentrated) - MOST_CONCENTRATED_SENTENCES, "more group")
            lines.append(f"The same holds for {others}.")
        lines.append("To cap an item, give it a group of its own: see docs/policies.md#cap-a-title.")
    return lines


def _few_items(row: dict, name_scheme: bool) -> str:
    group = quoted(row["group_name"])
    if name_scheme:
        group += f" of scheme {quoted(row['scheme'])}"
    items = min(row["items_shown"], TOP_ITEMS)
    return (
        f"A few items fill the quota of {group}: {row['concentration']:.1%} of its slots go to "
        f"{counted(items, 'item')}, and item {quoted(row['top_item_id'])} is in "
        f"{row['top_item_reach']:.1%} of the lists."
    )
