import json
import random
import weakref
from collections import defaultdict

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import ordering, stream
from geofair_db.ingest import table as held
from geofair_db.ingest.formats import frames
from geofair_db.store import lists
from tests.refusals import says


def frame(rows, *columns):
    return pl.DataFrame(rows, schema=["user_id", "item_id", *columns], orient="row")


def stored(db, run="a"):
    query = (
        "select user_id, item_id, rank, model_score from recommendations where run = ? order by user_id, rank"
    )
    return db._store.rows(query, [run])


def facts(db):
    return db._store.rows("select ranked_by, score_order, users, rows from geofair_runs")[0]


@pytest.mark.parametrize("seed", range(16))
def test_lists_match_a_plain_sort_whatever_the_order_and_the_blocks(db, seed, monkeypatch):
    chance = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(frames, "BLOCK_ROWS", 97)
        monkeypatch.setattr(stream, "THREADED_BYTES", 0)
        monkeypatch.setattr(ordering, "USER_BLOCK_ROWS", 20)
        monkeypatch.setattr(ordering, "PARTITION_ROWS", 50)
        monkeypatch.setattr(held, "MEMORY_BYTES", 3000)
        monkeypatch.setattr(lists, "ROW_GROUP", 64)
        monkeypatch.setattr(lists, "WRITE_ROWS", 200)
    users = [range(-5, 20), [-(2**63), 2**63 - 1, 0], [*map(str, range(20)), "é"]][seed % 3]
    items = [range(90), [f"i{n}" for n in range(88)] + ["Z", "é"]][seed // 4 % 2]
    scores = [chance.random, lambda: float(chance.randint(-1, 1)), lambda: -1e-300 * chance.random()]
    score = scores[(seed + seed // 3 + 1) % 3]
    by_user = {
        user: [(item, score()) for item in chance.sample(items, chance.choice([1, 4, 80]))] for user in users
    }
    expected = [
        (user, item, rank, value)
        for user in sorted(by_user)
        for rank, (item, value) in enumerate(sorted(by_user[user], key=lambda pair: (-pair[1], pair[0])), 1)
    ]
    rows = [(user, item, value, rank * 3) for user, item, rank, value in expected]
    mixed = chance.sample(rows, len(rows))
    orders = {"a": rows, "b": mixed, "c": rows[::-1], "d": sorted(mixed, key=lambda row: row[0])}
    for run, ordered in orders.items():
        source = frame(ordered, "score", "rank")
        db.load_candidates(source, run=run, k=3, order="score" if seed % 4 < 2 else None)
        assert stored(db, run) == expected
    numbered = db._store.rows("select distinct user_no, user_id from geofair_top order by user_no")
    assert numbered == list(enumerate(sorted(users)))
    assert (
        db._store.value("select max(rank) from geofair_top")
        == 3
        == db._store.value("select min(rank) - 1 from geofair_deep")
    )


def test_near_ranks_are_stored_together_and_in_user_order(db, monkeypatch):
    monkeypatch.setattr(ordering, "USER_BLOCK_ROWS", 100)
    db.load_candidates(frame([(u, i, -i) for u in range(9, 0, -1) for i in range(100)], "score"), run="a")
    rows = db._store.rows("select rank > 64, user_no, rank from geofair_deep order by rowid")
    assert len(rows) == 9 * 90 and rows == sorted(rows)


def test_ties_go_by_number_when_the_run_s_ids_are_integers_even_in_a_store_of_text(db):
    rows = [(1, "10", 1.0, "mixed"), (1, "9", 1.0, "mixed"), (1, "x", 1.0, "mixed")]
    db.load_candidates(frame([*rows, (1, "10", 1.0, "plain"), (1, "9", 1.0, "plain")], "score", "algorithm"))
    assert [row[1] for row in stored(db, "mixed")] == ["10", "9", "x"]
    assert [row[1] for row in stored(db, "plain")] == ["9", "10"]


@pytest.mark.parametrize(
    ("scores", "options", "items", "ranked_by", "score_order"),
    [
        ([2, 1], {}, [8, 7], "input", "falling"),
        ([1, 2], {}, [8, 7], "input", "rising"),
        ([1, 1], {}, [8, 7], "input", "flat"),
        ([1, 2], {"order": "score"}, [7, 8], "score", "falling"),
        ([2, 1], {"order": "rows"}, [7, 8], "input", "rising"),
    ],
)
def test_what_orders_a_list_is_recorded(db, scores, options, items, ranked_by, score_order):
    db.load_candidates(
        frame([(1, 7, scores[1], 5), (1, 8, scores[0], 0)], "score", "rank"), run="a", **options
    )
    assert [row[1:3] for row in stored(db)] == [(items[0], 1), (items[1], 2)]
    assert facts(db) == (ranked_by, score_order, 1, 2)


def test_without_ranks_or_scores_the_order_must_be_asked_for(db):
    source = frame([(2, 9), (1, 5), (2, 3)])
    with pytest.raises(InputError, match=r'neither ranks nor scores.*order="rows"'):
        db.load_candidates(source, run="a")
    db.load_candidates(source, run="a", order="rows")
    assert stored(db) == [(1, 5, 1, None), (2, 9, 1, None), (2, 3, 2, None)]
    assert facts(db) == ("input", "flat", 2, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,7,0.5\r\n1,8,0.9\r\n", [(1, 8, 1, 0.9), (1, 7, 2, 0.5)]),
        ("1\t7\t30\n1\t8\t20\n", [(1, 7, 1, 30), (1, 8, 2, 20)]),
        ("1,7,1\n1,8,2\n2,8,1\n", [(1, 7, 1, None), (1, 8, 2, None), (2, 8, 1, None)]),
        ("1,7,0,0.5\n1,9,1,0.4\n", [(1, 7, 1, 0.5), (1, 9, 2, 0.4)]),
        ("1,7,0.5,1\n1,9,0.4,2\n", [(1, 7, 1, 0.5), (1, 9, 2, 0.4)]),
        ("1,1,7,0.5\n1,2,9,0.4\n", [(1, 7, 1, 0.5), (1, 9, 2, 0.4)]),
        ("3\tQ0\tD-2\t10\t  1.5\tbm\n3\tQ0\tD-1\t9\t 12.5\tbm\n", [(3, "D-1", 1, 12.5), (3, "D-2", 2, 1.5)]),
        ("3 Q0 D-2 2  1.5 bm\n3 Q0 D-1 1 12.5 bm\n", [(3, "D-1", 1, 12.5), (3, "D-2", 2, 1.5)]),
        ("userId,movieId,prediction\n1,7,0.5\n", [(1, 7, 1, 0.5)]),
    ],
)
def test_the_usual_layouts_need_no_options(db, tmp_path, text, expected):
    (tmp_path / "run.txt").write_text(text)
    db.load_candidates(tmp_path / "run.txt", run="a")
    assert stored(db) == expected


def test_whole_numbers_that_could_be_ranks_or_scores_are_not_guessed(db, tmp_path):
    (file := tmp_path / "run.txt").write_text("1,7,2\n1,8,1\n1,9,3\n")
    with pytest.raises(InputError, match="rank= or score="):
        db.load_candidates(file, run="a")
    db.load_candidates(file, run="a", rank=3)
    assert [row[1] for row in stored(db)] == [8, 7, 9]


def test_several_algorithms_become_several_runs_or_none(db):
    source = frame([(1, 7, 1.0, "knn"), (1, 7, 2.0, "mf"), (2, 7, 3.0, "knn")], "score", "Algorithm")
    assert [(run.run, run.rows) for run in db.load_candidates(source).runs] == [("knn", 2), ("mf", 1)]
    db.load_candidates(source[1], run="x_mf")
    with pytest.raises(InputError, match='"x_mf" exists'):
        db.load_candidates(source, run="x")
    db.load_candidates(source[1:], run="all", one_run=True)
    runs = defaultdict(list)
    for run, score in db._store.rows("select run, model_score from top_k order by all"):
        runs[run].append(score)
    assert runs == {"knn": [1, 3], "mf": [2], "x_mf": [2], "all": [2, 3]}
    with pytest.raises(InputError, match="more than 200 algorithms"):
        db.load_candidates(frame([(1, n, 1.0, str(n)) for n in range(201)], "score", "model"))


BAD_INPUT = {
    "user,item,score\n1,7,1\n1,8,NaN\n": 'NaN in 1 row (first: data row 2, with user "1", item "8"',
    "user,item,score\n5,7,1\n4,9,1\n5,7,2\n4,9,3\n": (
        'item within a list for 2 users (first: user "4", item "9")'
    ),
    "user,item,rank\n1,7,1\n1,8,1\n": 'a rank within a list for 1 user (first: user "1", rank 1)',
    "user,item,score\n1,8,-3.4028235e38\n": 'Every row of run "a" is masked',
    "user,item,score\n1,8,inf\n": "is infinite",
    "user,thing,score\n1,7,1\n": "no item column",
}


def test_bad_input_exits_with_2_and_leaves_the_old_run(geofair, tmp_path):
    path, file = tmp_path / "db.duckdb", tmp_path / "run.csv"
    file.write_text("user,item,score\n1,2,3\n")
    code, out, _ = geofair("load-candidates", path, file, "--run", "a", "--k", "5", "--allow-seen")
    assert (
        code == 0 and "1 candidate, 1 user, 1 item, k = 5" in out and "Fewer than 5 candidates: 1 user" in out
    )
    for text, message in BAD_INPUT.items():
        file.write_text(text)
        code, _, errors = geofair("load-candidates", path, file, "--run", "a", "--replace")
        assert code == 2 and message in errors
        with geofair_db.connect(path) as db:
            assert stored(db) == [(1, 2, 1, 3)], text
            ((allow_seen, options),) = db._store.rows("select allow_seen, options from geofair_runs")
            assert allow_seen and json.loads(options)["source"] == str(file)


def test_text_ids_widen_what_is_stored_and_stay_exact(db):
    db.load_candidates(frame([(1, 7, 1.0)], "score"), run="a")
    db.load_candidates(frame([(1, "007", 1.0), (1, "7", 0.5)], "score"), run="b")
    assert (stored(db), stored(db, "b")) == ([(1, "7", 1, 1)], [(1, "007", 1, 1), (1, "7", 2, 0.5)])


def test_rows_that_are_stored_are_let_go_before_the_commit(db, monkeypatch):
    streamed, export = [], pl.Series.__arrow_c_stream__

    def watched(series, requested_schema=None):
        streamed.append(weakref.ref(series))
        return export(series, requested_schema)

    monkeypatch.setattr(pl.Series, "__arrow_c_stream__", watched)
    with db._store.writing(create=True):
        db.load_candidates(frame([(1, 7, 1.0)], "score"), run="a")
        assert streamed and all(series() is None for series in streamed)


@pytest.mark.parametrize("name", ["all.parquet", "all.csv"])
@pytest.mark.parametrize("scores", [(7.5, 0.25), (None, None)])
def test_our_own_export_loads_with_the_scores_of_the_model(db, tmp_path, name, scores):
    db.load_candidates(frame([(1, 8, 1, scores[0]), (1, 5, 2, scores[1])], "rank", "score"), run="a", k=1)
    db.export("a", tmp_path / name, all_candidates=True)
    db.load_candidates(tmp_path / name, run="again", k=1)
    assert stored(db, "again") == [(1, 8, 1, scores[0]), (1, 5, 2, scores[1])]
    db.load_candidates(tmp_path / name, run="named", score="score")
    assert stored(db, "named") == [(1, 8, 1, 1.0), (1, 5, 2, 0.5)]


@pytest.mark.parametrize("scores", [(None, None, 2.0, 1.0), (2.0, 1.0, None, None)])
def test_a_column_that_is_empty_in_only_some_blocks_is_refused(db, monkeypatch, scores):
    monkeypatch.setattr(frames, "BLOCK_ROWS", 2)
    with pytest.raises(InputError, match=f"is empty or NaN .* data row {scores.index(None) + 1},"):
        db.load_candidates(frame([(1, n, n, s) for n, s in enumerate(scores)], "rank", "score"), run="a")


def test_a_relation_of_a_file_that_is_open_to_read_is_a_source(tmp_path):
    with geofair_db.connect(tmp_path / "a.duckdb") as db:
        db.load_candidates(frame([(1, 8, 0.5), (1, 5, 0.25)], "score"), run="a")
    with geofair_db.connect(tmp_path / "a.duckdb") as db:
        with pytest.raises(InputError, match="Cannot read the relation"):
            db.load_candidates(db.con.sql("select user_id, error('no') as item_id, rank from top_k"), run="b")
        db.load_candidates(db.con.sql("select user_id, item_id, -model_score as score from top_k"), run="b")
        assert stored(db, "b") == [(1, 5, 1, -0.25), (1, 8, 2, -0.5)]


@pytest.mark.parametrize("seed", range(6))
def test_the_share_of_slots_tied_with_an_item_left_out_is_said_and_refused_above_a_tenth(db, seed):
    chance = random.Random(seed)
    scores = {
        user: [chance.randrange(5 * 3**seed) for _ in range(chance.randint(2, 30))] for user in range(60)
    }
    best = [sorted(each, reverse=True) for each in scores.values()]
    share = sum(score in each[5:] for each in best for score in each[:5]) / sum(
        len(each[:5]) for each in best
    )
    source = frame([(u, i, float(s)) for u, each in scores.items() for i, s in enumerate(each)], "score")
    said = f"{share:.1%} of the top-k slots"
    assert said in str(db.load_candidates(source, run="a", k=5, order="score"))
    if share > 0.1:
        with pytest.raises(InputError, match=f'{said}.*order="rows".*order="score"'):
            db.load_candidates(source, run="b", k=5)
    else:
        assert said in str(db.load_candidates(source, run="b", k=5))


def test_equal_scores_in_the_order_of_the_rows_invent_no_disparity(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2, 3, 4], "country": ["US", "US", "FR", "FR"]}))
    source = frame([(user, (user + n) % 4 + 1, 1.0) for user in range(4) for n in range(4)], "score")
    with pytest.raises(InputError, match=r"100.0% of the top-k slots"):
        db.load_candidates(source, run="a", k=2)
    for order, gap in [("rows", 0), ("score", 0.5)]:
        db.load_candidates(source, run="a", k=2, order=order, replace=True)
        assert db._store.value("select max(disparate_visibility) from disparity") == gap
    assert "Item ids set the order of 100.0%" in str(db.load_candidates(source, run="all", k=4))


