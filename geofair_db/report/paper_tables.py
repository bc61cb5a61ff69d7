"""Lay out any of our results as LaTeX tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.report import compare_tables, latex
from geofair_db.report.compare_tables import COSTS, MetricFormat
from geofair_db.report.given_results import recognised
from geofair_db.unlabelled import UNKNOWN

# The columns that say what a row is about, in the order in which they are shown.
KEYS = {
    **{"run": "Run", "period": "Period", "surface": "Surface", "segment": "Segment"},
    **{"scheme": "Scheme", "basis": "Basis", "group_name": "Group"},
}


def to_latex(rows: Any) -> str:
    """Return a result as LaTeX tables, which need the package booktabs.

    It takes the frames of `compare`, `measure`, `frontier` and `runs`, in Polars or pandas, and the result of
    a repair or its `outcomes`. A mapping from names to results of one kind gives a table with a run for each.
    """
    kind, frame = recognised(rows, "to_latex", tuple(_LAYOUTS))
    tables = _LAYOUTS[kind](frame)
    if not tables:
        raise InputError("None of these rows has a metric that the tables of compare show.")
    return "\n\n".join(tables)


def _of_compare(rows: pl.DataFrame) -> list[str]:
    if rows.select("run", "metric", "k", "^segment$").is_duplicated().any():
        raise InputError("These rows have the same run and metric twice. Pass one comparison at a time.")
    return compare_tables.latex_tables(rows.cast({"run": pl.String, "note": pl.String}))


def _of_measure(rows: pl.DataFrame) -> list[str]:
    tables = []
    for part in rows.partition_by("scheme", "basis", "k"):
        columns = {
            **_limits(part),
            "visibility": MetricFormat("Visibility", 4),
            "disparate_visibility": MetricFormat("Gap", 4),
            "exposure": MetricFormat("Exposure", 4),
            "disparate_exposure": MetricFormat("Gap", 4),
            "ndcg": MetricFormat("NDCG", 4),
        }
        notes = ["A gap below zero means that the group is under-recommended."]
        if _has(part, "visibility_margin"):
            notes.append("Margins are half the width of a 95% interval.")
        for column, what in (("gaps_withheld", "gaps are"), ("ndcg_withheld", "NDCG is")):
            if _has(part, column):
                notes += [
                    f"Where {what} withheld: {why}." for why in part[column].drop_nulls().unique().sort()
                ]
        tables.append(_table(f"Disparity at k = {part['k'][0]}", part, columns, notes))
    return tables


def _of_frontier(rows: pl.DataFrame) -> list[str]:
    tables = []
    for part in rows.partition_by("scheme", "basis"):
        is_share = "relative_score_loss" in part and not part["relative_score_loss"].has_nulls()
        loss = "relative_score_loss" if is_share else "score_loss"
        columns = {
            "step": MetricFormat("Step", 0),
            "visibility_gap": MetricFormat("Vis. gap", 4),
            "exposure_gap": MetricFormat("Exp. gap", 4),
            "mean_new_items": COSTS["new_items"],
            "median_old_rank": MetricFormat("Old rank", 1),
            "ndcg": MetricFormat("NDCG", 4),
            loss: MetricFormat("Loss", 4),
        }
        notes = [
            "Gaps in visibility and exposure are the largest of any group.",
            "New items are the mean for a list, and the old rank is their median.",
            f"The loss is {'a share of the total score' if is_share else 'in units of score'}.",
        ]
        tables.append(_table("Steps from the plain lists to the full repair", part, columns, notes))
    return tables


def _of_repair(rows: pl.DataFrame) -> list[str]:
    rows = rows.filter((pl.col("group_name") != UNKNOWN) | (pl.col("visibility_before") > 0))
    columns = {
        **_limits(rows),
        "visibility_before": MetricFormat("Vis. before", 4),
        "visibility": MetricFormat("Vis. after", 4),
        "exposure_before": MetricFormat("Exp. before", 4),
        "exposure": MetricFormat("Exp. after", 4),
    }
    rows = rows.with_columns(pl.col("status").str.replace_all("_", " "))
    shares = _table("Visibility and exposure around the repair", rows, columns, words={"status": "Status"})
    if "mean_new_items" not in rows:
        return [shares]
    costs = {
        "k": MetricFormat("k", 0),
        "mean_new_items": COSTS["new_items"],
        "ndcg_before": MetricFormat("NDCG before", 4),
        "ndcg": MetricFormat("NDCG after", 4),
        "ndcg_change_low": MetricFormat("Low", 4),
        "ndcg_change_high": MetricFormat("High", 4),
    }
    notes = ["New items are the mean for a list."]
    if _has(rows, "ndcg_change_low"):
        notes.append("Low and high bound the 95% interval of the change in NDCG.")
    by_run = rows.select("^run$", *costs).unique(maintain_order=True)
    return [shares, _table("The cost of the repair", by_run, costs, notes)]


def _of_runs(rows: pl.DataFrame) -> list[str]:
    words = {"run": "Run", "kind": "Kind", "parent_run": "Made from", "scheme": "Scheme", "basis": "Basis"}
    cells = [
        [*(_word(row[name]) for name in words), latex.number(row["k"], 0), latex.number(row["users"], 0)]
        for row in rows.iter_rows(named=True)
    ]
    return [latex.table("Runs.", [*words.values(), "k", "Users"], cells, names=len(words))]


def _limits(rows: pl.DataFrame) -> dict[str, MetricFormat]:
    """Return one column for exact targets, or else two."""
    if rows["min_share"].eq_missing(rows["max_share"]).all():
        return {"min_share": MetricFormat("Target", 4)}
    return {"min_share": MetricFormat("Floor", 4), "max_share": MetricFormat("Cap", 4)}


def _table(
    title: str,
    rows: pl.DataFrame,
    columns: Mapping[str, MetricFormat],
    notes: Sequence[str] = (),
    words: Mapping[str, str] | None = None,
) -> str:
    """Return a table of the columns that have figures. `words` are columns of text, which come last.

    A key that is the same in all rows goes into the caption.
    """
    keys = [key for key in KEYS if _has(rows, key)]
    varying = [key for key in keys if key == "group_name" or rows[key].n_unique() > 1]
    constant = [f"{KEYS[key]}: {rows[key][0]}." for key in keys if key not in varying]
    figures = {name: shown for name, shown in columns.items() if _has(rows, name)}
    words = words or {}
    cells = [
        [
            *(_word(row[key]) for key in varying),
            *(_figure(row, name, shown.decimals) for name, shown in figures.items()),
            *(_word(row[name]) for name in words),
        ]
        for row in rows.iter_rows(named=True)
    ]
    headings = [*(KEYS[key] for key in varying), *(shown.heading for shown in figures.values())]
    caption = " ".join([f"{title}.", *constant, *notes])
    return latex.table(caption, [*headings, *words.values()], cells, names=len(varying))


def _has(rows: pl.DataFrame, column: str) -> bool:
    return column in rows and rows[column].count() > 0


def _word(value: object) -> str:
    return "--" if value is None else latex.text(value)


def _figure(row: Mapping[str, Any], name: str, decimals: int) -> str:
    return latex.number(row[name], decimals, spread=row.get(f"{name}_margin"))


_LAYOUTS: dict[str, Callable[[pl.DataFrame], list[str]]] = {
    "compare": _of_compare,
    "measure": _of_measure,
    "frontier": _of_frontier,
    "repair": _of_repair,
    "runs": _of_runs,
}
