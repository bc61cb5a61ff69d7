"""One suite for all engines: the disparity query against the views of a loaded database."""

import re
from contextlib import nullcontext

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from geofair_db import InputError
from tests.engines import worlds
from tests.engines.worlds import ODD


def fill(db):
    tables = worlds.tables(scores="whole")
    db.load_countries(tables["countries"])
    db.load_groups(tables["genres"], scheme="genre", coproductions="whole")
    db.load_segments(tables["segments"])
    db.load_ratings(tables["ratings"])
    db.load_targets(worlds.ranges({ODD[0]: (0.45, 1), ODD[2]: (0, 0.25)}), scheme="genre", basis="law")
    db.load_candidates(tables["candidates"], run="plain", order="score")
    return tables


@pytest.fixture
def db(world):
    return world[0]


@pytest.fixture
def tables(world):
    return world[1]


def assert_same(found, db, run, *, per_segment=False, **which):
    view = "disparity_by_segment" if per_segment else "disparity"
    stored = db.frame(
        f"from {view} where run = $run and scheme = $scheme and basis = $basis", {"run": run, **which}
    )
    assert stored["disparate_exposure"].abs().max() > 0.001
    keys = ["segment", "group_name"] if per_segment else ["group_name"]
    assert_frame_equal(found.sort(keys), stored.sort(keys), rel_tol=0, abs_tol=1e-9)


def measured(db, engine, tables, run, **options):
    engine.put_all(tables)
    if "candidates" in options:
        options.setdefault("order", "score")
    return engine.run(db.sql(run, dialect=engine.dialect, disparity=True, countries="countries", **options))


def test_the_plain_top_k_against_the_items(db, engine, tables):
    found = measured(db, engine, tables, "plain", candidates="candidates", scheme="country")
    assert_same(found, db, "plain", scheme="country", basis="items")


def test_ranked_lists_of_each_segment_against_its_ratings(db, engine, tables):
    which = {"scheme": "continent", "basis": "ratings", "per_segment": True}
    db.rerank("plain", into="fair", tolerance=0.02, **which)
    tables["lists"] = db.frame("select user_id, item_id, rank - 1 as rank from top_k where run = 'fair'")
    found = measured(db, engine, tables, "fair", lists="lists", segments="segments", ratings="ratings")
    assert_same(found, db, "fair", **which)


def test_rank_weights_and_traffic(db, engine, tables):
    tables["traffic"] = worlds.traffic(tables["candidates"])
    options = {"k": 4, "rank_weights": "5,2,2,0.3", "traffic": tables["traffic"], "order": "score"}
    db.load_candidates(tables["candidates"], run="weighed", **options)
    which = {"scheme": "continent", "basis": "items", "per_segment": True}
    names = {"candidates": "candidates", "segments": "segments", **which}
    assert_same(measured(db, engine, tables, "weighed", traffic="traffic", **names), db, "weighed", **which)
    with pytest.raises(InputError, match="traffic="):
        measured(db, engine, {}, "weighed", **names)


def test_traffic_that_a_load_would_refuse_stops_the_query(db, duckdb, tables):
    names = {"candidates": "candidates", "countries": "countries", "traffic": "traffic"}
    select, traffic = (
        db.sql("plain", dialect="duckdb", disparity=True, order="score", **names),
        worlds.traffic(tables["candidates"]),
    )
    duckdb.put_all(tables)
    for change in [*({"weight": w} for w in (-1, pl.lit(None, pl.Float64), float("nan"), 0)), {"user_id": 7}]:
        duckdb.put("traffic", traffic.with_columns(**change))
        with pytest.raises(Exception, match=r"geofair: .*traffic"):
            duckdb.run(select)


def test_lists_that_mostly_lack_labels_stop_the_query_as_they_stop_measure(db, engine, tables):
    """All lists of one segment lack labels, which is no fault while most others have them."""
    which = {"scheme": "continent", "basis": "items", "per_segment": True}
    names = {"lists": "lists", "segments": "segments", **which}
    lists = db.frame("select user_id, item_id, rank from top_k where run = 'plain'")
    abroad = tables["segments"].filter(segment=ODD[0])["user_id"].implode()

    def lose(run, lost):
        tables["lists"] = lists.with_columns(pl.col("item_id") + 1000 * lost)
        db.load_candidates(tables["lists"], run=run, allow_mismatch=True)

    lose("some", pl.col("user_id").is_in(abroad))
    assert_same(measured(db, engine, tables, "some", **names), db, "some", **which)
    lose("most", pl.col("rank") > 4)
    with pytest.raises(InputError, match=r"Only \S+ of the top-10 slots") as refusal:
        db.measure("most", **which)
    share = str(refusal.value).split()[1]
    with pytest.raises(
        Exception, match=f"geofair: only {share} of the slots have a label in scheme continent"
    ):
        measured(db, engine, tables, "most", **names)
    if engine.dialect == "duckdb":
        assert_same(measured(db, engine, {}, "most", allow_unlabelled=True, **names), db, "most", **which)
        tables["lists"] = lists.with_columns(pl.col("item_id") + 1000)
        with pytest.raises(Exception, match=r"geofair: only 0.0% .* agree$"):
            measured(db, engine, tables, "most", allow_unlabelled=True, **names)


