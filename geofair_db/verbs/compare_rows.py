"""Turn one metric's values into rows of `compare`, with their tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from geofair_db.store.paired import Paired, holm
from geofair_db.store.runs import Run
from geofair_db.text import counted

COLUMNS = pl.Schema(
    {"run": pl.String, "metric": pl.String, "k": pl.Int32}
    | dict.fromkeys(("value", "change", "low", "high", "p_value", "p_holm"), pl.Float64)
    | {"users": pl.Int64, "note": pl.String}
)
Notes = Mapping[int, str]
Row = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    """A column of a frame that has a row for each run, or for each run and user_id, in that order.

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
        values = self.frame.select("run", "^user_id$", value=self.name).drop_nulls()
        by_run = {run: part for (run,), part in values.partition_by("run", as_dict=True).items()}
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

    def _value(self, run: Run, own: pl.DataFrame | None) -> Row:
        if own is None:
            return {"note": f"withheld: {self.withheld.get(run.run_id, 'nothing to measure it on')}"}
        return {"value": own["value"].to_numpy().mean(), "users": own.height if "user_id" in own else None}

    def _change(self, run: Run, own: pl.DataFrame, base: pl.DataFrame | None) -> Row:
        if self.is_change:
            return _tested(np.zeros(own.height), own["value"].to_numpy())
        if base is None or run.run_id in self.unlike:
            return {"note": f"no change: {self.unlike.get(run.run_id, 'the base has no figure')}"}
        if "user_id" not in own:
            return {"change": own["value"].item() - base["value"].item()}
        if own["user_id"].equals(base["user_id"]):
            return _tested(base["value"].to_numpy(), own["value"].to_numpy())
        pairs = own.join(base, on="user_id", suffix="_before", maintain_order="left")
        if not pairs.height:
            return {"note": "no change: no user in common with the base"}
        note = f"the change is over the {counted(pairs.height, 'user')} in common with the base"
        return _tested(pairs["value_before"].to_numpy(), pairs["value"].to_numpy()) | {"note": note}


def _tested(before: np.ndarray, after: np.ndarray) -> Row:
    test = Paired.of(before, after)
    low, high = test.interval()
    return {"change": test.change, "low": low, "high": high, "p_value": test.p_value(), "users": test.users}
