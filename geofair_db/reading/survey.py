"""Watch lists as they are read, so that those in order and without masks need no second look."""

import math

import polars as pl

# The columns by which each order sorts, as in sql/loading. Only scores fall.
KEYS = {"rank": ["user_id", "rank"], "score": ["user_id", "score", "item_id"], "rows": ["user_id"]}


class Survey:
    """The orders that the rows are in, their extreme scores, and whether any looks like implicit's padding.

    `above_zero` is some low score that is not negative, and is infinite if none was met.
    """

    def __init__(self) -> None:
        self.orders = set(KEYS)
        self.top, self.lowest, self.above_zero = -math.inf, math.inf, math.inf
        self.padded = False
        self._last: pl.DataFrame | None = None

    def add(self, block: pl.DataFrame) -> None:
        """Take in the next rows."""
        items, scores = block["item_id"], block.get_column("score", default=None)
        if items.dtype == pl.Int64:
            self.padded |= (items == -1 if scores is None else (items == 0) & (scores == 0)).any()
        if scores is not None:
            some = scores.head(10_000).to_numpy()
            self.above_zero = float(some[some >= 0].min(initial=self.above_zero))
            top, lowest = block.select(top=pl.max("score"), lowest=pl.min("score")).row(0)
            self.top, self.lowest = max(self.top, top), min(self.lowest, lowest)
        self.orders &= {"rows", "rank" if "rank" in block else "score" if scores is not None else ""}
        if self._last is not None and self._last.schema != block.schema:
            self.orders = set()  # Ids that have become text sort in another way.
        pieces = (
            [block, pl.concat([self._last, block[0]])] if self.orders and self._last is not None else [block]
        )
        self.orders = {order for order in self.orders if all(_sorted(rows, KEYS[order]) for rows in pieces)}
        self._last = block[-1]


def _sorted(rows: pl.DataFrame, keys: list[str]) -> bool:
    """Polars' own test for several keys takes longer than sorting by them."""
    level = pl.repeat(True, rows.height - 1, eager=True)
    for key in keys:
        before, after = rows[key][:-1], rows[key][1:]
        if (level & (before < after if key == "score" else before > after)).any():
            return False
        if key == keys[-1] or not (level := level & (before == after)).any():
            break
    return True
