"""Pair the rows of two exports that show the same impression, and make one row of each pair.

Two rows show the same impression if they have the same item and rank, the same time at the coarser precision
of the two, and the same value in each optional column that both fill. A click is not compared, since it may
come later than the first export. Pairs are one to one, so rows that one export repeats all count.

The frames have the columns of geofair_impressions, with a unique `row_no` and the `step` of the row's times.
"""

from dataclasses import dataclass
from itertools import product

import polars as pl

from geofair_db.ingest.logs.time_steps import MINUTE

IDS = ("user_id", "request_id")
NAMES = ("surface", "segment")
OPTIONAL = (*IDS, *NAMES)
NO_PAIRS = pl.DataFrame(schema={"old_row": pl.Int64, "new_row": pl.Int64})


@dataclass(frozen=True)
class _Form:
    """What a row tells. All rows of two given forms are compared by the same key."""

    step: int
    is_counted: bool
    filled: frozenset[str]


def pairs(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Return old_row and new_row, the `row_no` on each side of each pair.

    The forms that can be compared most strictly go first, so that a row with a gap takes no other's partner.
    """
    old_rows = _by_form(old)
    new_rows = _by_form(new)
    found = [NO_PAIRS]
    for old_form, new_form in sorted(product(old_rows, new_rows), key=_looseness):
        if old_rows[old_form].is_empty() or new_rows[new_form].is_empty():
            continue
        paired = _pairs_of_forms(old_rows[old_form], new_rows[new_form], old_form, new_form)
        old_rows[old_form] = without(old_rows[old_form], paired["old_row"])
        new_rows[new_form] = without(new_rows[new_form], paired["new_row"])
        found.append(paired)
    return pl.concat(found)


def combined(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each pair, given the two sides in the order of the pairs.

    The row that fills more columns stays, or else the one with the finer time, or else the old one. It keeps
    its own time, since among rows of one second a finer time could be another user's. It takes a click or
    a value that only its partner has, and is then marked as `changed`.
    """
    filled = pl.sum_horizontal(pl.col(OPTIONAL).is_not_null())
    old_filled = old.select(filled).to_series()
    new_filled = new.select(filled).to_series()
    new_stays = (new_filled > old_filled) | ((new_filled == old_filled) & (new["step"] < old["step"]))
    stays = pl.DataFrame([new[name].zip_with(new_stays, old[name]) for name in old.columns])

    values = {name: old[name].fill_null(new[name]) for name in OPTIONAL}
    values["clicks"] = pl.select(pl.max_horizontal(old["clicks"], new["clicks"])).to_series()
    differences = [stays[name].ne_missing(column) for name, column in values.items()]
    return stays.with_columns(**values, changed=pl.any_horizontal("changed", *differences))


def without(rows: pl.DataFrame, row_numbers: pl.Series) -> pl.DataFrame:
    """Return the rows that have none of these numbers."""
    return rows.filter(~pl.col("row_no").is_in(row_numbers.implode()))


def _by_form(rows: pl.DataFrame) -> dict[_Form, pl.DataFrame]:
    keys = [pl.col("step"), *(pl.col(name).is_not_null() for name in ("impressions", *OPTIONAL))]
    by_form = {}
    for (step, is_counted, *has_value), own_rows in rows.group_by(keys):
        filled = frozenset(name for name, has in zip(OPTIONAL, has_value, strict=True) if has)
        by_form[_Form(step, is_counted, filled)] = own_rows
    return by_form


def _looseness(forms: tuple[_Form, _Form]) -> tuple[object, ...]:
    """Return a key that is least for the strictest comparison. Its last parts only make the order certain."""
    old, new = forms
    return (
        max(old.step, new.step),
        len(old.filled ^ new.filled),
        -len(old.filled & new.filled),
        *((form.step, form.is_counted, sorted(form.filled)) for form in forms),
    )


def _pairs_of_forms(old: pl.DataFrame, new: pl.DataFrame, old_form: _Form, new_form: _Form) -> pl.DataFrame:
    """Pair the nth old row of each key with the nth new one."""
    # A count may take in the impressions of any user.
    optional = NAMES if old_form.is_counted or new_form.is_counted else OPTIONAL
    columns = ["item_id", "rank", *(name for name in optional if name in old_form.filled & new_form.filled)]
    step = max(old_form.step, new_form.step)
    # The coarser export either cut its times off or rounded them. The reading with more pairs is its own.
    may_be_rounded = old_form.step != new_form.step and step <= MINUTE
    readings = []
    for shift in (0, step // 2) if may_be_rounded else (0,):
        key = pl.struct(*columns, (pl.col("timestamp").dt.epoch("us") + shift) // step).hash()
        paired = _numbered(old, key, "old_row").join(_numbered(new, key, "new_row"), on=["key", "copy_no"])
        readings.append(paired.select(NO_PAIRS.columns))
    return max(readings, key=len)


def _numbered(rows: pl.DataFrame, key: pl.Expr, row_name: str) -> pl.DataFrame:
    """Number the rows of each key. Clicked ones come first on both sides, so that no click counts twice."""
    keyed = rows.select(pl.col("row_no").alias(row_name), "clicks", key=key)
    is_repeated = keyed["key"].is_duplicated()
    single = keyed.filter(~is_repeated).with_columns(copy_no=pl.lit(0, pl.Int64))
    repeated = keyed.filter(is_repeated).sort("clicks", row_name, descending=[True, False], nulls_last=True)
    repeated = repeated.with_columns(copy_no=pl.int_range(pl.len()).over("key"))
    return pl.concat([single, repeated]).drop("clicks")
