"""A verb's result that is a frame. It is apart from results.py, since some verbs do without Polars."""

from collections.abc import Callable
from typing import Self

import polars as pl

from geofair_db.results import preformatted

Wording = Callable[[pl.DataFrame], str]


class ResultFrame(pl.DataFrame):
    """A Polars frame that shows as the command's tables. One that is derived from it is a plain frame."""

    _words: Wording | None = None
    _picture: Wording | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame, words: Wording, picture: Wording | None = None) -> Self:
        """Return the frame with a way to word it, and perhaps one to draw it as SVG."""
        result = cls(frame)
        result._words = words
        result._picture = picture
        return result

    def in_words(self) -> str:
        """Return the tables that the command prints."""
        return self._words(self) if self._words else str(self)

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        if not self._words:
            return super()._repr_html_(_from_series=_from_series)
        picture = self._picture(self) if self._picture else ""
        return picture + preformatted(self.in_words())
