"""Look up the profiles of many item ids, which in memory takes a fraction of the time of a join."""

import numpy as np
import polars as pl

from geofair_db.store.store import Store

# Integer ids below this are their own numbers, which spares a search.
WIDEST_TABLE = 2**24


class Items:
    """Numbers the ids of one type. `profiles` has each number's profile, and 0 where no table lists it.

    Its last entry is such a 0, and stands for any higher number too.
    """

    def __init__(self, store: Store, kind: pl.DataType) -> None:
        listed = comparable(
            store.frame(f"select item_id as id, profile_id from {store.ns}.geofair_items"), kind
        )
        small = kind.is_integer() and listed["id"].is_between(0, WIDEST_TABLE - 1).all()
        numbers = listed["id"].to_numpy() if small else np.arange(listed.height)
        self._numbered = None if small else listed.select("id").with_row_index("number")
        self.profiles = np.zeros(numbers.max(initial=-1) + 2, dtype=np.int32)
        self.profiles[numbers] = listed["profile_id"].to_numpy()

    def numbers(self, ids: pl.Series) -> np.ndarray:
        """Return the number of each id."""
        if self._numbered is None:
            own = ids.to_numpy()
            return own if own.min(initial=0) >= 0 else np.where(own < 0, np.int32(WIDEST_TABLE), own)
        # An inner join hashes whichever side is smaller.
        found = (
            ids.cast(self._numbered["id"].dtype).to_frame("id").with_row_index().join(self._numbered, "id")
        )
        numbers = np.full(len(ids), self._numbered.height, dtype=np.int32)
        numbers[found["index"].to_numpy()] = found["number"].to_numpy()
        return numbers


def comparable(rows: pl.DataFrame, kind: pl.DataType) -> pl.DataFrame:
    """Return the rows whose `id` could equal an id of this type, with ids that compare with those."""
    if kind == pl.String or rows["id"].dtype != pl.String:
        return rows.cast({"id": pl.String if kind == pl.String else pl.Int64})
    number = pl.col("id").cast(pl.Int64, strict=False)
    return rows.filter(number.cast(pl.String) == pl.col("id")).with_columns(number)
