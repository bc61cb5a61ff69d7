"""The label SQL against a plain loop in exact fractions, on random inputs."""

import random
from collections import Counter
from fractions import Fraction

import polars as pl
import pytest

from tests.ingest.labels.looking import memberships, show

CONTINENTS = {"US": "North America", "MX": "North America", "FR": "Europe", "DE": "Europe", "JP": "Asia"}
BLOCS = {"FR": "EU", "DE": "EU", "JP": "East", "NG": "Empty"}
SEGMENTS = ["a", "b", "unassigned"]


def weights(names, rule):
    if not names:
        return {"unknown": 1}
    if rule == "whole":
        return dict.fromkeys(set(names) - {"rest"} or {"rest"}, 1)
    names = names[:1] if rule == "first" else names
    return {name: Fraction(names.count(name), len(names)) for name in names}


def shares(items, groups):
    """Return each group's share of these items, which may repeat, leaving out the unlabelled."""
    labelled = [groups[item] for item in items if item in groups and "unknown" not in groups[item]]
    totals = Counter()
    for parts in labelled:
        totals.update(parts)
    return {group: total / Fraction(len(labelled)) for group, total in totals.items()}


def frame(rows, *columns):
    return pl.DataFrame(list(rows), schema=columns, orient="row")


class World:
    """Random labels, loaded in a random order, and the memberships that they should give."""

    def __init__(self, db, seed):
        rng = random.Random(seed)
        self.id = (lambda number: f"i{number}") if seed % 2 else int
        rule, bloc_rule, tag_rule = (
            ["split", "first"][seed // 2 % 2],
            *rng.choices(["split", "first", "whole", None], k=2),
        )
        items = [self.id(number) for number in range(40)]
        countries = {item: rng.sample(list(CONTINENTS), rng.choice([0, 1, 1, 2, 3])) for item in items[:32]}
        tags = {item: rng.sample(["x", "y", "z", "rest"], rng.choice([0, 1, 2, 3])) for item in items[8:35]}
        places = rng.choice([[], [None], ["a"], [None, "a", "unassigned"]])
        self.catalogue = [(item, place) for place in places for item in rng.sample(items[:37], 20)]
        self.segment = {user: rng.choice(SEGMENTS) for user in range(12)} | {0: "a", 1: "b", 2: "unassigned"}
        self.ratings = [(user, item) for user in self.segment for item in rng.sample(items, 8)]
        self.lists = {user: rng.sample(items, 5) for user in self.segment}

        def cells(labels, column):
            return frame(((item, "|".join(names)) for item, names in labels.items()), "item_id", column)

        go_on = {"allow_mismatch": True}
        loads = [
            lambda: db.load_countries(cells(countries, "country"), coproductions=rule, **go_on),
            lambda: db.load_groups(cells(tags, "group"), scheme="tags", coproductions=tag_rule, **go_on),
            lambda: db.load_groups(
                frame(BLOCS.items(), "country", "group"), scheme="blocs", coproductions=bloc_rule, **go_on
            ),
            lambda: db.load_segments(frame(self.segment.items(), "user_id", "segment"), **go_on),
            lambda: db.load_ratings(frame(self.ratings, "user_id", "item_id"), **go_on),
            lambda: show(db, self.lists),
            lambda: places and db.load_catalogue(frame(self.catalogue, "item_id", "segment"), **go_on),
        ]
        for load in rng.sample(loads, len(loads)):
            load()

        self.on_offer = {item for item, _ in self.catalogue} or set(countries)
        listed = {*countries, *tags, *self.on_offer}

        def by_country(name_of, rule):
            return {
                item: weights([name_of(code) for code in countries.get(item, [])], rule) for item in listed
            }

        sizes = shares(self.on_offer, by_country(str, rule))
        largest = min(sizes, key=lambda code: (-sizes[code], code))
        self.groups = {
            "country": by_country(str, rule),
            "continent": by_country(CONTINENTS.get, rule),
            "majority": by_country(lambda code: code if code == largest else "rest", rule),
            "blocs": by_country(lambda code: BLOCS.get(code, "rest"), bloc_rule or rule),
            "tags": {item: weights(tags.get(item, ["rest"]), tag_rule or rule) for item in listed},
        }

    def items(self, basis, segment):
        users = [user for user in self.segment if segment in (None, self.segment[user])]
        if basis == "ratings":
            return [item for user, item in self.ratings if user in users]
        if basis == "shown":
            return [item for user in users for item in self.lists[user]]
        own = {item for item, place in self.catalogue if place in (None, segment)}
        return own if own and segment else self.on_offer

    def shares(self, basis):
        return {
            (scheme, segment, group): float(share)
            for scheme, groups in self.groups.items()
            for segment in [None, *SEGMENTS]
            for group, share in shares(self.items(basis, segment), groups).items()
        }


def above_zero(rows):
    assert len(rows) == len({row[:-1] for row in rows})
    return {row[:-1]: row[-1] for row in rows if row[-1]}


@pytest.mark.parametrize("seed", range(8))
def test_the_views_agree_with_the_loop(db, seed):
    world = World(db, seed)
    for scheme, groups in world.groups.items():
        expected = {
            (item, name): float(part) for item, parts in groups.items() for name, part in parts.items()
        }
        assert memberships(db, scheme) == expected
    for basis in ("items", "ratings"):
        expected = world.shares(basis)
        rows = db._store.rows(
            "select scheme, segment, group_name, min_share from targets where basis = ?", [basis]
        )
        assert above_zero(rows) == pytest.approx(expected)
        query = "select scheme, null, group_name, representation from representation where basis = ?"
        pooled = {key: share for key, share in expected.items() if key[1] is None}
        assert above_zero(db._store.rows(query, [basis])) == pytest.approx(pooled)
    shown = db._store.rows(
        """
        select scheme, segment, group_name, visibility from disparity_by_segment where basis = 'items'
        union all select scheme, null, group_name, visibility from disparity where basis = 'items'
        """
    )
    assert above_zero(shown) == pytest.approx(world.shares("shown"))


def test_a_draw_for_the_majority_goes_to_the_first_code(db):
    # Six sixths are not quite 1 in floating point.
    cells = ["US", *["AR|BE|BG|BR|CA|CH", "AR|CL|CN|CO|CZ|DE"] * 3]
    db.load_countries(frame(enumerate(cells), "item_id", "country"))
    assert {group for _, group in memberships(db, "majority")} == {"AR", "rest"}


def test_a_fingerprint_changes_only_with_its_own_scheme(db):
    def fingerprints(*cells):
        db.load_countries(frame(enumerate(cells), "item_id", "country"), replace=True)
        return dict(db._store.rows("select distinct scheme, labels_id from geofair_groups"))

    first = fingerprints("US", "US", "FR", "FR", "US|JP")
    db.load_groups(frame([(0, "x"), (2, "y")], "item_id", "group"), scheme="tags")
    db.load_targets(frame([("NG", 0.1)], "group", "min"), scheme="country", basis="own")
    assert set(db._store.rows("select distinct scheme, labels_id from geofair_groups")) > set(first.items())
    for cells, changed in [
        (("US", "US", "FR", "FR", "JP|US"), set()),
        (("US", "US", "FR", "DE", "US|JP"), {"country"}),
        (("US", "FR", "US", "FR", "US|JP"), {"country", "continent", "majority"}),
    ]:
        now = fingerprints(*cells)
        assert {scheme for scheme in first if now[scheme] != first[scheme]} == changed
