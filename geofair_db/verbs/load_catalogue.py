"""Load the items on offer."""

from dataclasses import dataclass
from typing import Unpack

from geofair_db.ingest import Column, ReadOptions, Role, Source, item_role, open_source
from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.labels import relabelling, segments
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import history
from geofair_db.store.store import Store
from geofair_db.text import counted, listed


@dataclass(frozen=True)
class LoadedCatalogue(Result):
    """How many items there are, have a country and are on offer everywhere, and the segments named."""

    items: int
    labelled: int
    everywhere: int
    segments: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        where = "All are on offer in every segment."
        if self.segments:
            others = "those" if self.everywhere else "the whole catalogue"
            where = (
                f"It names {counted(len(self.segments), 'segment')}: {listed(self.segments)}. On offer "
                f"everywhere: {counted(self.everywhere, 'item')}. Any other segment has {others}."
            )
        loaded = (
            f"Loaded a catalogue of {counted(self.items, 'item')}, {self.labelled:,} "
            f'({self.labelled / self.items:.1%}) with a country. The basis "items" now rests on it.'
        )
        return "\n".join([loaded, where, *self.notes])


def load_catalogue(
    store: Store,
    source: Source | None = None,
    *,
    item: Column | None = None,
    segment: Column | None = None,
    allow_empty_segments: bool = False,
    allow_mismatch: bool = False,
    drop_targets: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedCatalogue:
    """Load the items on offer, from which the basis "items" takes its shares.

    The columns are item_id and optionally segment.
    A row with no segment is on offer everywhere.
    """
    roles = [
        item_role(item, fallback=["id"]),
        Role("segment", segments.SEGMENT_NAMES, segment, required=False, complete=False, fallback=["region"]),
    ]
    with loading(store, source) as readable:
        relabelling.make_room(store, "geofair_catalogue", "a catalogue", replace=replace)
        # Even the first catalogue replaces one, since the country table has served until now.
        history.record(store)
        with open_source(store, readable, roles, **reading) as table:
            rows, notes = segments.with_segments(table.frame())
        rows = rows.unique().sort("segment", "item_id")
        if "segment" not in table and rows.height < table.rows:
            repeats = counted(table.rows - rows.height, "row")
            notes += (f"Passed over {repeats} with a repeated item. If by segment, name it with --segment.",)
        store.insert("geofair_catalogue", rows)
        notes += segments.check_catalogue(store, allow_empty_segments=allow_empty_segments)
        notes += relabelling.finish(
            store, id_counts.CATALOGUE, drop_targets=drop_targets, allow_mismatch=allow_mismatch
        )
        labelled = store.value(
            f"""
            select count(*) from {store.ns}.geofair_item_countries
            semi join {store.ns}.geofair_catalogue using (item_id) where "position" = 1
            """
        )
        return LoadedCatalogue(
            items=rows["item_id"].n_unique(),
            labelled=labelled,
            everywhere=rows["segment"].null_count(),
            segments=tuple(rows["segment"].drop_nulls().unique().sort()),
            notes=(table.read, *notes),
        )
