"""Random policies and logs that pass, and the same with a scheme, a segment or some days taken away."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import polars as pl

from geofair_db import InputError

FIRST_DAY, DAYS = date(2026, 3, 1), 20
PERIOD = {"since": str(FIRST_DAY), "until": str(FIRST_DAY + timedelta(DAYS))}
MARKETS = ["north", "south", "west"]
ITEMS = pl.DataFrame(
    {
        "item_id": range(12),
        "country": ["FR", "US", "JP"] * 4,
        "age": ["new", "old"] * 6,
        "studio": ["big"] * 4 + ["small"] * 8,
    }
)
USERS = pl.DataFrame({"user_id": range(30), "segment": MARKETS * 10})
OUTCOMES = {"PASSED": "passed", "PASSED IN PART": "in part", "PASSED SO FAR": "so far", "FAILED": "failed"}
RULED = {"country": "FR", "age": "new", "studio": "big"}


@dataclass
class Case:
    """A log and a request, with the right outcome and a name that the verdict must give."""

    log: pl.DataFrame
    outcome: str
    names: str = ""
    asked: dict = field(default_factory=dict)


def labels():
    """Return the groups of both schemes of items, with a column `scheme`."""
    return ITEMS.unpivot(["age", "studio"], index="item_id", variable_name="scheme", value_name="group_name")


def stock(db):
    db.load_countries(ITEMS.select("item_id", "country"))
    for scheme in ("age", "studio"):
        db.load_groups(ITEMS.select("item_id", group_name=scheme), scheme=scheme)
    db.load_segments(USERS)


def world(seed):
    """Return targets, the options that every check takes, and the cases by name.

    Floors are at most 15% and caps at least 60%, around shares of a third or a half. So the rules hold in any
    part of the log, and only what is missing can keep a check from passing.
    """
    random = np.random.default_rng(seed)
    by_segment, names_segments, rows_name_segments = (seed % 4 > 0), (seed % 4 > 1), seed % 3 == 0
    schemes = random.permutation(list(RULED))[: random.integers(2, 4)].tolist()
    rules = [(scheme, None, RULED[scheme], random.uniform(0.05, 0.15), 1.0) for scheme in schemes]
    if names_segments:
        rules.append((schemes[0], random.choice(MARKETS), RULED[schemes[0]], 0.0, random.uniform(0.7, 0.9)))
    columns = {"scheme": str, "segment": str, "group_name": str, "min_share": float, "max_share": float}
    targets = pl.DataFrame(rules, columns, orient="row")
    # Targets that name a segment are checked in each without being asked to.
    options = {"basis": f"policy{seed}", "tolerance": 0} | PERIOD
    if by_segment and not names_segments:
        options["per_segment"] = True

    log = _log(random, rows_name_segments)
    day = (pl.col("timestamp").dt.date() - FIRST_DAY).dt.total_days()
    market = random.choice(MARKETS).item()
    in_market = pl.col("user_id") % 3 == MARKETS.index(market)
    few, many = int(random.integers(1, 3)), int(random.integers(3, 12))
    start = int(random.choice([0, DAYS - many, random.integers(DAYS - many)]))
    first_missing = str(FIRST_DAY + timedelta(start))

    def without(days):
        return day.is_between(start, start + days, closed="left")

    is_ruled = pl.col("item_id").is_in(
        ITEMS.filter(pl.col(schemes[1]) == RULED[schemes[1]])["item_id"].implode()
    )
    cases = {
        "whole": Case(log, "passed"),
        "broken": Case(log.filter(~is_ruled), "failed"),
        "scheme": Case(log, "in part", schemes[1], {"scheme": [schemes[0], *schemes[2:]]}),
        "segment": Case(log.filter(~in_market), "unchecked" if by_segment else "in part", market),
        "few_days": Case(log.filter(~without(few)), "in part", first_missing),
        "many_days": Case(log.filter(~without(many)), "unchecked", first_missing),
    }
    if by_segment:
        cases["few_days_of_one"] = Case(log.filter(~(without(few) & in_market)), "in part", market)
        cases["many_days_of_one"] = Case(log.filter(~(without(many) & in_market)), "unchecked", market)
    return targets, options, cases


def _log(random, rows_name_segments):
    """Every user sees two items on every day."""
    users = np.tile(np.arange(30).repeat(2), DAYS)
    noons = np.datetime64(f"{FIRST_DAY}T12", "us") + np.arange(DAYS).repeat(60) * np.timedelta64(1, "D")
    log = pl.DataFrame(
        {
            "timestamp": noons,
            "user_id": users,
            "item_id": random.integers(12, size=len(users)),
            "rank": np.tile([1, 2], 30 * DAYS),
        }
    )
    segment = pl.Series(MARKETS).gather(users % 3) if rows_name_segments else pl.lit(None, pl.String)
    return log.with_columns(segment=segment)


def gate_says(db, run, options):
    """Return the gate's outcome and its first line."""
    try:
        verdict = db.gate(run, **options)
    except InputError as error:
        return "unchecked", str(error)
    first_line = str(verdict).splitlines()[0]
    outcome = OUTCOMES[first_line.split(":")[0]]
    assert (verdict.passed, verdict.complete) == (outcome != "failed", outcome not in ("in part", "so far"))
    return outcome, first_line
