"""What the study needs to know of a data set, and where it finds the files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from geofair_db.database import Database
from geofair_db.errors import InputError
from geofair_db.ingest import Source
from geofair_db.study.downloads import Download, fetch
from geofair_db.study.load_options import hints, with_study_flags
from geofair_db.text import quoted


def _as_given(ratings: Path, countries: Path) -> tuple[Source, Source]:
    return ratings, countries


@dataclass(frozen=True)
class Dataset:
    """Two files, how to turn them into sources, and the options with which to load those."""

    name: str
    title: str
    ratings: Path
    countries: Path
    note: str = ""
    prepare: Callable[[Path, Path], tuple[Source, Source]] = _as_given
    ratings_options: Mapping[str, Any] = field(default_factory=dict)
    countries_options: Mapping[str, Any] = field(default_factory=dict)
    groups: Path | None = None
    groups_options: Mapping[str, Any] = field(default_factory=dict)

    def load(self, db: Database, coproductions: Any) -> list[str]:
        """Load the data set, with its rated items as the catalogue. Return what each load said."""
        ratings, countries = self.prepare(self.ratings, self.countries)
        with hints("ratings"):
            said = [with_study_flags(db.load_ratings(ratings, **self.ratings_options), "ratings")]
        with hints("countries"):
            labelled = db.load_countries(countries, coproductions=coproductions, **self.countries_options)
            # The two loads have settled whether these ids match.
            listed = db.load_catalogue(db.frame("select distinct item_id from ratings"), allow_mismatch=True)
            said += [with_study_flags(labelled, "countries"), str(listed)]
        if self.groups:
            with hints("groups"):
                said.append(with_study_flags(db.load_groups(self.groups, **self.groups_options), "groups"))
        return said


@dataclass(frozen=True)
class DataFolder:
    """The folder of data files. Only our own download folder is ever added to."""

    folder: Path
    may_download: bool
    say: Callable[[str], None]

    def find(self, names: Sequence[str]) -> Path | None:
        """Return the first of these paths that is a file."""
        paths = (self.folder / name for name in names)
        return next((path for path in paths if path.is_file()), None)

    def get(self, download: Download, *other_names: str) -> Path:
        """Return a published file, or a copy under another usual name."""
        names = [download.path, *other_names]
        if found := self.find(names):
            return found
        if not self.may_download:
            raise InputError(
                f"The folder {quoted(self.folder)} has none of {', '.join(names)}. "
                f"Add one from {download.url}, or leave out --data to download it."
            )
        self.say(f"Downloading {download.url}")
        return fetch(download, self.folder)


def read_columns(path: Path, *layouts: Mapping[str, str]) -> pl.DataFrame:
    """Read a published CSV file as text. The first layout that fits picks and renames its columns."""
    try:
        table = pl.read_csv(path.read_bytes(), infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {quoted(path)} as the published CSV file: {quoted(error)}.") from error
    for layout in layouts:
        if layout.keys() <= set(table.columns):
            return table.select(*layout).rename(dict(layout))
    raise InputError(f"{quoted(path)} lacks the columns {' and '.join(layouts[0])} of the published file.")
