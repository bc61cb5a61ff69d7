"""Small files whose figures can be worked by hand, and a reader of pages."""

from html.parser import HTMLParser
from pathlib import Path

import polars as pl

from geofair_db.report.facts import Facts
from geofair_db.report.opening import opening

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
# Six American items, three French and one Japanese: the rest have 40% of the catalogue.
COUNTRIES = ["US"] * 6 + ["FR"] * 3 + ["JP"]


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


def small(db):
    """Ten users with two slots. The rest have rank 2 of two lists: 2 / 20 of the slots, and
    2 * 0.6309 / (10 * 1.6309) = 7.7% of the exposure."""
    load_countries(db)
    load_lists(db, [[1, 7, 2, 8]] * 2 + [[1, 2, 7, 8]] * 8)
    return db


def sample(db):
    db.load_countries(SAMPLE / "countries.csv")
    db.load_ratings(SAMPLE / "ratings.csv")
    db.load_candidates(SAMPLE / "candidates.csv", run="model")
    return db


def facts(db, run=None, **options):
    defaults = {"scheme": None, "basis": None, "per_segment": False, "allow_unlabelled": False}
    return Facts(db, db.frontier, run=run, **defaults | options)


def sentences(db, run=None, **options):
    """Return the opening without drawing the page."""
    with db.reading():
        return opening(facts(db, run, **options))


class Page(HTMLParser):
    """The elements of a page, its text by section and in charts, and its tables as rows by caption."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.sections, self.tables, self.drawn, self.tips = [], {"header": ""}, {}, [], []
        self._section, self._tag = "header", None
        self.source = Path(path).read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(self.sections.values())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.elements.append((tag, attributes))
        self._tag = tag
        if tag == "section":
            self._section = attributes["id"]
            self.sections[self._section] = ""
        elif attributes.get("role") == "region":
            self._rows = self.tables[self._section, attributes["aria-label"]] = []
        elif tag == "tr":
            self._rows.append([])

    def handle_endtag(self, tag):
        self._tag = None

    def handle_data(self, data):
        if self._tag != "style":
            self.sections[self._section] += data
        if self._tag in ("td", "th"):
            self._rows[-1].append(data)
        elif self._tag == "text":
            self.drawn.append(data)
        elif self._tag == "title":
            self.tips.append(data)

    def table(self, section, caption=""):
        """Return the first table of a section whose caption starts so, as rows by their first cell."""
        head, *rows = next(
            t for key, t in self.tables.items() if key[0] == section and key[1].startswith(caption)
        )
        return {row[0]: dict(zip(head, row, strict=True)) for row in rows}


def written(db, folder, run=None, **options):
    return Page(db.report(run, out=folder / "report.html", replace=True, **options).path)