def test_gaps_in_the_ranks_are_closed_and_counted(db):
    ranks = {1: [1, 2, 35], 2: [0, 1, 2], 3: [1, 2, 3], 4: [4, 5, 6]}
    said = str(
        db.load_candidates(frame([(u, r, r) for u, each in ranks.items() for r in each], "rank"), run="a")
    )
    assert "gaps in the ranks of 2 users" in said and "load-log" in said
    assert [row[2] for row in stored(db)] == [1, 2, 3] * 4


def test_traffic_and_rank_weights_belong_to_the_run(geofair, tmp_path):
    (lists := tmp_path / "lists.csv").write_text("user,item,score\n1,7,1\n2,7,1\n3,7,1\n")
    (visits := tmp_path / "visits.csv").write_text("user_id,weight\n1,10\n2,30\nnew,5\n")
    options = ["--run", "a", "--k", "2", "--traffic", visits, "--rank-weights", "3,1"]
    code, out, _ = geofair("load-candidates", tmp_path / "a.duckdb", lists, *options)
    assert code == 0 and "the mean weight: 1 of 3 users" in out
    with geofair_db.connect(tmp_path / "a.duckdb") as db:
        assert db.frame("from geofair_traffic order by user_no")["weight"].to_list() == pytest.approx(
            [0.5, 1.5, 1]
        )
        assert db._store.rows("select weight from geofair_run_weights order by rank") == [(3,), (1,)]


