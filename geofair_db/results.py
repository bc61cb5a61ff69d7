"""Show a verb's result in a notebook as the command prints it."""

from html import escape


class Result:
    """A result that has words of its own, as its `str`."""

    def _repr_html_(self) -> str:
        return block(str(self))


def block(text: str) -> str:
    """Return text as HTML that keeps its columns."""
    return f'<pre style="white-space: pre; overflow-x: auto">{escape(text)}</pre>'
