"""One call gives the lists and the figures of the stored path, in the kind that it was given."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, OutOfReachError
from tests import oracles
from tests.cases import generate, lists_of


def countries_of(case):
    return pl.DataFrame(
        {"item_id": list(case.countries), "country": ["|".join(own) for own in case.countries.values()]}
    )


def as_lists(frame):
    found = {}
    for user, item in sorted(zip(frame["user_id"], frame["item_id"], strict=True), key=lambda row: row[0]):
        found.setdefault(user, []).append(item)
    return found


def as_arrays(case):
    """Return the users in a shuffled order, with ids and scores padded as implicit pads them."""
    ranked = case.ranked()
    users, depth = np.random.default_rng(0).permutation(sorted(ranked)), max(map(len, ranked.values()))
    text = isinstance(next(iter(case.countries)), str)
    ids = np.full((len(users), depth), None if text else -1)
    scores = np.full(ids.shape, float(np.finfo(np.float32).min))
    for row, user in enumerate(users.tolist()):
        ids[row, : len(ranked[user])], scores[row, : len(ranked[user])] = zip(*ranked[user], strict=True)
    return users, np.where(ids == None, "", ids) if text else ids, scores  # noqa: E711


def of_rows(users, rows):
    return {
        user: [item for item in row if item not in (-1, None)]
        for user, row in zip(users.tolist(), rows.tolist(), strict=True)
    }


CASES = [
    ({"countries": 2}, {}),
    ({"countries": 12, "depth": 300, "bias": 2, "short": 0.1}, {"scheme": "country"}),
    ({"countries": 6, "coproduced": 0.3, "unknown": 0.05, "text_ids": True}, {"scheme": "continent", "k": 5}),
    (
        {"countries": 4, "scores": "stars", "depth": 120},
        {"scheme": ["country", "continent"], "protect_top": 2},
    ),
    (
        {"countries": 3, "scores": "shared", "depth": 200, "bias": 3},
        {"max_changes": 3, "passes": "visibility"},
    ),
    ({"countries": 3, "scores": "skewed", "short": 0.2}, {"loss": "relative", "tolerance": 0.01}),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("seed", "shape", "policy"), [(seed, *case) for seed, case in enumerate(CASES)])
def test_every_kind_of_input_gets_the_lists_of_the_stored_path(db, seed, shape, policy):
    case = generate(seed, 150, **shape)
    stored = case.load(db).rerank("plain", into="fair", **policy)
    wanted, (users, ids, scores) = lists_of(db, "fair"), as_arrays(case)

    made = geofair_db.repair(case.candidates, countries_of(case), order="score", **policy)
    assert as_lists(made.lists) == wanted and made.lists.equals(db.lists("fair"))
    assert made.outcomes.equals(stored.outcomes) and made.score_loss == stored.score_loss
    in_pandas = pd.DataFrame(case.candidates.to_dict(as_series=False))
    assert as_lists(geofair_db.rerank(in_pandas, db, order="score", **policy)) == wanted
    assert of_rows(users, geofair_db.rerank((ids, scores), db, user_ids=users, **policy)) == wanted

    items = np.array(list(case.countries))
    dense, column = np.full((len(users), len(items)), -np.inf), {item: n for n, item in enumerate(items)}
    for row in range(len(users)):
        own = scores[row] > -1e30
        dense[row, [column[item] for item in ids[row, own]]] = scores[row, own]
    assert (
        of_rows(users, geofair_db.rerank((items, dense), db, user_ids=users, order="score", **policy))
        == wanted
    )

    db.load_candidates((ids, scores), user_ids=users, run="arrays")
    assert db.lists("arrays", all_candidates=True).equals(db.lists("plain", all_candidates=True))


def test_markets_traffic_and_rank_weights_count_as_they_do_in_a_file(db):
    case = generate(7, 240, countries=4)
    users = pl.DataFrame({"user_id": sorted(case.ranked())})
    segments = users.with_columns(segment=pl.format("m{}", pl.col("user_id") % 3)).head(220)
    weighed = {
        "traffic": users.with_columns(weight=pl.col("user_id") % 7).tail(200),
        "rank_weights": "geometric:0.7",
    }
    case.load(db).load_candidates(case.candidates, run="weighed", **weighed)
    db.load_segments(segments)
    db.rerank("weighed", into="fair", scheme="country", per_segment=True)
    for labels, options in ((db, {"per_segment": True}), (countries_of(case), {"segments": segments})):
        lists = geofair_db.rerank(case.candidates, labels, scheme="country", **weighed, **options)
        assert lists.equals(db.lists("fair"))
        ours = geofair_db.measure(lists, labels, scheme="country", **weighed, **options)
        stored = db.measure("fair", scheme="country", per_segment=True)
        assert ours["segment", "group_name"].equals(stored["segment", "group_name"])
        for column in ("visibility", "exposure", "disparate_exposure"):
            assert ours[column].to_list() == pytest.approx(stored[column].to_list(), abs=1e-12)


@pytest.fixture(scope="module")
def small():
    case = generate(1, 80, countries=3, coproduced=0.2, unknown=0.05, short=0.2)
    with geofair_db.connect(":memory:") as labels:
        labels.load_countries(countries_of(case))
        yield case, labels


def test_measure_agrees_with_a_loop_on_candidates_and_on_lists_of_ids(small):
    (case, labels), (users, ids, scores) = small, as_arrays(small[0])
    fair = geofair_db.rerank((ids, scores), labels, scheme="country")
    wanted = oracles.representation(list(case.countries), case.weights())
    for given, lists in (((ids, scores), of_rows(users, ids[:, :10])), (fair, of_rows(users, fair))):
        rows = geofair_db.measure(given, labels, scheme="country")
        for exposure, column in enumerate(("disparate_visibility", "disparate_exposure")):
            shares = oracles.shares(lists, case.weights(), exposure)
            assert dict(rows["group_name", column].rows()) == pytest.approx(
                {group: shares[group] - share for group, share in wanted.items()}
            )
    assert rows["disparate_exposure"].abs().max() < 0.005


def test_ids_come_back_in_the_type_that_they_had(small):
    case, labels = small
    narrow = case.candidates.cast({"user_id": pl.String, "item_id": pl.Int16})
    assert geofair_db.rerank(narrow, labels).dtypes[:2] == [pl.String, pl.Int16]
    assert isinstance(geofair_db.rerank(narrow.lazy(), labels), pl.LazyFrame)
    in_pandas = pd.DataFrame(narrow.to_dict(as_series=False)).astype({"item_id": "category"})
    lists = geofair_db.rerank(in_pandas, labels)
    assert lists.dtypes.iloc[:2].equals(in_pandas.dtypes.iloc[:2])
    assert isinstance(geofair_db.measure(lists, labels), pd.DataFrame)
    _, ids, scores = as_arrays(case)
    assert geofair_db.rerank((ids.astype(np.int32), scores.astype(np.float32)), labels).dtype == np.int32


def test_masks_never_reach_a_list_and_an_unlisted_negative_id_has_no_country():
    scores = np.random.default_rng(0).normal(size=(60, 40)) + (np.arange(40) < 20)
    countries = pl.DataFrame({"item_id": range(40), "country": ["US"] * 21 + ["FR"] * 19})
    for mask in (-np.inf, -1e9):
        masked = np.where(np.arange(40) > 25, mask, scores)
        with pytest.warns(UserWarning, match="Out of reach") as caught:
            assert geofair_db.rerank(masked, countries, k=20).max() == 25
        assert caught[0].filename == __file__
        with pytest.raises(OutOfReachError):
            geofair_db.rerank(masked, countries, k=20, strict=True)
    rows = geofair_db.measure(
        (np.array([[-5, 0, 30]]), np.array([[3.0, 2, 1]])), countries, scheme="majority"
    )
    assert rows["unknown_share", "visibility"].row(0) == pytest.approx((1 / 3, 0.5))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda ids, scores: (ids, np.where(np.arange(60) == 3, np.nan, scores)), "not a number|NaN|empty"),
        (lambda ids, scores: (ids, np.where(np.arange(60) == 0, np.inf, scores)), "inf"),
        (lambda ids, scores: (np.where(np.arange(60) == 12, ids[:, :1], ids), scores), "repeat an item"),
        (lambda ids, scores: ids, 'ids or scores. For ids, best first, pass order="rank"'),
        (lambda ids, scores: pd.Series(ids[0]), "A Series is not a source"),
        (lambda ids, scores: (ids, -scores), "rise along every row"),
        (lambda ids, scores: (ids[:, :50], scores), "shape"),
        (lambda ids, scores: (scores, ids), "item"),
        (lambda ids, scores: (ids + 10**6, scores), "do not match"),
        (lambda ids, scores: (np.arange(7, 187, 3), np.round(scores / 9)), "tied with an item left out"),
    ],
)
def test_bad_arrays_are_refused(small, spoil, words):
    _, ids, scores = as_arrays(generate(1, 80, countries=3, coproduced=0.2, unknown=0.05))
    with pytest.raises(InputError, match=words):
        geofair_db.rerank(spoil(ids, scores), small[1])


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        ([9, 5, 4, 3], {"protect_top": 1}, "score"),
        ([9, 5, 5, 5], {"protect_top": 1}, "rank"),
        ([9, 5, 5, 4], {"protect_top": 1}, "score"),
        ([0, 5, 4, 3], {"protect_top": 1}, "score"),
        ([0, 5, 4, 3], {}, "pass protect_top=1"),
        ([5, 4, 2, 3], {"protect_top": 1}, "scores rise with rank"),
        ([5, 4, 2, 3], {"order": "rank"}, "rank"),
        ([-1, 5, 4, 3], {"protect_top": 1, "loss": "relative"}, "score"),
        ([9, 5, 4, -1], {"protect_top": 1, "loss": "relative"}, "has negative scores"),
        ([9, 5, 4, 3], {"protect_top": 2}, "score"),
    ],
)
def test_scores_are_judged_alike_in_memory_and_in_a_file(db, scores, options, expected):
    db.load_countries(pl.DataFrame({"item_id": [11, 23, 37, 41], "country": ["US", "US", "FR", "US"]}))
    rows = {"item_id": [11, 23, 37, 41], "rank": [1, 2, 3, 4], "score": np.array(scores, float)}
    candidates = pl.DataFrame({"user_id": [1, 2]}).join(pl.DataFrame(rows), how="cross")
    db.load_candidates(candidates, run="plain", k=2)
    for call in (
        lambda: db.rerank("plain", dry_run=True, **options),
        lambda: geofair_db.repair(candidates, db, k=2, **options),
    ):
        if expected in ("score", "rank"):
            assert call().scored_by == expected
        else:
            with pytest.raises(InputError, match=expected):
                call()


def test_a_file_of_labels_is_only_read(small, tmp_path):
    case = generate(2, 60, text_ids=True)
    with geofair_db.connect(tmp_path / "labels.duckdb") as db:
        db.load_countries(countries_of(case))
    before = (tmp_path / "labels.duckdb").read_bytes()
    with geofair_db.connect(tmp_path / "labels.duckdb") as db:
        assert geofair_db.rerank(case.candidates, db).height == 600
        assert geofair_db.rerank(
            case.candidates, db, ratings=case.candidates[:900, :2], basis="ratings"
        ).height
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
