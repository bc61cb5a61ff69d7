"""Generated logs, and their figures by a plain loop that shares no code with geofair_db."""

from collections import defaultdict
from datetime import datetime, timedelta
from math import log2

import numpy as np
import polars as pl
from scipy.stats import t as student

from tests.stores import remembered

START = datetime(2026, 2, 25)
MADE_IN = {item: [["US"], ["FR"], ["US", "DE"], ["JP"], [], ["US"]][item % 6] for item in range(10, 70)}
EUROPE = {"FR", "DE"}
HOMES = {user: ["north", "south"][user % 2] for user in range(100, 130)}


@remembered
def label(db):
    """Load the countries, a scheme "eu" with a floor as basis "law", and the segments of most users."""
    db.load_countries(
        pl.DataFrame({"item_id": list(MADE_IN), "country": ["|".join(c) for c in MADE_IN.values()]})
    )
    db.load_groups(pl.DataFrame({"group_name": "EU", "country": sorted(EUROPE)}), scheme="eu")
    db.load_targets(pl.DataFrame({"group_name": ["EU"], "min_share": [0.3]}), scheme="eu", basis="law")
    db.load_segments(pl.DataFrame({"user_id": list(HOMES), "segment": list(HOMES.values())}))
    return db


def generate(seed=0, rows=2000, days=9, start=START):
    """Return impressions with repeats, gaps in the ranks, unlisted items, and cells that are empty."""
    random = np.random.default_rng(seed)

    def some(values, empty):
        return [
            None if gone else value
            for value, gone in zip(values.tolist(), random.random(rows) < empty, strict=True)
        ]

    return pl.DataFrame(
        {
            "timestamp": [start + timedelta(days=part) for part in (days * random.random(rows)).tolist()],
            "user_id": some(100 + (36 * random.random(rows) ** 2).astype(int), 0.1),
            "request_id": random.integers(100, 150, rows),
            "item_id": random.integers(10, 73, rows),
            "rank": random.choice([1, 2, 3, 5, 12], rows),
            "surface": some(random.choice(["home", "search"], rows), 0.05),
            "segment": some(random.choice(["north", "abroad"], rows), 0.6),
            "clicked": some(random.random(rows) < 0.3, 0.1),
        }
    )


def parts(item):
    countries = MADE_IN.get(item, [])
    european = sum(country in EUROPE for country in countries)
    return {"EU": european / len(countries), "rest": 1 - european / len(countries)} if countries else {}


CUTS = {
    "day": lambda row: row["timestamp"].date(),
    "week": lambda row: row["timestamp"].date() - timedelta(days=row["timestamp"].weekday()),
    "month": lambda row: row["timestamp"].date().replace(day=1),
    "surface": lambda row: row["surface"] or "unassigned",
    "segment": lambda row: row["segment"] or HOMES.get(row["user_id"], "unassigned"),
}


def figures(rows, by=(), *, of_all, weight=lambda rank: 1 / log2(rank + 1)):
    """Return the shares of scheme "eu" and their margins, by each cut's values and the group."""
    worth = {
        "visibility": lambda row: row.get("traffic", 1),
        "exposure": lambda row: row.get("traffic", 1) * weight(row["rank"]),
        "click_share": lambda row: bool(row.get("clicked")),
    }
    cuts, found = defaultdict(list), {}
    for row in rows:
        cuts[tuple(CUTS[cut](row) for cut in by)].append(row)
    for key, own in cuts.items():
        for group in ("EU", "rest"):
            found[*key, group] = figure = {}
            for name, value in worth.items():
                clusters = defaultdict(lambda: [0, 0])
                for row in own:
                    sums = clusters[row["user_id"] if row["user_id"] is not None else f"r{row['request_id']}"]
                    sums[0] += value(row) * parts(row["item_id"]).get(group, 0)
                    sums[1] += value(row) * (of_all or bool(parts(row["item_id"])))
                figure[name], figure[f"{name}_margin"] = _estimate(clusters.values())
            del figure["click_share_margin"]
    return found


def _estimate(clusters):
    if not (total := sum(n for _, n in clusters)):
        return None, None
    share = sum(y for y, _ in clusters) / total
    squares, cubes = (sum((n / total) ** power for _, n in clusters) for power in (2, 3))
    if squares == 1:
        return share, None
    variance = sum((y - share * n) ** 2 for y, n in clusters) / total**2 / (1 - 2 * cubes / squares + squares)
    t = student.ppf(0.975, max(1 / squares - 1, 1))
    sides = [y for y, _ in clusters], [n - y for y, n in clusters]
    trust = min(
        1, *(sum(side) ** 2 / sum(x * x for x in side) / 10 if sum(side) > 1e-9 else 0 for side in sides)
    )
    size = 1 / ((trust and trust * variance / (share * (1 - share))) + (1 - trust) * squares or 1e-30)
    alike = wilson(0, 1 / squares, t) * max(share, 1 - share) if variance < 1e-20 else 0
    return share, max(wilson(share, size, t), alike)


def wilson(share, size, t):
    """Return how far off the farther p is that has (share - p)^2 = t^2 * p * (1 - p) / size."""
    return max(abs(np.roots([size + t * t, t * t * (2 * share - 1), t * t * share * (share - 1)])))


def assert_agree(found, expected, keys):
    """Shares agree to rounding, and margins as far as the views' series for Student's t does."""
    rows = {(*(row[key] for key in keys), row["group_name"]): row for row in found.to_dicts()}
    assert len(rows) == found.height
    assert rows.keys() == expected.keys()
    for key, figure in expected.items():
        for name, value in figure.items():
            if value is None or name not in found:
                assert rows[key].get(name) is None, (key, name)
            else:
                allowed = 1e-7 + 0.0005 * value if name.endswith("margin") else 1e-12
                assert abs(rows[key][name] - value) <= allowed, (key, name)
