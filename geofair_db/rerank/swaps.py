"""List the swaps that a change in prices would bring about next."""

from typing import NamedTuple

import numpy as np

from geofair_db.rerank.lists import Rails, position_weights
from geofair_db.rerank.market import Market


class Swaps(NamedTuple):
    """Possible swaps of an item with its nearest rival.

    The item gains `stake` (loses, if negative) once its price has moved `gap` against the rival's.
    `share` is a half where the rival lists the same swap.
    """

    cell: np.ndarray
    rival: np.ndarray
    gap: np.ndarray
    stake: np.ndarray
    share: np.ndarray


def replaceable(listed: np.ndarray, lists: np.ndarray, rails: Rails) -> np.ndarray:
    """Put infinity in place of the listed items that the rails keep a newcomer from replacing."""
    if rails.newcomers == rails.k:
        return listed
    fixed = lists < rails.protect_top
    if rails.newcomers < rails.open_slots:
        fixed |= (lists < rails.k) & ((lists >= rails.k).sum(axis=1, keepdims=True) == rails.newcomers)
    return np.where(fixed, np.inf, listed)


def entry_swaps(
    market: Market, prices: np.ndarray, band: np.ndarray, lists: np.ndarray, users: np.ndarray
) -> Swaps:
    """Pair each outsider with the weakest listed item, and each listed item with the best outsider.

    Only gaps within the `band` of the item's groups are listed.
    """
    table, widths = market.cell_prices(prices), market.members.mean(np.minimum(band, 1e100))
    parts = [_entry_block(market, table, widths, lists[part], users[part]) for part in market.blocks(users)]
    return Swaps(*map(np.concatenate, zip(*parts, strict=True)))


def _entry_block(
    market: Market, table: np.ndarray, band: np.ndarray, lists: np.ndarray, users: np.ndarray
) -> Swaps:
    priced, cell = market.priced(table, users)
    rows, width = np.arange(len(users)), priced.shape[1]
    starts = rows * width
    places = lists + starts[:, None]
    listed = replaceable(priced.take(places), lists, market.rails)
    column = listed.argmin(axis=1)
    weakest, cut = places[rows, column], listed[rows, column]
    priced.ravel()[places] = -np.inf
    strongest = priced.argmax(axis=1) + starts
    with np.errstate(invalid="ignore"):  # Padding against padding gives NaN, which is in no band.
        gap = cut[:, None] - priced
        gap.ravel()[places] = listed - priced.take(strongest)[:, None]
    near = np.flatnonzero(gap < band.take(cell))
    row = near // width
    inside = np.isinf(priced.take(near))
    rival = np.where(inside, strongest[row], weakest[row])
    kept = np.flatnonzero(cell.take(near) != cell.take(rival))
    near, rival, row, inside = near[kept], rival[kept], row[kept], inside[kept]
    mutual = (near == weakest[row]) | (near == strongest[row])
    return Swaps(cell.take(near), cell.take(rival), np.abs(gap.take(near)), 1.0 - 2 * inside, 1 - mutual / 2)


def order_stakes(rails: Rails) -> np.ndarray:
    """Return the exposure gained by moving up into each rank."""
    return -np.diff(position_weights(rails.k + 1))


def order_swaps(market: Market, prices: np.ndarray, score: np.ndarray, cell: np.ndarray) -> Swaps:
    """Pair the neighbours in these ordered lists."""
    top = market.rails.protect_top
    differs = np.zeros(cell.shape, dtype=bool)
    differs[:, top:-1] = (cell[:, top:-1] != cell[:, top + 1 :]) & (score[:, top + 1 :] > -np.inf)
    upper = np.flatnonzero(differs)
    above, below, table = cell.take(upper), cell.take(upper + 1), market.cell_prices(prices)
    gap = np.abs((score.take(upper) + table.take(above)) - (score.take(upper + 1) + table.take(below)))
    stake = order_stakes(market.rails)[upper % market.rails.k]
    return Swaps(
        np.concatenate([below, above]),
        np.concatenate([above, below]),
        np.concatenate([gap, gap]),
        np.concatenate([stake, -stake]),
        np.full(2 * len(gap), 0.5),
    )
