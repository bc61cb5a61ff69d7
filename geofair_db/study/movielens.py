"""MovieLens-1M, with the film countries that the paper's authors published with a later paper."""

import zipfile
from pathlib import Path

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Source
from geofair_db.study.datasets import DataFolder, Dataset, read_columns
from geofair_db.study.downloads import Download
from geofair_db.text import printable, quoted

RATINGS = Download(
    "https://files.grouplens.org/datasets/movielens/ml-1m.zip",
    "md5",
    "c4d9eecfca2ab87c1945afe126590906",
    "ml-1m.zip",
)
COUNTRIES = Download(
    "https://raw.githubusercontent.com/davidcontrerasaguilar/CONFIGRE/"
    "c3337363bf6f68f30c70af6062edf5a23bd5709a/Movies/items.csv",
    "sha256",
    "edda82115af44c19366583741b229fd7993db846b241a50b33ecce1d7806ab42",
    "ml-1m/authors_items_as_published.csv",
)
SEVEN_SAMURAI = "2019"
NOTE = (
    "Ratings by GroupLens (Harper and Konstan, 2015), for research use and not to be redistributed. "
    "Countries from the CONFIGRE repository (Gómez, Contreras, Salamó and Boratto, 2024), whose rows we "
    "realign with their films."
)


def dataset(data_folder: DataFolder) -> Dataset:
    """Return the data set, downloading what the folder lacks."""
    ratings = data_folder.get(RATINGS, "ml-1m/ratings.dat", "ml-1m/ratings.parquet")
    countries = data_folder.get(COUNTRIES, "ml-1m/items.csv", "ml-1m/item_countries.csv")
    return Dataset("movielens-1m", "MovieLens-1M", ratings, countries, NOTE, _prepare)


def read_countries(path: Path) -> pl.DataFrame:
    """Return item_id and country, from the published file or from a repaired copy.

    As published, the ids are in numeric order while the countries follow the ids' order as text
    (1, 10, 100, ...), which makes Seven Samurai American. That film tells the two kinds of file apart.
    """
    labels = read_columns(
        path, {"movie_id": "item_id", "country": "country"}, {"item_id": "item_id", "country": "country"}
    )
    realigned = labels.with_columns(pl.col("item_id").sort())
    for attempt in (labels, realigned):
        if attempt.filter(item_id=SEVEN_SAMURAI)["country"].to_list() == ["Japan"]:
            return attempt
    raise InputError(
        f"In {quoted(path)}, Seven Samurai (film {SEVEN_SAMURAI}) is not from Japan, with or without the "
        "repair that the published file needs. Use that file, or give yours with --ratings and --countries."
    )


def _prepare(ratings: Path, countries: Path) -> tuple[Source, Source]:
    source = _unzipped(ratings) if ratings.suffix == ".zip" else ratings
    return source, read_countries(countries)


def _unzipped(path: Path) -> pl.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            lines = archive.read("ml-1m/ratings.dat").replace(b"::", b",")
        columns = dict.fromkeys(["user_id", "item_id", "rating", "timestamp"], pl.Int64)
        return pl.read_csv(lines, has_header=False, schema=columns)
    except (zipfile.BadZipFile, KeyError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{quoted(path)} is not the MovieLens-1M archive: {printable(error)}. Delete it and get it again."
        ) from error
