"""Lay out the rows of `compare` for a terminal or a paper."""

from typing import NamedTuple

import polars as pl

from geofair_db.metrics.segment_accuracy import PREFIX
from geofair_db.report import latex
from geofair_db.text import listed, printable, quoted, table

SIGNIFICANT = 0.05
STARS_EXPLAINED = (
    f"A star marks a change from the base with p < {SIGNIFICANT} (paired t-test, Holm's correction)."
)


class MetricFormat(NamedTuple):
    heading: str
    decimals: int


COSTS = {
    "new_items": MetricFormat("New items", 2),
    "median_old_rank": MetricFormat("Median old rank", 1),
    "score_loss": MetricFormat("Score loss", 4),
    "relative_score_loss": MetricFormat("Relative score loss", 4),
}
# The tables of a paper, each narrow enough for a page.
TABLES = {
    "Accuracy": {
        "ndcg": MetricFormat("NDCG", 4),
        "precision": MetricFormat("Precision", 4),
        "recall": MetricFormat("Recall", 4),
        "mrr": MetricFormat("MRR", 4),
        "hit_rate": MetricFormat("Hit rate", 4),
    },
    "Disparity and its cost": {
        "visibility_gap": MetricFormat("Visibility gap", 4),
        "exposure_gap": MetricFormat("Exposure gap", 4),
        **COSTS,
    },
    "Variety": {
        "coverage": MetricFormat("Coverage", 4),
        "gini": MetricFormat("Gini", 4),
        "popularity": MetricFormat("Popularity", 1),
        "calibration": MetricFormat("Calibration", 4),
    },
}


def to_text(rows: pl.DataFrame) -> str:
    """Return a table for each k, a metric at a time, with the notes under it."""
    parts = []
    for (k,), of_k in rows.group_by("k", maintain_order=True):
        pooled, of_segments = _pooled_and_segments(of_k)
        heading = f"Top {k}, against {quoted(rows['run'][0])}. Low and high bound the change's 95% interval."
        parts.append(_text_table(heading, pl.concat(pooled.partition_by("metric")), ["metric", "run"]))
        if of_segments.height:
            heading = f"NDCG@{k} by segment. The frame, and --format csv, have the other metrics too."
            ndcg = of_segments.filter(metric=f"{PREFIX}ndcg").sort("segment", maintain_order=True)
            parts.append(_text_table(heading, ndcg, ["segment", "run", "users"]))
    return "\n\n".join(parts)


def _text_table(heading: str, rows: pl.DataFrame, keys: list[str]) -> str:
    tests = [
        pl.Series(name, ["-" if p is None else f"{p:.2g}" for p in rows[name]])
        for name in ("p_value", "p_holm")
    ]
    shown = rows.select(*keys, "value", "change", "low", "high", *tests)
    return "\n".join([heading, table(shown), *map(printable, _notes(rows))])


def _pooled_and_segments(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_of_segment = pl.col("metric").str.starts_with(PREFIX)
    return rows.filter(~is_of_segment), rows.filter(is_of_segment)


def latex_tables(rows: pl.DataFrame) -> list[str]:
    """Return the rows of `compare` as LaTeX tables."""
    tables = []
    for (k,), of_k in rows.group_by("k", maintain_order=True):
        for title, columns in TABLES.items():
            shown = _with_one_loss(of_k).filter(pl.col("metric").is_in(list(columns)))
            if shown.height:
                tables.append(_table(f"{title} at k = {k}.", shown, columns))
        _, of_segments = _pooled_and_segments(of_k)
        if f"{PREFIX}ndcg" in of_segments["metric"]:
            of_segments = of_segments.filter(metric=f"{PREFIX}ndcg")
        tables += [_segment_table(of_metric) for of_metric in of_segments.partition_by("metric")]
    return tables


def _segment_table(rows: pl.DataFrame) -> str:
    """Return one metric of accuracy with a row for each segment and run."""
    heading, decimals = TABLES["Accuracy"][rows["metric"][0].removeprefix(PREFIX)]
    cells = [
        [
            latex.text(row["segment"]),
            latex.text(row["run"]),
            latex.number(row["users"], 0),
            latex.number(row["value"], decimals),
            latex.number(row["change"], decimals, mark=_star(row["p_holm"])),
            latex.interval(row["low"], row["high"], decimals),
        ]
        for row in rows.sort("segment", maintain_order=True).iter_rows(named=True)
    ]
    caption = " ".join([f"{heading} by segment at k = {rows['k'][0]}.", STARS_EXPLAINED, *_notes(rows)])
    return latex.table(
        caption, ["Segment", "Run", "Users", heading, "Change", "95% interval"], cells, names=2
    )


def _with_one_loss(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the score loss as a share or, where that is withheld even for the base, in the score's units."""
    is_share = pl.col("metric") == "relative_score_loss"
    if rows.filter(is_share)["value"].count():
        return rows.filter(pl.col("metric") != "score_loss")
    return rows.filter(~is_share)


def _table(title: str, rows: pl.DataFrame, columns: dict[str, MetricFormat]) -> str:
    runs = rows["run"].unique(maintain_order=True).to_list()
    metrics = [metric for metric in columns if metric in rows["metric"]]
    cells = {
        (run, metric): latex.number(value, columns[metric].decimals, mark=_star(p))
        for run, metric, value, p in rows.select("run", "metric", "value", "p_holm").iter_rows()
    }
    caption = [title]
    if rows["p_holm"].count():
        caption.append(STARS_EXPLAINED)
    return latex.table(
        " ".join(caption + _notes(rows)),
        ["Run", *(columns[metric].heading for metric in metrics)],
        ([latex.text(run), *(cells.get((run, metric), "--") for metric in metrics)] for run in runs),
    )


def _star(p_value: float | None) -> str:
    return "*" if p_value is not None and p_value < SIGNIFICANT else ""


def _notes(rows: pl.DataFrame) -> list[str]:
    """Return each note once, with the metrics that it is about and, unless it is about all, the runs."""
    notes = rows.select("run", "metric", "note").drop_nulls().unique(maintain_order=True)
    by_metric = notes.group_by("note", "metric", maintain_order=True).agg("run")
    lines = []
    for note, runs, metrics in by_metric.group_by("note", "run", maintain_order=True).agg("metric").rows():
        whose = "" if len(runs) == rows["run"].n_unique() else f" of {listed(runs)}"
        lines.append(f"For {', '.join(metrics)}{whose}: {note}.")
    return lines
