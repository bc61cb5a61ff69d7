"""One suite for all engines: names are merged as the loaders merge them, or the query says why not."""

import random

import polars as pl
import pytest

from geofair_db.ingest.labels.own_labels import tidied
from geofair_db.warehouse.dialects import DIALECTS
from geofair_db.warehouse.templates import render

NAMES = [
    "Sci Fi",
    "sci-fi",
    "scifi",
    "Côte",
    "Cote",
    "Straße",
    "ΟΔΌΣ",
    "アニメ",
    "7",
    "007",
    "NA",
    "N/A",
    "Rest",
]
SLIPS = [
    str,
    str,
    str.upper,
    str.lower,
    "{}.".format,
    " {} ".format,
    lambda name: name.replace(" ", "\t\xa0"),
]


def merged(engine, written):
    dialect = DIALECTS[engine.dialect]
    engine.put("given", pl.DataFrame({"name": written}))
    spellings = render(dialect, "spellings", "given", "name", "defines")
    names = engine.run(render(dialect, "merged_names", "group", [spellings]))
    found = dict(names.select("written", "name").rows())
    return [found[name.strip()] for name in written]


def loaded(written):
    return tidied(pl.DataFrame({"name": [name.strip() for name in written]}), "name", reserved="rest")[0]


@pytest.mark.parametrize("seed", range(3))
def test_any_slips_give_the_names_of_a_load(engine, seed):
    pick = random.Random(seed).choice
    written = [pick(SLIPS)(pick(NAMES)) for _ in range(150)]
    assert merged(engine, written) == loaded(written)["name"].to_list()


@pytest.mark.parametrize(
    "pair",
    [
        ("é", "e\u0301"),
        ("アニメ", "ｱﾆﾒ"),
        ("film", "\ufb01lm"),
        ("m2", "m²"),
        ("οδόσ", "οδός"),
        ("-", "\uff0d"),
    ],
)
def test_spellings_that_an_engine_cannot_fold_are_never_taken_for_two_names(engine, pair):
    written = [pair[0], *pair]
    try:
        assert (
            merged(engine, written)
            == loaded(written)["name"].to_list()
            == loaded(written[:1] * 3)["name"].to_list()
        )
    except Exception as error:
        assert engine.dialect != "postgres" and f"geofair: {pair[1]} and {pair[0]} may be one name" in str(
            error
        )
