"""The section on NDCG against disparity."""

from geofair_db.report import charts
from geofair_db.report.blocks import Chart, Columns, Section, Table, table
from geofair_db.report.charts import Point
from geofair_db.report.facts import Facts
from geofair_db.report.lead import Aim, is_repair, staleness
from geofair_db.report.wording import aim_phrase, number, percent
from geofair_db.text import printable

MOST_FAMILIES = 12


def accuracy(facts: Facts) -> Section:
    """Return NDCG against disparity, for the runs that can be compared with the lead."""
    assert facts.run
    title, k = "NDCG against disparity", facts.run["k"]
    if not facts.accuracy:
        text = (
            "There are no test ratings, so accuracy is not measured. "
            "Split the ratings before training a model."
        )
        return Section("ndcg", title, [text])
    families: dict[str, tuple[Point, list[Point]]] = {}
    for run in sorted(facts.runs, key=lambda run: run is not facts.run):
        scored = facts.accuracy[run["run"]]
        fits = run is facts.run or not is_repair(run) or (Aim.of(run) == facts.aim and not staleness(run))
        if run["k"] != k or scored["withheld"] or not fits:
            continue
        before, after = (facts.gaps(run, facts.aim, before=when) for when in (True, False))
        if before and after:
            family = printable(run["parent_run"] or run["run"]) + " (earlier)" * run["parent_changed"]
            start = (before.largest(), scored["ndcg"] - (scored["ndcg_change"] or 0))
            repaired = families.setdefault(family, (start, []))[1]
            repaired += [(after.largest(), scored["ndcg"])] * is_repair(run)
    blocks: list[str | list[Chart] | Table] = []
    if families:
        shown = dict(list(families.items())[:MOST_FAMILIES])
        caption = "Each plain run and its repairs" + f": the first {MOST_FAMILIES}" * (shown != families)
        blocks += [
            f"Accuracy on the test ratings against the largest gap in visibility or exposure, for "
            f"{aim_phrase(facts.aim)}. Higher is more accurate, and further left is nearer the targets. "
            "Repairs "
            "made for other targets, and lists of another length, are left out.",
            [charts.trade_off(caption, shown, f"NDCG@{k}")],
        ]
    if scored_runs := [row for run in facts.runs if not (row := facts.accuracy[run["run"]])["withheld"]]:
        measures: Columns = {
            "Run": lambda row: printable(row["run"]),
            "NDCG": lambda row: number(row["ndcg"], ".4f"),
            "Precision": lambda row: number(row["precision"], ".4f"),
            "Recall": lambda row: number(row["recall"], ".4f"),
            "Catalogue shown": lambda row: percent(row["coverage"], 1),
            "Users scored": lambda row: f"{row['users_scored']:,} of {row['test_users']:,}",
        }
        blocks.append(table("Accuracy of each run, at its own k", scored_runs, measures))
    if withheld := [row for run in facts.runs if (row := facts.accuracy[run["run"]])["withheld"]]:
        columns: Columns = {"Run": lambda row: printable(row["run"]), "Why": lambda row: row["withheld"]}
        blocks.append(
            table("Runs whose NDCG is withheld, since it would mislead", withheld, columns, words=2)
        )
    return Section("ndcg", title, blocks or ["No run has both an NDCG and a disparity to show."])
