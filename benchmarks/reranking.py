"""Time `rerank` and its options beside the plain top-k query, and show how near it gets.

python -m benchmarks.reranking [--data DIR]

DIR holds item_countries.csv, bpr.parquet, mostpop.parquet, train.parquet and test.parquet.
"""

import argparse
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks import inputs
from benchmarks.timing import Ratio, side_by_side
from geofair_db import Database

PLAIN = "plain top-k query"
GOALS = {"majority": 0.4, "continent": 0.7, "country": 1.9}
ROUNDS = 7
OPTIONS = {
    "tolerance": {"tolerance": 0.01},
    "guard rails": {"protect_top": 3, "max_changes": 2},
    "floor": {"basis": "floor"},
    "floor, guard rails, tolerance": {
        "basis": "floor",
        "protect_top": 3,
        "max_changes": 3,
        "tolerance": 0.005,
    },
}


def schemes(bench: inputs.Bench, note: str = "") -> Iterator[Ratio]:
    """Time the re-rank, from stored candidates to the committed table."""
    for scheme, goal in GOALS.items():
        rerank = partial(bench.db.rerank, "plain", into="fair", scheme=scheme, basis="items", replace=True)
        ours, plain = side_by_side(rerank, bench.plain_top_k, rounds=ROUNDS)
        yield Ratio(f"`rerank` {scheme}{note}", ours, PLAIN, plain, None if note else goal)


def alike(bench: inputs.Bench) -> Iterator[Ratio]:
    """Time the run "mostpop", whose users are all alike, beside the other."""
    for scheme in GOALS:
        rerank = partial(bench.db.rerank, into="fair", scheme=scheme, basis="items", replace=True)
        ours, plain = side_by_side(partial(rerank, "mostpop"), partial(rerank, "plain"), rounds=3)
        yield Ratio(f"`rerank` {scheme}, mostpop", ours, "bpr", plain, 1.5)


def options(bench: inputs.Bench) -> Iterator[Ratio]:
    """Time each option beside the plain re-rank on the same scheme."""
    db = bench.db
    users = db.con.sql("select distinct user_id from top_k order by 1").fetchnumpy()["user_id"]
    db.load_segments(pl.DataFrame({"user_id": users, "segment": [f"s{n % 50}" for n in range(len(users))]}))
    floors = {"majority": ("rest", 0.35), "continent": ("Europe", 0.3)}
    for scheme, (group, floor) in floors.items():
        db.load_targets(
            pl.DataFrame({"group_name": [group], "min_share": [floor]}), scheme=scheme, basis="floor"
        )
        rerank = partial(db.rerank, "plain", into="fair", scheme=scheme, basis="items", replace=True)
        db.rerank("plain", into="yesterday", scheme=scheme, basis="items", replace=True)
        jobs = {name: (partial(rerank, **settings), 2) for name, settings in OPTIONS.items()}
        jobs["prices from another run"] = partial(rerank, prices_from="yesterday"), 2
        jobs["50 segments"] = partial(rerank, per_segment=True), 3
        jobs["50 segments, floor"] = partial(rerank, per_segment=True, basis="floor"), 3
        jobs["ten-step frontier"] = partial(db.frontier, "plain", scheme=scheme, basis="items"), 3
        for name, (job, goal) in jobs.items():
            ours, simple = side_by_side(job, rerank, rounds=ROUNDS)
            yield Ratio(f"{scheme}: {name}", ours, "plain re-rank", simple, goal)
        certified, simple, plain = side_by_side(
            partial(rerank, certify=True), rerank, bench.plain_top_k, rounds=ROUNDS
        )
        yield Ratio(f"{scheme}: what `--certify` adds", certified - simple, PLAIN, plain, 1)


def one_user(bench: inputs.Bench) -> Iterator[Ratio]:
    """Time the serving function on 200 users, beside sorting their candidates in plain Python."""
    bench.db.rerank("plain", into="served", scheme="continent", basis="items")
    prices = bench.db.prices("served")
    lists = bench.plain.sql(
        "select user_id, list(item_id), list(score) from candidates group by 1 limit 200"
    ).fetchall()
    ours, plain = side_by_side(
        lambda: [prices.rerank(*one) for one in lists],
        lambda: [sorted(zip(scores, items, strict=True), reverse=True)[:10] for _, items, scores in lists],
    )
    yield Ratio("`Prices.rerank`, 200 calls", ours, "Python's `sorted`", plain)


def comparisons(bench: inputs.Bench) -> Iterator[Ratio]:
    """Time `compare` of ten runs: a base and nine repairs, stored by us or loaded as another tool's."""
    db, names = bench.db, [f"repair {number}" for number in range(9)]
    for number, name in enumerate(names):
        db.rerank("plain", into=name, basis="items", tolerance=number / 200)
        lists = pl.DataFrame(db.con.sql(f"select user_id, item_id, rank from top_k where run = '{name}'"))
        db.load_candidates(lists, run=f"loaded {name}")
    for what, runs in (("repairs", names), ("loaded lists", [f"loaded {name}" for name in names])):
        ours, plain = side_by_side(partial(db.compare, "plain", runs), bench.plain_top_k, rounds=ROUNDS)
        yield Ratio(f"`compare` of ten runs: a base and its {what}", ours, PLAIN, plain, 1)


def quality(db: Database, runs: list[str], bases: list[str]) -> Iterator[str]:
    """Yield a table of the gaps that remain, and of the loss against the certificate."""
    yield "| Run | Scheme | Basis | Largest gap | From what can be reached | Score loss | Loss / bound |"
    yield "|---|---|---|--:|--:|--:|--:|"
    for run in runs:
        for scheme in GOALS:
            for basis in bases:
                made = db.rerank(run, into="fair", scheme=scheme, basis=basis, certify=True, replace=True)
                rows = db.measure("fair", scheme=scheme, basis=basis).join(made.outcomes, on="group_name")
                gap = max(rows[name].abs().max() for name in ("disparate_visibility", "disparate_exposure"))
                left = max((rows[name] - rows["target"]).abs().max() for name in ("visibility", "exposure"))
                yield (
                    f"| {run} | {scheme} | {basis} | {gap:.5f} | {left:.5f} | {made.relative_score_loss:.3%} "
                    f"| {made.score_loss / made.loss_bound:.4f} |"
                )


def main(data: Path | None) -> None:
    """Print the tables."""
    given = data and nullcontext(inputs.Files(data / "item_countries.csv", data / "bpr.parquet"))
    with given or inputs.generated(inputs.Shape(countries=62)) as files, inputs.loaded(files) as bench:
        if data:
            bench.db.load_ratings(data / "train.parquet", part="train")
        print(Ratio.HEADER)
        for part in (schemes, options, one_user):
            for ratio in part(bench):
                print(ratio, flush=True)
        if data:
            bench.db.load_candidates(data / "mostpop.parquet", run="mostpop", order="score")
            print(*alike(bench), sep="\n")
            bench.db.load_ratings(data / "test.parquet", part="test")
            print(*schemes(bench, ", with the change in NDCG"), sep="\n")
        print(*comparisons(bench), sep="\n")
        print()
        for line in quality(
            bench.db, ["plain", "mostpop"] if data else ["plain"], ["items", "ratings"] if data else ["items"]
        ):
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of real candidates (default: generated ones)")
    main(parser.parse_args().data)