@pytest.mark.parametrize(
    ("users", "weights", "message"),
    [
        ([1, 2], [1, -1], 'negative weight for 1 user .first: user "2"'),
        ([1, 1], [1, 2], "several rows for 1 user"),
        ([1, 2], [1, None], "weight .* is empty"),
        (["01", "02"], [1, 2], "spelled alike"),
        ([8, 9], [1, 2], "None is in both"),
    ],
)
def test_wrong_traffic_is_refused(db, users, weights, message):
    traffic = pl.DataFrame({"user_id": users, "weight": weights})
    with pytest.raises(InputError, check=says(message)):
        db.load_candidates(frame([(1, 7, 1.0), (2, 7, 1.0)], "score"), run="a", traffic=traffic)


@pytest.mark.parametrize("memory", [0, 10**6])
def test_order_is_judged_across_blocks_and_when_ids_turn_to_text(db, monkeypatch, memory):
    monkeypatch.setattr(frames, "BLOCK_ROWS", 2)
    monkeypatch.setattr(held, "MEMORY_BYTES", memory)
    db.load_candidates(frame([(1, 1, 4.0), (1, 2, 2.0), (1, 3, 3.0), (1, 4, 1.0)], "score"), run="a")
    assert [row[1] for row in stored(db)] == [1, 3, 2, 4]
    db.load_candidates(frame([(user, 1, 1.0) for user in ("9", "10", "x")], "score"), run="b")
    assert db._store.rows("select user_id from geofair_top where run_id = 2 order by user_no") == [
        ("10",),
        ("9",),
        ("x",),
    ]
