"""Find the columns of a table of targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from geofair_db.ingest import Column, Role
from geofair_db.store.labels import GROUP_NAMES

# Any other column that is left unread might hold a rule, and is refused.
REMARK_NAMES = (
    *("note", "notes", "comment", "comments", "remark", "remarks"),
    *("description", "reason", "source", "scheme", "basis"),
)


@dataclass(frozen=True)
class RuleRole(Role):
    """A column that holds part of a rule. To pass it over would lose the rule, so more headers count.

    If no usual header is there, one that begins with the pattern `start` will do, such as "max_pct".
    """

    required: bool = False
    complete: bool = False
    harmless: Sequence[str] | None = REMARK_NAMES
    start: str = ""

    def matches(self, headers: Sequence[str]) -> list[int]:
        found = super().matches(headers)
        # A line with numbers is no header, and its group may be called "Minority".
        is_data = any(re.match(r"\d", cell) for cell in headers)
        if found or self.given is not None or is_data:
            return found
        return [place for place, header in enumerate(headers) if re.match(self.start, header, re.IGNORECASE)]


def target_roles(
    *,
    scheme: str | None,
    group: Column | None,
    min_share: Column | None,
    max_share: Column | None,
    share: Column | None,
    segment: Column | None,
) -> list[Role]:
    """Return the roles of the columns, given the one that the user named for each, if any."""
    group_fallbacks = ["country", "continent", "region"]
    if scheme:
        group_fallbacks.insert(0, scheme)
    floor_names = ("min_share", "min", "minimum", "floor", "at_least")
    cap_names = ("max_share", "max", "maximum", "cap", "ceiling", "at_most")
    share_names = ("share", "target", "target_share", "exact_share")
    segment_names = ("segment", "segment_name", "user_segment", "market", "territory")
    return [
        Role("group_name", GROUP_NAMES, group, fallback=tuple(group_fallbacks)),
        RuleRole("min_share", floor_names, min_share, start="min|floor|lower"),
        RuleRole("max_share", cap_names, max_share, start="max|cap|ceil|upper"),
        RuleRole("share", share_names, share, start="share|exact"),
        # Beside the group, a country can only be a market, and to pass over it would pool the targets.
        RuleRole(
            "segment", segment_names, segment, fallback=("country", "region"), start="seg|mark|territor"
        ),
        Role("scheme", ("scheme",), required=False, complete=scheme is None),
    ]


def layout(rows: list[list[str]]) -> list[str]:
    """Return the columns of a file with no header. A lone share could be a floor, a cap or exact."""
    width = len(rows[0])
    return ["group_name", "min_share", "max_share", "segment"][:width] if width in (3, 4) else []
