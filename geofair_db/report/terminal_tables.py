"""Lay out the results of `measure`, `frontier` and `runs` for a terminal."""

from collections.abc import Sequence

import polars as pl

from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.text import quoted, table

# Beside other schemes, one with more groups than this shows only its largest gaps.
MOST_GROUPS = 8
# The columns that are the same in all rows of a table, and stand in its heading.
HEADINGS = ("scheme", "basis", "segment", "surface")
# What a repair rests on, and may have changed since it was made.
INPUTS = ("parent", "labels", "targets")
MARGINS_NEED = (
    "Margins need a user_id or a request_id on every row of the log, and at least two users or requests."
)


def of_disparity(rows: pl.DataFrame) -> str:
    """Return a table for each run, scheme, basis and segment, and each run's NDCG."""
    several_schemes = rows["scheme"].n_unique() > 1
    parts = []
    for of_run in rows.partition_by("run", maintain_order=True):
        keys = [key for key in HEADINGS if key in rows.columns]
        parts += [
            _groups(part, shorten=several_schemes) for part in of_run.partition_by(keys, maintain_order=True)
        ]
        if "ndcg" in rows.columns:
            scores = of_run.select("run", "^segment$", "k", "^ndcg.*$").unique(maintain_order=True)
            parts.append("\n".join(map(_ndcg, scores.iter_rows(named=True))))
    if "visibility_margin" in rows.columns and rows["visibility_margin"].has_nulls():
        parts.append(MARGINS_NEED)
    return "\n\n".join(parts)


def _groups(rows: pl.DataFrame, *, shorten: bool) -> str:
    """Return one table of groups under its heading. With `shorten`, a long one keeps its largest gaps."""
    lines = _heading(rows)
    group_count = rows["group_name"].n_unique()
    if shorten and group_count > MOST_GROUPS:
        lines.append(f"The {MOST_GROUPS} largest gaps of {group_count} groups. Pass --scheme to see all.")
        rows = _largest_gaps(rows)
    has_ranges = (rows["min_share"] != rows["max_share"]).any()
    target = ["min_share", "max_share"] if has_ranges else ["representation"]
    clicks = ["click_share"] if "click_share" in rows and rows["click_share"].count() else []
    shown = rows.select("^period$", "group_name", *target, "^.*(visibility|exposure).*$", *clicks)
    return "\n".join([*lines, table(shown.rename({"group_name": "group"}))])


def _heading(rows: pl.DataFrame) -> list[str]:
    first = rows.row(0, named=True)
    where = ", ".join(f"{key} {quoted(first[key])}" for key in HEADINGS if key in first)
    up_to = "up to " if "period" in first else ""
    unlabelled = rows.select(pl.max("unknown_share")).item()
    their_part = "are left out of the shares" if first["basis"] in BUILT_IN_BASES else "count among all slots"
    lines = [
        f"Run {quoted(first['run'])}, top {first['k']}, {where}. Co-productions: {first['coproductions']}. "
        f"Slots without a label: {up_to}{unlabelled:.1%}."
    ]
    if unlabelled:
        lines[0] += f" They {their_part}."
    if reason := first.get("gaps_withheld"):
        lines.append(f"Gaps withheld: {reason}. The view disparity_history keeps those that it had.")
    return lines


def _largest_gaps(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the groups with the largest gaps in exposure, largest first. Rows over time keep their order."""
    by_gap = rows.sort(
        pl.col("disparate_exposure").abs(), descending=True, nulls_last=True, maintain_order=True
    )
    kept = by_gap["group_name"].unique(maintain_order=True).head(MOST_GROUPS).to_list()
    ordered = rows if "period" in rows else by_gap
    return ordered.filter(pl.col("group_name").is_in(kept))


def _ndcg(row: dict) -> str:
    segment = f", segment {quoted(row['segment'])}" if "segment" in row else ""
    name = f"Run {quoted(row['run'])}{segment}: NDCG@{row['k']}"
    if row["ndcg"] is None:
        way_out = (
            " Load it with --allow-seen to score it anyway." if "training" in row["ndcg_withheld"] else ""
        )
        return f"{name} withheld: {row['ndcg_withheld']}.{way_out}"
    change = "" if row["ndcg_change"] is None else f", {row['ndcg_change']:+.4f} against the plain lists"
    if row["ndcg_change_low"] is not None:
        change += f" (95% interval {row['ndcg_change_low']:+.4f} to {row['ndcg_change_high']:+.4f})"
    return f"{name} {row['ndcg']:.4f}{change}."


def of_frontier(rows: pl.DataFrame, notes: Sequence[str] = ()) -> str:
    """Return a row for each step. The figures that do not depend on the scale of the scores come first."""
    first = rows.row(0, named=True)
    old_ranks = [None if rank is None else f"{rank:g}" for rank in rows["median_old_rank"]]
    in_percent = (100 * pl.col("relative_score_loss")).alias("loss_%")
    shown = rows.select(
        "tolerance",
        pl.col("visibility_gap").alias("visibility\ngap"),
        pl.col("exposure_gap").alias("exposure\ngap"),
        pl.col("mean_new_items").alias("new items\nin a list"),
        pl.Series("median\nold rank", old_ranks, pl.String),
        *([] if first["ndcg"] is None else ["ndcg", "ndcg_change"]),
        pl.Series("score_loss", [f"{loss:.6g}" for loss in rows["score_loss"]]),
        *([] if first["relative_score_loss"] is None else [in_percent]),
        "lists_changed",
    )
    heading = (
        f"Run {quoted(first['run'])}, scheme {quoted(first['scheme'])}, basis {quoted(first['basis'])}. "
        f"Co-productions: {first['coproductions']}. Gaps are the largest of any group."
    )
    return "\n".join([heading, *notes, table(shown)])


def of_runs(rows: pl.DataFrame) -> str:
    """Return a row for each run."""
    if not rows.height:
        return "There are no runs yet. Make one with load-candidates or recommend."
    changed = [
        ", ".join(name for name in INPUTS if row[f"{name}_changed"]) or None
        for row in rows.iter_rows(named=True)
    ]
    return table(
        rows.select(
            *("run", "kind", "k", "users", "rows", "parent_run", "scheme", "basis"),
            created_utc=pl.col("created_at").dt.strftime("%Y-%m-%d %H:%M"),
            changed_since=pl.Series(changed, dtype=pl.String),
        )
    )
