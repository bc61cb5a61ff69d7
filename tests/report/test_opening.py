import random
import re

import polars as pl
import pytest

from tests.report.pages import (
    COUNTRIES,
    facts,
    load_countries,
    load_lists,
    load_ratings,
    sample,
    sentences,
    small,
)

NO_RATINGS = "There are no training ratings of labelled items, so the basis “ratings” cannot be compared."


def targets(db, **columns):
    db.load_targets(pl.DataFrame(columns), scheme="majority", basis="own")


def test_plain_lists_without_ratings(db):
    assert sentences(small(db)) == [
        "In the top 2 of “model”, items from outside the United States are under-recommended: "
        "they get 10.0% of "
        "the slots and 7.7% of the exposure, against 40.0% of the catalogue (30.0 and 32.3 points short).",
        "These lists have not been re-ranked for scheme “majority” on basis “items”.",
        NO_RATINGS,
    ]


def test_the_majority_can_be_the_one_that_is_short(db):
    load_countries(db)
    load_lists(db, [[7, 8, 1]] * 3)
    assert "items from the United States are under-recommended: they get 0.0% of" in sentences(db)[0]


def test_several_groups_are_counted_and_the_worst_is_named(db):
    # France has 10% and 7.7% for 30%, and Japan nothing for 10%.
    first = sentences(small(db), scheme="country")[0]
    assert "2 of 3 groups are under-recommended, most of all items from France" in first
    assert first.endswith("(20.0 and 22.3 points short).")


def test_a_group_with_its_slots_but_low_in_the_lists_is_short_in_exposure_only(db):
    load_countries(db)
    load_lists(db, [[1, 7]] * 8 + [[1, 2]] * 2)  # 8 * 0.6309 / 16.309 = 30.9%
    first = sentences(db)[0]
    assert "under-recommended in exposure: they get 40.0% of the slots and 30.9% of the exposure" in first
    assert first.endswith("(9.1 points short).")


def test_lists_on_target_need_no_repair(db):
    load_countries(db)
    load_lists(db, [[1, 2]] * 3 + [[7, 8]] * 2)
    first, second, _ = sentences(db)
    assert "every group is already within 0.01 points of its target" in first
    assert second == "There is nothing to repair."
    db.rerank("model", into="same")
    assert sentences(db)[1] == "The re-ranked run “same” changes no list."


@pytest.mark.parametrize(
    ("rated", "expected"),
    [
        # The rest have 7.7% of the exposure, and 1 of 20, 5 of 20 or 2 of 20 ratings.
        (1, "disagree: {} are over-recommended by 2.7 points of exposure against their 5.0%"),
        (5, "agree: {} are under-recommended by 17.3 points of exposure against their 25.0%"),
        (2, "disagree: {} are on target in visibility but under-recommended in exposure against their 10.0%"),
    ],
)
def test_the_bases_are_compared(db, rated, expected):
    load_ratings(small(db), [(user, 9 if user <= rated else 5) for user in range(1, 21)])
    subject = "items from outside the United States"
    assert sentences(db)[2] == f"The two bases {expected.format(subject)} of the training ratings."


def test_unlabelled_items_are_said_to_be_left_out(db):
    load_countries(db, [*COUNTRIES, None])
    load_lists(db, [[1, 2]] * 3)
    assert sentences(db)[0].endswith(
        "40.0% of the catalogue (40.0 and 40.0 points short; unlabelled items left out)."
    )


def test_one_pass_is_not_said_to_repair_exposure(db):
    # Six more lists get a French item at rank 2: 8 * 0.6309 / 16.309 = 30.9%.
    small(db).rerank("model", into="half", passes="visibility")
    second = sentences(db)[1]
    assert "meets every target for visibility but leaves exposure up to 9.1 points off" in second
    assert second.endswith("without test ratings its effect on accuracy is not known.")


def test_a_target_out_of_reach_is_counted(db):
    small(db).rerank("model", into="tried", scheme="country")  # Nobody has the Japanese item as a candidate.
    assert "takes the largest gap from 32.3 to 10.0 points, with 1 target out of reach;" in sentences(db)[1]


def test_a_floor_and_a_cap_are_named_as_such(db):
    targets(small(db), group_name=["rest"], min_share=[0.3])
    db.rerank("model", into="floored", basis="own")
    first, second, _ = sentences(db)
    assert first.endswith("against a floor of 30.0% (20.0 and 22.3 points short).")
    assert "puts every group inside its allowed range;" in second
    db.load_targets(pl.DataFrame({"group_name": ["US"], "max_share": [0.5]}), scheme="majority", basis="cap")
    first = sentences(db, basis="cap")[0]
    assert "items from the United States are over-recommended" in first
    assert first.endswith("against a cap of 50.0% (40.0 and 42.3 points over).")


def test_a_floor_missed_by_a_hair_is_missed(db):
    load_countries(db)
    load_lists(db, [[7], [1]], k=1)
    targets(db, group_name=["rest"], min_share=[0.50002])
    assert sentences(db, basis="own")[0].endswith("a floor of 50.0020% (0.0020 and 0.0020 points short).")


def test_targets_that_name_segments_are_not_pooled(db):
    small(db).load_segments(pl.DataFrame({"user_id": range(1, 11), "segment": ["north"] * 2 + ["south"] * 8}))
    targets(db, group_name=["rest", "rest"], min_share=[0.2, 0.3], segment=["north", "south"])
    first = sentences(db, basis="own")[0]
    assert "in segment “south” are under-recommended: they get 0.0% of the slots" in first
    assert "a floor of 30.0%" in first


