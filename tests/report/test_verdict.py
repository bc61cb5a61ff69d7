"""The first screen: what it says, and that it is what `gate` says."""

import math
import os
import random

import polars as pl
import pytest

from tests.report.pages import (
    COUNTRIES,
    load_countries,
    load_lists,
    load_ratings,
    sample,
    small,
    targets,
    words,
)

NAMES = {"US": "United States", "FR": "France", "JP": "Japan", "CL": "Chile", "KE": "Kenya"}


def test_plain_lists_are_told_what_a_repair_would_cost(db, report):
    made = small(db).rerank("model", dry_run=True)
    assert report(steps=1).result.opening == (
        "In “model”, items from outside the United States are under-recommended, by 32.3 points.",
        "A group's target is its share of the catalogue.",
        "Outside the United States (target 40.0%): not met, 10.0% of slots and 7.7% of exposure. "
        "It is 32.3 points under its target.",
        "United States (target 60.0%): not met, 90.0% of slots and 92.3% of exposure. "
        "It is 32.3 points over its target.",
        "What a repair would cost: 0.60 of 2 items new in an average list, and at most 1; "
        "rank 3 was a typical new item's place, and the deepest 3; "
        f"{made.lists_changed / 10:.1%} of the 10 lists would change; "
        f"{made.relative_score_loss:.1%} less predicted relevance overall; "
        f"{made.worst_relative_loss:.1%} less for the worst-off user.",
    )
    caution, few_titles = report(steps=1, scheme="country").result.cautions
    assert few_titles.startswith("After a repair, a few titles would fill a quota.")
    # France gets 7 of the 20 slots, which is within one slot of its 30%.
    assert caution == "A repair would still miss 2 rules: Japan (target 10.0%); United States (target 60.0%)."


def test_a_broken_cap_comes_before_a_floor_that_is_missed_by_less(db, report):
    small(db).load_segments(pl.DataFrame({"user_id": range(1, 11), "segment": ["north"] * 2 + ["south"] * 8}))
    targets(db, scheme="country", group_name=["US", "JP"], min_share=[None, 0.04], max_share=[0.5, None])
    page = report(basis="own")
    assert page.result.opening == (
        "The policy “own” is not met by “model”: both of its rules are broken.",
        "United States at most 50%: not met, 90.0% of slots and 92.3% of exposure. "
        "It is 42.3 points over its cap.",
        "Japan at least 4%: not met, 0.0% of slots and 0.0% of exposure. It is 4.0 points under its floor.",
    )
    south = page.table("by-segment")["south"]
    assert (south["Furthest off"], south["Gap, points"]) == ("United States at most 50%", "+50.0")
    assert south["Also off"] == "Japan (\N{MINUS SIGN}4.0)"
    assert "own policy “own”" in report().result.cautions[0]


def test_a_policy_that_is_met_leads_with_that(db, report):
    load_countries(db)
    load_lists(db, [[7, 1]] + [[1, 7]] * 9, k=1)
    db.load_segments(pl.DataFrame({"user_id": range(1, 11), "segment": "Paris"}))
    targets(db, scheme="country", group_name=["FR"], segment=["Paris"], min_share=[0.3])
    db.rerank("model", into="repaired", basis="own", per_segment=True)
    assert report().result.opening[:3] == (
        "The policy “own” is met by “repaired”.",
        "Before the repair, 1 rule was missed, by 20.0 points.",
        "In Paris: France at least 30%: met, 30.0% of slots and 30.0% of exposure (was 10.0% and 10.0%).",
    )


def test_a_floor_that_takes_the_tolerance_says_so_here_and_in_rerank(db, report):
    load_countries(db)
    load_lists(db, [[1, 7]] * 50, k=1)
    targets(db, scheme="country", group_name=["FR"], min_share=[0.3])
    made = db.rerank("model", into="near", basis="own", tolerance=0.02)
    page, said = report(), "under its floor, within the tolerance of 2 points"
    assert made.outcomes.filter(group_name="FR").select("status", "reason").row(0) == ("met", said)
    assert (
        said in str(made)
        and said in page.header
        and ": met within the tolerance, 28.0% of slots" in page.result.opening[2]
    )
    assert words(page.root.find(".//mark")) == "met within the tolerance"
    assert (
        page.result.opening[0]
        == "The policy “own” is met by “near”, but only within a tolerance of 2 points."
    )
    assert (page.state, report(tolerance=0).state) == ("tolerated", "broken")


def test_a_floor_missed_by_a_hair_does_not_look_met(db, report):
    load_countries(db)
    load_lists(db, [[7], [1]], k=1)
    targets(db, group_name=["rest"], min_share=[0.50002])
    assert "at least 50.002%: not met, 50.000% of slots" in report(basis="own").result.opening[1]


