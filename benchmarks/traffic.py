"""Count how often floors and caps are met, and at what loss, when a few users have much of the traffic.

python -m benchmarks.traffic [--seeds 100] [--first-seed 2000]

The shares and the loss are counted here, from the lists. A fit is *cheap* if it loses at most 1.1 times the
least that any policy up to one point tighter gives.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl

import geofair_db

USERS = 1500
ITEMS = 600
CANDIDATES = 100
K = 10
RANK_WEIGHTS = 1 / np.log2(np.arange(2, K + 2))
TRAFFIC = {
    "even": lambda rng: np.ones(USERS),
    "lognormal": lambda rng: rng.lognormal(0, 1.3, USERS),
    "Pareto": lambda rng: np.floor(rng.pareto(1.2, USERS) + 1),
}
# Each has a scheme, a group, a floor and a cap.
RULES = [
    ("age", "new", 0.3, 1.0),
    ("studio", "big", 0.0, 0.35),
    ("country", "FR", 0.15, 1.0),
    ("country", "US", 0.3, 0.5),
]
CHEAP = 1.1
TIGHTER_BY = np.arange(1, 11) / 1000
# Sums of fractions are not exact.
ROUNDING = 1e-12


class Catalogue:
    """Items with a country, an age and a studio. The model prefers old American films from big studios."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.labels = {
            "country": rng.choice(["US", "FR", "DE", "BR", "JP"], ITEMS, p=[0.5, 0.15, 0.15, 0.1, 0.1]),
            "age": np.where(rng.random(ITEMS) < 0.3, "new", "old"),
            "studio": np.where(rng.random(ITEMS) < 0.35, "big", "small"),
        }
        self.appeal = (
            0.7 * rng.normal(size=ITEMS)
            + 0.6 * (self.labels["country"] == "US")
            + 0.4 * (self.labels["studio"] == "big")
            - 0.4 * (self.labels["age"] == "new")
        )

    def load(self, db: geofair_db.Database) -> None:
        """Load the labels."""
        db.load_countries(pl.DataFrame({"item_id": range(ITEMS), "country": self.labels["country"]}))
        for scheme in ("age", "studio"):
            groups = pl.DataFrame({"item_id": range(ITEMS), "group_name": self.labels[scheme]})
            db.load_groups(groups, scheme=scheme)


def load_policy(db: geofair_db.Database, tighter_by: float = 0.0) -> str:
    """Load the rules with each floor and cap moved inwards by this share, and return the basis."""
    rows = [
        (scheme, group, floor + tighter_by if floor > 0 else floor, cap - tighter_by if cap < 1 else cap)
        for scheme, group, floor, cap in RULES
    ]
    basis = f"tighter_{round(1000 * tighter_by)}"
    targets = pl.DataFrame(rows, ["scheme", "group_name", "min_share", "max_share"], orient="row")
    db.load_targets(targets, basis=basis)
    return basis


@dataclass(frozen=True)
class Audience:
    """Users whose scores differ widely in size, as counts or odds do."""

    catalogue: Catalogue
    # Users x items.
    scores: np.ndarray
    # Users x candidates, best first.
    candidates: np.ndarray
    weights: np.ndarray

    @classmethod
    def draw(cls, catalogue: Catalogue, traffic: str, seed: int) -> "Audience":
        rng = np.random.default_rng(seed)
        logits = catalogue.appeal + rng.normal(size=(USERS, ITEMS))
        scores = np.exp(logits + 1.5 * rng.normal(size=(USERS, 1)))
        return cls(catalogue, scores, np.argsort(-logits, axis=1)[:, :CANDIDATES], TRAFFIC[traffic](rng))

    @property
    def candidate_scores(self) -> np.ndarray:
        return np.take_along_axis(self.scores, self.candidates, axis=1)

    @property
    def traffic(self) -> pl.DataFrame:
        return pl.DataFrame({"user_id": range(USERS), "weight": self.weights})

    def repair(self, db: geofair_db.Database, basis: str, *, certify: bool = False) -> geofair_db.Repaired:
        arrays = (self.candidates, self.candidate_scores)
        return geofair_db.repair(
            arrays, db, basis=basis, traffic=self.traffic, certify=certify, allow_mismatch=True
        )

    def meets_rules(self, lists: np.ndarray) -> bool:
        """Say whether these users x k items keep every rule, in visibility and in exposure."""
        for rank_weights in (np.ones(K), RANK_WEIGHTS):
            slot_weights = np.outer(self.weights, rank_weights)
            for scheme, group, floor, cap in RULES:
                share = np.average(self.catalogue.labels[scheme][lists] == group, weights=slot_weights)
                if not floor - ROUNDING <= share <= cap + ROUNDING:
                    return False
        return True

    def loss(self, lists: np.ndarray) -> float:
        """Return the fall in the rank-weighted sum of scores, with a mean user weight of 1."""
        fall = self.candidate_scores[:, :K] - np.take_along_axis(self.scores, lists, axis=1)
        return float(self.weights @ fall @ RANK_WEIGHTS / self.weights.mean())


def is_cheap(
    audience: Audience, db: geofair_db.Database, made: geofair_db.Repaired, bases: list[str]
) -> bool:
    """Compare a repair's loss with those under the tighter bases."""
    loss = audience.loss(made.lists)
    # The bound holds for the lists of every tighter policy too, which saves most of their fits.
    if loss <= CHEAP * made.loss_bound:
        return True
    tighter_lists = (audience.repair(db, basis).lists for basis in bases)
    return all(loss <= CHEAP * audience.loss(lists) for lists in tighter_lists if audience.meets_rules(lists))


def main(seeds: range) -> None:
    """Print the table."""
    catalogue = Catalogue()
    print("| Traffic | Heaviest user: median, most | Met | Met and cheap | Median loss / bound |")
    print("|---|--:|--:|--:|--:|")
    with geofair_db.connect(":memory:") as db:
        catalogue.load(db)
        asked = load_policy(db)
        tighter = [load_policy(db, by) for by in TIGHTER_BY.tolist()]
        for traffic in TRAFFIC:
            heaviest, bound_over_loss = [], []
            met = cheap = 0
            for seed in seeds:
                audience = Audience.draw(catalogue, traffic, seed)
                made = audience.repair(db, asked, certify=True)
                heaviest.append(audience.weights.max() / audience.weights.sum())
                bound_over_loss.append(made.loss_bound / audience.loss(made.lists))
                if audience.meets_rules(made.lists):
                    met += 1
                    cheap += is_cheap(audience, db, made, tighter)
            print(
                f"| {traffic} | {np.median(heaviest):.1%}, {max(heaviest):.1%} | {met} of {len(seeds)} "
                f"| {cheap} | {1 / np.median(bound_over_loss):.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=100, help="how many audiences to draw for each traffic")
    parser.add_argument("--first-seed", type=int, default=2000)
    options = parser.parse_args()
    main(range(options.first_seed, options.first_seed + options.seeds))
