"""Bring together frames in Spark, which may be of any size, and labels on the driver, which are small."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import polars as pl

from geofair_db.database import Database, connect
from geofair_db.engines.dialects import DIALECTS
from geofair_db.engines.disparity import ratings_step
from geofair_db.engines.formulas import Formulas
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.labelling import segment_steps
from geofair_db.engines.weighing import weight_steps
from geofair_db.errors import InputError
from geofair_db.limits import MAX_SEGMENTS
from geofair_db.rank_weights import LOG
from geofair_db.store import copying, labels, policies
from geofair_db.store.sqltext import statements
from geofair_db.text import listed, printable, quoted

SPARK = DIALECTS["spark"]
INTEGERS = ("tinyint", "smallint", "int", "bigint")
MOST_SPELLINGS = 20 * MAX_SEGMENTS


class Job:
    """One frame of lists or candidates, the frames beside it, and a private copy of the labels in `db`."""

    def __init__(self, rows: Any, db: Database, segments: Any, traffic: Any) -> None:
        types = _check_columns(rows, "candidates", "user_id", "item_id")
        if not {"score", "rank"} & types.keys():
            raise InputError("The frame has neither a column score nor a column rank. Add one.")
        self.rows, self.db, self.columns, self.spark = rows, db, types.keys(), rows.sparkSession
        self.per_segment, self.has_traffic = segments is not None, traffic is not None
        self.inputs = Inputs(
            SPARK, *("bigint" if types[name] in INTEGERS else SPARK.text for name in ("item_id", "user_id"))
        )
        self.pairs_rated: pl.DataFrame | None = None
        self._unheld: list[str] = []
        self._frames = {"candidates": rows, "items": self.to_spark(self._items())}
        self._steps = {
            "geofair_items": "select * from {items}",
            "geofair_segments": self.inputs.no_rows("user_id", "segment"),
        }
        if self.per_segment:
            _check_columns(segments, "segments", "user_id", "segment")
            self._frames["segments"] = segments
            self._name_segments()
        # What a user counts for, in rows that have the joins of `segment_of`.
        self.weight = SPARK.number(1.0)
        if traffic is not None:
            _check_columns(traffic, "weights of traffic", "user_id", "weight")
            self._frames["traffic"], self.weight = traffic, "traffic.weight"
            self._steps |= weight_steps(self.inputs, 1, LOG, "{traffic}") | {
                "geofair_top_k": f"select {self.inputs.user('user_id')} as user_id from {{candidates}}",
                "geofair_runs": "select 'lists' as run",
            }

    @classmethod
    @contextmanager
    def opened(
        cls, rows: Any, given: Any, segments: Any, ratings: Any, basis: str | None, traffic: Any
    ) -> Iterator[Self]:
        """Yield a job whose labels are those of a `Database`, or come from a frame of countries."""
        from pyspark.errors import PySparkException

        with connect(":memory:") as db:
            try:
                if isinstance(given, Database):
                    copying.copy_labels(given._store, db._store)
                else:
                    db.load_countries(given.toArrow() if hasattr(given, "toArrow") else given)
                job = cls(rows, db, segments, traffic)
                if basis in (None, "ratings"):
                    job._count_ratings(ratings, given)
                if basis == "ratings" and job.pairs_rated is None:
                    raise InputError(
                        'Basis "ratings" needs training ratings. Pass a frame of them as `ratings`.'
                    )
                yield job
            except PySparkException as error:
                # The queries stop with a message of ours when they meet a row that a load would refuse.
                if "[USER_RAISED_EXCEPTION] geofair: " not in str(error):
                    raise
                fault = str(error).partition("[USER_RAISED_EXCEPTION] geofair: ")[2].partition(" SQLSTATE")[0]
                raise InputError(
                    f"In the frames, {printable(fault[:300])}. Mend or leave out such rows."
                ) from error

    def select(self, last: str, steps: Mapping[str, str] | None = None, **frames: Any) -> Any:
        """Return a query as a frame. In it, {candidates} and the like stand for frames."""
        text = _nested(last, ChainMap(dict(steps or {}), self._steps, Formulas(SPARK)))  # type: ignore[arg-type]
        # Spark names each frame with a view and drops that again, which uncaches what equals the view. A
        # filter that keeps every row makes it another plan, which still reads from the cache.
        read = {name: frame for name, frame in (self._frames | frames).items() if f"{{{name}}}" in text}
        return self.spark.sql(text, **{name: frame.where("true") for name, frame in read.items()})

    def segment_of(self, rows: str) -> tuple[str, str]:
        """Return the segment of some rows' user, which is '' for all, and the joins for it and `weight`."""
        user = self.inputs.user(f"{rows}.user_id")
        joins = f"inner join geofair_weight_by_user as traffic on traffic.user_id = {user}" * self.has_traffic
        if not self.per_segment:
            return "''", joins
        return (
            f"coalesce(segments.segment, '{labels.UNASSIGNED}')",
            f"{joins} left join geofair_segments as segments on segments.user_id = {user}",
        )

    def to_spark(self, frame: pl.DataFrame) -> Any:
        """Return a small frame as one that Spark sends to every executor."""
        return self.spark.createDataFrame(frame.to_arrow()).hint("broadcast")

    def view(
        self,
        name: str,
        segments: list[str],
        where: str,
        parameters: Mapping[str, str | None],
        **counted: pl.DataFrame,
    ) -> pl.DataFrame:
        """Return rows of a view on the driver, with counts from Spark in place of some that it reads."""
        db, views = self.db, statements("views")
        counted["geofair_segments"] = pl.DataFrame(
            {"segment": segments}, {"segment": pl.String}
        ).with_columns(user_id=pl.lit(None, pl.Int64))
        with db._store.reading(), ExitStack() as stack:
            if self.pairs_rated is not None:
                counted["geofair_rated"] = self.pairs_rated
                views["geofair_on_offer"] = views["geofair_holdings"]
                views["geofair_holdings"] = (
                    "select * from geofair_on_offer union all by name select * from geofair_rated"
                )
                # The views ask whether there are ratings, and this row says so without being counted.
                views["ratings"] = (
                    f"select * from {db._store.ns}.ratings union all by name select null as part"
                )
            for step, frame in counted.items():
                views[step] = f"select * from {stack.enter_context(db._store.registered(frame))}"
            return db.frame(
                f"{labels.select_on_tables(db._store, name, **views)} select * from {name} where {where}",
                parameters,
            )

    def _name_segments(self) -> None:
        """Find the segments' names once, since every query needs them."""
        known = self.db.frame(
            "select segment from geofair_own_targets union select segment from geofair_catalogue"
        )
        self._steps |= segment_steps(
            self.inputs, "{segments}", SPARK.rows({"segment": SPARK.text}, known.rows())
        )
        names = collect(self.select(f"select * from geofair_segment_names limit {MOST_SPELLINGS + 1}"))
        if (
            names.height > MOST_SPELLINGS
            or len(set(names["name"]) - {None, labels.UNASSIGNED}) > MAX_SEGMENTS
        ):
            raise InputError(f"There are over {MAX_SEGMENTS:,} segments, the limit. Merge the small ones.")
        self._steps["geofair_segment_names"] = "select * from {names}"
        self._frames["names"] = self.to_spark(names)
        self._unheld = names.filter(uses=0)["name"].to_list()

    def check_segments(self, schemes: Sequence[str], basis: str | None) -> None:
        """Refuse a target for a segment that no user has, since it would bind nobody."""
        aimed = self.db.frame(
            "select segment from geofair_own_targets "
            f"where {policies.among(schemes) if schemes else 'true'} and basis = coalesce(?, basis)",
            [basis],
        )
        if empty := sorted(set(aimed["segment"]).intersection(self._unheld) - {None, labels.UNASSIGNED}):
            raise InputError(f"The targets name segments that no user has: {listed(empty)}. Correct them.")

    def _items(self) -> pl.DataFrame:
        items = self.db.frame(
            "select item_id::varchar as item_id, profile_id, in_catalogue from geofair_items"
        )
        if self.inputs.item_type == SPARK.text:
            return items
        number = pl.col("item_id").cast(pl.Int64, strict=False)
        return items.filter(number.cast(pl.String) == pl.col("item_id")).with_columns(number)

    def _count_ratings(self, ratings: Any, given: Any) -> None:
        wanted = (
            "select pooled, segment, basis, profile_id, amount from {} "
            f"where basis = 'ratings' and pooled = {not self.per_segment}"
        )
        if ratings is not None:
            _check_columns(ratings, "ratings", "user_id", "item_id")
            steps = {
                "geofair_ratings": ratings_step(self.inputs, "{ratings}"),
                "geofair_segment_items": self.inputs.no_rows("segment", "item_id"),
            }
            counts = collect(self.select(wanted.format("geofair_holdings"), steps, ratings=ratings))
        elif isinstance(given, Database):
            with given._store.reading():
                counts = given.frame(wanted.format(f"{given._store.ns}.geofair_holdings"))
                if self.per_segment and not given._store.rows(
                    f"from {given._store.ns}.geofair_segments limit 1"
                ):
                    return
        else:
            return
        self.pairs_rated = counts if counts.height else None


