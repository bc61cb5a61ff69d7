import itertools
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import SourceTable
from geofair_db.ingest.candidates import masks

LOWEST = float(np.finfo(np.float32).min)


def frame(scores):
    users, depth = scores.shape
    ids = {"user_id": np.repeat(np.arange(users), depth), "item_id": np.tile(np.arange(depth) + 1, users)}
    return pl.DataFrame(ids | {"score": scores.ravel()})


def kept(db):
    return set(db._store.rows("select user_id, item_id, model_score from recommendations"))


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def one_peak(rng, size):
    return rng.normal(size=size) + 25 * np.eye(size[1])[rng.integers(size[1], size=size[0])]


HONEST = {
    "logits": lambda rng, size: rng.normal(size=size),
    "tiny": lambda rng, size: 1e-9 * rng.normal(size=size),
    "softmax": lambda rng, size: softmax(30 * rng.normal(size=size)),
    "one peak": lambda rng, size: softmax(one_peak(rng, size)),
    "log of one peak": lambda rng, size: np.log(softmax(one_peak(rng, size))),
    "counts": lambda rng, size: np.floor(rng.pareto(1, size)).clip(max=1e4),
    "three near hits": lambda rng, size: rng.choice([1, 2, 50, 9999, 10_000, 10_001.0], size),
    "cosines with rounding": lambda rng, size: rng.choice([1 + 2e-16, 1, 1 - 2e-16, 0.8, -0.3], size),
    "distances with rounding": lambda rng, size: rng.choice([1e-16, 0, -1e-16, -0.8, -3], size),
    "stars": lambda rng, size: rng.integers(1, 6, size).astype(float),
}
MASKS = {
    "constant": lambda rng, scores: -1e9,
    "subtracted": lambda rng, scores: scores - 1e9,
    "levels": lambda rng, scores: rng.choice([-1e9, -2e9, -1e12, -1e30, LOWEST, -np.inf], scores.shape),
    "-inf": lambda rng, scores: -np.inf,
    "padding": lambda rng, scores: LOWEST,
}


def left(scores):
    """Return the rows that stay, the cut and the notes, without a store."""
    table, cut, notes = masks.leave_out(
        SourceTable("", "", {}, scores.size, frame(scores).lazy(), [], Path()), "a", None
    )
    return set(table.lazy.collect().rows()), cut, " ".join(notes)


@pytest.mark.parametrize("kind", HONEST)
def test_honest_scores_are_never_cut(db, kind):
    for seed in range(3):
        scores = HONEST[kind](np.random.default_rng(seed), (40, 30))
        assert left(scores) == (set(frame(scores).rows()), None, "")
    (run,) = db.load_candidates(frame(scores), run="a", order="score").runs
    assert (run.rows, run.masked, db._store.value("select min_score from geofair_runs")) == (1200, 0, None)


@pytest.mark.parametrize("mask", MASKS)
def test_masked_rows_are_left_out_and_the_cut_lies_well_inside_the_gap(db, mask):
    rng = np.random.default_rng(0)
    for kind, draw in HONEST.items():
        scores = draw(rng, (40, 30))
        out = rng.random(scores.shape) < rng.choice([0.01, 0.5, 0.9])
        out[7], out[8] = True, False
        masked = np.where(out, MASKS[mask](rng, scores), scores)
        rows, cut, said = left(masked)
        assert rows == set(frame(scores).filter(~out.ravel()).rows()), kind
        assert masked[out].max() * 0.5 < cut < scores[~out].min() - 10 * np.ptp(scores[~out]), kind
        assert f"Left out {out.sum():,} masked rows" in said
        assert f"all their rows are masked: {out.all(axis=1).sum()} user" in said
    (run,) = db.load_candidates(frame(masked), run="a", order="score").runs
    assert (kept(db), db._store.value("select min_score from geofair_runs")) == (rows, cut)
    assert said in " ".join(run.notes) and run.masked == out.sum()


@pytest.mark.parametrize(
    ("scores", "rows"),
    [
        ([3, 2, 1, -2000], 3),  # A gap of 2,001 under a span of 2.
        ([3, 2, 1, -1998], 4),
        ([1, 1, 0, -1e9], 4),  # Two values above are not enough to know their scale.
        ([1e-4, 2e-4, 3e-4, -1], 3),
    ],
)
def test_the_gap_is_a_thousand_times_the_span_of_three_values(db, scores, rows):
    assert (
        db.load_candidates(frame(np.array([scores], dtype=float)), run="a", order="score").runs[0].rows
        == rows
    )


