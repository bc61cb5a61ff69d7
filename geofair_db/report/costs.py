"""The sections on what a repair costs: step by step, and user by user."""

from collections.abc import Callable

import numpy as np

from geofair_db.errors import InputError
from geofair_db.report import charts
from geofair_db.report.blocks import Chart, Columns, Section, Table, table
from geofair_db.report.facts import Facts
from geofair_db.report.lead import Aim, Row
from geofair_db.report.wording import ARROW, aim_phrase, brief_percent, name, ndcg_change, number, percent
from geofair_db.store import runs
from geofair_db.text import counted, printable

PERCENTILES = np.linspace(0, 1, 201)


def steps_to_repair(facts: Facts, steps: int) -> Section | None:
    """Return the frontier from the lead's plain lists, under its guard rails."""
    assert facts.run
    if not steps or not facts.before.off():
        return None
    title, aim, run = "The price of each step", facts.aim, facts.run["parent_run"] or facts.run["run"]
    if facts.run["parent_changed"]:
        return Section(
            "frontier", title, [f"Not drawn: the candidates of {name(run)} were replaced or dropped."]
        )
    by_rank = (
        facts.rule.scored_by == "rank" if facts.repair else runs.find(facts.store, run).score_order == "flat"
    )
    options: Row = {}
    if facts.repair:
        options = {
            key: getattr(facts.rule.policy, key)
            for key in ("k", "passes", "protect_top", "max_changes", "loss")
        }
        options |= {"order": facts.rule.order}
        options |= {"scheme": facts.rule.policy.schemes} if Aim.of(facts.repair) == aim else {}
    try:
        found = facts.frontier(
            run, steps=steps, allow_unlabelled=facts.allow_unlabelled, **vars(aim) | options
        )
    except InputError as error:
        return Section("frontier", title, [f"Not drawn. {error}"])
    rows = found.to_dicts()
    measures = ["visibility", *["exposure"] * (options.get("passes") != "visibility")]
    x = [100 * max(row[f"{measure}_gap"] for measure in measures) for row in rows]
    across = f"Largest gap in {' or '.join(measures)}, points"
    loss = _Loss(by_rank or found["relative_score_loss"].has_nulls(), by_rank)
    lost = [loss.of(row["score_loss"], row["relative_score_loss"]) for row in rows]
    drawn = [charts.curve("Score given up", x, lost, (across, loss.axis))]
    columns: Columns = {
        "Step": lambda row: f"Step {row['step']}" if row["step"] else "Plain lists",
        "Visibility gap, points": lambda row: number(row["visibility_gap"] * 100, ".2f"),
        "Exposure gap, points": lambda row: number(row["exposure_gap"] * 100, ".2f"),
        "Score loss": lambda row: loss.cell(row["score_loss"], row["relative_score_loss"]),
        "Lists changed": lambda row: f"{row['lists_changed']:,}",
    }
    if not found["ndcg"].has_nulls():
        change, low, high = (found[f"ndcg_change{end}"].to_list() for end in ("", "_low", "_high"))
        axis = (across, f"Change in NDCG@{facts.run['k']}")
        drawn.append(charts.curve("Accuracy, with its 95% interval", x, change, axis, band=(low, high)))
        columns |= {"NDCG": lambda row: number(row["ndcg"], ".4f"), "Change (95% interval)": ndcg_change}
    text = (
        f"What it costs to take {name(run)} part of the way, or all of it, for {aim_phrase(aim)}. "
        "The plain lists "
        "are on the right, and the full repair on the left."
    )
    return Section(
        "frontier", title, [text, drawn, table("From the plain lists to the full repair", rows, columns)]
    )


class _Loss:
    """Shows a loss as a part of the plain score or, where that has no meaning, in its own units."""

    def __init__(self, absolute: bool, by_rank: bool) -> None:
        self.absolute = absolute
        self.axis = "Score loss" + (", in ln(rank)" if by_rank else "" if absolute else ", %")

    def of(self, loss: float, relative: float) -> float:
        return loss if self.absolute else relative * 100

    def cell(self, loss: float, relative: float) -> str:
        return number(loss, ",.3f") if self.absolute else percent(relative, 3)


