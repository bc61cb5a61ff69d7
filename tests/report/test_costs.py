"""What the page says of a repair's cost, and of who pays and who gains."""

import re
from collections import Counter

import polars as pl
import pytest

from geofair_db import InputError
from tests.cases import lists_of
from tests.refusals import says
from tests.report.pages import SAMPLE, load_countries, load_lists, small, targets, words
from tests.report.test_page import plain_lists, read

MINUS = "\N{MINUS SIGN}"


def figure(cell):
    return float(cell.replace(",", "").replace(MINUS, "-").rstrip("%"))


def test_with_negative_scores_no_loss_is_a_percentage(db, report):
    load_countries(db)
    rows = [
        (user, item, score) for user in range(10) for item, score in [(1, 0.001), (2, -0.002), (7, -user - 1)]
    ]
    db.load_candidates(pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"), run="model", k=2)
    planned = report(steps=2)
    made = db.rerank("model", into="repaired")
    db.rerank("model", into="half", passes="visibility")
    page = report("repaired", steps=2)
    assert made.worst_relative_loss > 100
    for each in (planned, page, report("model")):
        assert each.result.opening[-1].endswith(
            f"{made.score_loss / 10:.2f} units of predicted relevance lost in an average list; "
            f"{made.worst_loss:.2f} units for the worst-off user."
        )
        assert "a loss has no percentage" in each.header and "Score given up, %" not in each.text
    assert f"the worst off {made.worst_loss:.2f}." in page.sections["who-pays"]
    in_units = f"{made.score_loss:.1f} units"
    assert page.table("steps")["Step 2"]["Score given up"] == in_units
    assert page.table("repairs")["repaired"]["Score given up"] == in_units


def test_segments_go_by_their_mean_loss_and_not_by_their_worst_user(db, report):
    # All must take item 7. In the north one user loses 50% and three lose 1%. In the south all lose 30%.
    load_countries(db)
    scores = [5, 9.9, 9.9, 9.9, 7, 7, 7, 7]
    rows = [(user, item, score) for user in range(8) for item, score in [(1, 10.0), (7, scores[user])]]
    db.load_candidates(pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"), run="model", k=1)
    db.load_segments(pl.DataFrame({"user_id": range(8), "segment": ["north"] * 4 + ["south"] * 4}))
    targets(db, scheme="country", group_name=["FR"], min_share=[1.0])
    db.rerank("model", into="repaired", basis="own")
    page = report()
    south, north = page.rows("loss-by-segment")
    assert (south["Segment"], south["Mean loss"], north["Worst loss"]) == ("south", "30.0%", "50.0%")
    assert figure(north["Mean loss"]) == pytest.approx((50 + 3 * 1) / 4, abs=0.051)
    assert "pays most is “south”: its users lose 30.0%" in page.sections["who-pays"]


def test_groups_and_titles_have_the_net_changes_of_a_plain_loop(db, report):
    db.load_countries(SAMPLE / "countries.csv")
    db.load_candidates(SAMPLE / "candidates.csv", run="model")
    targets(db, scheme="country", group_name=["US", "FR"], min_share=[None, 0.1], max_share=[0.4, None])
    db.rerank("model", into="repaired", basis="own")
    made_in = {int(row["item_id"]): row["country"].split("|") for row in read("countries")}
    before = Counter(int(item) for items in plain_lists().values() for item in items)
    after = Counter(item for items in lists_of(db, "repaired").values() for item in items)
    net = {item: after[item] - before[item] for item in sorted({*before, *after})}
    titles = pl.DataFrame({"item_id": list(made_in), "title": [f"Film {item}" for item in made_in]})
    page = report(titles=titles)

    groups = {name: figure(row["Net change in slots"]) for name, row in page.table("gains").items()}
    assert list(groups)[:2] == ["United States", "France"] and groups["United States"] < 0
    for country in ("United States", "France"):
        expected = sum(change / len(made_in[i]) for i, change in net.items() if country in made_in[i])
        assert groups[country] == pytest.approx(expected, abs=0.051)
    assert groups["No label"] == sum(change for item, change in net.items() if made_in[item] == [""])
    assert "Groups with no rule" in groups and sum(groups.values()) == pytest.approx(0, abs=0.2)

    for table, sign in (("titles-gained", -1), ("titles-lost", 1)):
        expected = sorted(net, key=lambda item: sign * net[item])[:10]
        found = [(row["Title"], figure(row["Net"])) for row in page.rows(table)]
        assert found == [(f"Film {item}", net[item]) for item in expected]

    french = {item: times / len(made_in[item]) for item, times in after.items() if "France" in made_in[item]}
    share = sum(sorted(french.values())[-10:]) / sum(french.values())
    most_shown = max(french, key=after.get)
    (caution,) = page.result.cautions
    assert caution.startswith(f"A few titles fill a quota. Of the slots for items from France, {share:.1%}")
    assert caution.endswith(f"“Film {most_shown}” is in {after[most_shown] / 350:.1%} of the lists.")
    assert page.table("gains")["France"]["Share of its top ten"].endswith(f"→ {share:.1%}")
    # Without titles, the page names no item.
    assert not re.search(r"Film|Item \d", report().text)


def test_titles_stay_text_and_an_item_without_one_is_counted(db, report):
    small(db).rerank("model", into="repaired")
    title = '<script>alert("x")</script> & {{ 7 * 7 }} <b>映画'
    page = report(titles=pl.DataFrame({"item_id": ["7", "not a number"], "title": [title, "Other"]}))
    assert list(page.table("titles-gained")) == [title] and f"“{title}”" in page.result.cautions[0]
    assert "<script" not in page.source and "&amp;" not in page.text
    assert list(page.table("titles-lost")) == ["Item 2, with no title"]
    assert "Items with no title: 2 of the 3 in these lists." in page.text


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n2,Other,Drama\n7,"Misérables, Les",Drama\n'.encode(),
        "2::Other::Drama\n7::Misérables, Les::Drama|Musical\n".encode("cp1252"),
    ],
)
def test_titles_are_read_from_files_as_movielens_has_them(db, report, tmp_path, content):
    small(db).rerank("model", into="repaired")
    (tmp_path / "movies.dat").write_bytes(content)
    assert list(report(titles=tmp_path / "movies.dat").table("titles-gained")) == ["Misérables, Les"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item_id,title\n7,A\n7,B\n", 'more than one title .first: item "7"'),
        ("item_id,title\ntt7,A\n", "a title for none of the items"),
        ("item_id,year\n7,1999\n", "item_id,title"),
        ("7,1999,A\n2,2001,B\n", "item_id,title"),
    ],
)
def test_titles_that_cannot_be_right_are_refused(db, report, tmp_path, content, message):
    small(db).rerank("model", into="repaired")
    (tmp_path / "titles.csv").write_text(content)
    with pytest.raises(InputError, check=says(message)):
        report(titles=tmp_path / "titles.csv")
    assert not (tmp_path / "report.html").exists()