@pytest.mark.parametrize(
    ("kind", "mask"),
    [
        *itertools.product(["logits", "softmax", "stars", "log of one peak"], [-99, -100, -1000, -9999]),
        ("softmax", -1),
    ],
)
def test_a_mild_constant_is_a_mask_too(kind, mask):
    rng = np.random.default_rng(0)
    scores = HONEST[kind](rng, (40, 30))
    out = rng.random(scores.shape) < 0.3
    rows, cut, _ = left(np.where(out, mask, scores))
    assert rows == set(frame(scores).filter(~out.ravel()).rows())
    assert mask < cut <= scores[~out].min()


@pytest.mark.parametrize(
    "scores",
    [
        [3, 2, 1, -100],  # In one row alone.
        [3, 2, 1, -100.5, -100.5],
        [3, 2, 1, -100, -100, -101],
        [300, 2, 1, -100, -100],  # Within the span of the others.
        [-1, -2, -3, -100, -100],  # Negated counts.
        [-0.1, -0.2, -0.3, -5, -5],
        [3, 2, 1, -9, -9],  # Perhaps the score of the items that the model does not know.
    ],
)
def test_a_low_score_that_may_be_honest_stays(scores):
    rows, cut, _ = left(np.array([scores], dtype=float))
    assert (len(rows), cut) == (len(scores), None)


def test_a_repair_of_arrays_brings_back_no_item_with_a_mild_mask():
    rng = np.random.default_rng(0)
    seen = rng.random((100, 40)) < 0.4
    scores = rng.normal(size=seen.shape)
    countries = {item: "FR" if item < 4 else "US" for item in range(40)}
    mild, plain = (
        geofair_db.repair(
            np.where(seen, mask, scores), countries, scheme="country", targets={"FR": 0.3}
        ).lists
        for mask in (-100, -np.inf)
    )
    assert not np.take_along_axis(seen, mild, axis=1).any()
    assert (mild == plain).all()


def test_min_score_takes_the_place_of_the_search_and_is_always_stored(db, geofair, tmp_path):
    source = frame(np.array([[3, 2, 1, -50, -1e9, -np.inf]]))
    for least, rows in [(1, 3), (-1e10, 5), (-1e300, 5)]:
        assert db.load_candidates(source, run="a", min_score=least, replace=True).runs[0].rows == rows
        assert db._store.value("select min_score from geofair_runs") == max(least, -1e38)
    assert db.load_candidates(source[:3], run="b", min_score=0).runs[0].min_score == 0
    source.write_csv(file := tmp_path / "a.csv")
    code, out, _ = geofair("load-candidates", tmp_path / "a.duckdb", file, "--run", "a", "--min-score", "-9")
    assert code == 0 and "Left out 3 masked rows: 3 with a score below -9" in out
    for wrong, least in [(source, math.nan), (source, 4), (source.drop("score"), 0)]:
        with pytest.raises(InputError, match=r"min_score=|no score column"):
            db.load_candidates(wrong, run="c", order="rows", min_score=least)


def test_each_algorithm_has_its_own_cut(db):
    scores = {"mf": [3, 2, 1, -1e9], "huge": [3e9, 2e9, 1e9, -1e9]}
    source = pl.concat(frame(np.array([s])).with_columns(algorithm=pl.lit(a)) for a, s in scores.items())
    assert [(run.run, run.masked) for run in db.load_candidates(source).runs] == [("huge", 0), ("mf", 1)]


def test_implicit_s_own_padding_is_left_out(db):
    pytest.importorskip("implicit", exc_type=ImportError)
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from scipy.sparse import csr_matrix

    seen = csr_matrix(np.array([[1, 0, 0, 1, 0], [0, 1, 0, 0, 0], [0, 0, 1, 1, 1]], dtype=np.float32))
    model = BayesianPersonalizedRanking(factors=2, iterations=2, random_state=0, num_threads=1)
    model.fit(seen, show_progress=False)
    items, scores = model.recommend(np.arange(3), seen, N=8)
    source = pl.DataFrame({"user": np.repeat(range(3), 8), "item": items.ravel(), "score": scores.ravel()})
    db.load_candidates(source, run="a")
    assert {row[:2] for row in kept(db)} == set(zip(*np.nonzero(seen.toarray() == 0), strict=True))


def test_ids_that_only_look_like_padding_stay(db):
    db.load_candidates(
        pl.DataFrame({"user": 1, "item": [0, -1, 5], "score": [0.0, 1, 2]}), run="a", order="score"
    )
    assert len(kept(db)) == 3
    for items, rows in [([4, -1, -1], 1), ([4, -1, -2], 3)]:
        source = pl.DataFrame({"user": 1, "item": items})
        assert db.load_candidates(source, run="b", order="rows", replace=True).runs[0].rows == rows
