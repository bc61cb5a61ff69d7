"""Write tables in LaTeX, in which users' names stay text. They need the package booktabs."""

import re
from collections.abc import Iterable, Sequence

from geofair_db.text import printable

_ESCAPES = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    # At the start of a row, these would belong to the line break or rule before it.
    **{mark: f"{{{mark}}}" for mark in "[]*("},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    # The default fonts have other signs in the places of these.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
}


def text(value: object) -> str:
    r"""Return LaTeX that prints the value as it is.

    >>> print(text(r"50%_\input{x}--y"))
    50\%\_\textbackslash{}input\{x\}-{}-y
    """
    escaped = printable(value).translate(str.maketrans(_ESCAPES))
    # TeX would join two hyphens into a dash, and two commas into a quotation mark.
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)


def number(value: float | None, digits: int = 4, *, spread: float | None = None, mark: str = "") -> str:
    r"""Return a figure, perhaps with its spread or a mark, or a dash if there is none.

    >>> print(number(-0.123, 2, spread=0.01), number(None))
    $-0.12 \pm 0.01$ --
    """
    if value is None:
        return "--"
    around = "" if spread is None else rf" \pm {spread:.{digits}f}"
    # A mark takes no width, so that the digits of a column stay in line.
    return f"${value:z.{digits}f}{around}$" + (rf"\rlap{{$^{{{mark}}}$}}" if mark else "")


def table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1) -> str:
    """Return a floating table. The cells are LaTeX already, and the first `names` columns are set left."""
    alignment = "l" * names + "r" * (len(headings) - names)
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{text(caption)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(text, headings)) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        ]
    )
