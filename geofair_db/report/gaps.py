"""Pick out what matters among one run's rows of `disparity`."""

import polars as pl

from geofair_db.pricing.limits import MET
from geofair_db.report.lead import Row

MEASURES = ("visibility", "exposure")
GAPS = tuple(f"disparate_{measure}" for measure in MEASURES)
KEY = ["segment", "group_name"]


def side(row: Row, measure: str) -> int:
    """Return -1, 0 or 1 as a share is below, on or above its target. A floor or a cap allows no slack."""
    gap, slack = row[f"disparate_{measure}"], MET if row["min_share"] == row["max_share"] else 0
    return (gap > slack) - (gap < -slack)


def sides(row: Row) -> list[int]:
    """Return the sides of its target on which a group's visibility and exposure lie."""
    return [side(row, measure) for measure in MEASURES]


def is_free(row: Row) -> bool:
    return row["min_share"] == 0 and row["max_share"] == 1


class Gaps:
    """The groups that have a share and a target, the furthest from it first. False if there are none."""

    def __init__(self, rows: pl.DataFrame, unknown_share: float, too_few_labels: bool) -> None:
        self.unknown_share, self.too_few_labels = unknown_share, too_few_labels
        # Rounded, so that of two groups with opposite gaps the one that is short always comes first.
        distance = pl.max_horizontal(pl.col(*GAPS).abs()).round(10)
        free = (pl.col("min_share") == 0) & (pl.col("max_share") == 1)
        ordered = rows.drop_nulls(GAPS).sort(
            -distance, free, pl.min_horizontal(GAPS), -pl.col("min_share"), *KEY
        )
        self.rows: list[Row] = [] if too_few_labels else ordered.to_dicts()
        self._by_key = {(row["segment"], row["group_name"]): row for row in self.rows}

    def __bool__(self) -> bool:
        return bool(self.rows)

    def like(self, row: Row) -> Row | None:
        """Return the row of the same segment and group."""
        return self._by_key.get((row["segment"], row["group_name"]))

    def short(self) -> list[Row]:
        """Return the groups below target in visibility or exposure, the furthest below first."""
        return sorted(
            (row for row in self.rows if -1 in sides(row)), key=lambda row: min(map(row.__getitem__, GAPS))
        )

    def off(self, *measures: str) -> list[Row]:
        """Return the groups that are off target in any of these measures, by default in either."""
        return [row for row in self.rows if any(side(row, measure) for measure in measures or MEASURES)]

    def largest(self, *measures: str) -> float:
        """Return the largest distance from a target."""
        return max(abs(row[f"disparate_{measure}"]) for row in self.rows for measure in measures or MEASURES)

    def foremost(self) -> Row:
        """Return the group that is furthest below its target, or else furthest from it."""
        return (self.short() or self.off() or self.rows)[0]
