"""Let a new batch take the place of what the log holds for its days, surfaces and segments."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from geofair_db.errors import InputError
from geofair_db.store.logs import Log
from geofair_db.store.store import Store
from geofair_db.text import counted

# A day that loses more than this share was probably not meant to be replaced.
MAX_UNCONFIRMED_LOSS = 0.1


@dataclass(frozen=True)
class ReplacedDay:
    """The impressions of one day: those that go, those that come, and those that stay."""

    day: date
    removed: int
    added: int
    untouched: int

    @property
    def shrinks(self) -> bool:
        """Whether it loses so much that the user must confirm it."""
        return self.removed - self.added > MAX_UNCONFIRMED_LOSS * self.removed

    def __str__(self) -> str:
        before = counted(self.untouched + self.removed, "impression")
        others = f" ({self.untouched:,} on other surfaces or segments stay)" if self.untouched else ""
        return f"{self.day}: {before} before, {self.untouched + self.added:,} after{others}."


@dataclass(frozen=True)
class Replacement:
    """What a batch would replace. `stored` has the rows of geofair_batches whose impressions would go."""

    days: list[ReplacedDay]
    stored: pl.DataFrame

    @property
    def keeps_size(self) -> bool:
        """Whether each day would end with as many impressions as it has."""
        return all(day.removed == day.added for day in self.days)


def plan(store: Store, log: Log, batch_no: int) -> Replacement:
    """Return what the batch would replace."""
    of_log = f"{store.ns}.geofair_batches where run_id = {log.run_id}"
    rows = store.frame(
        f'select * from {of_log} and "day" in (select "day" from {of_log} and batch_no = {batch_no})'
    )
    is_new = pl.col("batch_no") == batch_no
    new = rows.filter(is_new)
    rows = rows.with_columns(goes=~is_new & _is_covered(new["surface"]) & _is_covered(new["segment"]))
    impressions = pl.col("impressions")
    by_day = rows.group_by("day").agg(
        removed=impressions.filter("goes").sum(),
        added=impressions.filter(is_new).sum(),
        untouched=impressions.filter(~is_new & ~pl.col("goes")).sum(),
    )
    return Replacement([ReplacedDay(**day) for day in by_day.sort("day").to_dicts()], rows.filter("goes"))


def refuse_unconfirmed(replacement: Replacement, confirmed: set[date]) -> None:
    """Refuse to shrink a day that the user did not name, as one stray row in a rerun would."""
    shrinking = [day for day in replacement.days if day.shrinks and day.day not in confirmed]
    if not shrinking:
        return
    first = shrinking[0]
    raise InputError(
        f"{counted(len(shrinking), 'day')} would lose over a tenth of the impressions that are replaced "
        f"(first: {first.day}, where {first.added:,} would take the place of {first.removed:,}). If the "
        f"source has the whole day, confirm it with --day {first.day}. If it has only stray rows of that "
        "day, leave them out with --query."
    )


def _is_covered(new_names: pl.Series) -> pl.Expr:
    """Return whether the batch covers a stored row's surface, or its segment, given the batch's own.

    A batch that names none covers all. A stored row that has none is covered if the batch has such rows too,
    or has every name that came with that row, since a rerun may fill in what the first export left empty.
    """
    if not new_names.count():
        return pl.lit(True)
    name = pl.col(new_names.name)
    in_batch = name.is_in(new_names.unique().implode(), nulls_equal=True)
    has_all_beside_it = (in_batch | name.is_null()).all().over("batch_no", "day")
    return in_batch | has_all_beside_it
