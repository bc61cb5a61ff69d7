"""With test ratings, one call gives the NDCG of a stored run."""

from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import geofair_db
from geofair_db import InputError
from tests.onecall.experiment import change_of, generate, in_pandas, ndcg_by_user, ratings_of, table_of

WORLD = generate(1)
TEST = ratings_of(WORLD.test)


def by_loop(world, lists, least=1):
    plain = world.arrays()[0][:, : lists.shape[1]]
    before, after = (ndcg_by_user(each.tolist(), world.test, least) for each in (plain, lists))
    return pytest.approx(change_of(before, after), abs=1e-12)


@pytest.fixture(scope="module")
def labels():
    with geofair_db.connect(":memory:") as db:
        db.load_countries(table_of(WORLD.countries, "country"))
        yield db


@pytest.fixture(scope="module")
def wanted(labels):
    return by_loop(WORLD, geofair_db.rerank(WORLD.arrays(), labels))


@pytest.mark.parametrize(("seed", "k", "least"), [(2, 10, None), (3, 3, 4), (4, 20, 2)])
def test_ndcg_is_that_of_a_loop_and_of_a_stored_run(db, seed, k, least):
    world = generate(seed)
    options = {"basis": "ratings", "k": k}
    made = geofair_db.repair(
        world.arrays(),
        world.countries,
        ratings=world.train,
        test=world.test,
        min_relevant_rating=least,
        **options,
    )
    assert astuple(made.ndcg) == by_loop(world, made.lists, least or 1)
    assert str(made.ndcg) in repr(made)

    db.load_countries(table_of(world.countries, "country"))
    db.load_ratings(ratings_of(world.train), part="train")
    db.load_ratings(ratings_of(world.test), part="test", min_relevant_rating=least)
    db.load_candidates(world.arrays(), run="plain")
    stored = db.rerank("plain", into="fair", **options)
    assert made.ndcg == stored.ndcg and made.outcomes.equals(stored.outcomes)
    # The database's threshold holds, and its own test ratings give way.
    fewer = scipy.sparse.csr_matrix(world.test.toarray() * (np.arange(120) < 60))
    world.test = fewer
    on_fewer = geofair_db.repair(world.arrays(), db, test=fewer, **options)
    assert astuple(on_fewer.ndcg) == by_loop(world, made.lists, least or 1)


def test_every_form_of_test_ratings_gives_the_same_figures(labels, wanted, tmp_path):
    TEST.write_csv(tmp_path / "test.csv")
    both = pl.concat(
        [TEST.with_columns(part=pl.lit("test")), ratings_of(WORLD.train).with_columns(part=pl.lit("train"))]
    )
    zeroed = (WORLD.test + WORLD.train).astype(float)
    zeroed[WORLD.train.nonzero()] = 0
    stored_cells = zeroed.nnz
    forms = [TEST, in_pandas(TEST), tmp_path / "test.csv", TEST.drop("rating"), pl.concat([TEST, TEST]), both]
    forms += [zeroed, scipy.sparse.coo_array(WORLD.test), WORLD.test.tocsc() > 0, WORLD.test.todok()]
    for form in forms:
        assert astuple(geofair_db.repair(WORLD.arrays(), labels, test=form).ndcg) == wanted
    assert zeroed.nnz == stored_cells > WORLD.test.nnz
    for candidates in (WORLD.frame().sample(fraction=1, shuffle=True, seed=0), in_pandas(WORLD.frame())):
        assert astuple(geofair_db.repair(candidates, labels, test=both, ratings=both).ndcg) == wanted
    assert "NDCG needs test=." in str(geofair_db.repair(WORLD.arrays(), labels, ratings=both))


def test_the_latest_rating_decides_what_is_relevant(labels):
    earlier = TEST.with_columns(rating=6 - pl.col("rating"), timestamp=1)
    test = pl.concat([TEST.with_columns(timestamp=2), earlier])
    made = geofair_db.repair(WORLD.arrays(), labels, test=test, min_relevant_rating=4)
    assert astuple(made.ndcg) == by_loop(WORLD, made.lists, 4)
    nobody = geofair_db.repair(WORLD.arrays(), labels, test=TEST, min_relevant_rating=6)
    assert (nobody.ndcg, nobody.ndcg_withheld) == (None, "no user has a relevant test item")


@pytest.mark.parametrize("name", [lambda number: 1000 + 7 * number, lambda number: f"id{number:03}"])
def test_a_matrix_takes_ids_of_any_kind_beside_it(name, wanted):
    user_ids, item_ids = (np.array([name(number) for number in range(size)]) for size in WORLD.test.shape)
    items, scores = WORLD.arrays()
    countries = {name(item): country for item, country in WORLD.countries.items()}

    def repair(**ratings):
        return geofair_db.repair((item_ids[items], scores), countries, user_ids=user_ids, **ratings)

    made = repair(test=(WORLD.test, user_ids, item_ids), ratings=(WORLD.train, user_ids, item_ids))
    number = {name(item): item for item in WORLD.countries}
    assert astuple(made.ndcg) == by_loop(WORLD, np.vectorize(number.get)(made.lists))
    for table in ("test", "ratings"):
        with pytest.raises(InputError, match=rf"pass {table}=\(matrix, user_ids, item_ids\)"):
            repair(**{table: WORLD.test})
    with pytest.raises(InputError, match=r"the candidates have none\. Pass user_ids= too"):
        geofair_db.repair((item_ids[items], scores), countries, test=(WORLD.test, user_ids, item_ids))
    with pytest.raises(InputError, match="80 rows, for which there are 120 ids"):
        repair(test=(WORLD.test, item_ids, user_ids))


