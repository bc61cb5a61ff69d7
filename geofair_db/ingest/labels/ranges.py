"""Read the floors, caps and exact shares in a table of targets."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, Role
from geofair_db.ingest.columns.cells import BadCells
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.text import quoted

# A header that is passed over loses a rule, so one that starts like a usual name counts too: "max_pct".
_NAMES = {
    "min_share": (("min_share", "min", "minimum", "floor", "at_least"), "min|floor|lower"),
    "max_share": (("max_share", "max", "maximum", "cap", "ceiling", "at_most"), "max|cap|ceil|upper"),
    "share": (("share", "target", "target_share", "exact_share"), "share|exact"),
    "segment": (("segment", "segment_name", "user_segment", "market", "territory"), "seg|mark|territor"),
}
_SHARES = ("min_share", "max_share", "share")
_REMARKS = (
    *("note", "notes", "comment", "comments", "remark", "remarks"),
    *("description", "reason", "source", "scheme", "basis"),
)
_PERCENT = re.compile(r"%|pct|per.?cent", re.IGNORECASE)


class _ByStart(Role):
    def matches(self, headers: Sequence[str]) -> list[int]:
        start = re.compile(_NAMES[self.name][1], re.IGNORECASE)
        alike = [place for place, header in enumerate(headers) if self.given is None and start.match(header)]
        # Only in a header: a row of data may have a group called "Minority".
        return super().matches(headers) or ([] if any(re.match(r"\d", cell) for cell in headers) else alike)


def roles(given: Mapping[str, Column | None]) -> list[Role]:
    """Return the roles of min_share, max_share, share and segment, given the user's choice for each."""
    # Beside the group, a country can only be a market, and to pass over it would pool the targets.
    fallbacks = {"segment": ("country", "region")}
    return [
        _ByStart(
            name,
            _NAMES[name][0],
            given[name],
            "text",
            False,
            False,
            fallbacks.get(name, ()),
            harmless=_REMARKS,
        )
        for name in (*_SHARES, "segment")
    ]


def layout(rows: list[list[str]]) -> list[str]:
    """Return the columns of a file with no header. A lone share could be a floor, a cap or exact."""
    width = len(rows[0])
    return ["group_name", "min_share", "max_share", "segment"][:width] if width in (3, 4) else []


def as_ranges(rows: pl.DataFrame, headers: Mapping[str, str], decimal: str | None) -> pl.DataFrame:
    """Return scheme, segment, group_name, min_share and max_share, or refuse a row that is no range."""
    if not headers.keys() & set(_SHARES):
        raise InputError(
            "The targets have no column min_share, max_share or share. "
            "Name one with --min-share, --max-share or --share."
        )
    rows = rows.with_columns(_fractions(rows, {n: headers[n] for n in _SHARES if n in headers}, decimal))
    ranges: dict[tuple[str, str | None, str], tuple[float, float]] = {}
    for row in rows.iter_rows(named=True):
        key = (row["scheme"], row["segment"], row["group_name"])
        # Rounded, so that 33.3% and 0.333 are one number.
        shares = {name: round(row[name], 12) for name in _SHARES if row.get(name) is not None}
        low = shares.get("share", shares.get("min_share", 0.0))
        high = shares.get("share", shares.get("max_share", 1.0))
        if outside := [share for share in shares.values() if not 0 <= share <= 1]:
            wrong = outside[0]
            remedy = (
                f" For {wrong:g} per cent, write {wrong / 100:g} or {wrong:g}%." if 2 <= wrong <= 100 else ""
            )
            problem = f"has the share {wrong:g}, and a share lies from 0 to 1.{remedy}"
        elif "share" in shares and len(shares) > 1:
            problem = "has both an exact share and a floor or cap. Keep one or the other."
        elif low > high:
            problem = f"has a floor of {low:g} above its cap of {high:g}. Correct one of them."
        elif key in ranges:
            problem = "is given twice. Put its floor and its cap in one row."
        else:
            ranges[key] = (low, high)
            continue
        where = "" if key[1] is None else f" in segment {quoted(key[1])}"
        raise InputError(f"The target for {quoted(key[2])}{where} {problem}")
    schema: dict[str, type[pl.DataType]] = dict.fromkeys(("scheme", "segment", "group_name"), pl.String)
    schema |= dict.fromkeys(("min_share", "max_share"), pl.Float64)
    frame = pl.DataFrame([(*key, *ends) for key, ends in ranges.items()], schema=schema, orient="row")
    return frame.sort("scheme", "segment", "group_name")


def _fractions(rows: pl.DataFrame, headers: Mapping[str, str], decimal: str | None) -> list[pl.Series]:
    """Read the shares. Under a header that says per cent, a bare 30 is clear and a bare 0.5 is not."""
    columns = {}
    for name, header in headers.items():
        try:
            columns[name] = NumberReader(decimal).read(rows[name])
        except BadCells as bad:
            cell = quoted(rows[name].filter(bad.mask)[0])
            raise InputError(
                f"In column {quoted(header)} of the targets, {cell} {bad.fault}. {bad.remedy}"
            ) from None
    bare = {
        name: ((numbers != 0) & ~rows[name].str.contains("%")).fill_null(False)
        for name, numbers in columns.items()
        if _PERCENT.search(headers[name])
    }
    in_percent = any((columns[name].filter(mask) > 1).any() for name, mask in bare.items())
    for name, mask in bare.items():
        if mask.any() and not in_percent:
            raise InputError(
                f"In column {quoted(headers[name])} of the targets, {quoted(rows[name].filter(mask)[0])} "
                f"could be a fraction or per cent. Add % to it, or head the column {name} for fractions."
            )
        columns[name] = (columns[name] / 100).zip_with(mask, columns[name])
    return [numbers.alias(name) for name, numbers in columns.items()]
