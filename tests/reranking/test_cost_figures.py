"""New items, their old ranks and the concentration of boosted groups, against plain loops."""

from collections import Counter
from dataclasses import replace
from math import log2
from statistics import mean, median

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.cases import generate, lists_of
from tests.refusals import says
from tests.shop import CANDIDATES, COUNTRIES

K = 6
LEADING = ["mean_new_items", "most_new_items", "median_old_rank", "deepest_old_rank"]
SPREAD = [
    *("slots_before", "slots", "items_shown_before", "items_shown"),
    *("concentration_before", "concentration", "top_item_id", "top_item_reach"),
]


def case_of(seed):
    """Return a case with short lists, co-productions, unknown items, and newcomers from far down."""
    return generate(seed, 90, 150, 100, 4, 0.2, 0.1, bias=2.5, text_ids=seed % 2 == 1, short=0.15)


def rescaled(case, scale, shift):
    return replace(case, candidates=case.candidates.with_columns(pl.col("score") * scale + shift))


def labels_of(case):
    countries = ["|".join(each) for each in case.countries.values()]
    return pl.DataFrame({"item_id": list(case.countries), "country": countries})


def leading_by_loop(ranked, lists):
    old_ranks = []
    per_list = []
    for user, items in lists.items():
        order = [item for item, _ in ranked[user]]
        new = [order.index(item) + 1 for item in items if item not in order[:K]]
        old_ranks += new
        per_list.append(len(new))
    return [mean(per_list), max(per_list), median(old_ranks), max(old_ranks)]


def spread_by_loop(plain, lists, weights, group):
    def count(these):
        return Counter(item for items in these.values() for item in items if group in weights[item])

    def slots(shown):
        return sorted((times * weights[item][group] for item, times in shown.items()), reverse=True)

    before, after = count(plain), count(lists)
    top_item = min(after, key=lambda item: (-after[item], item))
    concentration = [sum(slots(each)[:10]) / sum(slots(each)) if each else None for each in (before, after)]
    sizes = [sum(slots(before)), sum(slots(after)), len(before), len(after)]
    return [*sizes, *concentration, top_item, after[top_item] / len(lists)]


def load_test_ratings(db, case, seed):
    """Hold out a tenth of the candidates, and return each user's."""
    held_out = case.candidates.sort("user_id", "item_id").sample(fraction=0.1, seed=seed)
    db.load_ratings(held_out.select("user_id", "item_id"), part="test")
    return {user: set(items) for user, items in held_out.group_by("user_id").agg("item_id").rows()}