def _nested(select: str, steps: Mapping[str, str]) -> str:
    """Write the steps as subqueries. Under a WITH, Spark ignores the cache of a frame that has one too.

    >>> _nested("select * from geofair_b", {"geofair_a": "select 1", "geofair_b": "from geofair_a as a"})
    'select * from (from (select 1) as a) as geofair_b'
    """

    def subquery(found: re.Match[str]) -> str:
        word, name, alias = found.groups()
        return f"{word} ({_nested(steps[name], steps)}){alias or f' as {name}'}"

    return re.sub(r"\b(from|join) (geofair_\w+)( as\b)?", subquery, select)


def collect(frame: Any) -> pl.DataFrame:
    """Bring a small frame to the driver. Nothing gets there in any other way."""
    return pl.DataFrame(frame.toArrow())


def cached(frame: Any) -> bool:
    """Ask Spark to keep a frame, and say whether it will. Some services refuse."""
    from pyspark.errors import PySparkException

    try:
        frame.persist()
    except PySparkException:
        return False
    return True


def _check_columns(frame: Any, what: str, *needed: str) -> dict[str, str]:
    """Return the types of a frame's columns. It must have these, and ids that are exact."""
    if not hasattr(frame, "sparkSession"):
        raise InputError(f"The {what} must be a Spark DataFrame, not a {type(frame).__name__}.")
    types = {name.lower(): kind for name, kind in frame.dtypes}
    for name in needed:
        if name not in types:
            raise InputError(f"The {what} have no column {name}, only {listed(list(types))}. Rename one.")
        if name.endswith("_id") and types[name] not in (*INTEGERS, SPARK.text):
            raise InputError(
                f"Column {name} of the {what} is of type {quoted(types[name])}. Cast it to bigint or string."
            )
    return types
