"""Bring together frames in Spark, which may be of any size, and labels on the driver, which are small."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import polars as pl

from geofair_db.database import Database, scratch_database
from geofair_db.engines.spark.frames import (
    INTEGERS,
    SPARK,
    check_columns,
    collect,
    nested,
    refusals,
    template_select,
    template_steps,
)
from geofair_db.errors import InputError
from geofair_db.forks import refuse_forked_worker
from geofair_db.limits import MAX_SEGMENTS
from geofair_db.policies import policy_options
from geofair_db.store import copying, labels
from geofair_db.text import listed
from geofair_db.warehouse.specs import IdTypes

# Names that differ only in case or spacing are one segment. This bounds what is collected to count them.
MOST_SPELLINGS = 20 * MAX_SEGMENTS


class SparkJob:
    """One frame of lists or candidates, the frames beside it, and a private copy of the labels in `db`."""

    def __init__(self, rows: Any, db: Database, segments: Any, traffic: Any) -> None:
        types = check_columns(rows, "candidates", "user_id", "item_id")
        if not {"score", "rank"} & types.keys():
            raise InputError("The frame has neither a column score nor a column rank. Add one.")
        self.db = db
        self.columns = types.keys()
        self.spark = rows.sparkSession
        self.per_segment = segments is not None
        self.has_traffic = traffic is not None
        self.ids = IdTypes(
            item="bigint" if types["item_id"] in INTEGERS else SPARK.text,
            user="bigint" if types["user_id"] in INTEGERS else SPARK.text,
        )
        self._empty_segments: list[str] = []
        self._frames = {"candidates": rows, "items": self.to_spark(self._items())}
        self._steps = {
            "geofair_items": "select * from {items}",
            "geofair_segments": template_select("no_rows", self.ids, ["user_id", "segment"]),
        }
        if self.per_segment:
            check_columns(segments, "segments", "user_id", "segment")
            self._frames["segments"] = segments
            self._name_segments()
        # What a user counts for, in rows that have the joins of `segment_of`.
        self.weight = SPARK.number(1.0)
        if traffic is not None:
            check_columns(traffic, "weights of traffic", "user_id", "weight")
            self._frames["traffic"] = traffic
            self.weight = "traffic.weight"
            self._steps |= template_steps("traffic_steps", self.ids, "{traffic}") | {
                "geofair_top_k": f"select cast(user_id as {self.ids.user}) as user_id from {{candidates}}",
                "geofair_runs": "select 'lists' as run",
            }

    @classmethod
    @contextmanager
    def opened(cls, rows: Any, given: Any, segments: Any, traffic: Any) -> Iterator[Self]:
        """Yield a job whose labels are those of a `Database`, or come from a frame of countries."""
        refuse_forked_worker()
        with scratch_database() as db, refusals():
            if isinstance(given, Database):
                copying.copy_labels(given._store, db._store)
            else:
                db.load_countries(given.toArrow() if hasattr(given, "toArrow") else given)
            yield cls(rows, db, segments, traffic)

    def select(self, last: str, steps: Mapping[str, str] | None = None, **frames: Any) -> Any:
        """Return a query as a frame. In it, {candidates} and the like stand for frames."""
        text = nested(last, {**self._steps, **(steps or {})})
        # Spark names each frame with a view and drops that again, which uncaches what equals the view. A
        # filter that keeps every row makes it another plan, which still reads from the cache.
        read = {name: frame for name, frame in (self._frames | frames).items() if f"{{{name}}}" in text}
        return self.spark.sql(text, **{name: frame.where("true") for name, frame in read.items()})

    def segment_of(self, rows: str) -> tuple[str, str]:
        """Return SQL for the segment of the user in `rows`, and the joins that it and `weight` need.

        Without segments, everyone's is ''.
        """
        user = f"cast({rows}.user_id as {self.ids.user})"
        joins = ""
        if self.has_traffic:
            joins = f"inner join geofair_weight_by_user as traffic on traffic.user_id = {user}"
        if not self.per_segment:
            return "''", joins
        return (
            f"coalesce(segments.segment, '{labels.UNASSIGNED}')",
            f"{joins} left join geofair_segments as segments on segments.user_id = {user}",
        )

    def to_spark(self, frame: pl.DataFrame) -> Any:
        """Return a small frame as one that Spark sends to every executor."""
        return self.spark.createDataFrame(frame.to_arrow()).hint("broadcast")

    def _name_segments(self) -> None:
        """Find the segments' names once, since every query needs them."""
        known = self.db.frame(
            "select segment from geofair_own_targets union select segment from geofair_catalogue"
        )
        self._steps |= template_steps(
            "segment_steps", self.ids, "{segments}", SPARK.rows({"segment": SPARK.text}, known.rows())
        )
        names = collect(self.select(f"select * from geofair_segment_names limit {MOST_SPELLINGS + 1}"))
        distinct = set(names["name"]) - {None, labels.UNASSIGNED}
        if names.height > MOST_SPELLINGS or len(distinct) > MAX_SEGMENTS:
            raise InputError(f"There are over {MAX_SEGMENTS:,} segments, the limit. Merge the small ones.")
        self._steps["geofair_segment_names"] = "select * from {names}"
        self._frames["names"] = self.to_spark(names)
        self._empty_segments = names.filter(uses=0)["name"].to_list()

    def check_segments(self, schemes: Sequence[str], basis: str | None) -> None:
        """Refuse a target for a segment that no user has, since it would bind nobody."""
        targets = self.db.frame(
            "select segment from geofair_own_targets "
            f"where {policy_options.among(schemes) if schemes else 'true'} and basis = coalesce(?, basis)",
            [basis],
        )
        empty = sorted(set(targets["segment"]).intersection(self._empty_segments) - {None, labels.UNASSIGNED})
        if empty:
            raise InputError(f"The targets name segments that no user has: {listed(empty)}. Correct them.")

    def _items(self) -> pl.DataFrame:
        """Return the labelled items, with ids of the frame's type. Those that it cannot hold are left out."""
        items = self.db.frame(
            "select item_id::varchar as item_id, profile_id, in_catalogue from geofair_items"
        )
        if self.ids.item == SPARK.text:
            return items
        number = pl.col("item_id").cast(pl.Int64, strict=False)
        return items.filter(number.cast(pl.String) == pl.col("item_id")).with_columns(number)
