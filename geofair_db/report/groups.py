"""The sections on the lead's groups: their sizes, their gaps, their ranks and their segments."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from geofair_db.report import charts
from geofair_db.report.blocks import Columns, Section, Table, table
from geofair_db.report.charts import Series
from geofair_db.report.facts import Facts
from geofair_db.report.gaps import MEASURES, Gaps, is_free
from geofair_db.report.lead import Row
from geofair_db.report.wording import ARROW, aim_phrase, gap_cell, name, number, percent, target_cell
from geofair_db.text import printable

MOST_CHARTED = 12


def representation(facts: Facts) -> Section:
    """Return each group's size among the items and the ratings."""
    scheme = facts.aim.scheme
    rows = _sizes(facts, scheme)
    columns: Columns = {
        "Group": facts.names.label,
        "Items": lambda row: number(row["item_count"], ",.1f"),
        "Share of items": lambda row: percent(row["representation"]),
    }
    if facts.has_ratings:
        columns["Ratings"] = lambda row: number(row["rating_count"], ",.0f")
        columns["Share of ratings"] = lambda row: percent(row["of_ratings"])
        if any(row["mean_rating"] is not None for row in rows):
            columns["Mean rating"] = lambda row: number(row["mean_rating"], ".2f")
    drawn = []
    for shown in [scheme, *(["continent"] if scheme == "majority" else [])]:
        if sizes := _sizes(facts, shown):
            largest = sizes[:MOST_CHARTED]
            series = [Series("Items", "items", [row["representation"] for row in largest])]
            series += [
                Series("Ratings", "ratings", [row["of_ratings"] for row in largest])
            ] * facts.has_ratings
            title = f"Scheme {name(shown)}" + f": the {MOST_CHARTED} largest groups" * (sizes != largest)
            drawn.append(charts.bars(title, list(map(facts.names.label, largest)), series, "Share, %"))
    text = (
        f"Each group's share of the catalogue{' and of the training ratings' * facts.has_ratings}, "
        "among the items "
        "that have a label."
    )
    if facts.rules[scheme] == "split":
        text += " An item in several groups is split between them, so counts need not be whole."
    return Section("representation", "Representation", [text, drawn, table("Every group", rows, columns)])


def _sizes(facts: Facts, scheme: str) -> list[Row]:
    rows = facts.representation.filter(scheme=scheme)
    rated = rows.filter(basis="ratings").select("group_name", of_ratings="representation")
    both = rows.filter(basis="items").join(rated, on="group_name", how="left")
    return both.sort(-pl.col("item_count"), "group_name").to_dicts()


def disparity(facts: Facts) -> Section | None:
    """Return the lead's gaps, group by group."""
    before, after = facts.before, facts.after
    if not before:
        return None
    targeted = [row for row in before.rows if not is_free(row)] or before.rows
    rows = targeted[:MOST_CHARTED]
    drawn = []
    for measure in MEASURES:
        gap = f"disparate_{measure}"
        series = [Series("Before" if after else "Plain lists", "before", [row[gap] for row in rows])]
        if after:
            series.append(Series("After", "after", [(after.like(row) or {}).get(gap) for row in rows]))
        title = f"Disparate {measure}" + f": the {MOST_CHARTED} largest gaps" * (rows != targeted)
        drawn.append(charts.dots(title, list(map(facts.names.label, rows)), series, "Gap, points"))
    text = (
        f"The distance from each group's share to its target, for {aim_phrase(facts.aim)}. Below zero, "
        "the group "
        "is under-recommended. Visibility is its share of the slots, "
        "and exposure the same with more weight on "
        "the top of a list."
    )
    blocks = [_gap_table(facts, "Every group", before.rows, after)]
    if facts.repair and facts.shortfalls.height:
        blocks.append(_shortfalls(facts, facts.repair["scheme"]))
    return Section("disparity", "Disparity" + " before and after" * bool(after), [text, drawn, *blocks])


def _gap_table(facts: Facts, caption: str, rows: list[Row], after: Gaps | None) -> Table:
    def both(cell: Callable[[Row | None], str]) -> Callable[[Row], str]:
        return lambda row: cell(row) + (ARROW + cell(after.like(row)) if after else "")

    def of(measure: str) -> Columns:
        return {
            measure.capitalize(): both(lambda row: percent(row[measure] if row else None)),
            f"{measure.capitalize()} gap, points": both(lambda row: gap_cell(row, measure)),
        }

    columns = {"Group": facts.names.label, "Target": target_cell, **of("visibility"), **of("exposure")}
    return table(caption + f", before{ARROW}after" * bool(after), rows, columns)


def _shortfalls(facts: Facts, scheme: str) -> Table:
    columns: Columns = {
        "Group": lambda row: facts.names.label(row | {"scheme": scheme}),
        "Why": lambda row: printable(row["reason"]),
        "Target": target_cell,
        "Visibility": lambda row: percent(row["visibility"]),
        "Exposure": lambda row: percent(row["exposure"]),
    }
    return table("Targets that the repair did not meet", facts.shortfalls.to_dicts(), columns, words=2)


def segments(facts: Facts) -> Section | None:
    """Return the group that is worst off in each segment of users."""
    assert facts.run
    aim = replace(facts.aim, per_segment=True)
    if not facts.has_segments or not (before := facts.gaps(facts.run, aim, before=True)):
        return None
    worst: dict[str, Row] = {}
    for row in before.short() + before.rows:
        worst.setdefault(row["segment"], row)
    text = (
        "Each segment of users against its own targets. "
        "Users without a segment form the segment “unassigned”."
    )
    if facts.repair and not facts.repair["per_segment"]:
        text += " The repair pooled all users, so it need not bring any one segment to its targets."
    after = (facts.repair and facts.gaps(facts.repair, aim)) or None
    caption = "The group furthest below its target in each segment, or else furthest from it"
    return Section("segments", "By segment", [text, _gap_table(facts, caption, list(worst.values()), after)])


def ranks(facts: Facts) -> Section | None:
    """Return the share of each rank that goes to the groups with the largest gaps."""
    assert facts.run
    if not facts.before:
        return None
    scheme, basis = facts.aim.scheme, facts.built_in_basis
    where = {"run": facts.run["run"], "scheme": scheme}
    states = [("Before" if facts.repair else "Plain lists", "before", bool(facts.repair))]
    states += [("After", "after", False)] * bool(facts.after)
    frames = [facts.view("exposure_by_rank", before=before, **where) for _, _, before in states]
    levels = dict(
        facts.representation.filter(scheme=scheme, basis=basis).select("group_name", "representation").rows()
    )
    groups = list(dict.fromkeys(row["group_name"] for row in [facts.before.foremost(), *facts.before.rows]))
    places = sorted({rank for frame in frames for rank in frame["rank"]})
    drawn = []
    for group in groups[: 4 if len(groups) > 3 else 2]:
        series = []
        for (label, look, _), frame in zip(states, frames, strict=True):
            # A group has no row at a rank where it is not shown. A rank with no labelled slot has no share.
            shares = dict.fromkeys(frame["rank"], 0.0)
            shares |= dict(frame.filter(group_name=group).select("rank", "share").rows())
            series.append(Series(label, look, [shares.get(rank) for rank in places]))
        level = (f"Share of {basis}", levels.get(group))
        drawn.append(charts.by_rank(facts.names.group(scheme, group), places, series, level))
    text = (
        "A group's share of each rank, over all users. "
        "A group can have its share of the slots and still lack "
        "exposure, if its items sit low in the lists. The targets hold for whole lists, not for each rank."
    )
    return Section("ranks", "Exposure by rank", [text, drawn])
