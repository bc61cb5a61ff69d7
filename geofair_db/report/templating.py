"""The templates, with the filters that word their figures."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from geofair_db.report import rules, wording
from geofair_db.text import counted, printable

FILTERS = {
    "amount": wording.amount,
    "by_status": wording.by_status,
    "counted": counted,
    "day": wording.day,
    "in_points": wording.in_points,
    "limit": wording.limit,
    "limits_in_percent": rules.limits_in_percent,
    "listed": wording.listed,
    "name": wording.name,
    "number": wording.number,
    "percent": wording.percent,
    "points": wording.points,
}


@cache
def environment() -> Environment:
    """Return the templates. Whatever text they print is made printable, and escaped."""
    templates = Environment(
        loader=PackageLoader("geofair_db.report"),
        autoescape=True,
        finalize=_printable_text,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        optimized=False,  # Each is rendered once, so folding its constants costs more than it saves.
        extensions=["jinja2.ext.do"],
    )
    templates.filters.update(FILTERS)
    return templates


def _printable_text(value: object) -> object:
    # Markup is a subclass of str, and is left as it is.
    return printable(value) if type(value) is str else value
