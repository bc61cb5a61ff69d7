"""Store a re-ranked run, and read back how it was made."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies import grouping, policy_options
from geofair_db.policies.policy import Policy
from geofair_db.store import derived, labels, runs, weights
from geofair_db.store.labels import REST
from geofair_db.store.lists import Writer
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN

# The fields of a policy that are columns of geofair_runs. All others are columns of geofair_reranks.
STORED_WITH_RUN = ("k", "rank_weights")
# For each scheme, the group that each country is in.
Countries = dict[str, dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class RerankRecord:
    """A row of geofair_reranks, whose file in sql/schema explains each field."""

    policy: Policy
    parent_run: str
    parent_run_id: int
    labels_id: str
    countries: Countries
    scored_by: str
    parent_ranked_by: str
    numeric_items: bool
    holds_zeros: bool
    has_zeros: bool
    price_step: float
    lists_changed: int
    score_loss: float
    plain_score: float
    fitted_loss: float
    loss_bound: float | None

    @property
    def ties_by(self) -> str:
        """What settles equal scores: "input" for the order given, or the id as a "number" or as "text"."""
        if self.parent_ranked_by == "input":
            return "input"
        return "number" if self.numeric_items else "text"

    @property
    def order(self) -> str | None:
        """The --order that puts the parent's candidates as they were put for this run."""
        if self.scored_by == "rank":
            return "rank"
        return "score" if self.parent_ranked_by == "score" else None


def read(store: Store, run: runs.Run) -> RerankRecord | None:
    """Return how a run was re-ranked, if it was."""
    if run.kind != "reranked":
        return None
    cursor = store.con.execute(
        f"select * exclude (run_id) from {store.ns}.geofair_reranks where run_id = {run.run_id}"
    )
    columns = [column[0] for column in cursor.description]
    row = dict(zip(columns, cursor.fetchall()[0], strict=True))
    row |= {name: getattr(run, name) for name in STORED_WITH_RUN}
    row |= {"schemes": tuple(row["schemes"]), "countries": json.loads(row["countries"])}
    policy = Policy(**{field.name: row.pop(field.name) for field in fields(Policy)})
    return RerankRecord(policy=policy, **row)


def policy_for(store: Store, run: runs.Run, asked: Mapping[str, Any]) -> Policy:
    """Return the policy by which to judge a run: the one that it was made for, unless another is asked."""
    record = read(store, run)
    made_for = record.policy if record else None
    return policy_options.resolve(store, run, policy_options.asked_among(asked), made_for)


def find(store: Store, name: str) -> tuple[runs.Run, RerankRecord, pl.DataFrame]:
    """Return a re-ranked run, how it was made, and its rows of geofair_outcomes, which hold the prices.

    Prices are refused if today's labels cannot give their groups the meaning that they had.
    """
    run = runs.find(store, name)
    record = read(store, run)
    if record is None:
        raise InputError(
            f"Run {quoted(name)} has no prices, since it was not made by rerank. Name a re-ranked run."
        )
    outcomes = store.frame(
        f"select * exclude (run_id) from {store.ns}.geofair_outcomes where run_id = {run.run_id}"
    )
    _check_schemes_unchanged(store, name, record, outcomes)
    return run, record, outcomes


def _check_schemes_unchanged(store: Store, name: str, record: RerankRecord, outcomes: pl.DataFrame) -> None:
    """Refuse a scheme that is gone, that changed between countries and items, or that lost a priced group."""
    item_schemes = labels.item_schemes(store)
    groups_today, _ = grouping.read_groups(store, record.policy.schemes)
    priced = outcomes.filter((pl.col("admit_price") != 0) | (pl.col("position_price") != 0))
    for scheme in record.policy.schemes:
        names_today = {group for of_scheme, group in groups_today if of_scheme == scheme}
        lost = sorted(set(priced.filter(scheme=scheme)["group_name"]) - names_today - {REST})
        is_gone = UNKNOWN not in names_today
        grouped_items = scheme not in (*record.countries, *labels.BUILT_IN_SCHEMES)
        changed_kind = grouped_items != (scheme in item_schemes)
        # A group of countries keeps its meaning even while no item is from any of them.
        if is_gone or changed_kind or (grouped_items and lost):
            what = f"has no group {quoted(lost[0])} now" if lost else "now rests on other labels"
            raise InputError(
                f"The prices of {quoted(name)} no longer apply: scheme {quoted(scheme)} {what}. Fit new ones."
            )


def countries_of(store: Store, groups: Sequence[grouping.Group]) -> Countries:
    """Return the group of each listed country, for the schemes of these groups in which that can change."""
    countries: Countries = {
        scheme: {name: name}
        for scheme, name in groups
        if scheme == "majority" and name not in (REST, UNKNOWN)
    }
    own_schemes = sorted({scheme for scheme, _ in groups} - set(labels.BUILT_IN_SCHEMES))
    if own_schemes:
        rows = store.rows(
            f"from {store.ns}.geofair_country_groups where {policy_options.among(own_schemes)} order by all"
        )
        for scheme, country, name in rows:
            countries.setdefault(scheme, {})[country] = name
    return countries


def labels_id(store: Store, policy: Policy) -> str:
    """Return the fingerprint of today's memberships and segments, as far as a policy rests on them."""
    return derived.labels_id(store, policy.schemes, per_segment=policy.per_segment)


def write(
    store: Store,
    run: runs.Run,
    record: RerankRecord,
    options: Mapping[str, Any],
    tables: Mapping[str, pl.DataFrame],
    *,
    overwrite: bool,
) -> None:
    """Store a re-ranked run with its rows of other tables. This fills in its id, size and order of scores."""
    run_id = runs.claim(store, run.run, replace=overwrite)
    row = asdict(record)
    policy = row.pop("policy")
    row |= {name: value for name, value in policy.items() if name not in STORED_WITH_RUN}
    row |= {"run_id": run_id, "countries": json.dumps(record.countries)}
    store.insert_row("geofair_reranks", row)
    for table, rows in tables.items():
        writer = Writer(store, table, f"{run_id} as run_id")
        writer.add(rows)
        writer.write()
    lists = tables["geofair_top"]
    stored = replace(run, run_id=run_id, rows=lists.height, score_order=_score_order(lists))
    runs.register(store, stored, options)
    weights.inherit(store, replace(run, run_id=record.parent_run_id), stored)


def _score_order(lists: pl.DataFrame) -> Literal["falling", "rising", "flat"]:
    """Say how scores run down these lists, whose rows are in the order of user and rank."""
    steps = lists["model_score"].diff().filter(lists["rank"] > 1)
    if (steps > 0).any():
        return "rising"
    return "falling" if (steps < 0).any() else "flat"
