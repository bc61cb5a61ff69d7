"""Look up the profiles of many item ids, which in memory takes a fraction of the time of a join in SQL.

Items that belong to the same groups share a profile. Profile 0 is that of an item which no table lists.
"""

import numpy as np
import polars as pl

from geofair_db.store.store import Store

# If all listed ids are integers below this, an id is its own place in the table, which spares a search.
LARGEST_TABLE = 2**24


class ItemProfiles:
    """Numbers item ids of one type, and holds the profile of each number in `profiles`.

    The last entry of `profiles` is 0, and stands for any higher number too.
    """

    def __init__(self, store: Store, id_type: pl.DataType) -> None:
        listed = store.frame(f"select item_id as id, profile_id from {store.ns}.geofair_items")
        listed = comparable(listed, id_type)
        self._id_type = id_type
        self._number_of_id: pl.DataFrame | None = None
        if id_type.is_integer() and listed["id"].is_between(0, LARGEST_TABLE - 1).all():
            numbers = listed["id"].to_numpy()
        else:
            numbers = np.arange(listed.height)
            self._number_of_id = listed.select("id").with_row_index("number")
        self.profiles = np.zeros(numbers.max(initial=-1) + 2, dtype=np.int32)
        self.profiles[numbers] = listed["profile_id"].to_numpy()

    def numbers(self, ids: pl.Series) -> np.ndarray:
        """Return the number of each id."""
        if self._number_of_id is None:
            numbers = ids.to_numpy()
            if numbers.min(initial=0) >= 0:
                return numbers
            return np.where(numbers < 0, np.int32(LARGEST_TABLE), numbers)
        asked = ids.cast(self._number_of_id["id"].dtype).to_frame("id").with_row_index()
        # An inner join hashes whichever side is smaller, which a left join would not.
        found = asked.join(self._number_of_id, "id")
        numbers = np.full(len(ids), self._number_of_id.height, dtype=np.int32)
        numbers[found["index"].to_numpy()] = found["number"].to_numpy()
        return numbers

    def lists_all(self, ids: pl.Series) -> bool:
        """Say whether each of these distinct ids, of any type, is that of a listed item."""
        usable = comparable(ids.to_frame("id"), self._id_type)["id"]
        return len(usable) == len(ids) and bool(self.of_numbers(self.numbers(usable)).all())

    def of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Return the profile of each number."""
        return self.profiles.take(numbers, mode="clip")


def comparable(rows: pl.DataFrame, id_type: pl.DataType) -> pl.DataFrame:
    """Return the rows whose `id` could equal an id of this type, cast so that the two can be joined.

    The text "7" equals the integer 7, and "007" equals no integer.
    """
    if id_type == pl.String:
        return rows.cast({"id": pl.String})
    if rows["id"].dtype != pl.String:
        return rows.cast({"id": pl.Int64})
    number = pl.col("id").cast(pl.Int64, strict=False)
    return rows.filter(number.cast(pl.String) == pl.col("id")).with_columns(number)
