"""Say what the columns of ratings or candidates are, in a file with no header.

Each layout takes the first rows. It returns a role or None for each column, or [] if it cannot tell.
"""

import re
from collections import defaultdict
from itertools import pairwise

from geofair_db.ingest.columns.roles import TextRows
from geofair_db.ingest.formats.heading import NUMBER

IDS: list[str | None] = ["user_id", "item_id"]
TREC_RUN: list[str | None] = ["user_id", None, "item_id", "rank", "score", "algorithm"]
TREC_QRELS: list[str | None] = ["user_id", None, "item_id", "rating"]
# Eight digits or more, as seconds since 1970 have, or a date such as 2024-03-01 or 1/Mar/24.
TIME = re.compile(r"\d{8}|\d+[-/. ]\w+[-/. ]\d")
# Such as 3, or 3.0 from a column of floats.
WHOLE_NUMBER = re.compile(r"(?P<digits>-?[0-9]{1,18})([.,]0+)?")


def ratings_layout(rows: TextRows) -> list[str | None]:
    """User and item, then a rating, a time or both, as in MovieLens and Book-Crossing. Or TREC's qrels.

    >>> ratings_layout([["1", "7", "978300760"]])
    ['user_id', 'item_id', 'timestamp']
    """
    columns = _columns(rows)
    if len(columns) < 2:
        return []
    if (
        len(columns) == len(TREC_QRELS)
        and _is_trec_filler(columns[1])
        and not all(map(TIME.match, columns[3]))
    ):
        # A 0 could also be the one item of all these rows, but then no user would come twice.
        users_repeat = len(set(columns[0])) < len(columns[0])
        return TREC_QRELS if users_repeat or columns[1][0] != "0" else []
    others = ["timestamp" if all(map(TIME.match, cells)) else "rating" for cells in columns[2:]]
    if others == ["rating", "rating"]:  # The order of MovieLens, with times in another unit.
        others = ["rating", "timestamp"]
    return [*IDS, *others] if len(set(others)) == len(others) else []


def candidates_layout(rows: TextRows) -> list[str | None]:
    """A TREC run, or user and item with a score, a rank or both, as Elliot and LibRec write them.

    Whole numbers could be either, so they are taken as ranks only if they count up within each user, and as
    scores only if they never rise.
    """
    columns = _columns(rows)
    if len(columns) == len(TREC_RUN) and _is_trec_filler(columns[1]):
        return TREC_RUN
    if len(columns) == 2:
        return IDS
    if len(columns) == 3:
        if _are_ranks(rows, 2):
            return [*IDS, "rank"]
        return [*IDS, "score" if _are_scores(rows, 2) else None]
    if len(columns) == 4:
        return _with_rank_and_score(rows)
    return []


def _with_rank_and_score(rows: TextRows) -> list[str | None]:
    """Return user, item and score in this order, with the rank wherever it is."""
    rank_places = [place for place in (1, 2, 3) if _are_ranks(rows, place)]
    if len(rank_places) > 1:  # Item ids in the second column may count up by chance.
        rank_places = [place for place in rank_places if place > 1]
    if len(rank_places) != 1:
        return []
    layout = [*IDS, "score"]
    layout.insert(rank_places[0], "rank")
    return layout if _are_scores(rows, layout.index("score")) else []


def _is_trec_filler(cells: list[str]) -> bool:
    """TREC's files have a second column that means nothing."""
    return {cell.upper() for cell in cells} in ({"Q0"}, {"0"})


def _columns(rows: TextRows) -> list[list[str]]:
    """Return the filled cells of each column."""
    width = max(map(len, rows))
    return [[row[place] for row in rows if place < len(row) and row[place]] for place in range(width)]


def _cells_by_user(rows: TextRows, place: int) -> list[list[str]]:
    by_user: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        by_user[row[0]] += row[place : place + 1]
    return list(by_user.values())


def _whole_numbers(lists: list[list[str]]) -> list[list[int]] | None:
    """Return the cells as integers, or None if one is anything else."""
    numbers: list[list[int]] = []
    for cells in lists:
        numbers.append([])
        for cell in cells:
            whole = WHOLE_NUMBER.fullmatch(cell)
            if not whole:
                return None
            numbers[-1].append(int(whole["digits"]))
    return numbers


def _are_ranks(rows: TextRows, place: int) -> bool:
    lists = _whole_numbers(_cells_by_user(rows, place))
    if lists is None or all(len(ranks) <= 1 for ranks in lists):
        return False
    return any(all(ranks == list(range(first, first + len(ranks))) for ranks in lists) for first in (0, 1))


def _are_scores(rows: TextRows, place: int) -> bool:
    cells_by_user = _cells_by_user(rows, place)
    lists = _whole_numbers(cells_by_user)
    if lists is None:
        return any(NUMBER.fullmatch(cell) for cells in cells_by_user for cell in cells)
    steps = [after - before for scores in lists for before, after in pairwise(scores)]
    # In a shuffled file the first rows hold too few of any one list to tell.
    return len(steps) >= len(lists) and max(steps) <= 0
