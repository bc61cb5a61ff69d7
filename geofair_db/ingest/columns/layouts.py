"""The usual columns of ratings and of candidates: their names, and their order where a file has no header."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from geofair_db.ingest.columns.roles import ITEM_NAMES, Column, Role, TextRows, item_role, user_role
from geofair_db.ingest.formats.heading import NUMBER

RATING_NAMES = ("rating", "ratings", "book_rating", "user_rating", "stars", "overall")
RATING_FALLBACKS = ("score", "weight", "value", "preference", "label")
TIME_NAMES = ("timestamp", "tstamp", "ts", "unix_timestamp", "unix_review_time", "rated_at", "event_time")
TIME_FALLBACKS = ("time", "date", "datetime", "created_at")
SCORE_NAMES = ("score", "prediction", "predicted_score", "predicted_rating", "pred", "est")
SCORE_FALLBACKS = ("model_score", "rating", "relevance", "similarity", "probability", "scores", "predictions")
# Our own export, whose `score` is only 1 / rank.
SCORE_IN_EXPORT = ("model_score", "rank", "score")
RANK_NAMES = ("rank", "ranking", "rnk")
RANK_FALLBACKS = ("position", "pos", "ranks")
ALGORITHM_NAMES = ("algorithm", "algo", "recommender", "run", "run_name")
ALGORITHM_FALLBACKS = ("model", "model_name")

LIST_NAMES = (
    *("recommendations", "recommended_items", "recs", "candidates", "top_items", "top_k", "top_n"),
    *("item_list", "item_id_list", *(f"{name}s" for name in ITEM_NAMES)),
)
Given = dict[str, Column | None]
IDS: list[str | None] = ["user_id", "item_id"]


def rating_roles(given: Given, *, rated: bool) -> list[Role]:
    """Return the columns of ratings, given the user's choice for each option."""
    return [
        *_ids(given),
        Role("rating", RATING_NAMES, given["rating"], "number", rated, False, RATING_FALLBACKS, listed=True),
        Role(
            "timestamp",
            TIME_NAMES,
            given["timestamp"],
            "exact time",
            False,
            True,
            TIME_FALLBACKS,
            listed=True,
        ),
        Role("part", ("part", "split"), given["part_column"], required=False, option="--part-column"),
    ]


def candidate_roles(given: Given, *, scored: bool) -> list[Role]:
    """Return the columns of candidates, given the user's choice for each option."""
    score = Role("score", SCORE_NAMES, given["score"], "score", scored, fallback=SCORE_FALLBACKS, listed=True)
    return [
        *_ids(given),
        replace(score, preferred=SCORE_IN_EXPORT),
        Role("rank", RANK_NAMES, given["rank"], "number", False, fallback=RANK_FALLBACKS, listed=True),
        Role("algorithm", ALGORITHM_NAMES, given["algorithm"], required=False, fallback=ALGORITHM_FALLBACKS),
    ]


def _ids(given: Given) -> list[Role]:
    return [user_role(given["user"]), replace(item_role(given["item"], fallback=LIST_NAMES), listed=True)]


def ratings_layout(rows: TextRows) -> list[str | None]:
    """User and item, then a rating, a time or both, as MovieLens and Book-Crossing have them.

    >>> ratings_layout([["1", "7", "978300760"]])
    ['user_id', 'item_id', 'timestamp']
    """
    others: list[str | None] = [
        "timestamp" if all(map(_is_time, cells)) else "rating" for cells in _columns(rows)[2:]
    ]
    if others == ["rating", "rating"]:  # The order of MovieLens, with times in another unit.
        others[1] = "timestamp"
    return IDS + others if len(set(others)) == len(others) and max(map(len, rows)) > 1 else []


def candidates_layout(rows: TextRows) -> list[str | None]:
    """A TREC run, or user and item with a score, a rank or both, as Elliot and LibRec write them.

    Whole numbers could be either, so they are taken as ranks only if they count up within each user, and as
    scores only if they never rise.
    """
    columns = _columns(rows)
    if len(columns) == 6 and {cell.upper() for cell in columns[1]} in ({"Q0"}, {"0"}):
        return ["user_id", None, "item_id", "rank", "score", "algorithm"]
    if len(columns) not in (3, 4):
        return IDS if len(columns) == 2 else []
    counting = [place for place in range(1, len(columns)) if _counts_up(_lists(rows, place))]
    if len(columns) == 3:
        return [*IDS, "rank" if 2 in counting else "score" if _are_scores(_lists(rows, 2)) else None]
    ranks = counting if len(counting) == 1 else [place for place in counting if place > 1]
    if len(ranks) == 1 and _are_scores(_lists(rows, 2 if ranks == [3] else 3)):
        layout = [*IDS, "score"]
        layout.insert(ranks[0], "rank")
        return layout
    return []


def _columns(rows: TextRows) -> TextRows:
    width = max(map(len, rows))
    return [[row[place] for row in rows if any(row[place : place + 1])] for place in range(width)]


def _lists(rows: TextRows, place: int) -> TextRows:
    lists: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        lists[row[0]] += row[place : place + 1]
    return list(lists.values())


def _is_time(cell: str) -> bool:
    return bool(re.match(r"\d{8}|\d+[-/. ]\w+[-/. ]\d", cell))


def _whole(lists: TextRows) -> list[list[int]] | None:
    if not all(re.fullmatch(r"-?[0-9]{1,18}([.,]0+)?", cell) for cells in lists for cell in cells):
        return None
    return [[int(re.split("[.,]", cell)[0]) for cell in cells] for cells in lists]


def _counts_up(lists: TextRows) -> bool:
    numbers = _whole(lists) or []
    return any(len(ranks) > 1 for ranks in numbers) and any(
        all(ranks == list(range(first, first + len(ranks))) for ranks in numbers) for first in (0, 1)
    )


def _are_scores(lists: TextRows) -> bool:
    if (numbers := _whole(lists)) is None:
        return any(NUMBER.fullmatch(cell) for cells in lists for cell in cells)
    steps = [after - before for scores in numbers for before, after in pairwise(scores)]
    # In a shuffled file the first rows hold too few of any one list to tell.
    return len(steps) >= len(numbers) and max(steps) <= 0
