"""Load ratings or other interactions."""

from contextlib import closing
from dataclasses import dataclass
from typing import Literal, Unpack

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source, SourceTable, open_source
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.columns.times import REST
from geofair_db.ingest.columns.usual_roles import rating_roles
from geofair_db.ingest.ids import matching
from geofair_db.ingest.ordering import by_user
from geofair_db.ingest.ratings import (
    check_rating_options,
    is_latest,
    parts_of,
    refuse_leaks,
    with_times_apart,
)
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import history, lists, split
from geofair_db.store.store import Store
from geofair_db.text import counted


@dataclass(frozen=True)
class LoadedRatings(Result):
    """The rows loaded, of which `repeats` do not count and `implicit` carry no opinion.

    `users` and `items` are those of all stored ratings, which after a load of one part includes the other.
    """

    read: str
    rows: int
    users: int
    items: int
    repeats: int
    implicit: int
    test_rows: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.read}\nLoaded {counted(self.rows, 'rating')}. "
            f"The ratings now cover {counted(self.users, 'user')} and {counted(self.items, 'item')}."
        ]
        counts = {
            "In the test part": self.test_rows,
            "Earlier ratings of the same user and item, stored but not counted": self.repeats,
            "Interactions without an opinion": self.implicit,
        }
        lines += [f"{what}: {count:,}." for what, count in counts.items() if count]
        return "\n  ".join([*lines, *self.notes])


def load_ratings(
    store: Store,
    source: Source | None = None,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    timestamp: Column | None = None,
    part: Literal["train", "test"] | None = None,
    part_column: Column | None = None,
    implicit_value: float | None = None,
    min_relevant_rating: float | None = None,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedRatings:
    """Load ratings or other interactions.

    With `part`, only that side of the split is written, and only it is replaced. Of a user's ratings of one
    item the latest counts: the one with the greatest timestamp, or else the last in the source.
    """
    if part not in (None, "train", "test") or (part and part_column is not None):
        raise InputError("Pass --part train, --part test or --part-column, and only one of them.")
    check_rating_options(implicit_value, min_relevant_rating)
    needs_ratings = implicit_value is not None or (min_relevant_rating is not None and part != "train")
    columns = {
        "user": user,
        "item": item,
        "rating": rating,
        "timestamp": timestamp,
        "part_column": part_column,
    }
    roles = rating_roles(columns, rated=needs_ratings)
    with loading(store, source, bounded=True) as readable:
        # The rows that this load replaces, and afterwards those that it wrote.
        own_rows = f"{store.ns}.ratings where part = '{part}'" if part else f"{store.ns}.ratings"
        present = store.value(f"select count(*) from {own_rows}")
        if present and not replace:
            raise InputError(
                f"The database has {counted(present, f'{part} rating' if part else 'rating')} already. Pass "
                "--replace, or --part test to add the test side of a split."
            )
        with open_source(store, readable, roles, layout=layouts.ratings_layout, **reading) as table:
            history.record(store)
            store.execute(f"delete from {own_rows}")
            _insert(store, table, part, implicit_value)
        refuse_leaks(store, f"{store.ns}.ratings")
        if min_relevant_rating is not None:
            store.execute(
                f"update {store.ns}.geofair_settings set min_relevant_rating = ?", [min_relevant_rating]
            )
        split.refresh(store, {"by": "loaded", "source": table.label}, same_training=part == "test")
        match = matching.check_ratings(store, allow_mismatch=allow_mismatch)
        repeats, implicit, test_rows = store.rows(
            f"select count_if(not is_latest), count_if(is_implicit), count_if(part = 'test') from {own_rows}"
        )[0]
        return LoadedRatings(
            read=table.read,
            rows=table.rows,
            users=match.users,
            items=match.items,
            repeats=repeats,
            implicit=implicit,
            test_rows=test_rows,
            notes=match.notes + split.outdated_notes(len(split.outdated(store))) + _relevance_notes(store),
        )


def _insert(store: Store, table: SourceTable, part: str | None, implicit_value: float | None) -> None:
    is_implicit = "rating is null" if "rating" in table else "true"
    if implicit_value is not None:
        is_implicit += f" or rating = cast('{float(implicit_value)!r}' as double)"
    computed_columns = [f"{is_implicit} as is_implicit"]
    if "part" not in table:
        computed_columns.append(f"'{part or 'train'}' as part")
    writer = lists.Writer(store, "ratings", *computed_columns)
    with closing(by_user(table, "rows")) as blocks:
        for block in blocks:
            rows = with_times_apart(block.rows) if REST in table else block.rows
            rows = rows.with_columns(is_latest=is_latest(rows) if block.may_repeat else True)
            if "part" in table:
                rows = rows.with_columns(parts_of(rows["part"], table.headers["part"], part))
            writer.add(rows)
    writer.write()


def _relevance_notes(store: Store) -> tuple[str, ...]:
    least = store.value(f"select min_relevant_rating from {store.ns}.geofair_settings")
    if least is None:
        return ()
    return (f"A test rating is relevant from {least:g} (--min-relevant-rating).",)
