"""Lay out the study's tables, in Markdown and in LaTeX."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from geofair_db.report import latex
from geofair_db.report.compare_tables import COSTS, TABLES
from geofair_db.store.labels import BUILT_IN_BASES, REST
from geofair_db.study.design import PLAIN, title_of
from geofair_db.study.results import LARGEST_GAP, Figures, over_seeds
from geofair_db.text import printable, quoted

# The heading and the decimals of each column of figures.
Columns = Mapping[str, tuple[str, int]]
HEADINGS = {"model": "Model", "stage": "Lists", "basis": "Basis", "scheme": "Scheme", "group_name": "Group"}
# A change in NDCG times this is a percentage of the plain lists' NDCG.
PERCENT_OF_PLAIN = 100 / (pl.col("ndcg") - pl.col("ndcg_change"))


@dataclass(frozen=True)
class StudyTable:
    """Rows of each seed, named by `keys`, of which the table shows the mean and the spread."""

    title: str
    note: str
    rows: pl.DataFrame
    keys: tuple[str, ...]
    columns: Columns

    def markdown(self) -> str:
        """Return a section of a page."""
        from tabulate import tabulate

        def number(value: float | None, digits: int, spread: float | None) -> str:
            around = "" if spread is None else f" ± {spread:.{digits}f}"
            return "" if value is None else f"{value:z.{digits}f}{around}"

        rows = [
            [*map(plain_text, names), *(number(*cell) for cell in cells)] for names, cells in self._cells()
        ]
        align = ["left"] * len(self.keys) + ["right"] * len(self.columns)
        body = tabulate(rows, self._headings(), tablefmt="pipe", disable_numparse=True, colalign=align)
        return "\n\n".join(filter(None, [f"## {plain_text(self.title)}", plain_text(self.note), body]))

    def latex(self, opening: str, closing: str) -> str:
        """Return a floating table, whose caption stands between these sentences."""
        rows = [
            [*map(latex.text, names), *(latex.number(mean, digits, spread=sd) for mean, digits, sd in cells)]
            for names, cells in self._cells()
        ]
        caption = " ".join(filter(None, [opening, f"{self.title}.", self.note, closing]))
        return latex.table(caption, self._headings(), rows, names=len(self.keys))

    def _headings(self) -> list[str]:
        return [*(HEADINGS[key] for key in self.keys), *(heading for heading, _ in self.columns.values())]

    def _cells(self) -> Iterator[tuple[list[str], list[tuple[float | None, int, float | None]]]]:
        """Yield each row's names, and the mean, decimals and standard deviation of each of its figures."""
        for row in over_seeds(self.rows, self.keys, list(self.columns)).iter_rows(named=True):
            names = [title_of(row[key]) if key == "model" else row[key] for key in self.keys]
            cells = [(row[name], digits, row[f"{name}_sd"]) for name, (_, digits) in self.columns.items()]
            yield names, cells


def plain_text(text: str) -> str:
    r"""Return Markdown that shows the text as it is.

    >>> print(plain_text("a|b <i>"))
    a\|b \<i\>
    """
    return re.sub(r"[\\`*_|<>\[\]&$~]", r"\\\g<0>", printable(text))


def tables(figures: Figures) -> Iterator[StudyTable]:
    """Yield the tables. The first scheme has the most."""
    groups = figures.representation
    results = figures.results
    lead, *others = groups["scheme"].unique(maintain_order=True)
    shares = {"items": ("Items", 0), "share_of_items": ("Share of items", 4), "ratings": ("Ratings", 0)}
    shares |= {"share_of_ratings": ("Share of ratings", 4), "mean_rating": ("Mean rating", 2)}
    yield StudyTable(
        "Representation", "Ratings are those in training.", groups, ("scheme", "group_name"), shares
    )
    for basis in BUILT_IN_BASES:
        rows = results.filter(scheme=lead, basis=basis)
        yield _repairs(rows, groups, ("model", "stage"), f", basis {basis}")
    for scheme in others:
        yield _repairs(results.filter(scheme=scheme), groups, ("model", "basis", "stage"), "")
    keys = ("model", "basis", "stage")
    wide = figures.metrics.pivot("metric", index=[*keys, "seed"], values="value", maintain_order=True)
    yield StudyTable(
        f"Cost of both passes, scheme {quoted(lead)}",
        "New items are the mean number in a list. The score loss is in each model's own units, and has no "
        "relative form where a plain list has a negative score.",
        wide.filter(pl.col("stage") != PLAIN),
        ("model", "basis"),
        COSTS,
    )
    for title in ("Accuracy", "Variety"):
        yield StudyTable(f"{title}, scheme {quoted(lead)}", "", wide, keys, TABLES[title])


def _repairs(rows: pl.DataFrame, groups: pl.DataFrame, keys: tuple[str, ...], subtitle: str) -> StudyTable:
    """Return the gaps and NDCG at each stage, for one scheme."""
    scheme = rows["scheme"][0]
    if scheme == "majority" and REST in rows["group_name"]:
        # The largest country need not have most items, so the rest need not be a minority.
        largest = groups.filter(pl.col("group_name") != REST, scheme=scheme).row(0, named=True)
        title = (
            f"{largest['group_name']}, with {largest['share_of_items']:.0%} of the items, against the rest"
        )
        note = "The gaps are those of the rest: below zero, it is under-recommended."
        rows = rows.filter(group_name=REST)
        columns = {"disparate_visibility": ("Visibility gap", 4), "disparate_exposure": ("Exposure gap", 4)}
    else:
        title = f"Scheme {quoted(scheme)}"
        note = "The largest gap is in visibility or exposure, over all groups."
        rows = rows.with_columns(gap=LARGEST_GAP.max().over("run", "basis", "seed"))
        rows = rows.unique(["run", "basis", "seed"], keep="first", maintain_order=True)
        columns = {"gap": ("Largest gap", 4)}
    columns |= {"ndcg": ("NDCG", 4), "ndcg_change": ("Change, %", 1)}
    if rows["seed"].n_unique() == 1:
        columns |= {"ndcg_change_low": ("From", 1), "ndcg_change_high": ("To", 1)}
        note += " The change in NDCG has a 95% interval, paired by user."
    scored = (pl.col("stage") != PLAIN) & PERCENT_OF_PLAIN.is_finite()
    changes = {
        name: pl.when(scored).then(pl.col(name) * PERCENT_OF_PLAIN) for name in columns if "change" in name
    }
    return StudyTable(title + subtitle, note, rows.with_columns(**changes), keys, columns)
