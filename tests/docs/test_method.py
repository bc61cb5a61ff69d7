"""The package gives the numbers that docs/method.md works out by hand."""

import itertools
import re
from pathlib import Path

import pytest

import geofair_db

PAGE = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
FRENCH = {"X", "Y"}
WEIGHTS = (2, 1)


@pytest.fixture
def example():
    """Run the page's code, and return its variables."""
    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, names := {})
    return names


def france(repaired):
    return repaired.outcomes.filter(group_name="rest").row(0, named=True)


def test_pass_1_makes_the_two_cheapest_swaps(example):
    repaired = geofair_db.repair(
        example["candidates"], example["countries"], k=2, rank_weights=WEIGHTS, passes="visibility"
    )
    assert repaired.lists["item_id"].to_list() == ["A", "X", "B", "Y", "A", "C"]
    assert repaired.score_loss == (6 - 5) + (7 - 5)
    assert (france(repaired)["visibility"], france(repaired)["exposure"]) == pytest.approx((2 / 6, 2 / 9))


def test_both_passes_give_the_prices_shares_and_bound_of_the_page(example):
    repaired = example["repaired"]
    outcome = france(repaired)
    assert 2 < outcome["admit_price"] < 5
    assert 3 < outcome["position_price"] < 4
    assert (outcome["visibility"], outcome["exposure"]) == pytest.approx((2 / 6, 3 / 9))
    assert (repaired.plain_score, repaired.score_loss) == (73, 6)
    assert repaired.loss_bound == pytest.approx(6)


def test_the_dual_as_the_page_writes_it_is_67(example):
    exposure_price = 3.5
    slot_price = -0.5

    def value(shown):
        return sum(
            weight * score + (weight * exposure_price + slot_price) * (item in FRENCH)
            for weight, (item, score) in zip(WEIGHTS, shown, strict=True)
        )

    best = [
        max(map(value, itertools.permutations(rows.select("item_id", "score").rows(), 2)))
        for rows in example["candidates"].partition_by("user_id")
    ]
    assert best == [26, 24.5, 26]
    assert sum(best) - (exposure_price * 3 + slot_price * 2) == 67