def test_too_few_labels_give_no_figure_unless_asked(db):
    load_countries(db, ["US", "FR", *[None] * 8])
    load_lists(db, [[3, 4]] * 3 + [[1, 4]])
    first, _ = sentences(db)
    assert first.startswith("Only 12.5% of the slots") and "too few to say" in first
    assert "items from the United States are under" not in first
    assert "are under-recommended" in sentences(db, allow_unlabelled=True)[0]


def test_before_is_what_the_repair_started_from_even_after_its_parent_is_replaced(db):
    small(db).rerank("model", into="old")
    load_lists(db, [[7, 8]] * 10, replace=True)
    first, second, _ = sentences(db, "old")
    assert "“model” as it was when re-ranked" in first and "10.0% of the slots" in first
    assert second.startswith("The re-ranked run “old”, now out of date, ")
    assert "items from the United States are under-recommended" in sentences(db)[0]


def test_before_has_the_k_of_the_repair(db):
    small(db).rerank("model", into="longer", k=3)  # Every top 3 has one French item.
    assert "In the top 3 of “model”" in sentences(db)[0] and "33.3% of the slots" in sentences(db)[0]


def test_a_repair_for_other_targets_says_so(db):
    small(db).rerank("model", into="repaired")
    assert (
        "“repaired”, made for scheme “majority” on basis “items”,"
        in sentences(db, "repaired", scheme="country")[1]
    )
    assert sentences(db, "model", scheme="country")[1].startswith("These lists have not been re-ranked")


def test_lists_without_scores_claim_no_share_of_a_score(db):
    load_countries(db)
    lists = {"user_id": [1, 1, 1, 2, 2, 2], "item_id": [1, 2, 7] * 2, "rank": [1, 2, 3] * 2}
    db.load_candidates(pl.DataFrame(lists), run="model", k=2)
    db.rerank("model", into="repaired")
    assert "it changes 2 of 2 lists" in sentences(db)[1] and "score" not in sentences(db)[1]


@pytest.mark.parametrize(
    ("liked", "expected"), [(7, "rises from"), (2, "falls from"), (5, "shows no clear change")]
)
def test_a_change_in_ndcg_is_worded_by_its_interval(db, liked, expected):
    load_ratings(small(db), [(user, liked) for user in range(1, 11)], part="test")
    db.rerank("model", into="repaired")
    assert f"NDCG@2 {expected}" in sentences(db)[1]


def test_withheld_ndcg_is_not_quoted(db):
    load_ratings(small(db), [(user, 1) for user in range(1, 11)], part="train")
    load_ratings(db, [(user, 7) for user in range(1, 11)], part="test")
    db.rerank("model", into="repaired")
    assert sentences(db)[1].endswith("and NDCG is withheld (lists hold training items).")


def test_the_cost_is_the_one_that_rerank_gave(db):
    made = sample(db).rerank("model", into="repaired")
    second = sentences(db)[1]
    assert f"gives up {made.relative_score_loss:.1%} of" in second
    assert f"from {made.ndcg.before:.4f} to {made.ndcg.after:.4f}" in second


def lead(db, run=None, **options):
    with db.reading():
        found = facts(db, run, **options)
    return found.run["run"], found.aim.scheme, found.aim.basis


def test_the_lead_is_a_full_repair_that_fits_the_request(db):
    small(db).rerank("model", into="full")
    db.rerank("model", into="countries", scheme="country")
    db.rerank("model", into="half", passes="visibility")
    assert lead(db) == lead(db, "model") == ("full", "majority", "items")
    assert lead(db, scheme="country") == ("countries", "country", "items")
    assert lead(db, "half") == ("half", "majority", "items")
    assert lead(db, scheme="continent") == ("model", "continent", "items")
    db.rerank("model", into="newer")
    assert lead(db)[0] == "newer"
    targets(db, group_name=["rest"], min_share=[0.3])
    db.rerank("model", into="policy", basis="own")
    db.rerank("model", into="newest", basis="items")
    assert lead(db) == ("policy", "majority", "own")


def test_a_study_opens_with_its_most_accurate_model(db):
    sample(db).drop("model")
    for model in ("mostpop", "random"):
        db.recommend(model, depth=30)
        db.rerank(model, into=f"{model}_repaired")
    assert lead(db)[0] == "mostpop_repaired"


@pytest.mark.parametrize("seed", range(6))
def test_the_group_named_is_the_one_furthest_short_in_a_plain_count(db, seed):
    rng = random.Random(seed)
    countries = rng.choices(["France", "Japan", "Chile", "Kenya"], k=30)
    lists = [rng.sample(range(1, 31), 4) for _ in range(rng.randint(2, 9))]
    load_countries(db, countries)
    load_lists(db, lists, k=1)  # With one slot, exposure is visibility.
    shown = [countries[items[0] - 1] for items in lists]
    gaps = {name: shown.count(name) / len(shown) - countries.count(name) / 30 for name in countries}
    db.rerank("model", into="repaired", scheme="country")
    named, share = re.search(r"items from (\w+)[a-z -]*: they get ([\d.]+)%", sentences(db)[0]).groups()
    assert gaps[named] == pytest.approx(min(gaps.values()))
    assert float(share) == pytest.approx(100 * shown.count(named) / len(shown), abs=0.051)
