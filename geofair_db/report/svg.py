"""Draw with matplotlib, and turn the figure into SVG that can stand inside a page."""

import io
import re
import threading
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, FAINT = "#1c2430", "#5a6472", "#e3e6ea"
STYLE = {
    "svg.fonttype": "none",  # Text can then be searched, and the browser finds a font for any script.
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
}
# matplotlib takes these settings from the process alone, so one thread at a time borrows them.
_SETTINGS = threading.RLock()


@contextmanager
def drawing(height: float, width: float = 4.4) -> Iterator[Axes]:
    """Yield the axes of a figure of this size in inches. Call `inline` before leaving."""
    with _SETTINGS, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield Figure(figsize=(width, height), layout="constrained").add_subplot()


def inline(axes: Axes, description: str, tips: Mapping[str, str] | None = None) -> str:
    """Return the figure as an element that scales with its column. `tips` give artists a tooltip, by gid."""
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure
    with matplotlib.rc_context({"svg.hashsalt": description}):  # Ids then repeat, and differ between charts.
        figure.savefig(text, format="svg", transparent=True)
    root = ElementTree.fromstring(text.getvalue())
    root.remove(root[0])  # The metadata, with the time of day.
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        element.tail = None
        if element.tag != "text" and len(element):
            element.text = None
        if path := element.get("d"):
            element.set("d", " ".join(re.sub(r"(\.\d\d)\d+", r"\1", path).split()))
        if element.tag == "g" and (tip := (tips or {}).get(element.attrib.pop("id", ""))):
            ElementTree.SubElement(element, "title").text = tip
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return ElementTree.tostring(root, encoding="unicode")


def shortened(label: str, room: int = 26) -> str:
    """Cut the middle out of a label that would crowd its chart. The tables give it whole.

    >>> shortened("a_very_long_name_of_a_run", 12), shortened("short")
    ('a_ver…_a_run', 'short')
    """
    width = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1.3 if c.isupper() else 1 for c in label)
    if width <= room:
        return label
    kept = int(len(label) * room / width) - 1
    return f"{label[: kept // 2]}…{label[kept // 2 - kept :]}"
