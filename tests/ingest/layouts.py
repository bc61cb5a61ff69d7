"""Write lists in the layouts that recommenders use, with no code shared with the readers.

Each layout takes {user: [(item, score), ...]}, best first, and returns a header, rows and the load's options.
"""

import json

import numpy as np


def per_user(header, cells, **options):
    return lambda lists: (
        header,
        [[user, *cells(*unzipped(pairs))] for user, pairs in lists.items()],
        options,
    )


def unzipped(pairs):
    return [item for item, _ in pairs], [score for _, score in pairs]


def objects(items, scores):
    return [{"movieId": item, "rating": score} for item, score in zip(items, scores, strict=True)]


def long(lists):
    rows = [[user, item, n, score] for user, pairs in lists.items() for n, (item, score) in enumerate(pairs)]
    return ["user_id", "item_id", "rank", "score"], rows[::-1], {}


def numbered(lists):
    depth = max(map(len, lists.values()))
    header = ["user", *(f"{stem}_{n + 1}" for n in range(depth) for stem in ("rec", "score"))]
    rows = [[user, *(cell for pair in pairs for cell in pair)] for user, pairs in lists.items()]
    return header, [row + [None] * (len(header) - len(row)) for row in rows], {}


def personalize(lists):
    outputs = [dict(zip(["recommendedItems", "scores"], unzipped(p), strict=True)) for p in lists.values()]
    rows = [[{"userId": user}, output, None] for user, output in zip(lists, outputs, strict=True)]
    return ["input", "output", "error"], rows, {}


def joined(mark, name):
    return per_user(
        ["user", "items", "scores"],
        lambda *both: [mark.join(map(str, cells)) for cells in both],
        item_separator=name,
    )


# These hold only text and numbers, so any form can save them.
FLAT = {
    "a row each": long,
    "numbered columns": numbered,
    "json arrays": per_user(["user_id", "item_id", "score"], lambda *both: map(json.dumps, both)),
    "python lists": per_user(["user", "recs", "scores"], lambda *both: map(str, both)),
    "numpy arrays": per_user(["user", "recs"], lambda items, _: [str(np.array(items)).replace("\n", "")]),
    "spaces": joined(" ", "space"),
    "commas": joined(", ", ","),
    "bars": joined("|", "pipe"),
}
IN_TEXT = {"json objects": per_user(["user", "recommendations"], lambda *both: [json.dumps(objects(*both))])}
NESTED = {
    "a list": per_user(["user", "item_ids"], lambda items, _: [items]),
    "parallel lists": per_user(["user_id", "item_id", "score"], lambda *both: both),
    "spark": per_user(["userId", "recommendations"], lambda *both: [objects(*both)]),
    "lenskit": per_user(
        ["user_id", "items"],
        lambda *both: [
            [{"item_id": i, "score": s, "rank": n} for n, (i, s) in enumerate(zip(*both, strict=True), 1)]
        ],
    ),
    "personalize": personalize,
}
UNSCORED = {"numpy arrays", "a list"}
