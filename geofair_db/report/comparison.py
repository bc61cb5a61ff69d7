"""The section that sets all the runs of a file side by side."""

from collections.abc import Callable
from dataclasses import replace

from geofair_db.report import charts
from geofair_db.report.blocks import Chart, Columns, Section, Table, table
from geofair_db.report.charts import Series
from geofair_db.report.facts import Facts
from geofair_db.report.gaps import MEASURES, Gaps
from geofair_db.report.lead import Aim, Row, is_repair, staleness
from geofair_db.report.wording import ARROW, NOTHING, gap_cell, name, ndcg_change, number, percent
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.text import printable

MOST_CHARTED = 60


def every_run(facts: Facts) -> Section:
    """Return the gaps of each plain run, and what each repair did to those it aimed at."""
    plain = [run for run in facts.runs if not is_repair(run)]
    repairs = sorted(filter(is_repair, facts.runs), key=lambda run: (run["parent_run"], run["run"]))
    blocks: list[str | list[Chart] | Table] = []
    if plain:
        blocks += _plain(facts, plain)
    if repairs:
        blocks += _repairs(facts, repairs)
    return Section("runs", "Every run", blocks)


def _plain(facts: Facts, runs: list[Row]) -> list[str | list[Chart] | Table]:
    built_in = list(BUILT_IN_BASES if facts.has_ratings else ["items"])
    gaps = {
        (run["run"], basis): facts.gaps(run, replace(facts.aim, basis=basis))
        for run in runs
        for basis in [facts.aim.basis] * facts.aim.is_own + built_in
    }
    # One group is followed through all runs, so that signs compare. The paper follows the minority.
    subject = (
        facts.before.foremost() if facts.before else next((g.foremost() for g in gaps.values() if g), None)
    )
    if subject and facts.aim.scheme == "majority":
        subject = next(
            (row for g in gaps.values() if (row := g.like(subject | {"group_name": "rest"}))), subject
        )
    rows = [
        {"run": run, "basis": basis, "gaps": found, "row": subject and found.like(subject)}
        for (run, basis), found in gaps.items()
    ]
    columns: Columns = {
        "Run": lambda row: printable(row["run"]),
        "Basis": lambda row: printable(row["basis"]),
        "Visibility gap, points": lambda row: gap_cell(row["row"], "visibility"),
        "Exposure gap, points": lambda row: gap_cell(row["row"], "exposure"),
        "Largest gap of any group": lambda row: _largest(row["gaps"]),
        "Unlabelled slots": lambda row: percent(row["gaps"].unknown_share),
        "k": lambda row: next(str(run["k"]) for run in runs if run["run"] == row["run"]),
        **_ndcg(facts),
    }
    who = facts.names.label(subject) if subject else "no group"
    text = f"The plain runs in scheme {name(facts.aim.scheme)}, following one group through them all ({who})."
    drawn = []
    if subject and len(runs) > 1:
        names = [run["run"] for run in runs[:MOST_CHARTED]]
        for measure in MEASURES:
            series = [
                Series(
                    f"Against {basis}",
                    basis,
                    [(gaps[run, basis].like(subject) or {}).get(f"disparate_{measure}") for run in names],
                )
                for basis in built_in
            ]
            title = f"Disparate {measure} ({who})" + _cut(runs)
            drawn.append(charts.dots(title, list(map(printable, names)), series, "Gap, points"))
    return [text, drawn, table("Plain runs", rows, columns, words=2)]


def _repairs(facts: Facts, runs: list[Row]) -> list[str | list[Chart] | Table]:
    rows = [
        run | {"before": facts.gaps(run, Aim.of(run), before=True), "after": facts.gaps(run, Aim.of(run))}
        for run in runs
    ]

    def change(measure: str) -> Callable[[Row], str]:
        return lambda row: _largest(row["before"], measure) + ARROW + _largest(row["after"], measure)

    columns: Columns = {
        "Run": lambda row: printable(row["run"]) + " (out of date)" * bool(staleness(row)),
        "Made from, and for": _recipe,
        "Visibility gap, points": change("visibility"),
        "Exposure gap, points": change("exposure"),
        "Score loss": lambda row: percent(
            row["relative_score_loss"] if row["scored_by"] == "score" else None, 3
        ),
        **_ndcg(facts),
    }
    if facts.accuracy:
        columns["Change (95% interval)"] = lambda row: ndcg_change(facts.accuracy[row["run"]])
    drawn, charted = [], rows[:MOST_CHARTED]
    for measure in MEASURES if len(rows) > 1 else ():
        series = [
            Series(
                when.capitalize(),
                when,
                [row[when].largest(measure) if row[when] else None for row in charted],
            )
            for when in ("before", "after")
        ]
        labels = [printable(row["run"]) for row in charted]
        drawn.append(charts.dots(f"Largest gap in {measure}" + _cut(rows), labels, series, "Gap, points"))
    text = (
        "The re-ranked runs, each against the targets that it was made for. "
        "A gap is the largest of any group."
    )
    return [text, drawn, table(f"Re-ranked runs, before{ARROW}after", rows, columns, words=2)]


def _cut(rows: list[Row]) -> str:
    return f": the first {MOST_CHARTED} runs" * (len(rows) > MOST_CHARTED)


def _recipe(run: Row) -> str:
    parts = [run["scheme"], run["basis"], *["per segment"] * run["per_segment"]]
    return printable(f"{run['parent_run']}: {', '.join(parts)}") + ", pass 1" * (run["passes"] != "both")


def _largest(gaps: Gaps, *measures: str) -> str:
    if not gaps:
        return "too few labels" if gaps.too_few_labels else NOTHING
    return number(gaps.largest(*measures) * 100, ".2f")


def _ndcg(facts: Facts) -> Columns:
    def cell(row: Row) -> str:
        scored = facts.accuracy[row["run"]]
        return "withheld" if scored["withheld"] else number(scored["ndcg"], ".4f")

    return {"NDCG": cell} if facts.accuracy else {}
