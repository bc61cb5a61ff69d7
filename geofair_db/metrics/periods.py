"""Choose some days or one surface of a log, so that the views measure only those."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Self

from geofair_db.errors import InputError
from geofair_db.store import logs
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import listed, quoted

UNITS = ("day", "week", "month")


@dataclass(frozen=True)
class Period:
    """The impressions from `since` to the day before `until`, on one surface or all.

    `by` breaks the figures down by a unit of time, by surface or by both. With nothing set, it is false.
    """

    since: date | None = None
    until: date | None = None
    surface: str | None = None
    by: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        since: date | str | None = None,
        until: date | str | None = None,
        surface: str | None = None,
        by: str | Sequence[str] | None = None,
    ) -> Self:
        """Return the period that these options ask for, or say what is wrong with them."""
        keys = tuple(dict.fromkeys([by] if isinstance(by, str) else by or ()))
        if not set(keys) <= {*UNITS, "surface"} or len(set(keys) & set(UNITS)) > 1:
            raise InputError(
                "--by takes at most one of day, week and month, and may also take surface. "
                f"It cannot be {listed(keys)}."
            )
        if surface is not None and not isinstance(surface, str):
            raise InputError(f"--surface must be the name of one surface, not {quoted(surface)}.")
        first = day_of("--since", since)
        end = day_of("--until", until)
        if first and end and first >= end:
            raise InputError(f"There is no day from {first} until {end}: --until does not include its date.")
        return cls(first, end, surface, keys)

    def __bool__(self) -> bool:
        return self != Period()

    def __str__(self) -> str:
        parts = {
            "since": self.since,
            "until": self.until,
            "on surface": self.surface and quoted(self.surface),
        }
        return " ".join(f"{words} {value}" for words, value in parts.items() if value)

    @property
    def unit(self) -> str | None:
        """Day, week or month, if the figures are broken down by time."""
        return next((key for key in self.by if key in UNITS), None)

    @property
    def granularity(self) -> str:
        """The granularity of the rows that hold its figures. A week or month counts as one day."""
        if "surface" in self.by:
            return "surface"
        return "day" if self.unit else "run"

    @property
    def where(self) -> str:
        """The condition on rows of geofair_impressions or geofair_batches."""
        conditions = []
        if self.since:
            conditions.append(f"\"day\" >= date '{self.since}'")
        if self.until:
            conditions.append(f"\"day\" < date '{self.until}'")
        if self.surface is not None:
            conditions.append(f"coalesce(surface, '{UNASSIGNED}') = {literal(self.surface)}")
        return " and ".join(conditions) or "true"

    def check(self, store: Store, run: Run) -> None:
        """Refuse a run that is no log, a surface that it never had, and days that were pruned from it."""
        if run.kind != "served":
            if self:
                raise InputError(
                    f"Run {quoted(run.run)} is not a log from load-log, and has no days or surfaces."
                )
            return
        kept_from = logs.find(store, run).kept_from
        if kept_from and self.since and self.since < kept_from:
            raise InputError(
                f"The days of log {quoted(run.run)} before {kept_from} were pruned. Pass that date or a "
                "later one as --since. The view disparity_history has the earlier days."
            )
        rows = store.rows(
            f"select distinct coalesce(surface, '{UNASSIGNED}') from {store.ns}.geofair_batches "
            f"where run_id = {run.run_id} order by 1"
        )
        surfaces = [name for (name,) in rows]
        if self.surface is not None and self.surface not in surfaces:
            raise InputError(
                f"Log {quoted(run.run)} has no surface {quoted(self.surface)}. It has {listed(surfaces)}."
            )


WHOLE = Period()


def day_of(option: str, given: date | str | None) -> date | None:
    """Return the date that an option gives. A time is allowed only if it is midnight in UTC."""
    if given is None:
        return None
    try:
        moment = datetime.fromisoformat(str(given))
        if moment.time() == time() and not moment.utcoffset():
            return moment.date()
    except ValueError:
        pass
    raise InputError(f"{option} must be a date in UTC, such as 2026-03-01, not {quoted(given)}.")
