"""Generated files in the layouts of the published ones."""

import zipfile

import polars as pl

from tests.recommenders import planted

FILMS = [*range(1, 60), 2019]
COUNTRIES = ["United States"] * 4 + ["United Kingdom|United States", "France", "Japan"]
FILM_COUNTRIES = {film: COUNTRIES[film % 7] for film in FILMS} | {2019: "Japan"}
ISBNS = [f"0{number:08}{'X' if number % 11 == 0 else 5}" for number in range(60)]
AUTHORS = ["United States of America"] * 4 + ["Kingdom of England, United Kingdom", "Russian Empire", None]


def write_films(folder):
    """Write ml-1m.zip and, with its rows misaligned as the authors' are, the file of countries."""
    (folder / "ml-1m").mkdir(parents=True)
    rows = planted.ratings(users=100, items=60).iter_rows()
    lines = [f"{user + 1}::{FILMS[item]}::{stars:.0f}::{978300000 + item}\n" for user, item, stars in rows]
    with zipfile.ZipFile(folder / "ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/README", "Generated.")
        archive.writestr("ml-1m/ratings.dat", "".join(lines))
    countries = [FILM_COUNTRIES[film] for film in sorted(FILMS, key=str)]
    labels = pl.DataFrame({"item_id": range(60), "movie_id": FILMS, "country": countries})
    labels.write_csv(folder / "ml-1m/items.csv")


def write_books(folder):
    """Write BX-Book-Ratings.csv and fairbook_books.csv, and return the ratings."""
    (folder / "book-crossing").mkdir(parents=True)
    rows = planted.ratings(users=120, items=60, each=8).iter_rows()
    ratings = [(user, ISBNS[item], int(2 * stars) * ((user + item) % 3 > 0)) for user, item, stars in rows]
    frame = pl.DataFrame(ratings, ["User-ID", "ISBN", "Book-Rating"], orient="row")
    frame.write_csv(folder / "book-crossing/BX-Book-Ratings.csv", separator=";", quote_style="always")
    countries = [AUTHORS[number % 7] for number in range(60)]
    labels = pl.DataFrame({"": range(60), "ISBN": ISBNS, "country": countries, "religion": "private"})
    labels.write_csv(folder / "book-crossing/fairbook_books.csv")
    return ratings
