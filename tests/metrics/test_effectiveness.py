"""NDCG and its kin against ranx, and the interval of a change against SciPy's paired test."""

import os
from collections import Counter
from math import log2
from statistics import mean

import polars as pl
import pytest
from scipy.stats import ttest_rel

from tests.cases import generate, lists_of


def with_split(db, case, k=10, **options):
    """Hold out about a tenth of the candidates, and some other items, with ratings of 1 to 5."""
    test = case.candidates.filter(pl.col("score") > 0, pl.col("user_id") % 7 > 0).sample(
        fraction=0.15, seed=1
    )
    test = test.with_columns(rating=pl.int_range(pl.len()) % 5 + 1).drop("score")
    train = test.select("user_id", "item_id", "rating").unique("user_id").with_columns(pl.col("item_id") + 1)
    case.load(db, k=k).load_ratings(train, part="train", allow_mismatch=True)
    db.load_ratings(test, part="test", **options)
    return test


@pytest.mark.parametrize("k, threshold", [(10, None), (3, 4)])
def test_ndcg_and_its_kin_agree_with_ranx(db, k, threshold):
    os.environ["NUMBA_DISABLE_JIT"] = "1"  # Compiling would take a minute.
    ranx = pytest.importorskip("ranx", reason="needs ranx, of the test-all extra")
    test = with_split(db, generate(1, 120, short=0.2), k, min_relevant_rating=threshold)
    db.rerank("plain", into="fair")
    relevant = test.filter(pl.col("rating") >= (threshold or 0))
    qrels = {
        str(user): {str(item): 1 for item in part["item_id"]}
        for (user,), part in relevant.group_by("user_id")
    }
    for run in ("plain", "fair"):
        lists = {
            str(u): {str(item): float(-rank) for rank, item in enumerate(items)}
            for u, items in lists_of(db, run).items()
        }
        expected = ranx.evaluate(
            ranx.Qrels(qrels),
            ranx.Run({u: lists[u] for u in qrels}),
            [f"{m}@{k}" for m in ("ndcg", "precision", "recall", "mrr", "hit_rate")],
        )
        found = db.con.execute(
            "select ndcg, precision, recall, mrr, hit_rate from effectiveness where run = ?", [run]
        ).fetchall()
        assert found[0] == pytest.approx(tuple(expected.values()), abs=1e-12)


def test_effectiveness_worked_by_hand(db):
    db.load_countries(pl.DataFrame({"item_id": list("abcde"), "country": "US"}))
    db.load_candidates(
        pl.DataFrame({"user_id": [1, 1, 2, 2, 3], "item_id": list("abbca"), "rank": [1, 2, 1, 2, 1]}),
        run="r",
        k=2,
    )
    db.load_ratings(pl.DataFrame({"user_id": [3], "item_id": ["e"]}), part="train")
    db.load_ratings(pl.DataFrame({"user_id": [1, 2, 2, 2], "item_id": list("bbde")}), part="test")
    # User 1 has one relevant item, at rank 2. User 2 has three, of which two would fit, and one is at rank 1.
    second = 0.6309297535714575
    found = db.con.sql("select ndcg, precision, recall, coverage, users_scored from effectiveness").fetchall()
    assert found[0] == pytest.approx(((second + 1 / (1 + second)) / 2, 0.5, (1 + 1 / 3) / 2, 3 / 5, 2))


@pytest.mark.parametrize("users", [20, 65, 1500])
def test_the_change_in_ndcg_has_the_paired_interval(db, users):
    with_split(db, generate(2, users))
    change = db.rerank("plain", into="fair").ndcg
    scores = [
        db.con.execute(
            "select ndcg from user_effectiveness where run = ? order by user_id", [run]
        ).fetchnumpy()["ndcg"]
        for run in ("fair", "plain")
    ]
    interval = ttest_rel(*scores).confidence_interval()
    expected = pytest.approx(
        (scores[0].mean(), scores[0].mean() - scores[1].mean(), interval.low, interval.high), rel=1e-5
    )
    assert (change.after, change.change, change.low, change.high) == expected
    db.drop("plain")
    assert (
        db.measure("fair").select("ndcg", "ndcg_change", "ndcg_change_low", "ndcg_change_high").row(0)
        == expected
    )


def test_lists_that_hold_training_items_are_not_scored_unless_asked(db):
    case = generate(3, 100)
    with_split(db, case)
    seen = db.con.sql("select user_id, item_id, 99.0 as score from ratings where part = 'train'")
    leaky = pl.concat([case.candidates, pl.DataFrame(seen).cast({"score": pl.Float64})])
    db.load_candidates(leaky, run="leaky")
    db.load_candidates(leaky, run="asked", allow_seen=True)
    assert db.measure("leaky").select("ndcg", "ndcg_withheld").row(0) == (None, "lists hold training items")
    assert db.measure("asked")["ndcg"][0] > 0
    result = db.rerank("leaky", into="fair", allow_unlabelled=True)
    assert result.ndcg is None
    assert "NDCG withheld" in str(result)
    shares = dict(db.con.sql("select run, seen_share from effectiveness").fetchall())
    assert shares["fair"] == shares["leaky"] > 0.01


