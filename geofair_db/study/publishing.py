"""Write the study's figures over its seeds: CSV files, tables and the trade-off figure."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from geofair_db.files import whole_file
from geofair_db.study import tables, tradeoff
from geofair_db.study.datasets import Dataset
from geofair_db.study.design import BOTH, Design
from geofair_db.study.results import LARGEST_GAP, Figures, over_seeds
from geofair_db.text import counted, listed, quoted

FILES = (
    *("representation.csv", "results.csv", "summary.csv", "metrics.csv", "tables.md", "tables.tex"),
    *("tradeoff.csv", "tradeoff.svg"),
)
SUMMARISED = (
    *("representation", "visibility", "disparate_visibility", "exposure", "disparate_exposure"),
    *("relative_score_loss", "ndcg", "ndcg_change", "score_loss", "mean_new_items", "median_old_rank"),
)


def write(folder: Path, dataset: Dataset, design: Design, figures: Figures) -> str:
    """Write FILES, and return how the repairs went."""
    seeds = figures.results["seed"].unique(maintain_order=True).to_list()
    spread = f"Means and standard deviations over {len(seeds)} seeds." if len(seeds) > 1 else ""
    laid_out = list(tables.tables(figures))
    verdict = _verdict(figures.results)
    page = [
        f"# {dataset.title}",
        dataset.note,
        f"{_method(design, seeds)} {spread}".strip(),
        *(table.markdown() for table in laid_out),
        *map(tables.plain_text, verdict),
    ]
    keys = ["model", "scheme", "basis", "stage", "group_name"]
    frames = vars(figures) | {"summary": over_seeds(figures.results, keys, SUMMARISED)}
    texts = {f"{name}.csv": frame.write_csv() for name, frame in frames.items()} | {
        "tables.md": "\n\n".join(filter(None, page)) + "\n",
        "tables.tex": "".join(f"{table.latex(f'{dataset.title}.', spread)}\n\n" for table in laid_out),
        "tradeoff.svg": tradeoff.drawn(figures.tradeoff, design.k),
    }
    for name in FILES:
        with whole_file(folder / name, replace=True) as scratch:
            scratch.write_bytes(texts[name].encode())
    return "\n".join(verdict)


def _method(design: Design, seeds: Sequence[int]) -> str:
    return (
        f"Lists of {design.k}, which our models pick from {design.depth:,} items and each country's best. "
        f"{design.test_share * 100:g}% of each user's ratings are held out "
        f"({'the latest' if design.by == 'time' else 'at random'}, "
        f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(map(str, seeds))}). "
        f"The catalogue is the items that have ratings. Co-productions: `{design.coproductions}`."
    )


def _verdict(results: pl.DataFrame) -> list[str]:
    """Say how near both passes came on each scheme, which targets were not met, and who has no NDCG."""
    lines = []
    for (scheme,), rows in results.filter(stage=BOTH).group_by("scheme", maintain_order=True):
        unmet = rows.filter(pl.col("status").is_in(["out_of_reach", "missed"]))
        short = unmet["run"].unique(maintain_order=True)
        reached = rows.filter(~pl.col("run").is_in(short.implode()))
        gap = reached.select(LARGEST_GAP.max()).item()
        if gap is not None:
            count = counted(reached.select("run", "seed").n_unique(), "run")
            lines.append(f"After both passes on {quoted(scheme)}, the largest gap in {count} is {gap:.6f}.")
        if len(short):
            lines.append(
                f"On {quoted(scheme)}, a target is out of reach or missed in {listed(short.to_list())}."
            )
    withheld = results.select("model", "ndcg_withheld").drop_nulls().unique(maintain_order=True)
    return lines + [
        f"NDCG is withheld for {quoted(model)}: {reason}. --split-only writes the split to train on."
        for model, reason in withheld.rows()
    ]
