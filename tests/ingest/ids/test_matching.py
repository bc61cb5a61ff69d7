import random

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.ingest.ids import matching
from tests.stores import empty_store

CHANCE = random.Random(0)
# Ids with gaps, like MovieLens's: row numbers match 92% of them by accident.
FILMS = sorted(CHANCE.sample(range(1, 1001), 920))
DENSE = list(range(1, 1001))
ISBNS = [f"{CHANCE.randrange(10**9):09}{CHANCE.choice('0123456789X')}" for _ in range(300)]


def labels(items):
    return lambda db, **options: db.load_countries(
        pl.DataFrame({"item_id": items, "country": "FR"}), **options
    )


def ratings(items, users=1, part=None):
    rows = pl.DataFrame({"item_id": items}).with_columns(user_id=pl.Series(users) if users != 1 else 1)
    return lambda db, **options: db.load_ratings(rows, part=part, **options)


def run(items, users=1):
    rows = pl.DataFrame({"item_id": items, "score": 1.0}).with_columns(
        user_id=pl.Series(users) if users != 1 else 1
    )
    return lambda db, **options: db.load_candidates(rows, run="a", order="score", **options)


def segments(users):
    return lambda db, **options: db.load_segments(
        pl.DataFrame({"user_id": users, "segment": "eu"}), **options
    )


def some(ids, count):
    return CHANCE.sample(list(ids), count)


FAULTS = {
    "lost zeros": (
        labels(ISBNS),
        ratings([i if "X" in i else i.lstrip("0") for i in ISBNS]),
        r'"(\d+)" .* "0+\1"',
    ),
    "floats": (labels(FILMS), run([f"{i}.0" for i in FILMS]), r'"(\d+).0" in run "a" is "\1" in the country'),
    "thousands": (labels(range(900, 1100)), run([f"{i:,}" for i in range(900, 1100)]), '"1,000" .* "1000"'),
    "another kind of id": (labels(["tt1", "tt2"]), run([1, 2]), r'None is in both.*"1".*"tt1"|"tt1".*"1"'),
    "another numbering": (labels(some(range(9000), 2500)), ratings(FILMS), "share only"),
    "indices from 0": (labels(FILMS), run(some(range(920), 400)), "internal indices"),
    "indices from 1": (labels(FILMS), ratings(range(1, 921)), "internal indices"),
    "indices in the labels": (labels(range(900)), ratings(FILMS), "internal indices"),
    "indices against ratings": (ratings(FILMS), run(some(range(600), 300)), "internal indices"),
    "few indices against ratings": (ratings(FILMS), run(range(0, 300, 2)), "internal indices"),
    "shifted items": (labels(DENSE), run(range(1000)), "0 to 999 .* 1 to 1000"),
    "shifted users": (ratings(DENSE, DENSE), run(DENSE, range(1000)), "user ids .* 0 to 999"),
    "users' zeros": (segments(["01", "02"]), run([1, 2], [1, 2]), 'user ids .*"1" .* "01"'),
    "a round count of indices": (labels(some(range(1, 953), 900)), run(DENSE[:900]), "internal indices"),
    "users shifted up": (ratings(DENSE, range(1000)), run(DENSE, DENSE), "user ids .* 1 to 1000"),
    "parts": (ratings([1, 2], part="train"), ratings(["2.0"], part="test"), '"2.0" in the test part'),
    "indices of a filtered training set": (labels(FILMS), run(range(736)), "internal indices"),
    "filtered indices of ids without gaps": (labels(DENSE), run(range(300)), "0 to 299 .* 1 to 1000"),
    # These are honest, and nothing in them tells them from indices.
    "bestsellers, partly labelled": (
        labels(some(DENSE, 800)),
        run(DENSE[:200]),
        "Real ids can look the same",
    ),
    "the first 900 rated, any 900 labelled": (
        labels(some(DENSE, 900)),
        ratings(DENSE[:900]),
        "Real ids can look the same",
    ),
    "the first 300 labelled, any 297 rated": (
        labels(DENSE[:300]),
        ratings(some(DENSE, 297)),
        "Real ids can look the same",
    ),
    "a run of the first 800, any 800 labelled": (
        labels(some(DENSE, 800)),
        run(DENSE[:800]),
        "Real ids can look the same",
    ),
}
HONEST = {
    "gaps and a few unlabelled": (labels(some(FILMS, 905)), ratings(FILMS)),
    "a run of part of the catalogue": (labels(FILMS), run(FILMS[:800])),
    "dense ids, partly labelled": (labels(some(DENSE, 900)), run(DENSE)),
    "dense ids, few labelled": (labels(some(DENSE, 300)), ratings(DENSE)),
    "the first ids labelled": (labels(DENSE[:700]), ratings(DENSE)),
    "a larger table of labels": (labels([*some(FILMS, 890), *range(2000, 9000, 3)]), ratings(FILMS)),
    "unrated items": (ratings(some(DENSE, 900)), run(DENSE)),
    "a rare slip": (labels(ISBNS), ratings([*ISBNS[1:], "0" + ISBNS[0]])),
    "both spellings are items": (labels(["7", "007"]), run(["007"])),
    "one new user": (ratings(DENSE[:100], range(100)), run(DENSE[:61], range(40, 101))),
    "one new item": (labels(range(100)), run(range(40, 101))),
    "new users": (ratings([1, 2], [1, 2]), run([1, 2], [3, 4])),
}


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize("case", FAULTS)
def test_a_mismatch_is_refused_whichever_comes_first_unless_allowed(db, case, step):
    first, second = FAULTS[case][:2][::step]
    first(db)
    with pytest.raises(InputError, match=f"(?:{FAULTS[case][2]}).*allow_mismatch=True"):
        second(db)
    assert "do not match" in str(second(db, allow_mismatch=True))


