"""Store a re-ranked run, and read back how it was made."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies import grouping, policy_options
from geofair_db.policies.policy import Policy
from geofair_db.store import labels, runs, weights
from geofair_db.store.labels import REST, UNKNOWN
from geofair_db.store.lists import Writer
from geofair_db.store.store import Store
from geofair_db.text import quoted

# The parts of a policy that the run itself holds.
OF_RUN = ("k", "rank_weights")
Countries = dict[str, dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class Rerank:
    """A row of geofair_reranks, whose file in sql/schema explains each field."""

    policy: Policy
    parent_run: str
    parent_run_id: int
    labels_id: str
    countries: Countries
    scored_by: str
    parent_ranked_by: str
    numeric_items: bool
    price_step: float
    lists_changed: int
    score_loss: float
    plain_score: float
    fitted_loss: float
    loss_bound: float | None

    @property
    def order(self) -> str | None:
        """The --order that puts the parent's candidates as they were put for this run."""
        return "rank" if self.scored_by == "rank" else "score" if self.parent_ranked_by == "score" else None


def read(store: Store, run: runs.Run) -> Rerank | None:
    """Return how a run was re-ranked, if it was."""
    if run.kind != "reranked":
        return None
    found = store.con.execute(
        f"select * exclude (run_id) from {store.ns}.geofair_reranks where run_id = {run.run_id}"
    )
    row = dict(zip([column[0] for column in found.description], found.fetchall()[0], strict=True))
    row |= {name: getattr(run, name) for name in OF_RUN}
    row |= {"schemes": tuple(row["schemes"]), "countries": json.loads(row["countries"])}
    return Rerank(policy=Policy(**{each.name: row.pop(each.name) for each in fields(Policy)}), **row)


def policy_for(store: Store, run: runs.Run, asked: Mapping[str, Any]) -> Policy:
    """Return the policy by which to judge a run: the one that it was made for, unless another is asked."""
    made = read(store, run)
    return policy_options.resolve(
        store, run, policy_options.asked_among(asked), made.policy if made else None
    )


def find(store: Store, run: str) -> tuple[runs.Run, Rerank, pl.DataFrame]:
    """Return a re-ranked run, how it was made, and its rows of geofair_outcomes, which hold the prices.

    Prices are refused if today's labels cannot give their groups the meaning that they had.
    """
    made = runs.find(store, run)
    if not (rerank := read(store, made)):
        raise InputError(
            f"Run {quoted(run)} has no prices, since it was not made by rerank. Name a re-ranked run."
        )
    outcomes = store.frame(
        f"select * exclude (run_id) from {store.ns}.geofair_outcomes where run_id = {made.run_id}"
    )
    by_item, today = labels.item_schemes(store), set(grouping.read_groups(store, rerank.policy.schemes)[0])
    priced = outcomes.filter((pl.col("admit_price") != 0) | (pl.col("position_price") != 0))
    for scheme in rerank.policy.schemes:
        was_by_item = scheme not in (*rerank.countries, *labels.BUILT_IN_SCHEMES)
        lost = sorted(
            {name for name in priced.filter(scheme=scheme)["group_name"] if (scheme, name) not in today}
            - {REST}
        )
        if (scheme, UNKNOWN) not in today or was_by_item != (scheme in by_item) or (was_by_item and lost):
            what = f"has no group {quoted(lost[0])} now" if lost else "now rests on other labels"
            raise InputError(
                f"The prices of {quoted(run)} no longer apply: scheme {quoted(scheme)} {what}. Fit new ones."
            )
    return made, rerank, outcomes


def countries_of(store: Store, groups: Sequence[grouping.Group]) -> Countries:
    """Return the group of each listed country, for the schemes of these groups in which that can change."""
    found: Countries = {
        scheme: {name: name}
        for scheme, name in groups
        if scheme == "majority" and name not in (REST, UNKNOWN)
    }
    if own := {scheme for scheme, _ in groups} - {*labels.BUILT_IN_SCHEMES}:
        where = policy_options.among(sorted(own))
        for scheme, country, name in store.rows(
            f"from {store.ns}.geofair_country_groups where {where} order by all"
        ):
            found.setdefault(scheme, {})[country] = name
    return found


def labels_id(store: Store, policy: Policy) -> str:
    """Return the fingerprint of today's memberships and segments, as far as a policy rests on them."""
    return store.value(
        f"select string_agg(labels_id, ' ' order by scheme) from {store.ns}.geofair_label_ids "
        f"where {policy_options.among(policy.schemes)} and per_segment = {policy.per_segment}"
    )


def write(
    store: Store,
    run: runs.Run,
    rerank: Rerank,
    options: Mapping[str, Any],
    tables: Mapping[str, pl.DataFrame],
    *,
    overwrite: bool,
) -> None:
    """Store a re-ranked run with its rows of other tables. This fills in its id, size and order of scores."""
    run_id, row, lists = runs.claim(store, run.run, replace=overwrite), asdict(rerank), tables["geofair_top"]
    row |= {name: value for name, value in row.pop("policy").items() if name not in OF_RUN}
    store.insert_row("geofair_reranks", row | {"run_id": run_id, "countries": json.dumps(rerank.countries)})
    for table, rows in tables.items():
        writer = Writer(store, table, f"{run_id} as run_id")
        writer.add(rows)
        writer.write()
    steps = lists["model_score"].diff().filter(lists["rank"] > 1)
    order: Any = "rising" if (steps > 0).any() else "falling" if (steps < 0).any() else "flat"
    made = replace(run, run_id=run_id, rows=lists.height, score_order=order)
    runs.register(store, made, options)
    weights.inherit(store, replace(run, run_id=rerank.parent_run_id), made)
