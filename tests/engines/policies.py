"""The policies that every engine must meet and measure alike, on tables in which some names are misspelt."""

from dataclasses import dataclass, field

import polars as pl

from tests.engines import worlds
from tests.engines.worlds import ODD

NAMES = {"candidates": "candidates", "countries": "countries", "segments": "segments", "groups": "labels"}
LAW = pl.DataFrame(
    [
        ("genre", ODD[0], 0.42, 1.0),
        ("genre", ODD[2], 0.0, 0.25),
        # Two schemes have a group of this name, and each has a price of its own.
        ("studio", ODD[0], 0.0, 0.2),
        ("bloc", ODD[1], 0.3, 1.0),
    ],
    ["scheme", "group_name", "min_share", "max_share"],
    orient="row",
)


def clicks(rows):
    """Make probabilities, whose scale differs by user. One user has nothing but zeros."""
    return rows.with_columns((pl.col("score") - 5).exp() * (pl.col("user_id") % 40) / 40)


def probabilities(rows):
    """Take the scores as logits, whose level differs by user. The highest become exactly 1."""
    logit = pl.col("score") - pl.col("user_id") % 5
    return rows.with_columns(score=pl.when(logit > 2.5).then(1.0).otherwise(1 / (1 + (-logit).exp())))


def hidden(rows):
    """Score a third of the rows 0, and most of some users', so that zeros reach their plain lists."""
    pair = pl.col("user_id") + pl.col("item_id")
    is_hidden = (pair % 3 == 1) | ((pl.col("user_id") % 6 == 0) & (pair % 5 > 0))
    return rows.with_columns(score=pl.when(is_hidden).then(0.0).otherwise("score"))


def wild_picks(rows):
    """Give the editors' picks scores that are not probabilities."""
    return rows.with_columns(
        pl.col("rank").replace_strict({1: -3.0, 2: 999.0}, default=pl.col("score")).alias("score")
    )


def picks(rows):
    """Add ranks that put each user's two worst items first."""
    worst = pl.col("score").rank("ordinal").over("user_id") <= 2
    ordered = rows.sort(worst, "score", descending=True)
    return ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user_id")).reverse()


def masked(rows):
    """Mask a third of the rows, which leaves some users with fewer than k."""
    is_masked = (pl.col("user_id") + pl.col("item_id")) % 3 == 0
    return rows.with_columns(score=pl.when(is_masked).then(-1e9).otherwise("score"))


@dataclass(frozen=True, eq=False)
class Case:
    """How the tables are made, how the candidates are loaded, and how they are re-ranked."""

    asked: dict
    world: dict = field(default_factory=dict)
    changes: tuple = ()
    loading: dict = field(default_factory=dict)
    traffic: bool = False

    def tables(self, **world):
        tables = worlds.tables(**self.world | world)
        for change in self.changes:
            tables["candidates"] = change(tables["candidates"])
        items = tables["countries"]["item_id"].unique().sort()
        studios = pl.DataFrame({"item_id": items[::2], "group_name": ODD[0], "position": 0})
        studios = pl.concat([studios, studios[::3].with_columns(group_name=pl.lit("Ghibli"))])
        tables["labels"] = pl.concat(
            [
                tables.pop("genres").with_columns(scheme=pl.lit("genre")),
                studios.with_columns(scheme=pl.lit("studio")),
            ],
            how="vertical_relaxed",
        )
        tables["labels"] = worlds.misspelt(tables["labels"], "scheme", "group_name")
        tables["segments"] = worlds.misspelt(tables["segments"], "segment")
        return tables | {"traffic": worlds.traffic(tables["candidates"])}

    def load(self, db, tables):
        """Load the labels, the targets and the run "plain"."""
        db.load_countries(tables["countries"])
        for scheme, rule in (("genre", "whole"), ("studio", "split")):
            labels = tables["labels"].filter(pl.col("scheme").str.contains(f"(?i){scheme}")).drop("scheme")
            db.load_groups(labels, scheme=scheme, coproductions=rule)
        db.load_groups(pl.DataFrame({"group_name": ODD[1], "country": ["FR", "DE"]}), scheme="bloc")
        db.load_segments(tables["segments"])
        db.load_targets(LAW, basis="law")
        db.load_candidates(
            tables["candidates"],
            run="plain",
            order="rank" if "rank" in tables["candidates"] else "score",
            traffic=tables["traffic"] if self.traffic else None,
            **self.loading,
        )

    def fitted(self, db):
        """Make the run "fair" too, and return the tables."""
        self.load(db, tables := self.tables())
        assert db.rerank("plain", into="fair", **self.asked).lists_changed > 20
        return tables


POLICIES = {
    "three schemes in each segment, with traffic and rank weights": Case(
        {"basis": "law", "per_segment": True},
        {"scores": "whole", "text_ids": True},
        loading={"rank_weights": "geometric:0.8"},
        traffic=True,
    ),
    "relative loss, with masks": Case(
        {"basis": "law", "loss": "relative"}, {"scores": "whole"}, (clicks, masked)
    ),
    "relative loss below editors' picks": Case(
        {"basis": "items", "scheme": ["continent", "studio"], "loss": "relative", "protect_top": 2},
        changes=(clicks, picks),
    ),
    "relative loss below a protected top": Case(
        {"basis": "items", "scheme": "country", "loss": "relative", "protect_top": 1, "max_changes": 4},
        changes=(clicks,),
        traffic=True,
    ),
    "log-odds of tied probabilities, with zeros, ones and masks": Case(
        {"basis": "law", "loss": "log-odds"}, {"scores": "whole"}, (probabilities, hidden, masked)
    ),
    "log-odds below editors' picks of any score, with zeros": Case(
        {"basis": "items", "scheme": "country", "loss": "log-odds", "protect_top": 2, "max_changes": 3},
        changes=(probabilities, hidden, picks, wild_picks),
    ),
    "zeros under the default loss": Case(
        {"basis": "items", "scheme": "country"}, changes=(probabilities, hidden), traffic=True
    ),
    "zeros that may be promoted, under log-odds": Case(
        {"basis": "items", "scheme": "country", "loss": "log-odds"},
        changes=(probabilities, hidden),
        loading={"min_score": 0},
    ),
    "editors' picks, a least score and a carousel": Case(
        {"basis": "law", "protect_top": 2},
        {"scores": "whole"},
        (picks,),
        {"min_score": -1.5, "k": 6, "rank_weights": "5,4,4,1,1,0.5"},
    ),
}
