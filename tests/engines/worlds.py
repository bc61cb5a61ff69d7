"""A made-up warehouse."""

import numpy as np
import polars as pl

COUNTRIES = ["US", "FR", "DE", "JP", "NA", "BR", "AU"]
# Names that a careless query would run, expand or cut short.
ODD = ["it's \\", "${x} {{ y }}", 'é"; --\t\U0001f30d']
# A name that could be taken for the end of a step, or for a step that another reads.
LIKE_A_STEP = "it's\n),\n\nfrom geofair_lists join geofair_disparity_by_segment"


def tables(users=120, depth=40, items=150, seed=0, *, text_ids=False, scores="fine"):
    """Return frames by table name. A tenth of the items has no country, and some lists are short."""
    random = np.random.default_rng(seed)
    odds = np.array([12, 3, 2, 2, 1, 1, 1]) / 22
    made_in = [
        random.choice(COUNTRIES, random.choice(4, p=[0.1, 0.6, 0.2, 0.1]), False, odds) for _ in range(items)
    ]
    appeal = random.normal(size=items) * 0.5 + [0.6 * ("US" in names) for names in made_in]
    item = random.random((users, items)).argsort(axis=1)[:, :depth]
    score = {
        "fine": appeal[item] + random.normal(size=item.shape),
        "whole": (appeal[item] + random.normal(size=item.shape)).round(),
        "shared": (4 * appeal[item]).round(),
        "flat": np.ones(item.shape),
    }[scores]
    user = np.arange(users).repeat(depth)
    kept = (user % 17 != 3) | (np.tile(np.arange(depth), users) < 4)
    candidates = pl.DataFrame({"user_id": user, "item_id": item.ravel(), "score": score.ravel()}).filter(kept)
    frames = {
        "candidates": candidates.sample(fraction=1, shuffle=True, seed=seed),
        "countries": _pairs("country", made_in),
        "genres": _pairs("group_name", [random.choice(ODD, random.choice(3), False) for _ in range(items)]),
        "segments": pl.DataFrame(
            {"user_id": range(users), "segment": random.choice([*ODD[:2], None], users).tolist()}
        ),
        "ratings": pl.DataFrame(
            {"user_id": random.integers(users, size=3000), "item_id": random.integers(items, size=3000)}
        ),
        "catalogue": pl.DataFrame({"item_id": [n for n in range(items) if n % 5]}),
    }
    return {name: with_text_ids(frame) if text_ids else frame for name, frame in frames.items()}


def misspelt(frame, *columns):
    """Return the frame with slips of the hand in under half of each column's names."""
    slips = [
        lambda name: name.str.to_uppercase(),
        lambda name: name + ". ",
        lambda name: " " + name.str.replace(" ", " \t\u00a0"),
    ]
    for column in columns:
        name, place = pl.col(column), pl.int_range(pl.len()).over(column) % 8
        slipped = [pl.when(place == 2 * n + 3).then(slip(name)) for n, slip in enumerate(slips)]
        frame = frame.with_columns(pl.coalesce(*slipped, name).alias(column))
    return frame


def traffic(candidates):
    """Return weights from 0 to 100 for most users."""
    users = candidates["user_id"].unique().sort()[5:]
    return pl.DataFrame({"user_id": users, "weight": 10.0 ** np.linspace(0, 2, len(users)) - 1})


def with_ranks(candidates, *, scores):
    """Add ranks that settle equal scores against the order of ids."""
    ordered = candidates.sort("score", "item_id", descending=True)
    ranked = ordered.with_columns(rank=10 * pl.int_range(pl.len()).over("user_id"))
    return (ranked if scores else ranked.drop("score")).sample(fraction=1, shuffle=True, seed=1)


def ranges(shares):
    """Return targets for load_targets, from a lowest and a highest share for each group."""
    schema = {"group_name": pl.String, "min_share": pl.Float64, "max_share": pl.Float64}
    return pl.DataFrame([(name, *ends) for name, ends in shares.items()], schema, orient="row")


def lists_of(db, run):
    return in_order(db.frame("from top_k where run = ?", [run]))


def prices_of(db, run, folder):
    db.export(run, folder / "prices.parquet", prices=True, replace=True)
    return pl.read_parquet(folder / "prices.parquet")


def item_prices_of(db, run, folder):
    db.export(run, folder / "item_prices.parquet", item_prices=True, replace=True)
    return pl.read_parquet(folder / "item_prices.parquet")


def in_order(lists):
    return lists.select("user_id", "item_id", "rank").sort("user_id", "rank").rows()


def _pairs(label, by_item):
    rows = [
        (item, str(name), place) for item, names in enumerate(by_item) for place, name in enumerate(names)
    ]
    return pl.DataFrame(rows, ["item_id", label, "position"], orient="row")


def with_text_ids(frame):
    """By bytes "B" comes before "a" and "é" after "z", and by a language's rules they do not."""
    letters = dict(enumerate(["a", "B", "é", "z", "0"]))
    return frame.with_columns(
        (pl.col(name) % 5).replace_strict(letters) + pl.col(name).cast(pl.String)
        for name in ("user_id", "item_id")
        if name in frame.columns
    )
