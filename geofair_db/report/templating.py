"""The templates, with the filters that word their figures."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from geofair_db.report import wording
from geofair_db.text import counted, printable

FILTERS = ("name", "day", "number", "percent", "points", "listed", "limit")


@cache
def environment() -> Environment:
    """Return the templates. Whatever text they print is made printable, and escaped."""
    found = Environment(
        loader=PackageLoader("geofair_db.report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        optimized=False,  # Each is rendered once, so folding its constants costs more than it saves.
        extensions=["jinja2.ext.do"],
    )
    found.filters |= {name: getattr(wording, name) for name in FILTERS} | {"counted": counted}
    return found
