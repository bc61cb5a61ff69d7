"""Serving prices only the candidates that could reach the list, and gives the list of the plain steps."""

import json
import pickle

import numpy as np
import pytest

from geofair_db import InputError, Prices
from tests.reranking.test_stored_prices import ported

ITEMS, PATTERNS = 400, 5
FORMS = {
    "arrays": lambda ids: ids,
    "unsigned": lambda ids: ids.astype(np.uint16),
    "lists": lambda ids: ids.tolist(),
    "lists of NumPy's integers": list,
    "text": lambda ids: list(map(str, ids)),
    "arrays of text": lambda ids: ids.astype(str),
    "floats": lambda ids: ids * 1.0,
}


def random_prices(rng, **fixed):
    """Prices are multiples of an eighth, as some scores are, so that priced scores tie as well."""

    def by_pattern():
        return {"": (rng.integers(-3, 4, PATTERNS) * rng.choice([0, 0.125, 0.125, 2])).tolist()}

    k = int(rng.integers(1, 12))
    loss = str(rng.choice(["score", "score", "relative", "log-odds"]))
    tie_width = float(rng.choice([0, 0.01, 0.25]))
    drawn = {
        "k": k,
        "protect_top": int(rng.choice([0, 0, rng.integers(k + 1)])),
        "max_changes": rng.choice([None, None, 0, 1, 3]),
        "both_passes": bool(rng.random() < 0.8),
        "loss": loss,
        "scored_by": "rank" if loss == "score" and rng.random() < 0.3 else "score",
        "ties_by": str(rng.choice(["input", "number", "text"])),
        "min_score": rng.choice([None, 0.1]),
        "holds_zeros": bool(rng.random() < 0.5),
        "item_patterns": {str(item): int(rng.integers(PATTERNS)) for item in range(ITEMS) if item % 7},
        "unknown_pattern": int(rng.integers(PATTERNS)),
        "tie_keys": rng.integers(1, 2**31 - 1, PATTERNS).tolist(),
        "tie_width": {"": tie_width},
        "tie_slope": {"": tie_width * int(rng.integers(2))},
        "admit": by_pattern(),
        "position": by_pattern(),
    }
    # A run that is scored by rank has no zeros to hold.
    drawn["holds_zeros"] &= drawn["scored_by"] == "score"
    return Prices(**drawn | fixed)


def random_request(rng, prices):
    count = int(rng.choice([0, 1, prices.k, prices.k + 1, 30, 300]))
    scores = rng.random(count) ** rng.choice([1, 6])
    if prices.loss == "score":
        scores = scores * rng.choice([1, 4]) - rng.choice([0, 0.5, 3])
    if rng.random() < 0.6:
        scores = np.round(scores * 8) / 8
    if prices.ties_by == "input":
        scores[prices.protect_top :] = np.sort(scores[prices.protect_top :])[::-1]
    scores[prices.protect_top :][rng.random(count)[prices.protect_top :] < rng.choice([0, 0.2])] = -np.inf
    return rng.permutation(ITEMS)[:count], scores


@pytest.mark.parametrize("seed", range(150))
def test_any_request_gets_the_list_of_the_plain_steps(seed):
    rng = np.random.default_rng(seed)
    prices = random_prices(rng)
    as_json = json.loads(prices.to_json())
    for user in range(15):
        ids, scores = random_request(rng, prices)
        expected = list(map(int, ported(as_json, user, ids.tolist(), scores.tolist(), None)))
        for form in FORMS.values():
            assert list(map(int, prices.rerank(user, form(ids), scores, strict=True))) == expected


@pytest.fixture
def unpriced():
    """Prices under which only the best few candidates can reach the list."""
    plain = {"loss": "score", "scored_by": "score", "min_score": None, "admit": {"": [0] * PATTERNS}}
    return random_prices(np.random.default_rng(0), **plain)


@pytest.mark.parametrize("form", FORMS)
def test_an_item_that_is_repeated_far_below_the_list_is_refused(unpriced, form):
    ids = np.array([*range(300), 250])
    with pytest.raises(InputError, match='"250" is among the candidates twice'):
        unpriced.rerank(1, FORMS[form](ids), -np.arange(301.0))


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize(
    ("last_id", "last_score", "cause"),
    [
        (None, -999, "no item id"),
        (" ", -999, "no item id"),
        (" 250", -999, "twice"),
        (250.0, -999, "twice"),
        ([1], -999, "list or an object"),
        (999, np.nan, "finite score"),
    ],
)
def test_a_bad_candidate_far_below_the_list_is_refused(unpriced, kind, last_id, last_score, cause):
    with pytest.raises(InputError, match=cause):
        unpriced.rerank(1, [*map(kind, range(300)), last_id], [*range(300, 0, -1), last_score])


def test_prices_that_have_served_can_go_to_another_process(unpriced):
    request = 1, np.arange(300), np.random.default_rng(0).random(300)
    served = unpriced.rerank(*request)
    assert pickle.loads(pickle.dumps(unpriced)).rerank(*request) == served
    assert {type(item) for item in served} == {int}
