"""Put figures and names into words, the same way all over the page."""

import math
import re
from collections.abc import Sequence

from geofair_db.report.lead import Aim, Row
from geofair_db.text import printable

NOTHING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
ARROW = " \N{RIGHTWARDS ARROW} "
TAKES_THE = re.compile(
    r"^(United|Netherlands|Philippines|Bahamas|Maldives|Seychelles|Comoros|Gambia|Isle)"
    r"|(Islands|Republic|Empire|Union|Territories|Territory|Netherlands)$"
)


def name(text: object) -> str:
    """Return a name from the data for use in a sentence."""
    return f"“{printable(text)}”"


def number(value: float | None, form: str) -> str:
    """Format a figure with a true minus sign, and no sign on zero.

    >>> number(0.0331, "+.2f"), number(-0.001, "+.2f"), number(1234.5, ",.0f")
    ('+0.03', '0.00', '1,234')
    """
    if value is None:
        return NOTHING
    text = format(value, form)
    return text.replace("-", MINUS) if re.search("[1-9]", text) else text.lstrip("+-")


def places(share: float) -> int:
    """Return the decimals that show two digits of a share in per cent.

    >>> places(0.058), places(0.0058), places(0.0)
    (1, 2, 1)
    """
    return min(max(1 - math.floor(math.log10(abs(share) * 100)), 1), 6) if abs(share) > 1e-12 else 1


def percent(share: float | None, decimals: int = 2) -> str:
    """Return a share in per cent. One that is not quite none or all never reads as such.

    >>> percent(0.21894), percent(0.00001), percent(0.99999, 1)
    ('21.89%', '<0.01%', '>99.9%')
    """
    step = 10.0 ** -(decimals + 2)
    if share is not None and 1e-12 < share < step / 2:
        return f"<{step:.{decimals}%}"
    if share is not None and 1e-12 < 1 - share < step / 2:
        return f">{1 - step:.{decimals}%}"
    return number(share, f",.{decimals}%")


def brief_percent(share: float) -> str:
    return percent(share, places(share))


def points(gap: float) -> str:
    """Return the size of a gap in percentage points, to two digits or more."""
    return f"{abs(gap) * 100:.{places(gap)}f}"


def gap_cell(row: Row | None, measure: str) -> str:
    """Return a signed gap in points. A floor that is missed by a hair still shows as missed."""
    if row is None:
        return NOTHING
    gap = row[f"disparate_{measure}"]
    hair = row["min_share"] != row["max_share"] and abs(gap) < 5e-5
    return number(gap * 100, f"+.{places(gap) if hair and gap else 2}f")


def target_cell(row: Row) -> str:
    low, high = row["min_share"], row["max_share"]
    if low == high:
        return percent(low)
    limits = [f"≥ {percent(low)}"] * (low > 0) + [f"≤ {percent(high)}"] * (high < 1)
    return ", ".join(limits) or "free"


def ndcg_change(row: Row) -> str:
    """Return a change in NDCG with its interval."""
    change, low, high = (number(row[f"ndcg_change{end}"], "+.4f") for end in ("", "_low", "_high"))
    return change if row["ndcg_change_low"] is None else f"{change} ({low} to {high})"


def listed(parts: Sequence[str], most: int = 8) -> str:
    """Join words as a sentence does.

    >>> listed(["a", "b", "c"]), listed(["a", "b", "c"], most=1)
    ('a, b and c', 'a and 2 more')
    """
    parts = [*parts[:most], f"{len(parts) - most:,} more"] if len(parts) > most else parts
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def aim_phrase(aim: Aim) -> str:
    return f"scheme {name(aim.scheme)} on basis {name(aim.basis)}" + ", per segment" * aim.per_segment


class Names:
    """The names that readers know groups by."""

    def __init__(self, countries: dict[str, str]) -> None:
        self.countries = countries

    def group(self, scheme: str, group: str) -> str:
        """Return a group's name for a table or a chart."""
        if scheme not in ("majority", "country"):
            return printable(group)
        return "Other countries" if group == "rest" else self.countries[group]

    def label(self, row: Row) -> str:
        """Return the name of a row's group, after its segment if it has one."""
        segment = f"{printable(row['segment'])}: " if row.get("segment") else ""
        return segment + self.group(row["scheme"], row["group_name"])

    def items_of(self, scheme: str, group: str, groups: Sequence[str]) -> str:
        """Return the subject of a sentence about a group's items. `groups` are all those of the scheme."""
        if scheme == "continent":
            return f"items from {group}"
        if scheme not in ("majority", "country"):
            return f"items in group {name(group)}"
        if group == "rest":
            return f"items from outside {self._country(next(code for code in groups if code != group))}"
        return f"items from {self._country(group)}"

    def _country(self, code: str) -> str:
        return "the " * bool(TAKES_THE.search(self.countries[code])) + self.countries[code]
