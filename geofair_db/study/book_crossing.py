"""Book-Crossing, from the user's own copy, with authors' countries standing in for the paper's labels."""

from pathlib import Path

import polars as pl

from geofair_db.database import connect
from geofair_db.errors import InputError
from geofair_db.ingest import Source
from geofair_db.study.datasets import DataFolder, Dataset, read_columns
from geofair_db.study.downloads import Download
from geofair_db.text import quoted

MIN_USER_RATINGS = 5
# The original has a few short ISBNs too. More than this share of the kept ratings points to damage.
MOST_DAMAGED = 0.05
RATINGS_NAMES = [
    f"book-crossing/{name}" for name in ("BX-Book-Ratings.csv", "Ratings.csv", "ratings.parquet")
]
NOTE = (
    "Ratings by Ziegler et al. (WWW 2005). The author's country, from Wikidata by way of Daniil's "
    "BiasInRecommendation repository, is a stand-in for the paper's labels. We keep the books whose author "
    f"has a country, then the users with at least {MIN_USER_RATINGS} ratings of those books. A rating of 0 "
    "is implicit: it counts as an interaction, and mean ratings, BiasedMF and SVD++ leave it out."
)


def read_countries(path: Path) -> pl.DataFrame:
    """Return item_id and author_country, from the published file or from what we keep of it."""
    return read_columns(
        path,
        {"ISBN": "item_id", "country": "author_country"},
        {"item_id": "item_id", "author_country": "author_country"},
    )


COUNTRIES = Download(
    "https://raw.githubusercontent.com/SavvinaDaniil/BiasInRecommendation/"
    "4c5f2b2556eba61c2035382352a43bcbfc0fd4f3/data/files_with_properties/fairbook_books.csv",
    "sha256",
    "84d4379562f85f451eadf15f25aed8d67a9c41c67555e6c466a2f2d34c863319",
    "book-crossing/books_author_country.csv",
    # The other columns hold personal details of authors.
    trim=lambda path: read_countries(path).write_csv(path),
)


def dataset(data_folder: DataFolder, ratings: Path | None) -> Dataset | None:
    """Return the data set, or None if the user has no copy of the ratings."""
    ratings = ratings or data_folder.find(RATINGS_NAMES)
    if not ratings:
        return None
    countries = data_folder.get(COUNTRIES, "book-crossing/fairbook_books.csv")
    return Dataset(
        "book-crossing", "Book-Crossing", ratings, countries, NOTE, _prepare, {"implicit_value": 0}
    )


def _prepare(ratings_file: Path, countries_file: Path) -> tuple[Source, Source]:
    """Return the ratings and the labels that NOTE describes."""
    labels = read_countries(countries_file).drop_nulls().rename({"author_country": "country"})
    with connect(":memory:") as scratch:
        scratch.load_ratings(ratings_file)
        ratings = scratch.frame(
            "select user_id, cast(item_id as varchar) as item_id, rating from ratings where is_latest"
        )
    isbn = pl.col("item_id")
    known = labels["item_id"].implode()
    kept = ratings.filter(isbn.is_in(known))
    # The filter would hide the damage, and leave a study of the few books whose ISBN has no leading zero.
    short = ratings.filter(~isbn.is_in(known), isbn.str.zfill(10).is_in(known))
    if len(short) > MOST_DAMAGED * len(kept):
        raise InputError(
            f"In {quoted(ratings_file)}, the ISBNs of {len(short):,} ratings have lost their leading zeros, "
            f"as happens in a spreadsheet (first: {quoted(short['item_id'][0])}). Use the original file."
        )
    kept = kept.filter(pl.len().over("user_id") >= MIN_USER_RATINGS)
    if kept.is_empty():
        raise InputError(
            f"No user in {quoted(ratings_file)} has {MIN_USER_RATINGS} ratings of books with a known "
            "author's country. Give the Book-Crossing file of user, ISBN and rating."
        )
    return kept, labels.filter(isbn.is_in(kept["item_id"].unique().implode()))
