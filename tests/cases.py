"""Generated candidates with their labels, held as plain Python so that the oracles need none of our code."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tests.stores import remembered

COUNTRIES = ["US", "GB", "FR", "DE", "JP", "IN", "BR", "NG", "AU", "KR", "MX", "SE"]
CONTINENTS = {
    **dict.fromkeys(["US", "MX"], "North America"),
    **dict.fromkeys(["GB", "FR", "DE", "SE"], "Europe"),
    **dict.fromkeys(["JP", "IN", "KR"], "Asia"),
    "BR": "South America",
    "NG": "Africa",
    "AU": "Oceania",
}


@dataclass
class Case:
    countries: dict  # item -> list of countries, empty if unknown
    candidates: pl.DataFrame  # user_id, item_id, score

    @remembered
    def load(self, db, k=10, run="plain"):
        labels = {"item_id": list(self.countries), "country": ["|".join(c) for c in self.countries.values()]}
        db.load_countries(pl.DataFrame(labels))
        db.load_candidates(
            self.candidates, run=run, k=k, order=None if "rank" in self.candidates else "score"
        )
        return db

    def ranked(self):
        """Return each user's (item, score) pairs, best first."""
        best_first = self.candidates.sort("score", "item_id", descending=[True, False])
        lists = dict.fromkeys(self.candidates["user_id"].unique(maintain_order=True))
        for user, items, scores in best_first.group_by("user_id").agg("item_id", "score").rows():
            lists[user] = list(zip(items, scores, strict=True))
        return lists

    def weights(self, group_of=lambda country: country):
        """Return each item's {group: weight}, with co-productions split."""
        found = {}
        for item, countries in self.countries.items():
            found[item] = {} if countries else {"unknown": 1.0}
            for country in countries:
                found[item][group_of(country)] = found[item].get(group_of(country), 0) + 1 / len(countries)
        return found


def generate(
    seed,
    users=300,
    items=400,
    depth=60,
    countries=2,
    coproduced=0.0,
    unknown=0.0,
    bias=0.6,
    scores="normal",
    text_ids=False,
    short=0.0,
):
    """Return candidates that favour the first country, in shuffled rows."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(1, countries + 1) ** 1.2
    chances /= chances.sum()
    home = rng.choice(countries, items, p=chances)
    home[:countries] = np.arange(countries)
    partner = np.where(rng.random(items) < coproduced, rng.choice(countries, items, p=chances), home)
    names = [f"i{n:04d}" if text_ids else 7 + 3 * n for n in rng.permutation(items).tolist()]
    labels = {
        name: [] if rng.random() < unknown else [COUNTRIES[c] for c in dict.fromkeys([first, second])]
        for name, first, second in zip(names, home, partner, strict=True)
    }
    appeal = 0.4 * rng.normal(size=items) + bias * (home == 0) + 0.1 * rng.normal(size=countries)[home]
    offered = np.argsort(rng.random((users, items)), axis=1)[:, :depth]
    value = appeal[offered] + (0 if scores == "shared" else rng.normal(size=offered.shape))
    value = {
        "normal": value,
        "shared": np.round(100 * value),
        "tiny": 1e-9 * value - 3e-8,
        "stars": np.clip(np.round(value + 2), 1, 5),
        "halves": np.round(2 * value) / 2,
        "skewed": np.exp(value) * np.exp(rng.normal(size=(users, 1))),
    }[scores]
    length = np.where(rng.random(users) < short, rng.integers(1, 12, users), depth)
    user, column = np.nonzero(np.arange(depth) < length[:, None])
    frame = pl.DataFrame(
        {
            "user_id": pl.Series([f"u{n}" if text_ids else 11 + 2 * n for n in range(users)]).gather(user),
            "item_id": pl.Series(names).gather(offered[user, column]),
            "score": value[user, column],
        }
    )
    return Case(labels, frame[rng.permutation(frame.height)])


def lists_of(db, run):
    """Return each user's items in a stored run, best first."""
    rows = db.con.execute("select user_id, item_id from top_k where run = ? order by rank", [run]).fetchall()
    lists = {}
    for user, item in rows:
        lists.setdefault(user, []).append(item)
    return lists
