"""The table that `export --item-prices` writes: all that a fit decided, with each item's labels resolved.

Items that are in the same groups share a pattern, and prices belong to patterns. So the table has one row per
item, and one per pattern and segment. Its column `kind` says what a row stands for:

    fit      The one row with the policy in `name`, the cut for masks in `min_score`, and in `checksum` the
             sum of the hashes of all names.
    price    A segment in `name` and a pattern, with its two prices, its tie term, and whether scores of 0
             are held in place. Pattern 0 is that of any item without a row.
    item     An item's id in `name`, with its pattern. Its `reach` is the most that prices and the tie term
             can lift it above another item, in any segment.
"""

import numpy as np
import polars as pl

from geofair_db.limits import LOWEST_SCORE
from geofair_db.reranking.serving import Prices
from geofair_db.solver import ties

SCHEMA = pl.Schema(
    {
        "run": pl.String,
        "kind": pl.String,
        "name": pl.String,
        "pattern_id": pl.Int64,
        "admit_price": pl.Float64,
        "position_price": pl.Float64,
        "tie_width": pl.Float64,
        "tie_slope": pl.Float64,
        "tie_key": pl.Int64,
        "holds_zeros": pl.Int64,
        "reach": pl.Float64,
        "min_score": pl.Float64,
        "checksum": pl.Int64,
    }
)
# In `name`, the segment of prices that are for all users.
_ALL_USERS = "all users"
# A reach is widened by this part of itself, and of the largest price, to cover the rounding of sums.
_ROUNDING_ROOM = 1e-9


def item_price_rows(prices: Prices, policy_name: str) -> pl.DataFrame:
    """Return the table. `policy_name` is what a query must have been written for."""
    # The patterns in the order of their ids, which puts that of unlisted items first.
    listed = set(prices.item_patterns.values()) - {prices.unknown_pattern}
    patterns = [prices.unknown_pattern, *sorted(listed)]
    reach = _reach(prices, patterns)
    min_score = LOWEST_SCORE if prices.min_score is None else prices.min_score
    rows = pl.concat(
        [
            SCHEMA.to_frame(),
            pl.DataFrame({"kind": "fit", "name": policy_name, "min_score": float(min_score)}),
            *(_price_rows(prices, segment, patterns, reach) for segment in prices.admit),
            _item_rows(prices, patterns, reach),
        ],
        how="diagonal",
    )
    checksum = int(ties.text_hashes(rows["name"]).sum())
    return rows.with_columns(
        run=pl.lit(prices.run), checksum=pl.when(kind="fit").then(pl.lit(checksum, pl.Int64))
    )


def _reach(prices: Prices, patterns: list[int]) -> np.ndarray:
    """Return the most that each pattern can gain on another, over all segments."""
    # Segments x patterns.
    admit = np.array(list(prices.admit.values()))[:, patterns]
    widest_tie = np.array([[prices.tie_width[name] + prices.tie_slope[name]] for name in prices.admit])
    reach = (admit - admit.min(axis=1, keepdims=True) + widest_tie).max(axis=0)
    if any(prices.tie_slope.values()):
        # The tie term needs true ranks, which the query has only if it keeps all candidates above a score.
        reach[:] = reach.max()
    return reach + _ROUNDING_ROOM * (reach + np.abs(admit).max())


def _price_rows(prices: Prices, segment: str, patterns: list[int], reach: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "kind": "price",
            "name": segment or _ALL_USERS,
            "pattern_id": range(len(patterns)),
            "admit_price": np.take(prices.admit[segment], patterns),
            "position_price": np.take(prices.position[segment], patterns),
            "tie_width": prices.tie_width[segment],
            "tie_slope": prices.tie_slope[segment],
            "tie_key": np.take(prices.tie_keys, patterns),
            "holds_zeros": int(prices.holds_zeros),
            "reach": reach,
        },
        schema_overrides=SCHEMA,
    )


def _item_rows(prices: Prices, patterns: list[int], reach: np.ndarray) -> pl.DataFrame:
    """Return a row for each item that has a label."""
    items = pl.DataFrame(
        {"name": list(prices.item_patterns), "pattern": list(prices.item_patterns.values())},
        {"name": pl.String, "pattern": pl.Int64},
    )
    if prices.ties_by == "number":
        # The query reads these ids as integers, and must not take the label of "007" for that of 7.
        name = pl.col("name")
        items = items.filter(name.cast(pl.Int64, strict=False).cast(pl.String) == name)
    ids = pl.DataFrame({"pattern": patterns, "pattern_id": range(len(patterns)), "reach": reach})
    items = items.join(ids[1:], on="pattern", maintain_order="left")
    return items.drop("pattern").with_columns(kind=pl.lit("item"))
