"""Time a service's policy beside the plain re-rank, and check its rules with a plain loop.

python -m benchmarks.policies [--data DIR]

DIR holds item_countries.csv, bpr.parquet and MovieLens's movies.dat.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from math import log2
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from benchmarks import inputs
from benchmarks.timing import Ratio, side_by_side

EUROPE = ["AT", "BE", "CH", "DE", "DK", "ES", "FI", "FR", "GB", "IE", "IT", "NL", "NO", "PL", "PT", "SE"]
MARKETS = ["FR", "DE", "GB", "IT"]
COLUMNS = ["scheme", "group_name", "segment", "min_share", "max_share"]
EVERYWHERE = [
    ("europe", "Europe", None, 0.3, 1.0),
    ("age", "new", None, 0.25, 1.0),
    ("genre", "Action", None, 0.0, 0.2),
]


def load_labels(db: geofair_db.Database, data: Path | None) -> dict[int, dict[str, float]]:
    """Load the schemes of the policy, and return each item's part in every group."""
    made_in = db.con.sql(
        "select item_id, list(group_name) from item_groups where scheme = 'country' group by 1"
    ).fetchall()
    if data:
        films = [line.split("::") for line in (data / "movies.dat").read_text("latin-1").splitlines()]
        traits = {int(item): (int(title[-5:-1]) >= 1999, genres.split("|")) for item, title, genres in films}
    else:
        random = np.random.default_rng(0)
        traits = {
            item: (random.random() < 0.15, ["Action" if random.random() < 0.3 else "Drama"])
            for item, _ in made_in
        }
    genres = [(item, genre) for item, (_, own) in traits.items() for genre in own]
    db.load_groups(
        pl.DataFrame({"group_name": "Europe", "country": EUROPE}), scheme="europe", coproductions="whole"
    )
    db.load_groups(
        pl.DataFrame({"item_id": [item for item, own in traits.items() if own[0]], "group_name": "new"}),
        scheme="age",
    )
    db.load_groups(
        pl.DataFrame(genres, ["item_id", "group_name"], orient="row"), scheme="genre", coproductions="whole"
    )
    parts = {
        item: {"new": float(new), "Action": float("Action" in own)} for item, (new, own) in traits.items()
    }
    for item, own in made_in:
        parts[item] |= dict.fromkeys(own, 1 / len(own)) | {"Europe": float(not set(own).isdisjoint(EUROPE))}
    return parts


def markets(db: geofair_db.Database, users: np.ndarray, count: int) -> tuple[dict[int, str], list[tuple]]:
    """Deal the users into markets, each with a domestic floor. Return each user's market, and the rules."""
    homes = {f"{MARKETS[n % 4]}{n // 4 or ''}": MARKETS[n % 4] for n in range(count)}
    market = dict(zip(users.tolist(), np.resize(list(homes), len(users)).tolist(), strict=True))
    rules = EVERYWHERE + [("country", home, name, 0.1, 1.0) for name, home in homes.items()]
    given = pl.DataFrame({"user_id": list(market), "segment": list(market.values())})
    db.load_segments(given, replace=True, allow_empty_segments=True)
    db.load_targets(pl.DataFrame(rules, COLUMNS, orient="row"), basis="markets", replace=True)
    return market, rules


def rooms(
    db: geofair_db.Database, parts: dict, market: dict, rules: list[tuple], worth: list[float], traffic: dict
) -> list[float]:
    """Return how far inside its limit each rule is in each market of the run "fair", by a plain loop."""
    sums: dict[tuple, float] = defaultdict(float)
    for user, item, rank in db.con.sql(
        "select user_id, item_id, rank from top_k where run = 'fair'"
    ).fetchall():
        for kind, amount in enumerate((1, worth[rank - 1])):
            for group, part in [*parts.get(item, {}).items(), (None, 1)]:
                sums[market.get(user), kind, group] += amount * part * traffic.get(user, 1)
    found = []
    for name in set(market.values()) or {None}:
        for _, group, _, low, high in (rule for rule in rules if rule[2] in (None, name)):
            shares = [sums[name, kind, group] / sums[name, kind, None] for kind in (0, 1)]
            found.append(min(min(shares) - low if low else 1, high - max(shares)))
    return found


