"""Count the days of a period on which a log has impressions, and name those on which it has none."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Self

from geofair_db.text import counted

ONE_DAY = timedelta(days=1)
MOST_NAMED_GAPS = 4


@dataclass(frozen=True)
class Gap:
    """Consecutive days without impressions, both ends included."""

    first: date
    last: date

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    def __str__(self) -> str:
        return str(self.first) if self.days == 1 else f"{self.first} to {self.last}"


@dataclass(frozen=True, kw_only=True)
class Days:
    """The days from `first` to `last`, both included, and how many of them have impressions.

    A day is *due* once it has ended, or once the log has reached it. Only a day that is due can be missing.

    >>> logged = [date(2026, 3, day) for day in (1, 2, 5)]
    >>> days = Days.of(date(2026, 3, 1), date(2026, 3, 31), logged, due_until=date(2026, 3, 7))
    >>> days.asked, days.with_data, days.missing, days.missing_share
    (31, 3, 3, 0.5)
    >>> days.missing_in_words
    '3 days (2026-03-03 to 2026-03-04, 2026-03-06)'
    """

    first: date
    last: date
    with_data: int
    gaps: tuple[Gap, ...]

    @classmethod
    def of(cls, first: date, last: date, logged: Collection[date], *, due_until: date) -> Self:
        """Count a period's days. `logged` are those with impressions. `due_until` is the first not due."""
        # Day numbers, since the day before the first or after the last need not be a date.
        before_first = first.toordinal() - 1
        after_due = min(last.toordinal() + 1, due_until.toordinal())
        marks = [before_first, *sorted(day.toordinal() for day in logged), after_due]
        gaps = [
            Gap(date.fromordinal(earlier + 1), date.fromordinal(later - 1))
            for earlier, later in pairwise(marks)
            if later - earlier > 1
        ]
        return cls(first=first, last=last, with_data=len(logged), gaps=tuple(gaps))

    @property
    def asked(self) -> int:
        return max((self.last - self.first).days + 1, 0)

    @property
    def missing(self) -> int:
        return sum(gap.days for gap in self.gaps)

    @property
    def due(self) -> int:
        return self.with_data + self.missing

    @property
    def missing_share(self) -> float:
        return self.missing / self.due if self.due else 0.0

    @property
    def missing_in_words(self) -> str:
        return f"{counted(self.missing, 'day')} ({_named(self.gaps)})"

    def __str__(self) -> str:
        return str(Gap(self.first, self.last))


def _named(gaps: Sequence[Gap]) -> str:
    named = ", ".join(str(gap) for gap in gaps[:MOST_NAMED_GAPS])
    further_days = sum(gap.days for gap in gaps[MOST_NAMED_GAPS:])
    return f"{named} and {further_days:,} more" if further_days else named