@pytest.mark.parametrize("case", HONEST)
def test_honest_data_is_not_refused(case):
    for first, second in (HONEST[case], HONEST[case][::-1]):
        with empty_store() as db:
            first(db)
            assert "do not match" not in str(second(db))


def test_a_load_says_what_has_a_country_and_what_is_never_used(db):
    labels([1, 2, 3, 4])(db)
    said = str(ratings([1, 1, 1, 9], [1, 2, 3, 4])(db))
    assert "50.0% of the rated items and 75.0% of the ratings have a country" in said
    assert 'in no rating or run: 3 items, such as "2"' in said
    said = str(run([2, 7, 8, 9])(db, k=2))
    assert "25.0% of the items and 50.0% of the top-k slots have a country" in said
    assert '2 items, such as "3"' in said
    assert (
        matching.example_mismatch(db._store, 1)
        == 'For example, run "a" has "7", and the table of labels has "1".'
    )


def test_a_load_answers_only_for_its_own_table(db):
    labels(FILMS)(db)
    ratings(range(1, 921))(db, allow_mismatch=True)
    groups = pl.DataFrame({"item_id": FILMS[:3], "group_name": "a"})
    assert "do not match" not in str(db.load_groups(groups, scheme="x"))
    assert "do not match" not in str(
        db.load_groups(groups.select("group_name", country=pl.lit("FR")), scheme="y")
    )
    assert db.load_catalogue(pl.DataFrame({"item_id": DENSE})).items == 1000
    with pytest.raises(InputError, match="None is in both"):
        db.load_groups(groups.with_columns(pl.col("item_id") + 5000), scheme="z")
    with pytest.raises(InputError, match="internal indices"):
        labels(FILMS)(db, replace=True)


@pytest.mark.parametrize("seed", range(5))
def test_real_ids_with_gaps_pass_and_their_indices_do_not_however_many_were_filtered_out(db, seed):
    chance = random.Random(seed)
    films = sorted(chance.sample(range(1, 4000), chance.choice([1500, 3700])))
    labels(chance.sample(films, len(films) * 99 // 100))(db)
    for kept in (0.95, 0.8, 0.3):
        trained = sorted(chance.sample(films, int(kept * len(films))))
        offered = chance.sample(range(len(trained)), len(trained) // 2)
        assert "do not match" not in str(run([trained[n] for n in offered])(db, replace=True))
        with pytest.raises(InputError, match="internal indices"):
            run([n + seed % 2 for n in offered])(db, replace=True)


@pytest.mark.parametrize("segments_last", [True, False])
def test_a_run_of_all_users_shows_that_gaps_in_the_segments_are_no_gaps_between_ids(db, segments_last):
    def lists(name, users):
        rows = pl.DataFrame({"user_id": users, "item_id": 1, "score": 1.0})
        return lambda db: db.load_candidates(rows, run=name, replace=True)

    partial, sample = segments([user for user in DENSE if user % 3]), lists("sample", DENSE[:200])
    first, last = (sample, partial) if segments_last else (partial, sample)
    first(db)
    for too_short in (DENSE[:400], DENSE[:10]) if segments_last else ():
        lists("other", too_short)(db)
        with pytest.raises(InputError, match="internal indices"):
            last(db)
    with pytest.raises(InputError, match="internal indices"):
        last(db)
    lists("other", DENSE)(db)
    assert "do not match" not in str(last(db))


def test_labels_and_segments_point_out_ids_that_a_program_has_reformatted(db):
    countries = db.load_countries(pl.DataFrame({"item_id": ["7.0", "8.0"], "country": "FR"}))
    segments = db.load_segments(pl.DataFrame({"user_id": ["1", "9.78E+12"], "segment": "north"}))
    assert 'has reformatted: 2 ids, such as "7.0"' in str(countries)
    assert 'has reformatted: 1 id, such as "9.78E+12"' in str(segments)