def measured(bench: inputs.Bench, files: inputs.Files, data: Path | None) -> Iterator[Ratio | str]:
    """Yield the rows of the table of times, and sentences on the results."""
    db, parts = bench.db, load_labels(bench.db, data)
    users = db.con.sql("select distinct user_id from top_k order by 1").fetchnumpy()["user_id"]
    rerank = partial(db.rerank, into="fair", replace=True)
    simple = partial(rerank, "plain", scheme="majority", basis="items")
    pooled = [*EVERYWHERE, ("country", "FR", None, 0.1, 1.0)]
    db.load_targets(pl.DataFrame(pooled, COLUMNS, orient="row"), basis="pooled")
    ours, plain = side_by_side(partial(rerank, "plain", basis="pooled"), simple)
    yield Ratio("Four overlapping rules", ours, "`rerank` majority", plain, 3)
    for count, goal in ((4, None), (50, 5)):
        market, rules = markets(db, users, count)
        job = partial(rerank, "plain", basis="markets", per_segment=True)
        ours, plain = side_by_side(job, simple)
        yield Ratio(f"The same in {count} markets", ours, "`rerank` majority", plain, goal)
        made, found = (
            job(certify=True),
            rooms(db, parts, market, rules, [1 / log2(r) for r in range(2, 12)], {}),
        )
        yield (
            f"{count} markets: {sum(room >= -1e-12 for room in found)} of {len(found)} rules hold, "
            f"the tightest by {min(found):.6f}. The loss is {made.relative_score_loss:.3%}, "
            f"{made.score_loss / made.loss_bound:.4f} x the bound."
        )

    weight = 10 ** np.random.default_rng(0).uniform(0, 2, len(users))
    traffic = pl.DataFrame({"user_id": users, "weight": weight})
    db.load_candidates(files.candidates, run="geometric", rank_weights="geometric:0.8")
    db.load_candidates(files.candidates, run="traffic", traffic=traffic)
    db.load_candidates(files.candidates, run="both", rank_weights="geometric:0.8", traffic=traffic)
    db.load_candidates(
        pl.scan_parquet(files.candidates).with_columns(score=1 / (1 + (-pl.col("score")).exp())),
        run="chances",
    )
    for name, run, options in (
        ("Rank weights", "geometric", {}),
        ("Traffic", "traffic", {}),
        ("Relative loss", "chances", {"loss": "relative"}),
    ):
        without = partial(rerank, run if options else "plain", basis="items")
        ours, plain = side_by_side(partial(rerank, run, basis="items", **options), without, rounds=7)
        yield Ratio(name, ours, "the same without", plain, 1.3)
    ours, plain = side_by_side(
        lambda: db.con.execute("from disparity where run = 'traffic'").fetchall(), bench.plain_top_k
    )
    yield Ratio("`disparity` with traffic", ours, "plain query", plain, 0.2)
    rerank("both", basis="pooled", scheme="europe")
    (room,) = rooms(db, parts, {}, EVERYWHERE[:1], [0.8**r for r in range(10)], dict(traffic.rows()))
    yield f"With traffic from 1 to 100 and geometric:0.8, the floor of 30% holds by {room:.6f}."


def main(data: Path | None) -> None:
    """Print the table, and then the sentences."""
    given = data and nullcontext(inputs.Files(data / "item_countries.csv", data / "bpr.parquet"))
    with given or inputs.generated(inputs.Shape(countries=250)) as files, inputs.loaded(files) as bench:
        found = list(measured(bench, files, data))
    print(Ratio.HEADER, *(row for row in found if isinstance(row, Ratio)), "", sep="\n")
    print(*(row for row in found if isinstance(row, str)), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of real candidates (default: generated ones)")
    main(parser.parse_args().data)
