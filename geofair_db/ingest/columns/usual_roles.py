"""The columns of ratings and of candidates, with the names that they usually have."""

from dataclasses import replace
from typing import TypeAlias

from geofair_db.ingest.columns.roles import ITEM_NAMES, Column, Role, item_role, user_role

RATING_NAMES = ("rating", "ratings", "book_rating", "user_rating", "stars", "overall")
RATING_FALLBACKS = ("score", "weight", "value", "preference", "label")
TIME_NAMES = ("timestamp", "tstamp", "ts", "unix_timestamp", "unix_review_time", "rated_at", "event_time")
TIME_FALLBACKS = ("time", "date", "datetime", "created_at")
SCORE_NAMES = ("score", "prediction", "predicted_score", "predicted_rating", "pred", "est")
SCORE_FALLBACKS = ("model_score", "rating", "relevance", "similarity", "probability", "scores", "predictions")
# Our own export has all three. Its `score` is only 1 / rank, so the first is the one to read.
SCORE_IN_EXPORT = ("model_score", "rank", "score")
RANK_NAMES = ("rank", "ranking", "rnk")
RANK_FALLBACKS = ("position", "pos", "ranks")
ALGORITHM_NAMES = ("algorithm", "algo", "recommender", "run", "run_name")
ALGORITHM_FALLBACKS = ("model", "model_name")
LIST_NAMES = (
    *("recommendations", "recommended_items", "recs", "candidates", "top_items", "top_k", "top_n"),
    *("item_list", "item_id_list", *(f"{name}s" for name in ITEM_NAMES)),
)
# These hold one item as often as a list.
RECOMMENDATION_NAMES = ("recommendation", "rec", "reco", "recommended_item", "recommended_item_id")

# The column that the user chose with each option, if any.
GivenColumns: TypeAlias = dict[str, Column | None]


def rating_roles(given: GivenColumns, *, rated: bool) -> list[Role]:
    """Return the columns of ratings. With `rated`, that of the ratings themselves is required."""
    rating = Role(
        "rating",
        RATING_NAMES,
        given["rating"],
        kind="number",
        required=rated,
        complete=False,
        fallback=RATING_FALLBACKS,
        listed=True,
    )
    timestamp = Role(
        "timestamp",
        TIME_NAMES,
        given["timestamp"],
        kind="exact time",
        required=False,
        fallback=TIME_FALLBACKS,
        listed=True,
    )
    part = Role("part", ("part", "split"), given["part_column"], required=False, option="--part-column")
    return [*_id_roles(given), rating, timestamp, part]


def candidate_roles(given: GivenColumns, *, scored: bool) -> list[Role]:
    """Return the columns of candidates. With `scored`, that of the scores is required."""
    score = Role(
        "score",
        SCORE_NAMES,
        given["score"],
        kind="score",
        required=scored,
        fallback=SCORE_FALLBACKS,
        preferred=SCORE_IN_EXPORT,
        listed=True,
    )
    rank = Role(
        "rank", RANK_NAMES, given["rank"], kind="number", required=False, fallback=RANK_FALLBACKS, listed=True
    )
    algorithm = Role(
        "algorithm", ALGORITHM_NAMES, given["algorithm"], required=False, fallback=ALGORITHM_FALLBACKS
    )
    return [*_id_roles(given), score, rank, algorithm]


def _id_roles(given: GivenColumns) -> list[Role]:
    item = item_role(given["item"], fallback=LIST_NAMES)
    return [user_role(given["user"]), replace(item, listed=True, last_resort=RECOMMENDATION_NAMES)]
