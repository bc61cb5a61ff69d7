"""A verb's result that is a frame."""

from collections.abc import Callable
from typing import Self

import polars as pl

from geofair_db.results import block

Wording = Callable[[pl.DataFrame], str]


class ResultFrame(pl.DataFrame):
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
        return (self._picture(self) if self._picture else "") + block(self.in_words())