def test_what_a_load_would_refuse_or_the_constants_lack_stops_the_query(db, duckdb, tables):
    db.load_targets(
        worlds.ranges({"US": (0, 0.4)}).with_columns(segment=pl.lit(ODD[0])), scheme="majority", basis="own"
    )
    tables["catalogue"] = tables["catalogue"].with_columns(segment=pl.lit(ODD[0]))
    db.load_catalogue(tables["catalogue"])
    tables["lists"] = db.frame("select user_id, item_id, rank from top_k where run = 'plain'")
    segment, group = pl.col("segment"), pl.col("group_name")
    for table, change, options, message in [
        ("lists", pl.col("rank").clip(upper_bound=9), {"lists": "lists"}, "has a rank twice"),
        ("segments", segment.replace(ODD[0], "x"), {"basis": "own"}, "no user has the segment it's"),
        ("segments", segment.fill_null("new"), {"catalogue": None}, "no targets for segment new. Write it"),
        ("segments", pl.col("user_id") + 1000, {}, "the table of segments lists none of the users"),
        ("catalogue", pl.lit("x").alias("segment"), {}, "no user has the segment x"),
        ("genres", group.replace(ODD[0], "a|b"), {"scheme": "genre"}, "a|b is a list of groups"),
        ("genres", group.replace({ODD[0]: "a", ODD[1]: "b / a"}), {"scheme": "genre"}, "b / a may be a list"),
        ("genres", pl.lit("genres").alias("scheme"), {"scheme": "genre"}, "has no row for scheme genre"),
    ]:
        names = {"lists": "lists", "segments": "segments", "groups": "genres", "catalogue": "catalogue"}
        changed = tables | {table: tables[table].with_columns(change)}
        with pytest.raises(Exception, match=f"geofair: .*{re.escape(message)}"):
            measured(db, duckdb, changed, "plain", per_segment=True, **names | options)


def test_a_group_that_is_new_to_the_constants_gets_its_row(db, duckdb, tables):
    which = {"scheme": "country", "basis": "ratings"}
    select = db.sql(
        "plain",
        dialect="duckdb",
        disparity=True,
        candidates="candidates",
        countries="countries",
        order="score",
        **which,
    )
    for name, row in (("countries", (900, "KE", 0)), ("candidates", (0, 900, 99.0))):
        tables[name] = pl.concat([tables[name], pl.DataFrame([row], tables[name].schema, orient="row")])
    db.load_countries(tables["countries"], replace=True)
    db.load_candidates(tables["candidates"], run="plain", order="score", replace=True)
    duckdb.put_all(tables)
    found = duckdb.run(select)
    assert found.filter(group_name="KE")["disparate_exposure"].item() > 0
    assert_same(found, db, "plain", **which)


def test_overlapping_groups_against_floors_and_caps(db, engine, tables):
    which = {"scheme": "genre", "basis": "law"}
    found = measured(db, engine, tables, "plain", candidates="candidates", groups="genres", **which)
    assert_same(found, db, "plain", **which)


@pytest.mark.parametrize("given", [{}, {"catalogue": "catalogue", "ratings": "ratings"}])
@pytest.mark.parametrize(
    ("scheme", "basis", "per_segment"),
    [("majority", "items", True), ("genre", "items", False), ("genre", "ratings", True)],
)
def test_targets_are_the_same_whether_counted_or_constants(
    db, duckdb, tables, given, per_segment, scheme, basis
):
    tables["catalogue"] = tables["catalogue"].with_columns(
        segment=pl.when(pl.col("item_id") > 90).then(pl.lit(ODD[0]))
    )
    db.load_catalogue(tables["catalogue"])
    which = {"scheme": scheme, "basis": basis, "per_segment": per_segment}
    names = {"candidates": "candidates", "groups": "genres", "segments": "segments", **given}
    assert_same(measured(db, duckdb, tables, "plain", **names, **which), db, "plain", **which)
    text = db.sql("plain", dialect="duckdb", disparity=True, countries="countries", **names, **which)
    assert ("The targets are constants" in text) == (not given)


def test_ties_that_a_load_refuses_stop_the_query_and_both_ways_out_work(db, engine, tables):
    with pytest.raises(InputError, match="tied with an item left out") as refusal:
        db.load_candidates(tables["candidates"], run="again")
    share, user = re.search(r'(\S+%) of the top-k .* user "?(\d+)', str(refusal.value)).groups()
    message = rf"geofair: {share} of the top-k slots are tied with an item left out \(first: user {user}\)"
    with pytest.raises(Exception, match=message):
        measured(db, engine, tables, "plain", candidates="candidates", order=None)
    if engine.dialect == "duckdb":
        tables["lists"] = db.frame("select user_id, item_id, rank from top_k where run = 'plain'")
        for way_out in ({"candidates": "candidates", "order": "score"}, {"lists": "lists"}):
            found = measured(db, engine, tables, "plain", **way_out)
            assert_same(found, db, "plain", scheme="majority", basis="items")


@pytest.mark.parametrize(("tied_users", "is_refused"), [(0, False), (10, False), (11, True)])
def test_the_query_and_a_load_allow_a_tenth_of_the_slots_to_tie(db, duckdb, tables, tied_users, is_refused):
    """Of 20 users' 200 slots, each tied user has two with the score of the eleventh item."""
    rows = [
        (user, item, -float(min(item, 8) if user < tied_users else item))
        for user in range(20)
        for item in range(12)
    ]
    tables["candidates"] = pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row")
    refusal = pytest.raises(Exception, match=r"11\.0% of the top-k") if is_refused else nullcontext()
    with refusal:
        db.load_candidates(tables["candidates"], run="tied", allow_mismatch=True)
    with refusal:
        found = measured(
            db, duckdb, tables, "plain" if is_refused else "tied", candidates="candidates", order=None
        )
    if not is_refused:
        assert_same(found, db, "tied", scheme="majority", basis="items")