def test_candidates_for_some_rows_of_a_matrix_must_say_which(labels):
    users = np.arange(79, 19, -1)
    items, scores = WORLD.arrays()
    with pytest.raises(InputError, match=r"80 rows .* the candidates have 60 rows.* user_ids="):
        geofair_db.repair((items[users], scores[users]), labels, test=WORLD.test)
    made = geofair_db.repair((items[users], scores[users]), labels, test=WORLD.test, user_ids=users)
    before, after = (
        ndcg_by_user(each.tolist(), WORLD.test[users]) for each in (items[users, :10], made.lists)
    )
    assert astuple(made.ndcg) == pytest.approx(change_of(before, after))
    with pytest.raises(InputError, match="same numbers in another order"):
        geofair_db.repair((items[::-1], scores[::-1]), labels, test=WORLD.test, user_ids=range(79, -1, -1))
    with pytest.raises(InputError, match="same numbers in another order"):
        geofair_db.repair((np.arange(120)[::-1], WORLD.scores[:, ::-1]), labels, test=WORLD.test)


def test_the_frontier_of_one_call_is_that_of_a_stored_run_and_ends_at_the_repair(db):
    db.load_groups(table_of(WORLD.groups, "group_name"), scheme="groups")
    db.load_ratings(TEST, part="test")
    db.load_candidates(WORLD.arrays(), run="candidates")
    given = {"groups": WORLD.groups, "test": WORLD.test}
    steps = geofair_db.frontier(WORLD.arrays(), steps=12, **given)
    assert steps.equals(db.frontier("candidates", steps=12))
    users = TEST["user_id"].n_unique()
    ends = (steps["ndcg"][0], *steps.select("ndcg", "ndcg_change_low", "ndcg_change_high").row(-1), users)
    assert ends == by_loop(WORLD, geofair_db.repair(WORLD.arrays(), **given).lists)
    from_pandas = geofair_db.frontier(in_pandas(WORLD.frame()), steps=12, **given)
    assert from_pandas["ndcg"].tolist() == steps["ndcg"].to_list()
    withheld = geofair_db.frontier(WORLD.arrays(), steps=1, min_relevant_rating=6, **given)
    assert "NDCG withheld: no user has a relevant test item." in withheld.in_words()


def test_a_text_id_in_one_table_leaves_the_integers_of_the_others_matching(labels, wanted):
    stranger = pl.DataFrame({"user_id": ["guest"], "item_id": ["new"], "rating": [5]})
    test = pl.concat([TEST, stranger], how="vertical_relaxed")
    assert astuple(geofair_db.repair(WORLD.arrays(), labels, test=test, ratings=WORLD.train).ndcg) == wanted
    train = pl.concat([ratings_of(WORLD.train), stranger], how="vertical_relaxed")
    assert astuple(geofair_db.repair(WORLD.arrays(), labels, test=TEST, ratings=train).ndcg) == wanted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test": TEST, "ratings": WORLD.train + WORLD.test}, "training and test ratings share"),
        (
            {"test": TEST.with_columns(pl.col("user_id") + 1000)},
            "(?s)user ids .* do not match.* user_ids= names them",
        ),
        ({"test": WORLD.test.toarray()}, "also takes a SciPy sparse matrix"),
        ({"test": TEST.with_columns(pl.col("item_id") + 1000)}, "item ids .* do not match"),
        ({"test": TEST.with_columns(pl.col("item_id") + 1)}, "item ids .* do not match"),
        ({"test": TEST.with_columns(part=pl.lit("train"))}, 'no "test" rows'),
        ({"test": WORLD.test[:, :100]}, "100 columns, but the candidates have the item"),
        ({"min_relevant_rating": 4}, "a table of test, and the call has none"),
    ],
)
def test_test_ratings_that_cannot_be_right_are_refused(labels, options, words):
    with pytest.raises(InputError, match=words):
        geofair_db.repair(WORLD.arrays(), labels, **options)


def test_lists_that_hold_training_items_get_no_ndcg_unless_that_is_allowed(labels):
    unmasked = np.where(np.isinf(WORLD.scores), np.random.default_rng(0).random((80, 120)) + 2, WORLD.scores)
    given = {"test": WORLD.test, "ratings": WORLD.train}
    made = geofair_db.repair(unmasked, labels, **given)
    assert (made.ndcg, made.ndcg_withheld) == (None, "lists hold training items")
    made = geofair_db.repair(unmasked, labels, **given, allow_seen=True)
    assert made.ndcg.after == pytest.approx(
        np.mean([*ndcg_by_user(made.lists.tolist(), WORLD.test).values()])
    )
