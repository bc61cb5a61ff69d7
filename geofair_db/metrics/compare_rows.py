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
Notes = Mapping[int, str]
Row = dict[str, Any]


class Values(NamedTuple):
    """A run's value for each of its users, or without users its one value."""

    users: pl.Series | None
    values: np.ndarray


@dataclass(frozen=True)
class Metric:
    """A column of a frame that has a row for each run, or for each run and user_id, and is sorted by those.

    Notes go by run id. A `withheld` run has no value, an `unlike` one no change, and `remarks` only inform.
    With `is_change`, the values are already differences from the base, which has no rows.
    """

    name: str
    frame: pl.DataFrame
    withheld: Notes = field(default_factory=dict)
    unlike: Notes = field(default_factory=dict)
    remarks: Notes = field(default_factory=dict)
    note: str = ""
    is_change: bool = False

    @classmethod
    def each(cls, frame: pl.DataFrame, **notes: Any) -> list["Metric"]:
        """Return a metric for each column of values."""
        keys = [key for key in ("run", "user_id") if key in frame]
        frame = frame.sort(keys)
        return [cls(name, frame, **notes) for name in frame.columns if name not in keys]

    def rows(self, runs: Sequence[Run], k: int) -> list[Row]:
        """Return a row for each run, of which the first is the base."""
        by_run = self._by_run()
        base, *others = (None if run.run_id in self.withheld else by_run.get(run.run_id) for run in runs)
        first: Row = {"value": 0.0} if self.is_change else self._value(runs[0], base)
        rows = [first] + [
            self._value(run, own) | ({} if own is None else self._change(run, own, base))
            for run, own in zip(runs[1:], others, strict=True)
        ]
        for run, row, p_holm in zip(runs, rows, holm([row.get("p_value") for row in rows]), strict=True):
            note = "; ".join(filter(None, (self.note, row.get("note") or self.remarks.get(run.run_id))))
            row |= {"run": run.run, "metric": self.name, "k": k, "p_holm": p_holm, "note": note or None}
        return rows

    def _by_run(self) -> dict[int, Values]:
        frame = self.frame.drop_nulls(self.name) if self.frame[self.name].has_nulls() else self.frame
        users, values, found, start = (
            frame.get_column("user_id", default=None),
            frame[self.name].to_numpy(),
            {},
            0,
        )
        for size, run in frame["run"].rle().struct.unnest().rows():
            found[run] = Values(
                None if users is None else users.slice(start, size), values[start : start + size]
            )
            start += size
        return found

    def _value(self, run: Run, own: Values | None) -> Row:
        if own is None:
            return {"note": f"withheld: {self.withheld.get(run.run_id, 'nothing to measure it on')}"}
        return {"value": own.values.mean(), "users": None if own.users is None else len(own.users)}

    def _change(self, run: Run, own: Values, base: Values | None) -> Row:
        if self.is_change:
            return _tested(np.zeros_like(own.values), own.values)
        if base is None or run.run_id in self.unlike:
            return {"note": f"no change: {self.unlike.get(run.run_id, 'the base has no figure')}"}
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
