"""Turn one metric's values into rows of `compare`, with their tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from geofair_db.metrics.paired import Paired, holm
from geofair_db.store.runs import Run
from geofair_db.text import counted

COLUMNS = pl.Schema(
    {"run": pl.String, "metric": pl.String, "k": pl.Int32}
    | dict.fromkeys(("value", "change", "low", "high", "p_value", "p_holm"), pl.Float64)
    | {"users": pl.Int64, "note": pl.String}
)
# A sentence for each of some runs, by the id of the run.
Notes = Mapping[int, str]
Row = dict[str, Any]


class RunValues(NamedTuple):
    """A run's value for each of its users, or without users its one value."""

    users: pl.Series | None
    values: np.ndarray


@dataclass(frozen=True)
class Metric:
    """A column of a frame that has a row for each run, or for each run and user_id, and is sorted by those.

    A `withheld` run gets no value, and an `incomparable` one no change. `remarks` only inform.
    With `is_change`, the values are already differences from the base, which has no rows.
    With `is_described`, they only describe how a run differs from the base: there is no change to test.
    """

    name: str
    frame: pl.DataFrame
    withheld: Notes = field(default_factory=dict)
    incomparable: Notes = field(default_factory=dict)
    remarks: Notes = field(default_factory=dict)
    note: str = ""
    is_change: bool = False
    is_described: bool = False

    @classmethod
    def each(cls, frame: pl.DataFrame, **notes: Any) -> list["Metric"]:
        """Return a metric for each column of values."""
        keys = [key for key in ("run", "user_id") if key in frame]
        frame = frame.sort(keys)
        return [cls(name, frame, **notes) for name in frame.columns if name not in keys]

    def rows(self, runs: Sequence[Run], k: int) -> list[Row]:
        """Return a row for each run, of which the first is the base."""
        by_run = self._by_run()
        base = by_run.get(runs[0].run_id)
        rows: list[Row] = [self._base_value(runs[0], base)]
        for run in runs[1:]:
            own = by_run.get(run.run_id)
            row = self._value(run, own)
            if own is not None and not self.is_described:
                row |= self._change(run, own, base)
            rows.append(row)
        adjusted = holm([row.get("p_value") for row in rows])
        for run, row, p_holm in zip(runs, rows, adjusted, strict=True):
            of_run = row.get("note") or self.remarks.get(run.run_id)
            note = "; ".join(part for part in (self.note, of_run) if part)
            row |= {"run": run.run, "metric": self.name, "k": k, "p_holm": p_holm, "note": note or None}
        return rows

    def _by_run(self) -> dict[int, RunValues]:
        """Return the values of each run that has some and is not withheld, as slices that copy nothing."""
        frame = self.frame.drop_nulls(self.name) if self.frame[self.name].has_nulls() else self.frame
        by_run = {}
        start = 0
        for size, run_id in frame["run"].rle().struct.unnest().rows():
            rows = frame.slice(start, size)
            start += size
            if run_id not in self.withheld:
                users = rows.get_column("user_id", default=None)
                by_run[run_id] = RunValues(users, rows[self.name].to_numpy())
        return by_run

    def _base_value(self, run: Run, own: RunValues | None) -> Row:
        if self.is_described:
            return {}
        if self.is_change and run.run_id not in self.withheld:
            return {"value": 0.0}
        return self._value(run, own)

    def _value(self, run: Run, own: RunValues | None) -> Row:
        if own is None:
            return {"note": f"withheld: {self.withheld.get(run.run_id, 'nothing to measure it on')}"}
        return {"value": own.values.mean(), "users": None if own.users is None else len(own.users)}

    def _change(self, run: Run, own: RunValues, base: RunValues | None) -> Row:
        """Return the change from the base, with a paired test if users have values of their own."""
        if self.is_change:
            return _tested(np.zeros_like(own.values), own.values)
        if base is None or run.run_id in self.incomparable:
            return {"note": f"no change: {self.incomparable.get(run.run_id, 'the base has no figure')}"}
        if own.users is None or base.users is None:
            return {"change": own.values.item() - base.values.item()}
        if own.users.equals(base.users):
            return _tested(base.values, own.values)
        before = base.values[base.users.is_in(own.users.implode()).to_numpy()]
        after = own.values[own.users.is_in(base.users.implode()).to_numpy()]
        if not len(after):
            return {"note": "no change: no user in common with the base"}
        note = f"the change is over the {counted(len(after), 'user')} in common with the base"
        return _tested(before, after) | {"note": note}


def _tested(before: np.ndarray, after: np.ndarray) -> Row:
    test = Paired.of(before, after)
    low, high = test.interval()
    return {"change": test.change, "low": low, "high": high, "p_value": test.p_value(), "users": test.users}
