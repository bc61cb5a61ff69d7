"""Put figures and names into words, the same way all over the page."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date

from geofair_db.report.rules import Row
from geofair_db.store.labels import BUILT_IN_SCHEMES, REST, UNASSIGNED

BASES = {"items": "the catalogue", "ratings": "the ratings"}
# What it means to be on each side of a target.
STANDINGS = {-1: "under-recommended", 0: "on target", 1: "over-recommended"}
# Up to the first period that ends a word, outside quotes.
FIRST_SENTENCE = re.compile(r'(?:"[^"]*"|[^"])*?\.(?= |$)')
# A share this small is floating-point error.
NEGLIGIBLE = 1e-12
MOST_DECIMALS = 6
# The countries whose names take "the" in a sentence.
TAKES_THE = re.compile(
    r"^(United|Netherlands|Philippines|Bahamas|Maldives|Seychelles|Comoros|Gambia|Isle)"
    r"|(Islands|Republic|Empire|Union|Territories|Territory|Netherlands)$"
)


def name(text: object) -> str:
    """Return a user's name for something, in quotes."""
    return f"“{text}”"


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def first_sentence(message: object) -> str:
    """Return a message's first sentence. Those that follow advise on options, and may quote ids.

    >>> first_sentence('Segment "St. Lucia" has 0.5% of the lists. Pass --segment.')
    'Segment "St. Lucia" has 0.5% of the lists.'
    """
    sentence = FIRST_SENTENCE.match(str(message))
    return sentence[0] if sentence else str(message)


def number(value: float | None, form: str = ",.0f") -> str:
    """Format a figure with a true minus sign, and no sign on zero.

    >>> number(0.0331, "+.2f"), number(-0.001, "+.2f"), number(1234.4)
    ('+0.03', '0.00', '1,234')
    """
    if value is None:
        return "\N{EN DASH}"
    text = format(value, form)
    return text.replace("-", "\N{MINUS SIGN}") if re.search("[1-9]", text) else text.lstrip("+-")


def amount(value: float) -> str:
    """Return a figure of any scale, such as a loss in the score's own units, to three digits or more.

    >>> amount(12345.6), amount(1.23456), amount(0.000012345), amount(0.0)
    ('12,346', '1.23', '0.0000123', '0')
    """
    magnitude = math.floor(math.log10(abs(value))) if value else 2
    return number(value, f",.{max(2 - magnitude, 0)}f")


def places(share: float) -> int:
    """Return the decimals that show two digits of a share in per cent.

    >>> places(0.058), places(0.0058), places(0.0)
    (1, 2, 1)
    """
    if abs(share) <= NEGLIGIBLE:
        return 1
    magnitude = math.floor(math.log10(abs(share) * 100))
    return min(max(1 - magnitude, 1), MOST_DECIMALS)


def decimals(rule: Row, gaps: Sequence[float]) -> int:
    """Return the decimals with which no share that is off its limit looks as if it were on it."""
    limit = rule["min_share"] or rule["max_share"]
    return max([places(limit), *(places(gap) - 1 for gap in gaps)])


def percent(share: float | None, digits: int | None = None) -> str:
    """Return a share in per cent, by default to two digits. One that is not quite none or all never reads so.

    >>> percent(0.21894), percent(0.00001, 2), percent(0.99999)
    ('21.9%', '<0.01%', '>99.9%')
    """
    digits = places(share or 0) if digits is None else digits
    step = 10.0 ** -(digits + 2)
    if share is not None and NEGLIGIBLE < share < step / 2:
        return f"<{step:.{digits}%}"
    if share is not None and NEGLIGIBLE < 1 - share < step / 2:
        return f">{1 - step:.{digits}%}"
    return number(share, f",.{digits}%")


def points(gap: float | None, sign: str = "") -> str:
    """Return a gap in percentage points, to two digits or more: its size, or with `sign` "+" its side too."""
    if gap is None:
        return number(None)
    shown = gap if sign else abs(gap)
    return number(100 * shown, f"{sign}.{places(gap)}f")


def in_points(tolerance: float) -> str:
    """Return a tolerance with its unit.

    >>> in_points(0.01), in_points(0.0001), in_points(1 / 1590)
    ('1 point', '0.01 points', '0.0629 points')
    """
    size = f"{100 * tolerance:.3g}"
    return "1 point" if size == "1" else f"{size} points"


