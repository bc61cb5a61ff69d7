"""Generated ratings in which each user favours one taste, and items are popular to different degrees."""

import numpy as np
import polars as pl

COUNTRIES = ["US"] * 10 + ["GB", "GB", "FR", "FR", "JP", "BR", "FR|US"]


def ratings(users=300, items=80, each=15, tastes=4, liking=8, seed=0):
    """User u and item i match when u % tastes == i % tastes. A match is seen more and rated higher."""
    rng = np.random.default_rng(seed)
    popularity = rng.permutation(np.arange(1, items + 1) ** -0.6)
    match = np.arange(users)[:, None] % tastes == np.arange(items) % tastes
    draws = np.log(popularity * np.where(match, liking, 1)) + rng.gumbel(size=match.shape)
    lengths = rng.poisson(each, users).clip(2, items // 2)
    user, item = np.nonzero(draws >= -np.sort(-draws)[np.arange(users), lengths - 1, None])
    stars = np.where(match[user, item], 4.3, 2.2) + rng.normal(0, 0.6, len(user))
    return pl.DataFrame({"user_id": user, "item_id": item, "rating": stars.round().clip(1, 5)})


def countries(items=80):
    return pl.DataFrame(
        {"item_id": range(items), "country": [COUNTRIES[item % len(COUNTRIES)] for item in range(items)]}
    )


def lists(db, run):
    query = "select user_id, item_id, rank, model_score from recommendations where run = ? order by 1, 3"
    return db.frame(query, [run])
