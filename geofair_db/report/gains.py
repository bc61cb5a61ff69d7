"""Who gains from a stored repair and who loses: the groups and, if the user gave titles, single items."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row
from geofair_db.store.runs import Run
from geofair_db.text import quoted

# The page names this many of the items that gained most, and as many of those that lost most.
MOST_TITLES = 10


def of_groups(data: ReportData, repair: Run) -> list[Row]:
    """Return a repair's rows of `item_spread`, each with its `net_slots`, the largest change first.

    The unlabelled items are lumped into a group "", and the groups that have no rule into a group " ". Both
    come last.
    """
    ruled = {(row["scheme"], row["group_name"]) for row in data.rules_before}
    rows = data.views([repair], data.policy.schemes).item_spread(groups=ruled)
    rows = rows.with_columns(net_slots=pl.col("slots") - pl.col("slots_before"))
    net = pl.col("net_slots")
    is_lumped = pl.col("group_name").is_in(["", " "])
    # Rounded, so that of two groups with opposite changes the one that gains always comes first.
    return rows.sort(is_lumped, -net.abs().round(6), -net, "scheme", "group_name").to_dicts()


def of_items(data: ReportData) -> Row | None:
    """Return the items that `gained` and `lost` the most lists in the judged repair, with their titles.

    `untitled` counts the items of its lists, before or after, that have no title, and `items` all of them.
    """
    if data.titles is None or not data.repair or not data.repair.lists_changed:
        return None
    items = data.views([data.run], ()).item_moves().sort("item_id")
    titles = [data.titles.get(str(item_id)) for item_id in items["item_id"]]
    if not any(titles):
        raise InputError(
            f"--titles has a title for none of the items of run {quoted(data.run.run)}, such as item "
            f"{quoted(items['item_id'][0])}. Give a file with the same ids as the lists."
        )
    net = pl.col("net_lists")
    items = items.with_columns(
        title=pl.Series(titles, dtype=pl.String), net_lists=pl.col("lists") - pl.col("lists_before")
    )
    return {
        "gained": items.filter(net > 0).sort(-net, "item_id").head(MOST_TITLES).to_dicts(),
        "lost": items.filter(net < 0).sort(net, "item_id").head(MOST_TITLES).to_dicts(),
        "items": items.height,
        "untitled": items["title"].null_count(),
    }
