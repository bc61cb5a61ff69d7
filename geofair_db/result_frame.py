"""A verb's result that is a frame. It is apart from results.py, since some verbs do without Polars."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, Self

import polars as pl

from geofair_db.results import preformatted

Wording = Callable[[pl.DataFrame], str]


class ResultFrame(pl.DataFrame):
    """A Polars frame that shows as the command's tables. One that is derived from it is a plain frame."""

    _words: Wording | None = None
    _picture: Wording | None = None
    _notes: Sequence[str] = ()

    @classmethod
    def of(cls, frame: pl.DataFrame, words: Wording, picture: Wording | None = None) -> Self:
        """Return the frame with a way to word it, and perhaps one to draw it as SVG."""
        result = cls(frame)
        result._words = words
        result._picture = picture
        return result

    def with_notes(self, notes: Sequence[str]) -> Self:
        """Return the frame with sentences to show under its tables."""
        result = type(self)(self)
        result._words = self._words
        result._picture = self._picture
        result._notes = notes
        return result

    def in_words(self) -> str:
        """Return the tables that the command prints."""
        return "\n".join([self._words(self) if self._words else str(self), *self._notes])

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        if not self._words:
            return super()._repr_html_(_from_series=_from_series)
        picture = self._picture(self) if self._picture else ""
        return picture + preformatted(self.in_words())


def is_pandas(frame: object) -> bool:
    """Say whether this is a pandas frame. pandas is optional, and a caller who has one has imported it."""
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def to_pandas(rows: pl.DataFrame) -> Any:
    """Return a pandas frame, for a caller who has pandas. Polars' own method would need pyarrow."""
    return sys.modules["pandas"].DataFrame({column.name: column.to_numpy() for column in rows})
