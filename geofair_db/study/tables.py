"""Write the study's figures as CSV and as Markdown."""

from pathlib import Path

import polars as pl

from geofair_db.files import whole_file
from geofair_db.recommenders.models import MODELS
from geofair_db.store.labels import BUILT_IN_BASES, REST
from geofair_db.study.datasets import Dataset
from geofair_db.study.design import BOTH, PLAIN, Design
from geofair_db.text import counted

GAPS = ("disparate_visibility", "disparate_exposure")
LARGEST_GAP = pl.max_horizontal(pl.col(GAPS).abs())
MODEL = pl.col("model").replace({name: model.title for name, model in MODELS.items()}).alias("Model")


def write(
    folder: Path, dataset: Dataset, design: Design, groups: pl.DataFrame, results: pl.DataFrame
) -> None:
    """Write representation.csv, results.csv and tables.md."""
    contents = {
        "representation.csv": groups.write_csv(),
        "results.csv": results.write_csv(),
        "tables.md": _page(dataset, design, groups, results),
    }
    for name, text in contents.items():
        with whole_file(folder / name, replace=True) as scratch:
            scratch.write_text(text, encoding="utf-8")


def verdict(results: pl.DataFrame) -> str:
    """Say how near both passes came on each scheme, and where a target was out of reach."""
    lines = []
    for (scheme,), rows in results.filter(stage=BOTH).group_by("scheme", maintain_order=True):
        short = rows.filter(status="out_of_reach")["run"].unique(maintain_order=True)
        reached = rows.filter(~pl.col("run").is_in(short.implode()))
        if (gap := reached.select(LARGEST_GAP.max()).item()) is not None:
            count = counted(reached["run"].n_unique(), "run")
            lines.append(f"After both passes on {scheme}, the largest gap in {count} is {gap:.6f}.")
        if len(short):
            lines.append(f"On {scheme}, a target is out of reach in {', '.join(short)}.")
    return "\n".join(lines)


def _page(dataset: Dataset, design: Design, groups: pl.DataFrame, results: pl.DataFrame) -> str:
    parts = [
        f"# {dataset.title}",
        dataset.note,
        f"Lists of {design.k} from {design.depth:,} candidates and each country's best. "
        f"{design.test_share * 100:g}% of each user's ratings are held out "
        f"({'the latest' if design.by == 'time' else 'at random'}, seed {design.seed}). "
        f"The catalogue is the items that have ratings. Co-productions: `{design.coproductions}`.",
        "## Representation",
        _markdown(_representation(groups)),
    ]
    for basis in BUILT_IN_BASES:
        parts += [
            f"## The majority country against the rest, basis `{basis}`",
            "The gaps are those of the rest: below zero, it is under-recommended. "
            "The change in NDCG has a 95% interval, paired by user.",
            _markdown(_majority(results.filter(scheme="majority", basis=basis, group_name=REST))),
        ]
    parts += [
        "## Continents",
        "The largest gap is in visibility or exposure, over all continents.",
        _markdown(_continents(results.filter(scheme="continent"))),
        verdict(results),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _representation(groups: pl.DataFrame) -> pl.DataFrame:
    shown = groups.with_columns(pl.col("items", "ratings").round().cast(pl.Int64))
    return shown.rename(lambda name: name.removesuffix("_name").replace("_", " ").capitalize())


def _majority(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        MODEL,
        pl.col("stage").alias("Lists"),
        pl.col("disparate_visibility").alias("Disparate visibility"),
        pl.col("disparate_exposure").alias("Disparate exposure"),
        pl.col("ndcg").alias("NDCG"),
        pl.col("ndcg_change").alias("Change"),
        pl.col("ndcg_change_low").alias("From"),
        pl.col("ndcg_change_high").alias("To"),
    )


def _continents(rows: pl.DataFrame) -> pl.DataFrame:
    plain = pl.col("stage") == PLAIN
    return rows.group_by(MODEL, pl.col("basis").alias("Basis"), maintain_order=True).agg(
        LARGEST_GAP.filter(plain).max().alias("Largest gap, plain"),
        LARGEST_GAP.filter(~plain).max().alias("After both passes"),
        pl.col("ndcg_change").max().alias("Change in NDCG"),
        pl.col("group_name").filter(pl.col("status") == "out_of_reach").str.join(", ").alias("Out of reach"),
    )


def _markdown(frame: pl.DataFrame) -> str:
    from tabulate import tabulate

    return tabulate(frame.rows(), frame.columns, tablefmt="pipe", floatfmt="z.4f", intfmt=",")
