"""Read the training ratings and the labels as the arrays that the models take."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.recommenders.selection import Availability
from geofair_db.recommenders.training import Training
from geofair_db.store import derived
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.unlabelled import UNKNOWN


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
    # With the users who have only test ratings.
    all_users: int
    # The catalogue's items that have no training rating.
    untrained_items: int


def numbered(pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """Return distinct pairs with the columns user and item, sorted by them, and the ids of those numbers."""
    user_ids = pairs["user_id"].unique().sort()
    item_ids = pairs["item_id"].unique().sort()
    pairs = pairs.with_columns(user=_number("user_id", user_ids), item=_number("item_id", item_ids))
    by_user_then_item = pl.col("user").cast(pl.Int64) * len(item_ids) + pl.col("item")
    return pairs.sort(by_user_then_item), user_ids, item_ids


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
    [(rows, rows_with_segment)] = store.rows(f"select count(*), count(segment) from {ns}.geofair_catalogue")
    if not rows:
        return None
    # Users' segments matter only if the catalogue differs by segment.
    users = store.frame(
        f"select user_id, segment from {ns}.geofair_segments where ?", [rows_with_segment > 0]
    )
    if users.is_empty():
        available = store.frame(f"select '{UNASSIGNED}' as segment, item_id from {ns}.geofair_catalogue")
    else:
        available = derived.items_on_offer(store)
    segments = available["segment"].unique()
    available = available.select(_number("segment", segments), _number("item_id", item_ids)).drop_nulls()
    items = np.zeros((len(segments), len(item_ids)), dtype=bool)
    items[available["segment"].to_numpy(), available["item_id"].to_numpy()] = True
    if items.all():
        return None

    users = user_ids.to_frame().join(users, on="user_id", how="left", maintain_order="left")
    users = users.with_columns(pl.col("segment").fill_null(UNASSIGNED))
    return Availability(items, users.select(_number("segment", segments)).to_series().to_numpy())


def _number(column: str, ids: pl.Series) -> pl.Expr:
    """Replace each value of a column by its position among `ids`, or by null if it is not there."""
    numbers = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
    return pl.col(column).replace_strict(ids, numbers, default=None, return_dtype=pl.Int32)
