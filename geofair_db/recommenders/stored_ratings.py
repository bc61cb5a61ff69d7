"""Read the training ratings and the labels as the arrays that the models take."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.recommenders.selection import Availability
from geofair_db.recommenders.training import Training
from geofair_db.store import derived
from geofair_db.store.labels import UNASSIGNED, UNKNOWN
from geofair_db.store.store import Store


@dataclass(frozen=True)
class TrainingSet:
    """The training ratings, with users and items numbered in the order of their ids."""

    training: Training
    user_ids: pl.Series
    item_ids: pl.Series
    # The items of each country, and of each group that the user has defined item by item.
    pools: list[np.ndarray]
    # Models learn from the items that a loaded catalogue leaves out, and do not recommend them.
    availability: Availability | None
    all_users: int
    untrained_items: int


def numbered(pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """Return distinct pairs with the columns user and item, sorted by them, and the ids of those numbers."""
    user_ids, item_ids = (pairs[column].unique().sort() for column in ("user_id", "item_id"))
    pairs = pairs.with_columns(user=_number("user_id", user_ids), item=_number("item_id", item_ids))
    return pairs.sort(pl.col("user").cast(pl.Int64) * len(item_ids) + pl.col("item")), user_ids, item_ids


def read_training(store: Store) -> TrainingSet:
    """Return what a model is trained on. It does not depend on the order of the stored rows."""
    ns = store.ns
    pairs = store.frame(
        f"""
        select user_id, item_id, case when not is_implicit then rating end as rating
        from {ns}.ratings where part = 'train' and is_latest
        """
    )
    if pairs.is_empty():
        raise InputError("There are no training ratings. Load some with load-ratings.")
    pairs, user_ids, item_ids = numbered(pairs)
    trained = pl.col("item_id").is_in(item_ids.implode())
    members = store.frame(
        f"""
        select scheme, group_name, item_id from {ns}.item_groups
        where group_name <> '{UNKNOWN}'
            and (scheme = 'country' or scheme in (select scheme from {ns}.geofair_item_labels))
        """
    )
    pools = (
        members.filter(trained)
        .with_columns(item=_number("item_id", item_ids))
        .group_by("scheme", "group_name")
        .agg(pl.col("item").sort())
    )
    catalogue = store.frame(f"select item_id from {ns}.geofair_items where in_catalogue")
    return TrainingSet(
        training=Training(*(pairs[column].to_numpy() for column in ("user", "item", "rating"))),
        user_ids=user_ids,
        item_ids=item_ids,
        pools=[pool.to_numpy().astype(np.intp) for pool in pools["item"]],
        availability=_read_availability(store, user_ids, item_ids),
        all_users=store.value(f"select count(distinct user_id) from {ns}.ratings"),
        untrained_items=catalogue.filter(~trained).height,
    )


def _read_availability(store: Store, user_ids: pl.Series, item_ids: pl.Series) -> Availability | None:
    """Return the loaded catalogue, by segment if it names any, or None if every item is available."""
    ns = store.ns
    rows, in_segments = store.rows(f"select count(*), count(segment) from {ns}.geofair_catalogue")[0]
    if not rows:
        return None
    users = store.frame(f"select user_id, segment from {ns}.geofair_segments where ?", [in_segments > 0])
    if len(users):
        offered = derived.items_on_offer(store)
    else:
        offered = store.frame(f"select '{UNASSIGNED}' as segment, item_id from {ns}.geofair_catalogue")
    segments = offered["segment"].unique()
    offered = offered.select(_number("segment", segments), _number("item_id", item_ids)).drop_nulls()
    items = np.zeros((len(segments), len(item_ids)), dtype=bool)
    items[offered["segment"].to_numpy(), offered["item_id"].to_numpy()] = True
    users = user_ids.to_frame().join(users, on="user_id", how="left", maintain_order="left")
    segment = users.select(pl.col("segment").fill_null(UNASSIGNED)).select(_number("segment", segments))
    return None if items.all() else Availability(items, segment.to_series().to_numpy())


def _number(column: str, ids: pl.Series) -> pl.Expr:
    numbers = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
    return pl.col(column).replace_strict(ids, numbers, default=None, return_dtype=pl.Int32)
