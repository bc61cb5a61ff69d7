"""Show a verb's result in a notebook as the command prints it."""

from collections.abc import Callable
from html import escape
from typing import Self

import polars as pl

Wording = Callable[[pl.DataFrame], str]


class Result:
    """A result that has words of its own, as its `str`."""

    def _repr_html_(self) -> str:
        return _block(str(self))


class Rows(pl.DataFrame):
    """A Polars frame that can word itself. One that is derived from it is a frame like any other."""

    _words: Wording | None = None
    _picture: Wording | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame, words: Wording, picture: Wording | None = None) -> Self:
        """Return the frame with a way to word it, and perhaps one to draw it as SVG."""
        rows = cls(frame)
        rows._words, rows._picture = words, picture
        return rows

    def in_words(self) -> str:
        """Return the tables that the command prints."""
        return self._words(self) if self._words else str(self)

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        if not self._words:
            return super()._repr_html_(_from_series=_from_series)
        return (self._picture(self) if self._picture else "") + _block(self.in_words())


def _block(text: str) -> str:
    return f'<pre style="white-space: pre; overflow-x: auto">{escape(text)}</pre>'