def test_titles_that_the_page_has_no_table_for_are_pointed_out(db, report):
    small(db)
    (caution,) = report(titles=pl.DataFrame({"item_id": [7], "title": ["A"]})).result.cautions
    assert "named only on the page of a repair" in caution


def test_lists_without_further_candidates_get_no_price_for_new_slots(db, report):
    load_countries(db)
    load_lists(db, [[1, 7]] * 4 + [[1, 2]] * 6)
    page = report(steps=2)
    assert "top 2, so no repair can add a slot" in page.result.cautions[0]
    assert page.find("bill") is None and "frontier" not in page.sections
    db.rerank("model", into="reordered")
    assert report("model", steps=2).find("bill") is None
    page = report("reordered", steps=2)
    assert "no repair can add a slot" in page.header and "frontier" not in page.sections
    assert page.result.opening[-1].startswith("What the new order alone cost: no new item in any list")


def test_a_new_order_is_priced_where_it_is_all_that_the_rules_need(db, report):
    load_countries(db)
    load_lists(db, [[1, 7]] * 8 + [[1, 2]] * 2)
    page = report(steps=2)
    assert page.result.opening[-1].startswith("What a repair would cost: no new item in any list")
    assert "can add a slot" not in page.header


def test_of_many_rules_the_largest_gaps_are_drawn_and_the_rest_counted_and_folded(db, report):
    groups = [f"g{number}" for number in range(62)]
    db.load_groups(pl.DataFrame({"item_id": range(62), "group_name": groups}), scheme="own")
    # Group n has a floor of n / 100 per cent. Only the first twelve are ever shown, and g0 has a cap instead.
    floors = [number / 10_000 for number in range(62)]
    targets(db, scheme="own", group_name=groups, min_share=floors, max_share=[0.5] + [None] * 61)
    load_lists(db, [[item, 61] for item in range(12)], k=1)
    page = report(basis="own")
    drawn = [words(rule.find("p/b")) for rule in page.root.findall(".//*[@data-state][svg]")]
    assert drawn == [f"g{number} at least {number / 100:g}%:" for number in range(61, 53, -1)]
    assert (
        words(page.find("other-rules")) == "54 more rules: 42 not met (largest gap 0.53 points) and 12 met."
    )
    assert len(page.rules) == 62 and len(page.root.findall(".//*[@class='more']//*[@data-state]")) == 54
