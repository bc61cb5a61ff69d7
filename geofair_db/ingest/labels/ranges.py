"""Read the floors, caps and exact shares in a table of targets."""

import re
from collections.abc import Mapping

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.text import quoted

SHARE_COLUMNS = ("min_share", "max_share", "share")
PERCENT_HEADER = re.compile(r"%|pct|per.?cent", re.IGNORECASE)
# Such as #N/A, #REF! and #NAME?, which a sheet also leaves in the CSV that it saves.
SPREADSHEET_ERROR = r"(?i)^#(N/A|[A-Z/0]+[!?])$"
# Shares are rounded to so many decimals, so that 33.3% and 0.333 are one number.
DECIMALS = 12
SCHEMA = {
    "scheme": pl.String,
    "segment": pl.String,
    "group_name": pl.String,
    "min_share": pl.Float64,
    "max_share": pl.Float64,
}


def refuse_spreadsheet_errors(rows: pl.DataFrame, headers: Mapping[str, str]) -> None:
    """Other tables may write #N/A for an empty cell. Here that would lift a limit, or apply it everywhere."""
    found = []
    for name in (*SHARE_COLUMNS, "segment"):
        if name in rows:
            errors = rows.filter(pl.col(name).str.contains(SPREADSHEET_ERROR))
            for error, group in errors.select(name, "group_name").head(1).iter_rows():
                found.append(f"{quoted(error)} for {quoted(group)} in column {quoted(headers[name])}")
    if found:
        raise InputError(
            f"The targets hold a spreadsheet's errors: {', '.join(found)}. "
            "Correct each, or clear it if it is meant to be empty."
        )


def as_ranges(rows: pl.DataFrame, headers: Mapping[str, str], decimal: str | None) -> pl.DataFrame:
    """Return the columns of `SCHEMA`, or refuse a row that is no range. `headers` are the source's."""
    share_headers = {name: headers[name] for name in SHARE_COLUMNS if name in headers}
    if not share_headers:
        raise InputError(
            "The targets have no column min_share, max_share or share. "
            "Name one with --min-share, --max-share or --share."
        )
    rows = rows.with_columns(_fractions(rows, share_headers, decimal))
    ranges: dict[tuple[str, str | None, str], tuple[float, float]] = {}
    for row in rows.iter_rows(named=True):
        key = (row["scheme"], row["segment"], row["group_name"])
        shares = {name: round(row[name], DECIMALS) for name in share_headers if row[name] is not None}
        problem = _problem_with(shares)
        if problem is None and key in ranges:
            problem = "is given twice. Put its floor and its cap in one row."
        if problem:
            where = "" if row["segment"] is None else f" in segment {quoted(row['segment'])}"
            raise InputError(f"The target for {quoted(row['group_name'])}{where} {problem}")
        ranges[key] = _floor_and_cap(shares)
    frame = pl.DataFrame([(*key, *ends) for key, ends in ranges.items()], schema=SCHEMA, orient="row")
    return frame.sort("scheme", "segment", "group_name")


def _floor_and_cap(shares: Mapping[str, float]) -> tuple[float, float]:
    if "share" in shares:
        return shares["share"], shares["share"]
    return shares.get("min_share", 0.0), shares.get("max_share", 1.0)


def _problem_with(shares: Mapping[str, float]) -> str | None:
    """Say why the filled cells of one row are no range, in words that follow "The target"."""
    for share in shares.values():
        if not 0 <= share <= 1:
            problem = f"has the share {share:g}, and a share lies from 0 to 1."
            if 2 <= share <= 100:
                problem += f" For {share:g} per cent, write {share / 100:g} or {share:g}%."
            return problem
    if "share" in shares and len(shares) > 1:
        return "has both an exact share and a floor or cap. Keep one or the other."
    floor, cap = _floor_and_cap(shares)
    if floor > cap:
        return f"has a floor of {floor:g} above its cap of {cap:g}. Correct one of them."
    return None


def _fractions(rows: pl.DataFrame, headers: Mapping[str, str], decimal: str | None) -> list[pl.Series]:
    """Read the columns of shares as fractions.

    Under a header that says per cent, a number without a % sign is per cent if any such number is over 1.
    Otherwise it is refused: a bare 30 is clear there, and a bare 0.5 is not.
    """
    numbers = {name: _numbers(rows[name], header, decimal) for name, header in headers.items()}
    bare_cells = {
        name: ((numbers[name] != 0) & ~rows[name].str.contains("%")).fill_null(False)
        for name, header in headers.items()
        if PERCENT_HEADER.search(header)
    }
    are_percent = any((numbers[name].filter(is_bare) > 1).any() for name, is_bare in bare_cells.items())
    for name, is_bare in bare_cells.items():
        if is_bare.any() and not are_percent:
            raise InputError(
                f"In column {quoted(headers[name])} of the targets, {quoted(rows[name].filter(is_bare)[0])} "
                f"could be a fraction or per cent. Add % to it, or head the column {name} for fractions."
            )
        numbers[name] = (numbers[name] / 100).zip_with(is_bare, numbers[name])
    return [column.alias(name) for name, column in numbers.items()]


def _numbers(cells: pl.Series, header: str, decimal: str | None) -> pl.Series:
    # No share is in the thousands, so "12.345%" and "12,345%" are clear.
    decimal = decimal or ("," if cells.str.contains(",", literal=True).any() else ".")
    try:
        return NumberReader(decimal).read(cells)
    except BadCells as bad:
        cell = quoted(cells.filter(bad.mask)[0])
        raise InputError(
            f"In column {quoted(header)} of the targets, {cell} {bad.fault}. {bad.remedy}"
        ) from None
