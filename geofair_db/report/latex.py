"""Write tables in LaTeX, in which users' names stay text. They need the package booktabs."""

import re
import unicodedata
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
# pdflatex knows few letters with accents by their code, but can build them from these combining marks.
_ACCENTS = {
    **{
        "\u0300": "`",
        "\u0301": "'",
        "\u0302": "^",
        "\u0303": "~",
        "\u0304": "=",
        "\u0306": "u",
        "\u0307": ".",
    },
    **{"\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0323": "d", "\u0326": "textcommabelow"},
    **{"\u0327": "c", "\u0328": "k", "\u0331": "b"},
}
# The default font encoding lacks these, and the encoding T1 has them.
_ONLY_IN_T1 = {
    **{"Þ": "TH", "þ": "th", "Ð": "DH", "ð": "dh", "Đ": "DJ", "đ": "dj", "Ŋ": "NG", "ŋ": "ng"},
    **{"«": "guillemotleft", "»": "guillemotright", "„": "quotedblbase"},
}
_LAST_OF_LATIN_1 = "\xff"
# pdflatex takes these as they are, like all of Latin-1 but the signs above.
_ALSO_KNOWN = "ŁłŒœ\u0131\u2013\u2014\u2018\u2019“”…€"
# A longer table would run off the page, so it goes on in another.
MOST_ROWS = 45


def text(value: object) -> str:
    r"""Return LaTeX that prints the value as it is.

    >>> print(text(r"50%_\input{x}--y"))
    50\%\_\textbackslash{}input\{x\}-{}-y
    >>> print(text("Hà Nội"))
    Hà N{\fontencoding{T1}\selectfont\d{\^{o}}}i
    """
    characters = unicodedata.normalize("NFC", printable(value))
    escaped = "".join(_ESCAPES.get(character) or _for_pdflatex(character) for character in characters)
    # TeX would join two hyphens into a dash, and two commas into a quotation mark.
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)


def _for_pdflatex(character: str) -> str:
    """Return commands for a Latin letter that pdflatex may not know. Any other character stays as it is."""
    if character in _ONLY_IN_T1:
        return _in_t1(f"\\{_ONLY_IN_T1[character]}")
    letter, *marks = list(unicodedata.normalize("NFD", character))
    can_be_built = letter.isascii() and marks and all(mark in _ACCENTS for mark in marks)
    if character <= _LAST_OF_LATIN_1 or not can_be_built:
        return character
    # A mark below goes on last, since only it can be put under a letter that has an accent already.
    marks.sort(key=unicodedata.combining, reverse=True)
    is_above = unicodedata.combining(marks[0]) == unicodedata.combining("\u0301")
    built = f"\\{letter}" if letter in "ij" and is_above else letter  # An accent takes the place of the dot.
    for mark in marks:
        built = f"\\{_ACCENTS[mark]}{{{built}}}"
    return _in_t1(built) if len(marks) > 1 or "\u0328" in marks else built


def _in_t1(commands: str) -> str:
    return rf"{{\fontencoding{{T1}}\selectfont{commands}}}"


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


def interval(low: float | None, high: float | None, digits: int = 4) -> str:
    """Return the two ends of an interval, or a dash if there is none."""
    if low is None or high is None:
        return "--"
    return f"$[{low:z.{digits}f}, {high:z.{digits}f}]$"


def table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1) -> str:
    """Return a floating table, or several for many rows.

    The cells are LaTeX already, and the first `names` columns are set left.
    """
    rows = list(rows)
    parts = [
        _float(
            f"{caption} Continued." if start else caption, headings, rows[start : start + MOST_ROWS], names
        )
        for start in range(0, max(len(rows), 1), MOST_ROWS)
    ]
    tables = "\n\n".join(parts)
    foreign = sorted({each for each in tables if each > _LAST_OF_LATIN_1 and each not in _ALSO_KNOWN})
    if not foreign:
        return tables
    return f"% Use XeLaTeX or LuaLaTeX, with a font that has: {' '.join(foreign)}\n{tables}"


def _float(caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]], names: int) -> str:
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