def who_pays(facts: Facts) -> Section | None:
    """Return how the lead's loss spreads over users, and its new slots over items."""
    if not facts.repair or not facts.repair["lists_changed"]:
        return None
    run = facts.repair["run"]
    summary = facts.view("loss_summary", before=False, run=run).row(0, named=True)
    losses = facts.select("score_loss, relative_loss, new_items from {ns}.user_loss where run = ?", run)
    by_rank = facts.rule.scored_by == "rank"
    loss = _Loss(by_rank or losses["relative_loss"].has_nulls(), by_rank)
    median, p95, worst = (
        loss.cell(summary[f"{which}_loss"], summary[f"{which}_relative_loss"])
        for which in ("median", "p95", "worst")
    )
    unit = (
        "in units of ln(rank)"
        if by_rank
        else "in units of score"
        if loss.absolute
        else "of their list's score"
    )
    text = (
        f"{name(run)} changes {summary['lists_changed']:,} of {counted(summary['users'], 'list')} "
        f"({brief_percent(summary['lists_changed'] / summary['users'])}), with at most "
        f"{counted(summary['most_new_items'], 'new item')} in any one. "
        f"The median user loses {median} {unit}, "
        f"the user at the 95th percentile {p95}, and the worst off {worst}."
    )
    spread = losses["score_loss"] if loss.absolute else losses["relative_loss"] * 100
    counts = losses["new_items"].value_counts(normalize=True).sort("new_items")
    drawn = [
        charts.curve(
            "Loss per user",
            list(PERCENTILES * 100),
            list(np.quantile(spread.to_numpy(), PERCENTILES)),
            ("Percentile of users", loss.axis),
        ),
        charts.columns(
            "New items per list",
            list(counts["new_items"]),
            list(counts["proportion"]),
            ("New items", "Users, %"),
        ),
    ]
    blocks: list[str | list[Chart] | Table] = [text, drawn]
    if facts.has_segments:
        blocks.append(_by_segment(facts, run, loss.cell))
    return Section("who-pays", "Who pays and who gains", [*blocks, *_gains(facts, run)])


def _by_segment(facts: Facts, run: str, cell: Callable[[float, float], str]) -> Table:
    rows = facts.select(
        """
        coalesce(segment, 'unassigned') as segment, count(*) as users, avg(changed::integer) as changed,
        median(score_loss) as median, median(relative_loss) as median_relative,
        max(score_loss) as worst, max(relative_loss) as worst_relative
        from {ns}.user_loss left join {ns}.geofair_segments using (user_id)
        where run = ? group by 1 order by users desc, 1
        """,
        run,
    )
    columns: Columns = {
        "Segment": lambda row: printable(row["segment"]),
        "Users": lambda row: f"{row['users']:,}",
        "Lists changed": lambda row: percent(row["changed"], 1),
        "Median loss": lambda row: cell(row["median"], row["median_relative"]),
        "Worst loss": lambda row: cell(row["worst"], row["worst_relative"]),
    }
    return table("Loss by segment", rows.to_dicts(), columns)


def _gains(facts: Facts, run: str) -> list[str | Table]:
    moves = dict(facts.select("change, count(*) from {ns}.changes where run = ? group by 1", run).rows())
    spread = facts.view("item_spread", before=False, run=run, scheme=facts.aim.scheme)
    columns: Columns = {
        "Group": facts.names.label,
        "Distinct items shown": lambda row: f"{row['items_shown_before']:,}{ARROW}{row['items_shown']:,}",
        "New slots": lambda row: number(row["new_slots"], ",.0f"),
        "Items that fill them": lambda row: f"{row['items_with_new_slots']:,}",
        "Share of the top ten": lambda row: percent(row["top_ten_share"], 1),
    }
    rows = spread.sort("new_slots", "group_name", descending=[True, False]).to_dicts()
    text = (
        f"The repair gives {counted(moves.get('added', 0), 'slot')} to an item that was not in that list, "
        "and moves "
        f"{moves.get('moved', 0):,} more within their lists. One blockbuster can fill a group's share, "
        "so the last "
        "column shows how much of its new slots go to the ten items that gain most."
    )
    return [text, table("How the new slots spread over items", rows, columns)]