def listed(parts: Iterable[str], most: int | None = None) -> str:
    """Join words as a sentence does.

    >>> listed("abc"), listed("abc", most=1)
    ('a, b and c', 'a and 2 more')
    """
    words = list(parts)
    if most and len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def by_status(rules: Sequence[Row]) -> str:
    """Count rules by their status, with the largest gap of those that have one.

    >>> broken = {"status": "not met", "has_gap": True, "gap": -0.004}
    >>> by_status([broken, broken, {"status": "met", "has_gap": False}])
    '2 not met (largest gap 0.40 points) and 1 met'
    """
    parts = []
    for status, count in Counter(rule["status"] for rule in rules).items():
        gaps = [abs(rule["gap"]) for rule in rules if rule["status"] == status and rule["has_gap"]]
        largest = f" (largest gap {points(max(gaps))} points)" if gaps else ""
        parts.append(f"{count:,} {status}{largest}")
    return listed(parts)


def limit(rule: Row) -> str:
    """Return a rule's limits as they were typed, or a built-in target as closely as its shares are given.

    >>> limit({"min_share": 0.3, "max_share": 1}), limit({"min_share": 0.025, "max_share": 0.2})
    ('at least 30%', 'from 2.5% to 20%')
    """
    low = rule["min_share"]
    high = rule["max_share"]
    if low is None:  # A built-in target is a figure itself, and a rule that was not checked may lack it.
        return ""
    if low == high:
        return f"(target {percent(low, rule.get('decimals'))})"
    if low and high < 1:
        return f"from {100 * low:g}% to {100 * high:g}%"
    return f"at least {100 * low:g}%" if low else f"at most {100 * high:g}%"


class DisplayNames:
    """The names that readers know groups by, such as "France" for FR.

    `countries` maps codes to names, and `groups` has every scheme and group. If two of the policy's `schemes`
    have a group of the same name, the scheme is added to it.
    """

    def __init__(
        self, countries: dict[str, str], groups: set[tuple[str, str]], schemes: Sequence[str]
    ) -> None:
        self.countries = countries
        self.majority = next(
            (group for scheme, group in groups if scheme == "majority" and group != REST), ""
        )
        self._uses = Counter(self._plain(scheme, group) for scheme, group in groups if scheme in schemes)

    def group(self, row: Row) -> str:
        """Return a group's name, with its scheme where the name alone would not tell."""
        plain = self._plain(row["scheme"], row["group_name"])
        is_ambiguous = self._uses[plain] > 1 or plain == "All others"
        return f"{plain} ({row['scheme']})" if is_ambiguous else plain

    def segment(self, segment: str) -> str:
        return "Unassigned users" if segment == UNASSIGNED else segment

    def rule(self, row: Row) -> str:
        """Return a rule as one would say it, such as "In FR: EU at least 30%"."""
        rule = f"{self.group(row)} {limit(row)}".rstrip()
        if row["segment"] == UNASSIGNED:
            return f"For unassigned users: {rule}"
        return f"In {row['segment']}: {rule}" if row["segment"] else rule

    def groups_of(self, scheme: str) -> str:
        """Return all groups of a scheme, as the subject of a sentence."""
        if scheme == "majority":
            return f"{self._in_sentence(REST)} and the rest of the world"
        built_in = {"continent": "the continents", "country": "the countries"}
        return built_in.get(scheme, f"the groups of {name(scheme)}")

    def items(self, row: Row) -> str:
        """Return a group's items as the subject of a sentence."""
        scheme = row["scheme"]
        group = row["group_name"]
        where = f" in segment {name(row['segment'])}" if row["segment"] else ""
        if scheme not in BUILT_IN_SCHEMES:
            return f"items in group {name(self.group(row))}{where}"
        outside = "outside " if group == REST else ""
        return f"items from {outside}{group if scheme == 'continent' else self._in_sentence(group)}{where}"

    def _plain(self, scheme: str, group: str) -> str:
        if group == REST:
            return f"Outside {self._in_sentence(group)}" if scheme == "majority" else "All others"
        return self.countries.get(group, group) if scheme in ("majority", "country") else group

    def _in_sentence(self, code: str) -> str:
        """Return a country's name with its article. For the rest, that is the majority country."""
        country = self.countries.get(self.majority if code == REST else code, "any country")
        return f"the {country}" if TAKES_THE.search(country) else country
