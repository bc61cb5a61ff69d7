"""Merge the forms that a query's steps take under some switches into one template."""

from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from functools import partial

# Each entry is a line, or a whole conditional block, so that no merge can cut one in two.
Lines = list[str]


def switched(steps: Callable[..., Mapping[str, str]], **conditions: str) -> dict[str, str]:
    r"""Return the steps for all values of their keywords, each of which is true if its condition is.

    >>> print(switched(lambda late: {"a": "select 1\norder by 1" + " desc" * late}, late="hour > 20")["a"])
    select 1
    {%- if hour > 20 %}
    order by 1 desc
    {%- else %}
    order by 1
    {%- endif %}
    """
    return {name: "\n".join(lines) for name, lines in _lines(steps, conditions).items()}


def _lines(steps: Callable[..., Mapping[str, str]], conditions: Mapping[str, str]) -> dict[str, Lines]:
    if not conditions:
        return {name: text.strip().splitlines() for name, text in steps().items()}
    (keyword, condition), *rest = conditions.items()
    yes, no = (_lines(partial(steps, **{keyword: value}), dict(rest)) for value in (True, False))
    unread = ["select 1 as unread"]
    return {name: _merged(condition, yes.get(name, unread), no.get(name, unread)) for name in yes | no}


def _merged(condition: str, yes: Lines, no: Lines) -> Lines:
    lines = []
    for change, start, end, other_start, other_end in SequenceMatcher(None, yes, no, False).get_opcodes():
        if change == "equal":
            lines += yes[start:end]
        else:
            otherwise = ["{%- else %}", *no[other_start:other_end]] * (other_end > other_start)
            lines.append("\n".join([f"{{%- if {condition} %}}", *yes[start:end], *otherwise, "{%- endif %}"]))
    return lines