def test_one_pass_is_not_said_to_repair_exposure(db, report):
    # Six more lists get a French item at rank 2: 8 * 0.6309 / 16.309 = 30.9%.
    small(db).rerank("model", into="half", passes="visibility")
    page = report()
    assert page.state == "broken" and "Its exposure is 9.1 points under its target." in page.header
    assert "aimed at the slots alone" in page.result.cautions[0]


def test_a_rule_out_of_reach_gives_its_reason_while_that_holds(db, report):
    small(db).rerank("model", into="tried", scheme="country")
    assert "under its target, and out of reach: no user has a candidate from it." in report().header
    load_countries(db, [*COUNTRIES, "JP"], replace=True)
    page = report()
    assert "out of reach" not in page.header and "the labels and the targets have changed" in page.header


@pytest.mark.parametrize(
    ("rated", "expected"),
    [
        # The rest have 10% of the slots and 7.7% of the exposure, and 1, 2 or 5 of 20 ratings.
        (1, "matters. Against their 5.0% of the ratings, {} are over-recommended."),
        (
            2,
            "matters. Against their 10.0% of the ratings, {} are on target in slots but under-recommended in",
        ),
        (5, "agree here: against their 25.0% of the ratings, {} are under-recommended by 17.3 points"),
    ],
)
def test_the_bases_are_compared(db, report, rated, expected):
    load_ratings(small(db), [(user, 9 if user <= rated else 5) for user in range(1, 21)])
    assert expected.format("items from outside the United States") in report().text


def test_what_gate_cannot_check_gets_no_verdict_and_too_few_labels_no_figure(db, report):
    load_countries(db, ["US", "FR", *[None] * 8])
    load_lists(db, [[3, 4]] * 3 + [[1, 4]])
    page = report(steps=2)
    assert page.result.opening[0] == "No verdict on “model”."
    assert page.result.opening[1].startswith("Only 12.5% of the")
    assert set(page.rules.values()) == {"unchecked"} and "of exposure" not in page.header
    assert list(page.sections) == ["groups", "method"]
    assert report(allow_unlabelled=True).state != "unchecked"


def test_a_fifth_without_labels_gets_its_figures_but_no_verdict(db, report):
    load_countries(db, [*COUNTRIES, None])
    load_lists(db, [[1]] * 4 + [[11]], k=1)
    page = report()
    assert page.state == "unchecked" and set(page.rules.values()) == {"unchecked"}
    assert "--allow-unlabelled. As far as can be measured, the largest gap is 40.0 points" in page.header


def test_a_market_without_lists_leaves_no_verdict_but_the_other_rules_are_shown(db, report):
    small(db).load_segments(pl.DataFrame({"user_id": [1, 99], "segment": ["north", "south"]}))
    targets(db, group_name=["rest", "rest"], min_share=[0.6, 0.3], segment=["north", "south"])
    page = report(basis="own")
    assert page.state == "unchecked" and 'no lists in 1 segment: "south".' in page.header
    assert "not met 50.0% of slots and 38.7% of exposure. It is 21.3 points under its floor." in page.header
    assert page.rules["In south: Outside the United States at least 30%"] == "unchecked"
    assert "Of the rules that could be checked, 1 is broken." in page.header


def test_before_is_what_the_repair_started_from(db, report):
    small(db).rerank("model", into="longer", k=3)  # Every top 3 has one French item.
    load_lists(db, [[7, 8]] * 10, replace=True)
    page = report("longer", steps=2)
    assert "(was 33.3% and" in page.header and "“longer” is out of date" in page.result.cautions[0]
    assert "frontier" not in page.sections
    assert (
        report()
        .result.opening[0]
        .startswith("In “model”, items from the United States are under-recommended")
    )


def test_before_has_the_k_and_the_order_of_the_repair_while_its_parent_is_there(db, report):
    small(db).rerank("model", into="longer", k=3)
    assert "(was 33.3% and" in report("longer").header
    lists = {"user_id": 1, "item_id": [1, 7], "rank": [1, 2], "score": [1.0, 2.0]}
    db.load_candidates(pl.DataFrame(lists), run="rising", k=1)
    db.rerank("rising", into="sorted", order="score")  # By score, the French item was first.
    assert "items from the United States were under-recommended by 60.0 points" in report("sorted").header


def test_a_repair_for_other_targets_says_so(db, report):
    small(db).rerank("model", into="repaired")
    page = report("repaired", scheme="country")
    assert page.state == "broken" and "made for other rules: “majority” against “items”" in page.header


