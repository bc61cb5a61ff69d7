"""Draw what each step towards the target costs each model."""

import io
from itertools import cycle

import matplotlib.style
import polars as pl
from matplotlib.figure import Figure

from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.study.design import title_of
from geofair_db.study.results import over_seeds
from geofair_db.text import printable

STYLE = {
    "font.size": 8,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "tradeoff",
}
# Without the date, the same figures give the same file.
FORMATS = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
MARKERS = "os^vDPX<>*h"


def drawn(steps: pl.DataFrame, k: int) -> dict[str, bytes]:
    """Return NDCG against the largest gap, in each format. Bars reach one standard deviation each way."""
    means = over_seeds(steps, ["model", "basis", "step"], ["largest_gap", "ndcg"]).drop_nulls("ndcg")
    models = means["model"].unique(maintain_order=True)
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(6.8, 2.8), layout="constrained")
        panels = figure.subplots(1, len(BUILT_IN_BASES), sharey=True)
        for axes, basis in zip(panels, BUILT_IN_BASES, strict=True):
            for model, marker in zip(models, cycle(MARKERS)):
                rows = means.filter(model=model, basis=basis)
                axes.errorbar(
                    rows["largest_gap"].to_numpy(),
                    rows["ndcg"].to_numpy(),
                    xerr=rows["largest_gap_sd"].to_numpy(),
                    yerr=rows["ndcg_sd"].to_numpy(),
                    marker=marker,
                    markersize=3.5,
                    linewidth=1,
                    elinewidth=0.5,
                )
            axes.set(title=f"Basis: {basis}", xlabel="Largest gap in visibility or exposure")
        panels[0].set_ylabel(f"NDCG@{k}")
        if len(models):
            names = [printable(title_of(model)) for model in models]
            figure.legend(panels[0].containers, names, loc="outside right center", frameon=False)
        files = {}
        for suffix, metadata in FORMATS.items():
            content = io.BytesIO()
            figure.savefig(content, format=suffix, metadata=metadata)
            files[suffix] = content.getvalue()
    return files
