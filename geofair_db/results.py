"""Show a verb's result in a notebook as the command prints it."""

from html import escape


class Result:
    """The base of a verb's result. Its `str` is what the command prints."""

    def _repr_html_(self) -> str:
        return preformatted(str(self))


def preformatted(text: str) -> str:
    """Return text as HTML that keeps its columns."""
    return f'<pre style="white-space: pre; overflow-x: auto">{escape(text)}</pre>'
