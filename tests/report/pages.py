"""Small files whose figures can be worked by hand, and a reader of pages."""

from datetime import date
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import polars as pl

from tests.stores import remembered

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
# Six American items, three French and one Japanese: the rest have 40% of the catalogue.
COUNTRIES = ["US"] * 6 + ["FR"] * 3 + ["JP"]


@remembered
def load_countries(db, countries=COUNTRIES, **options):
    db.load_countries(
        pl.DataFrame({"item_id": range(1, len(countries) + 1), "country": countries}), **options
    )


def load_lists(db, lists, run="model", k=2, **options):
    """Load each user's items, best first. Later users mind a swap less, so no two cost alike."""
    rows = [
        (user, item, 10 - place / (1 + user / 7))
        for user, items in enumerate(lists, 1)
        for place, item in enumerate(items)
    ]
    db.load_candidates(
        pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"), run=run, k=k, **options
    )


def load_ratings(db, pairs, **options):
    db.load_ratings(pl.DataFrame(pairs, ["user_id", "item_id"], orient="row"), **options)


@remembered
def small(db):
    """Ten users with two slots. The rest have rank 2 of two lists: 2 / 20 of the slots, and
    2 * 0.6309 / (10 * 1.6309) = 7.7% of the exposure."""
    load_countries(db)
    load_lists(db, [[1, 7, 2, 8]] * 2 + [[1, 2, 7, 8]] * 8)
    return db


@remembered
def sample(db):
    db.load_countries(SAMPLE / "countries.csv")
    db.load_ratings(SAMPLE / "ratings.csv")
    db.load_candidates(SAMPLE / "candidates.csv", run="model")
    return db


def targets(db, basis="own", scheme="majority", **columns):
    db.load_targets(pl.DataFrame(columns), scheme=scheme, basis=basis)


@remembered
def load_log(db):
    """Ten users see one item a day on each surface. At home 2, 4 and 6 get a French one, in search none."""
    load_countries(db)
    targets(db, scheme="country", group_name=["FR", "US"], min_share=[0.3, None], max_share=[None, 0.6])
    rows = [
        (date(2026, 3, day), user, 7 if surface == "home" and user < 2 * day else 1, 1, surface)
        for day in (1, 2, 3)
        for user in range(10)
        for surface in ("home", "search")
    ]
    db.load_log(
        pl.DataFrame(rows, ["timestamp", "user_id", "item_id", "rank", "surface"], orient="row"), run="served"
    )
    return db


def words(element):
    return " ".join("".join(element.itertext()).split())


class Page(HTMLParser):
    """A report as a tree of elements, with the result of the verb that wrote it."""

    def __init__(self, result):
        super().__init__()
        self.result, self.source, self._tree = result, result.path.read_text(encoding="utf-8"), TreeBuilder()
        self.feed(self.source)
        self.root = self._tree.close()
        self.text, self.header = words(self.root.find("body")), words(self.root.find("body/header"))
        self.sections = {section.get("id"): words(section) for section in self.root.iter("section")}
        self.state = self.find("verdict").get("class")
        self.rules = {
            words(rule.find("p/b"))[:-1]: rule.get("data-state")
            for rule in self.root.findall(".//*[@data-state]")
        }

    def handle_starttag(self, tag, attributes):
        self._tree.start(tag, dict(attributes))
        if tag in ("meta", "input", "br"):
            self._tree.end(tag)

    def handle_endtag(self, tag):
        assert self._tree.end(tag).tag == tag

    def handle_data(self, data):
        self._tree.data(data)

    def find(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def rows(self, name):
        head, *rows = ([words(cell) for cell in row] for row in self.find(name).iter("tr"))
        return [dict(zip(head, row, strict=True)) for row in rows]

    def table(self, name):
        """Return a table's rows by their first cell."""
        return {next(iter(row.values())): row for row in self.rows(name)}


def written(db, folder, run=None, steps=0, **options):
    return Page(db.report(run, out=folder / "report.html", replace=True, steps=steps, **options))
