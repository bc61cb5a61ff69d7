import hashlib
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from geofair_db import GeofairError, InputError
from geofair_db.study import book_crossing, movielens
from geofair_db.study.datasets import DataFolder
from tests.refusals import says
from tests.study import published


@pytest.fixture
def data(tmp_path):
    published.write_films(tmp_path / "publisher")
    return tmp_path / "publisher"


@pytest.fixture
def served(data, monkeypatch):
    """Return a function that points a download at a file on a server on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=data)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def serve(download, name):
            checksum = hashlib.new(download.algorithm, (data / name).read_bytes()).hexdigest()
            return replace(download, url=f"http://127.0.0.1:{server.server_port}/{name}", checksum=checksum)

        yield serve
        server.shutdown()


def local(folder):
    return DataFolder(folder, may_download=False, say=print)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_films_are_downloaded_once_and_get_their_own_countries(db, served, tmp_path, monkeypatch):
    monkeypatch.setattr(movielens, "RATINGS", served(movielens.RATINGS, "ml-1m.zip"))
    monkeypatch.setattr(movielens, "COUNTRIES", served(movielens.COUNTRIES, "ml-1m/items.csv"))
    said = []
    shelf = DataFolder(tmp_path / "downloads", may_download=True, say=said.append)
    assert movielens.dataset(shelf) == movielens.dataset(shelf)
    assert len(said) == 2
    movielens.dataset(shelf).load(db, "split")
    japanese = db._store.rows("select item_id from item_groups where group_name = 'JP' order by 1")
    assert japanese == [(film,) for film, country in published.FILM_COUNTRIES.items() if country == "Japan"]


@pytest.mark.parametrize(("damage", "message"), [("truncate", "checksum"), ("remove", "Cannot download")])
def test_failed_download_leaves_no_file(data, served, tmp_path, damage, message):
    download, original = served(movielens.RATINGS, "ml-1m.zip"), data / "ml-1m.zip"
    original.unlink() if damage == "remove" else original.write_bytes(original.read_bytes()[:100])
    with pytest.raises(GeofairError, check=says(message)):
        DataFolder(tmp_path / "downloads", may_download=True, say=print).get(download)
    assert files_in(tmp_path / "downloads") == []


def test_personal_details_of_authors_are_not_kept(data, served, tmp_path):
    published.write_books(data)
    download = served(book_crossing.COUNTRIES, "book-crossing/fairbook_books.csv")
    kept = DataFolder(tmp_path / "downloads", may_download=True, say=print).get(download)
    assert files_in(tmp_path / "downloads") == [kept]
    assert kept.read_text().splitlines()[:2] == [
        "item_id,author_country",
        "000000000X,United States of America",
    ]


def test_local_folder_is_never_added_to(tmp_path):
    with pytest.raises(InputError, match=r"has none of ml-1m\.zip"):
        movielens.dataset(local(tmp_path))
    assert files_in(tmp_path) == []


def test_repaired_labels_are_not_repaired_again_and_others_are_refused(tmp_path):
    right = pl.DataFrame({"movie_id": published.FILMS, "country": published.FILM_COUNTRIES.values()})
    right.write_csv(tmp_path / "right.csv")
    assert movielens.read_countries(tmp_path / "right.csv").rows() == right.cast(pl.String).rows()
    right.with_columns(country=pl.lit("France")).write_csv(tmp_path / "wrong.csv")
    with pytest.raises(InputError, match="Seven Samurai"):
        movielens.read_countries(tmp_path / "wrong.csv")


def test_damaged_archive_is_named(db, data):
    (data / "ml-1m.zip").write_text("<html>")
    with pytest.raises(InputError, match="not the MovieLens-1M archive"):
        movielens.dataset(local(data)).load(db, "split")


def test_books_are_filtered_as_stated(db, data):
    assert book_crossing.dataset(local(data), None) is None
    ratings = published.write_books(data)
    labelled = [row for row in ratings if published.ISBNS.index(row[1]) % 7 != 6]
    counts = Counter(user for user, _, _ in labelled)
    expected = sorted((user, isbn, score == 0) for user, isbn, score in labelled if counts[user] >= 5)
    book_crossing.dataset(local(data), None).load(db, "split")
    assert db._store.rows("select user_id, item_id, is_implicit from ratings order by all") == expected
    assert len(expected) < len(labelled) < len(ratings)
    assert db._store.rows("select * from unrecognised_countries") == []


def test_isbns_that_lost_their_zeros_are_refused(db, data):
    rows = [
        (user, isbn if "X" in isbn else isbn.lstrip("0"), n) for user, isbn, n in published.write_books(data)
    ]
    pl.DataFrame(rows, ["User-ID", "ISBN", "Rating"], orient="row").write_csv(data / "excel.csv")
    with pytest.raises(InputError, match="leading zeros"):
        book_crossing.dataset(local(data), data / "excel.csv").load(db, "split")