@pytest.mark.parametrize("allow_seen", [False, True])
def test_a_repair_that_brings_up_training_items_answers_for_them(db, allow_seen):
    case = generate(3, 100)
    test = with_split(db, case)
    shown = db.frame("select user_id, item_id from top_k")
    below = case.candidates.join(shown, on=["user_id", "item_id"], how="anti")
    train = below.join(test, on=["user_id", "item_id"], how="anti").select("user_id", "item_id")
    db.load_ratings(train, part="train", replace=True, allow_mismatch=True)
    db.load_ratings(test, part="test", replace=True)
    db.load_candidates(case.candidates, run="plain", replace=True, allow_seen=allow_seen)
    result = db.rerank("plain", into="fair")
    pairs = set(train.iter_rows())
    slots = [(user, item) in pairs for user, items in lists_of(db, "fair").items() for item in items]
    reason = None if allow_seen else "lists hold training items"
    assert sum(slots) / len(slots) > 0.01
    assert db._store.rows("select run, seen_share, withheld from effectiveness order by run") == [
        ("fair", pytest.approx(sum(slots) / len(slots)), reason),
        ("plain", 0, None),
    ]
    assert (result.ndcg is not None, result.ndcg_withheld) == (allow_seen, reason)
    assert db.measure("fair")["ndcg_change"].is_not_null().to_list()[0] == allow_seen
    assert db.frontier("plain", steps=1)["ndcg"].is_not_null().to_list() == [True, allow_seen]


@pytest.mark.parametrize("past", [False, True])
def test_unsaved_lists_are_scored_as_a_plain_loop_does_up_to_one_training_item_in_a_hundred(db, past):
    case = generate(4, 60, short=0.3, text_ids=True)
    case.load(db)
    plain = lists_of(db, "plain")
    db.rerank("plain", into="fair")
    fair, slots = lists_of(db, "fair"), sum(map(len, plain.values()))
    dropped = [(user, item) for user, items in plain.items() for item in items if item not in fair[user]]
    train = dropped[: slots // 100 + past]
    test = {pair for pair in case.candidates.select("user_id", "item_id").rows()[::4] if pair not in train}
    for part, pairs in (("train", train), ("test", sorted(test))):
        db.load_ratings(pl.DataFrame(pairs, ["user_id", "item_id"], orient="row"), part=part)

    def ndcg(lists):
        wanted = Counter(user for user, _ in test)
        return mean(
            sum(((user, item) in test) / log2(rank + 2) for rank, item in enumerate(lists[user]))
            / sum(1 / log2(rank + 2) for rank in range(min(count, 10)))
            for user, count in wanted.items()
        )

    result = db.rerank("plain", dry_run=True)
    steps = db.frontier("plain", steps=2)["ndcg"].gather([0, 2]).to_list()
    if past:
        assert (result.ndcg, result.ndcg_withheld, steps) == (None, "lists hold training items", [None] * 2)
    else:
        assert [result.ndcg.before, result.ndcg.after] == pytest.approx([ndcg(plain), ndcg(fair)]) == steps


def test_each_segment_has_the_ndcg_of_its_own_users(db):
    test = with_split(db, generate(4, 150))
    users = sorted(lists_of(db, "plain"))
    # Multiples of 7 have no test item, and multiples of 5 no segment.
    named = {user: "idle" if user % 7 == 0 else "ab"[user % 3 > 0] for user in users if user % 5}
    db.load_segments(pl.DataFrame({"user_id": list(named), "segment": list(named.values())}))
    db.rerank("plain", into="fair")
    relevant = {user: set(items) for user, items in test.group_by("user_id").agg("item_id").rows()}

    def scores(run, segment):
        return [
            sum(1 / log2(rank + 2) for rank, item in enumerate(items) if item in relevant[user])
            / sum(1 / log2(rank + 2) for rank in range(min(10, len(relevant[user]))))
            for user, items in sorted(lists_of(db, run).items())
            if user in relevant and named.get(user, "unassigned") == segment
        ]

    rows = db.measure(per_segment=True).select("run", "segment", "^ndcg.*$").unique()
    assert rows.height == 8
    for segment in ("a", "b", "unassigned"):
        before, after = scores("plain", segment), scores("fair", segment)
        interval = ttest_rel(after, before).confidence_interval()
        assert rows.filter(run="plain", segment=segment)["ndcg"].item() == pytest.approx(mean(before))
        assert rows.filter(run="fair", segment=segment).row(0)[2:6] == pytest.approx(
            (mean(after), mean(after) - mean(before), *interval), rel=1e-5
        )
        checked = db.gate("fair", tolerance=1, segment=segment, max_ndcg_drop=1).ndcg
        assert checked.change == pytest.approx(mean(after) - mean(before))
    assert rows.filter(segment="idle")["ndcg", "ndcg_withheld"].unique().rows() == [
        (None, "no user has a relevant test item")
    ]