def test_lists_without_scores_claim_no_share_of_a_score(db, report):
    load_countries(db)
    lists = {"user_id": [1, 1, 1, 2, 2, 2], "item_id": [1, 2, 7] * 2, "rank": [1, 2, 3] * 2}
    db.load_candidates(pl.DataFrame(lists), run="model", k=2)
    assert "relevance" not in report(steps=2).header
    db.rerank("model", into="repaired")
    page = report(steps=2)
    assert words(page.find("bill")).startswith("1.0 of 2 items new in an average list")
    assert "relevance" not in page.header and "in units of ln(rank)" in page.sections["who-pays"]


@pytest.mark.parametrize(("liked", "expected"), [(7, "% higher"), (2, "% lower"), (5, "No clear change in")])
def test_a_change_in_accuracy_is_worded_by_its_interval(db, report, liked, expected):
    load_ratings(small(db), [(user, liked) for user in range(1, 11)], part="test")
    db.rerank("model", into="repaired")
    assert f"{expected} accuracy" in report().header


def test_the_default_run_is_a_full_repair_that_fits_the_request(db, report):
    def lead(run=None, **options):
        result = report(run, **options).result
        return result.run, result.scheme, result.basis

    small(db).rerank("model", into="full")
    db.rerank("model", into="countries", scheme="country")
    db.rerank("model", into="half", passes="visibility")
    assert lead() == ("full", "majority", "items")
    assert lead("model") == ("model", "majority", "items")
    assert lead(scheme="country") == ("countries", "country", "items")
    assert lead(scheme="continent") == ("model", "continent", "items")
    targets(db, group_name=["rest"], min_share=[0.3])
    db.rerank("model", into="policy", basis="own")
    db.rerank("model", into="newest", basis="items")
    assert (lead(), lead(basis="items")[0]) == (("policy", "majority", "own"), "newest")


def test_a_named_run_is_judged_itself_and_its_repair_is_what_a_repair_gives(db, report):
    load_countries(db)
    load_lists(db, [[7, 1]] + [[1, 7]] * 9, k=1)
    targets(db, scheme="country", group_name=["FR"], min_share=[0.3])
    made = db.rerank("model", into="repaired", basis="own")
    page = report("model", basis="own")
    assert (page.result.run, page.result.status, page.state) == ("model", "not met", "broken")
    assert page.result.opening == (
        "The policy “own” is not met by “model”: its one rule is broken.",
        "France at least 30%: not met, 10.0% of slots and 10.0% of exposure. "
        "It is 20.0 points under its floor. The repair gives 30.0% and 30.0%.",
        f"What the repair “repaired” gives: 1 of 1 rules met; 0.20 of 1 items new in an average list, "
        "and at most 1; rank 2 was a typical new item's place, and the deepest 2; "
        f"20.0% of the 10 lists changed; {made.relative_score_loss:.2%} less predicted relevance overall; "
        f"{made.worst_relative_loss:.1%} less for the worst-off user.",
    )
    # A repair for other targets says nothing about these.
    assert "“repaired”" not in report("model").header


def test_with_no_name_newer_lists_are_pointed_out(db, report):
    small(db).rerank("model", into="repaired")
    of_the_repair = report().result.cautions
    assert not any("newer" in caution for caution in of_the_repair)
    load_lists(db, [[1, 2]], run="tonight")
    assert report().result.cautions == (
        *of_the_repair,
        "This judges “repaired”. The file has newer lists, in “tonight”.",
    )
    assert report("repaired").result.cautions == of_the_repair


def test_a_narrowed_check_counts_its_rules_and_never_calls_the_policy_met(db, report):
    small(db).load_groups(
        pl.DataFrame({"item_id": range(1, 11), "group_name": ["old"] * 9 + ["new"]}), scheme="age"
    )
    rules = {"scheme": ["country", "age"], "group_name": ["FR", "new"], "min_share": [0.2, 0.1]}
    db.load_targets(pl.DataFrame(rules), basis="house")
    db.rerank("model", into="part", basis="house", scheme="country")
    for page in (report(), report("part", basis="house", scheme="country")):
        assert page.result.opening[0] == (
            "Only part of the policy “house” was checked. That part holds for “part”. "
            'This check covers 1 of the 2 rules, and leaves out scheme "age".'
        )
        assert page.state == "partial"
        assert page.rules == {"new at least 10%": "unchecked", "France at least 20%": "met"}
        assert set(page.table("limits")) == {"new", "France"}
    whole = report(basis="house").result
    assert whole.opening[0] == "The policy “house” is not met by “part”: 1 of its 2 rules is broken."
    assert (whole.status, whole.qualifications) == ("not met", ())


def test_the_headline_names_the_groups_that_get_their_share(db, report):
    load_countries(db)
    load_lists(db, [[1]] * 6 + [[7]] * 4, k=1)  # Japan has a tenth of the catalogue, and no slot.
    assert report().result.opening[:2] == (
        "In “model”, the United States and the rest of the world "
        "each get their share of the recommendations.",
        "A group's target is its share of the catalogue. "
        "This says nothing about single continents and countries within those groups.",
    )