def ndcg_by_loop(lists, liked):
    return mean(
        sum(1 / log2(place + 2) for place, item in enumerate(lists[user]) if item in items)
        / sum(1 / log2(place + 2) for place in range(min(K, len(items))))
        for user, items in liked.items()
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_result_the_one_call_and_the_views_give_the_figures_of_a_plain_loop(db, seed):
    case = case_of(seed)
    liked = load_test_ratings(case.load(db, k=K), case, seed)
    made = db.rerank("plain", into="fair", scheme="country")
    in_memory = geofair_db.repair(case.candidates, labels_of(case), k=K, scheme="country")
    ranked = case.ranked()
    plain = {user: [item for item, _ in pairs[:K]] for user, pairs in ranked.items()}
    lists = lists_of(db, "fair")

    leading = leading_by_loop(ranked, lists)
    assert leading[-1] > K + 22, "Some newcomer must come from beyond the solver's first read."
    (summary,) = db.frame("from loss_summary").to_dicts()
    for figures in (vars(made), vars(in_memory), summary):
        assert [figures[name] for name in LEADING] == pytest.approx(leading)
    before, after = ndcg_by_loop(plain, liked), ndcg_by_loop(lists, liked)
    assert before != after
    assert [summary["ndcg_before"], summary["ndcg"], summary["ndcg_change"]] == pytest.approx(
        [before, after, after - before]
    )
    last_step = db.frontier("plain", steps=2, scheme="country").row(-1, named=True)
    assert [last_step["mean_new_items"], last_step["median_old_rank"]] == pytest.approx(leading[::2])

    weights = case.weights()
    spreads = {group: spread_by_loop(plain, lists, weights, group) for group in ("GB", "FR", "DE")}
    in_view = db.frame("from item_spread where scheme = 'country' and boosted")
    for rows in (made.boosted, in_memory.boosted, in_view):
        assert set(rows["group_name"]) == set(spreads)
        for row in rows.to_dicts():
            assert [row[name] for name in SPREAD] == pytest.approx(spreads[row["group_name"]])


@pytest.mark.parametrize("spell", [lambda n: n, lambda n: n - 9, lambda n: n + 2**40, lambda n: f"i{n:02}"])
def test_items_are_counted_alike_whatever_their_ids(spell):
    # Item 0 is American. All 60 users take a French item in its place: 30 item 1, 20 item 2 and 10 item 3.
    french = [1] * 30 + [2] * 20 + [3] * 10
    rows = [(user, spell(item), -item) for user in range(60) for item in (0, french[user])]
    candidates = pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row")
    countries = pl.DataFrame({"item_id": [spell(n) for n in range(200)], "country": ["US"] + ["FR"] * 199})
    (row,) = geofair_db.repair(candidates, countries, k=1, scheme="country").boosted.to_dicts()
    assert [row[name] for name in SPREAD] == [0, 60, 0, 3, None, 1, spell(1), 0.5]
    assert geofair_db.repair(candidates, countries, k=1, scheme="country", tolerance=1).boosted.is_empty()


@pytest.mark.parametrize("seed", range(4))
def test_shifting_and_scaling_the_scores_leaves_the_leading_figures_as_they_are(db, seed):
    rng = np.random.default_rng(seed)
    case = case_of(seed)
    load_test_ratings(case.load(db, k=K), case, seed)
    runs = {"raised": (1, 100), "scaled": (10 ** rng.uniform(-3, 3), 0)}
    runs["both"] = (10 ** rng.uniform(-2, 2), -rng.uniform(0, 500))
    original = db.rerank("plain", into="plain_fair")
    losses = {original.relative_score_loss}
    for run, (scale, shift) in runs.items():
        db.load_candidates(rescaled(case, scale, shift).candidates, run=run, k=K)
        made = db.rerank(run, into=f"{run}_fair")
        assert [getattr(made, name) for name in LEADING] == [getattr(original, name) for name in LEADING]
        assert made.ndcg == original.ndcg and made.boosted.equals(original.boosted)
        assert (
            str(made).split("Score loss")[0].splitlines()[1:]
            == (str(original).split("Score loss")[0].splitlines()[1:])
        )
        losses.add(made.relative_score_loss)
    assert max(losses) > 10 * min(losses)
    assert db.frame(f"select distinct {', '.join(LEADING)}, ndcg, ndcg_change from loss_summary").height == 1


@pytest.mark.parametrize(("lowest", "has_percentages"), [(0, True), (-0.001, False)])
def test_one_negative_score_in_the_plain_lists_withholds_every_percentage(db, lowest, has_percentages):
    # User 4 has the lowest second score. Lower ranks are negative in both cases, and do not count.
    second_of_user_4 = CANDIDATES.filter(user_id=4, item_id=4)["score"].item()
    db.load_countries(COUNTRIES)
    db.load_candidates(CANDIDATES.with_columns(pl.col("score") - second_of_user_4 + lowest), run="plain", k=2)
    made = db.rerank("plain", into="fair")
    assert made.has_negative_scores is not has_percentages
    assert db.frame("from loss_summary")["has_negative_scores"].item() is not has_percentages
    assert ("%" in str(made).partition("Score loss")[2]) is has_percentages
    assert (f"Score loss {made.score_loss:.6g} in units of score" in str(made)) is not has_percentages
    # What is stored keeps its meaning.
    stored = db.frame("select relative_score_loss from runs where run = 'fair'").item()
    assert stored == pytest.approx(made.score_loss / abs(made.plain_score))

    steps = db.frontier("plain", steps=2)
    assert ("%" in steps.in_words()) is has_percentages
    assert steps["relative_score_loss"].has_nulls() is not has_percentages

    compared = db.compare("plain", "fair")
    assert compared.filter(metric="relative_score_loss")["value"].count() == 2 * has_percentages
    tables = geofair_db.to_latex(compared)
    assert ("Relative score loss" in tables) is has_percentages
    assert (f"${made.score_loss:.4f}$" in tables) is not has_percentages

    if has_percentages:
        assert db.gate("fair", tolerance=1, max_user_loss=1).worst_user_loss > 0
    else:
        with pytest.raises(InputError, check=says("have negative scores.*The gate could not check")):
            db.gate("fair", tolerance=1, max_user_loss=1)


def test_lists_without_scores_have_no_percentage_either(db):
    db.load_countries(COUNTRIES)
    db.load_candidates(CANDIDATES.drop("score"), run="plain", k=2, order="rows")
    assert "%" not in str(db.rerank("plain", into="fair")).partition("Score loss")[2]
    with pytest.raises(InputError, check=says("re-ranked by its ranks")):
        db.gate("fair", tolerance=1, max_user_loss=1)


def test_a_few_items_that_fill_a_quota_are_pointed_out_and_many_are_not():
    def repaired(french_item_of):
        rows = [
            (user, item, score)
            for user in range(40)
            for item, score in [(0, 50), (french_item_of(user), user)]
        ]
        countries = pl.DataFrame({"item_id": range(41), "country": ["US"] + ["FR"] * 40})
        candidates = pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row")
        return str(geofair_db.repair(candidates, countries, k=1, scheme="country"))

    # France is owed 40 / 41 of the slots, so every user but user 0 gets their French item.
    assert (
        'A few items fill the quota of "FR": 100.0% of its slots go to 2 items, '
        'and item "2" is in 50.0% of the lists.'
    ) in repaired(lambda user: 1 + user % 2)
    spread_out = repaired(lambda user: 1 + user)
    assert "A few items" not in spread_out and f"{10 / 39:.4f}" in spread_out


def test_candidates_that_hold_only_the_top_k_get_no_price_for_new_slots(db):
    db.load_countries(COUNTRIES)
    top_two = CANDIDATES.group_by("user_id").head(2)
    db.load_candidates(top_two, run="plain", k=2)
    unchanged = str(db.rerank("plain", dry_run=True, passes="visibility"))
    assert "no repair can add a slot" in unchanged and "loss" not in unchanged
    reordered = db.rerank("plain", dry_run=True)
    assert reordered.lists_changed and "those of the new order alone" in str(reordered)
    assert "no repair can add a slot" in db.frontier("plain", steps=1).in_words()
    assert "no repair can add" not in str(db.rerank("plain", dry_run=True, k=1))


def test_a_table_of_hundreds_of_rows_keeps_the_misses_and_the_largest_gaps(db):
    # Each of 150 segments has ten users, of whom some see France, whose floor is a half.
    french_first = {segment: 3 if segment % 10 else 1 for segment in range(150)}
    rows = []
    for segment, french in french_first.items():
        for place in range(10):
            user = 10 * segment + place
            rows.append((user, 1, 2.0))
            if segment != 77 or place < french:  # In one segment, no more users have a French candidate.
                rows.append((user, 3, 3.0 if place < french else place / 10))
    db.load_countries(COUNTRIES)
    db.load_candidates(pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"), run="plain", k=1)
    db.load_segments(pl.DataFrame({"user_id": range(1500), "segment": [f"s{n // 10}" for n in range(1500)]}))
    db.load_targets(pl.DataFrame({"group_name": ["FR"], "min_share": [0.5]}), scheme="country", basis="own")
    made = db.rerank("plain", dry_run=True, basis="own", per_segment=True)
    lines = str(made).splitlines()
    shown = [line.split()[0] for line in lines if " FR " in line and line.startswith("s")]
    assert len(shown) == 20 and shown[0] == "s77"
    assert set(shown[1:16]) == {f"s{segment}" for segment in range(0, 150, 10)}
    assert any(line.startswith("And 430 more: 130 met, 300 free.") for line in lines)
