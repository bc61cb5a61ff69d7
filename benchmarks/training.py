"""Time split and recommend: python -m benchmarks.training [--data DIR] [--models MODEL ...] [--mostpop USERS]

DIR is a folder as for the study's --data. Without it the ratings are generated, in MovieLens-1M's shape.
"""

import argparse
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
import surprise

import geofair_db
from benchmarks import inputs
from benchmarks.timing import Ratio, side_by_side
from geofair_db.recommenders.models import MODELS
from geofair_db.recommenders.rating_models import surprise_options
from geofair_db.recommenders.selection import ranked_blocks
from geofair_db.recommenders.stopwatch import Stopwatch
from geofair_db.recommenders.stored_ratings import read_training
from geofair_db.study import movielens
from geofair_db.study.datasets import DataFolder

PLAIN_SPLIT = """
create or replace table parts as
select *, case when row_number() over (partition by user_id order by hash(user_id, item_id))
    <= 0.2 * count(*) over (partition by user_id) then 'test' else 'train' end as new_part
from ratings
"""
SAMPLED_PAIRS = 20_000


def generate(db, users=6000, items=3700, draws=1_200_000):
    """Load ratings with skewed users and items, and 16 countries of which one has most items."""
    rng = np.random.default_rng(0)
    user, item = (
        (size * rng.random(draws) ** power).astype(int) for size, power in [(users, 1.5), (items, 3)]
    )
    stars = (3.5 + rng.normal(0, 0.5, items)[item] + rng.normal(0, 0.9, draws)).round().clip(1, 5)
    db.load_ratings(pl.DataFrame({"user_id": user, "item_id": item, "rating": stars}))
    codes = ["US", "GB", "FR", "DE", "JP", "IT", "CA", "AU", "ES", "BR", "IN", "KR", "MX", "SE", "NG", "AR"]
    db.load_countries(
        pl.DataFrame({"item_id": range(items), "country": [codes[n % 16] for n in rng.zipf(2.5, items) - 1]})
    )


def time_split(path):
    """Return `split` against a plain window query that writes the same kind of table."""
    copy = shutil.copy(path, path.with_name("plain.duckdb"))

    def ours():
        with geofair_db.connect(path) as db:
            db.split(replace=True)

    def plain():
        with duckdb.connect(copy) as con:
            con.execute(PLAIN_SPLIT)

    seconds, yardstick = side_by_side(ours, plain, rounds=3)
    return Ratio("split", seconds, "a plain window query", yardstick)


def time_scoring(path, model, algorithm):
    """Yield our scoring of every pair against Surprise's `predict`, which is timed on a sample and scaled.

    Both are trained for one epoch, which does not change the cost of a score. They must agree on the sample.
    """
    with geofair_db.connect(path) as db, db._store.reading():
        data = read_training(db._store)
    training, parameters = data.training, MODELS[model].defaults | {"epochs": 1}
    scorer = MODELS[model].fit(training, 0, Stopwatch(), **parameters)
    rows = path.with_name("train.csv")
    pl.DataFrame([training.user, training.item, training.rating]).write_csv(rows, include_header=False)
    trainset = surprise.Dataset.load_from_file(str(rows), surprise.Reader(sep=",")).build_full_trainset()
    theirs = algorithm(**surprise_options(0, **parameters)).fit(trainset)

    users, items = training.shape
    sample = np.random.default_rng(0).integers([users, items], size=(SAMPLED_PAIRS, 2))
    pairs = sample.astype(str).tolist()

    def predict():
        return [theirs.predict(user, item, clip=False).est for user, item in pairs]

    def score():
        for start in range(0, users, 1000):
            scorer(start, min(start + 1000, users))

    def rank():
        for _ in ranked_blocks(scorer, training, depth=1000, k=10, pools=data.pools):
            pass

    np.testing.assert_allclose(scorer(0, users)[tuple(sample.T)], predict(), rtol=1e-10)
    scoring, ranking, loop = side_by_side(score, rank, predict, rounds=3)
    yardstick = "1/50 of Surprise's predict loop", loop * users * items / SAMPLED_PAIRS / 50
    yield Ratio(f"{model}: score every pair", scoring, *yardstick, goal=1)
    yield Ratio(f"{model}: score, rank and keep each country's best", ranking, *yardstick, goal=1)


def time_recommend(path, model):
    """Return the time outside the library's fit against DuckDB's time to copy the stored lists."""
    start = time.perf_counter()
    with geofair_db.connect(path) as db:
        fit_seconds = db.recommend(model).fit_seconds
    seconds = time.perf_counter() - start - fit_seconds

    def copy():
        with duckdb.connect(path) as con:
            con.execute("create or replace table copied as from recommendations where run = ?", [model])

    what = f"recommend {model}, outside its fit of {fit_seconds:.1f} s"
    return Ratio(what, seconds, "copying its lists", *side_by_side(copy, rounds=1))


def time_mostpop(users, seed=7):
    """Return `recommend mostpop` against the plain query, for users with 50 candidates among 5,000 items.

    A user has about ten ratings, and a few have hundreds. Popular items have most of them.
    """
    shape = inputs.Shape(users, depth=50, items=5000, seed=seed)
    with inputs.generated(shape) as files, inputs.loaded(files) as bench:
        rng = np.random.default_rng(seed)
        user_ids = bench.db.frame("select distinct user_id from top_k order by 1")["user_id"]
        item_ids = pl.read_parquet(files.countries)["item_id"].shuffle(seed)
        user = np.repeat(np.arange(users), np.ceil(rng.lognormal(1.8, 1, users)).astype(int))
        item = (shape.items * rng.random(len(user)) ** 3).astype(int)
        bench.db.drop("plain")
        bench.db.load_ratings(pl.DataFrame([user_ids.gather(user), item_ids.gather(item)]))
        bench.db.split()
        job = partial(bench.db.recommend, "mostpop", depth=shape.depth, replace=True)
        seconds, plain = side_by_side(job, bench.plain_top_k, rounds=3)
    return Ratio(f"recommend mostpop --depth 50, {users:,} users", seconds, "the plain query", plain, goal=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS), help="to time whole")
    parser.add_argument("--mostpop", type=int, metavar="USERS", help="time only MostPop, for so many users")
    options = parser.parse_args()
    if options.mostpop:
        print(Ratio.HEADER, time_mostpop(options.mostpop), sep="\n")
        return
    with TemporaryDirectory() as folder:
        path = Path(folder) / "training.duckdb"
        with geofair_db.connect(path) as db:
            if options.data:
                movielens.dataset(DataFolder(options.data, may_download=False, say=print)).load(db, "split")
            else:
                generate(db)
        print(Ratio.HEADER, time_split(path), sep="\n", flush=True)
        for model, algorithm in [("biasedmf", surprise.SVD), ("svdpp", surprise.SVDpp)]:
            print(*time_scoring(path, model, algorithm), sep="\n", flush=True)
        for model in options.models:
            print(time_recommend(path, model), flush=True)


if __name__ == "__main__":
    main()