def test_a_study_opens_with_its_most_accurate_model(db, report):
    sample(db).drop("model")
    for model in ("mostpop", "random"):
        db.recommend(model, depth=30)
        db.rerank(model, into=f"{model}_repaired")
    assert report().result.run == "mostpop_repaired"


def test_past_the_rules_that_are_drawn_the_broken_ones_are_still_named(db, report):
    small(db)
    load_lists(db, [[1, 2]] * 320, replace=True)
    db.load_segments(pl.DataFrame({"user_id": range(1, 321), "segment": [f"s{n}" for n in range(320)]}))
    targets(db, scheme="country", group_name=["FR"], min_share=[0.1])
    page = report(basis="own", per_segment=True)
    assert all(f"In s{n}: France at least 10%" in page.header for n in range(320))


@pytest.mark.parametrize("seed", range(8 * int(os.environ.get("GEOFAIR_SEEDS", 1))))
def test_the_verdict_is_the_gates_and_names_every_broken_rule(db, report, seed):
    """Policies of two schemes, with floors, caps, exact targets, tolerances and a floor out of reach."""
    rng = random.Random(seed)
    countries, users, k = ["KE", *rng.choices(list(NAMES)[:4], k=39)], rng.randint(8, 40), rng.choice([1, 3])
    load_countries(db, countries)
    db.load_groups(pl.DataFrame({"item_id": range(1, 41), "group_name": ["new", "old"] * 20}), scheme="age")
    load_lists(db, [rng.sample(range(2, 41), 12) for _ in range(users)], k=k)
    db.load_segments(pl.DataFrame({"user_id": range(1, users + 1), "segment": (["a", "b"] * users)[:users]}))
    exact = rng.choice([0.4, 0.5])
    rules = [
        ("country", "US", 0.0, rng.choice([0.15, 0.6])),
        ("country", "FR", rng.choice([0.05, 0.35]), 1.0),
        ("age", "new", *rng.choice([(exact, exact), (0.3, 0.55)])),
        *[("country", "KE", rng.choice([0.01, 0.1]), 1.0)] * (seed % 3 == 0),
    ]
    db.load_targets(
        pl.DataFrame(rules, ["scheme", "group_name", "min_share", "max_share"], orient="row"), basis="own"
    )
    options = {"basis": "own", "per_segment": rng.random() < 0.4}
    run, tolerance = ("model", 0) if seed % 4 == 3 else ("repaired", rng.choice([0, 0, 0.02]))
    if run == "repaired":
        db.rerank("model", into=run, tolerance=tolerance, max_changes=rng.choice([None, 1]), **options)
    page, expected = report(run, **options), {}
    for row in db.gate(run, tolerance=tolerance, **options).groups.to_dicts():
        if (row["min_share"], row["max_share"]) != (0, 1):
            lists = {None: users, "a": (users + 1) // 2, "b": users // 2}[row["segment"]]
            top_slot = 1 / (lists * sum(1 / math.log2(rank + 2) for rank in range(k)))
            gap = max(abs(row["disparate_visibility"]), abs(row["disparate_exposure"]))
            near = (
                row["min_share"] == row["max_share"] and gap - tolerance <= top_slot and tolerance < top_slot
            )
            where = f"In {row['segment']}: " if row["segment"] else ""
            name = where + NAMES.get(row["group_name"], "new")
            expected[name] = row["passed"] or near, gap
    shown = {
        next(name for name in expected if rule.startswith(name)): state for rule, state in page.rules.items()
    }
    assert {name: state != "broken" for name, state in shown.items()} == {
        name: ok for name, (ok, _) in expected.items()
    }
    assert (
        (page.state == "broken") == ("is not met" in page.result.opening[0]) == ("broken" in shown.values())
    )
    gaps = [round(expected[name][1], 9) for name, state in shown.items() if state == "broken"]
    assert gaps == sorted(gaps, reverse=True) and list(shown.values())[: len(gaps)] == ["broken"] * len(gaps)


def test_only_the_measure_that_misses_is_drawn_as_broken(db, report):
    """The rest have 10% of the slots and 7.7% of the exposure."""
    targets(small(db), group_name=["rest"], min_share=[0.09])
    page = report("model", basis="own")
    track = page.root.find(".//*[@data-state='broken']/svg")
    assert [dot.get("class") for dot in track.iter("circle")] == ["now", "broken"]


def test_equal_rank_weights_make_a_rule_count_slots_alone(db, report):
    targets(small(db), group_name=["rest"], min_share=[0.09])
    load_lists(db, [[1, 7, 2, 8]] * 2 + [[1, 2, 7, 8]] * 8, run="flat", rank_weights="geometric:1")
    assert report("flat", basis="own").state == "met"
    assert db.gate("flat", basis="own", tolerance=0).complete
