"""Load the countries of items."""

from dataclasses import dataclass
from typing import Literal, Unpack

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source, item_role, open_source
from geofair_db.ingest.countries import gazetteer
from geofair_db.ingest.countries.aliases import Aliases, recogniser_with
from geofair_db.ingest.countries.column import country_role, describe, read_column
from geofair_db.ingest.ids import id_counts
from geofair_db.ingest.labels import relabelling
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

# Names that are not recognised may leave this share of the items without a country.
MAX_LOST_PERCENT = 1
NAMES_SHOWN = 10


@dataclass(frozen=True)
class LoadedCountries(Result):
    """What was read. `unrecognised` has the rows of the table unrecognised_countries."""

    items: int
    labelled: int
    countries: int
    coproduced: int
    coproductions: str
    unrecognised: pl.DataFrame
    notes: tuple[str, ...]

    @property
    def unrecognised_note(self) -> str:
        """A sentence on the names that were not recognised, or "" if all were."""
        return f"Not recognised: {_names(self.unrecognised)}." if self.unrecognised.height else ""

    def __str__(self) -> str:
        rule = "is split between them" if self.coproductions == "split" else "counts for the first"
        lines = [
            f"Loaded {counted(self.items, 'item')}: {self.labelled:,} "
            f"({self.labelled / self.items:.1%}) with a country, from {self.countries:,} "
            f"{'country' if self.countries == 1 else 'countries'}.",
            f"An item with several countries {rule} (--coproductions {self.coproductions}): "
            f"{counted(self.coproduced, 'item')}.",
        ]
        if self.unrecognised.height:
            lines.append(f"Not recognised, and kept in unrecognised_countries: {_names(self.unrecognised)}.")
        return "\n".join([*lines, *self.notes])


def load_countries(
    store: Store,
    source: Source | None = None,
    *,
    item: Column | None = None,
    country: Column | None = None,
    coproductions: Literal["split", "first"] = "split",
    aliases: Aliases | None = None,
    allow_unrecognised: bool = False,
    allow_mismatch: bool = False,
    drop_targets: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedCountries:
    """Load each item's countries, as codes or names.

    A cell may hold several countries, or an item may have a row for each.
    `aliases` is a mapping, or a source with the columns name and country. If names that are not recognised
    leave over 1% of the items without a country, the load is refused unless `allow_unrecognised` is set.
    """
    if coproductions not in ("split", "first"):
        raise InputError(
            f'--coproductions must be "split" or "first", not {quoted(coproductions)}. '
            "To count co-productions whole, use load-groups."
        )
    roles = [item_role(item, fallback=["id"]), country_role(country)]
    with loading(store, source) as readable:
        relabelling.make_room(store, "geofair_item_countries", "countries", replace=replace)
        recogniser = recogniser_with(store, aliases)
        with open_source(store, readable, roles, **reading) as table:
            column = read_column(table.frame(), recogniser)
        pairs = relabelling.numbered(column.rows, "country")
        labelled = int((pairs["position"] == 1).sum())
        unlabelled = pairs.filter(pl.col("country").is_null())
        items = labelled + unlabelled.height
        unknown_names = column.rows.filter(pl.col("country").is_null(), pl.col("name").is_not_null())
        unrecognised = _count_by_name(unknown_names)

        where = f"column {quoted(table.headers['country'])} of {quoted(table.label)}"
        if labelled == 0:
            examples = f" It has {_names(unrecognised)}." if unrecognised.height else ""
            raise InputError(
                f"No item has a country in {where}.{examples} Name the right column with --country, "
                "or explain its names with --aliases."
            )
        lost = unlabelled.join(unknown_names, on="item_id", how="semi").height
        if 100 * lost > MAX_LOST_PERCENT * items and not allow_unrecognised:
            raise InputError(
                f"Names in {where} that are not recognised leave {lost:,} of {counted(items, 'item')} "
                f"({lost / items:.1%}) without a country, which is over {MAX_LOST_PERCENT}%: "
                f"{_names(unrecognised)}. Explain them with --aliases FILE (columns: name, country), "
                "or pass --allow-unrecognised."
            )

        _write(store, pairs, unrecognised, coproductions)
        notes = relabelling.finish(
            store, id_counts.COUNTRIES, drop_targets=drop_targets, allow_mismatch=allow_mismatch
        )
        return LoadedCountries(
            items=items,
            labelled=labelled,
            countries=pairs["country"].drop_nulls().n_unique(),
            coproduced=int((pairs["position"] == 2).sum()),
            coproductions=coproductions,
            unrecognised=unrecognised,
            notes=(table.read, *column.notes, *notes),
        )


def _write(store: Store, pairs: pl.DataFrame, unrecognised: pl.DataFrame, coproductions: str) -> None:
    store.execute(f"delete from {store.ns}.geofair_countries; delete from {store.ns}.unrecognised_countries")
    store.execute(f"update {store.ns}.geofair_settings set coproductions = ?", [coproductions])
    store.insert("geofair_countries", pl.DataFrame(gazetteer.countries()).drop("alpha_3", "numeric"))
    store.insert("geofair_item_countries", pairs)
    store.insert("unrecognised_countries", unrecognised)


def _count_by_name(unknown_names: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of unrecognised_countries, with the name that most items have first."""
    item = pl.col("item_id")
    counts = unknown_names.group_by("name").agg(
        items=item.n_unique(), example_item=item.min().cast(pl.String)
    )
    return counts.sort("items", "name", descending=[True, False])


def _names(unrecognised: pl.DataFrame) -> str:
    rows = unrecognised.head(NAMES_SHOWN).iter_rows()
    shown = ", ".join(f"{describe(name)} on {counted(items, 'item')}" for name, items, _ in rows)
    more = unrecognised.height - NAMES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
