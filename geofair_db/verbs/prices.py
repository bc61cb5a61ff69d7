"""Take a run's prices out of the file, for a serving process."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies import grouping, policy_options, reranks
from geofair_db.reranking.serving import Prices
from geofair_db.solver import ties
from geofair_db.store import labels
from geofair_db.store.labels import UNKNOWN
from geofair_db.store.store import Store
from geofair_db.text import quoted

MOST_EXAMPLES = 10_000


def prices(store: Store, run: str, *, examples: int = 0) -> Prices:
    """Give the prices of a re-ranked run with today's item labels, to re-rank one user at a time.

    `examples` adds so many made-up inputs with their right lists, to test a port against.
    """
    if isinstance(examples, bool) or not isinstance(examples, int) or not 0 <= examples <= MOST_EXAMPLES:
        raise InputError(f"--examples is a whole number from 0 to {MOST_EXAMPLES:,}, not {quoted(examples)}.")
    with store.reading():
        made, rerank, outcomes = reranks.find(store, run)
        rows = _memberships(store, rerank)
    policy, segments = rerank.policy, outcomes["segment"].unique().sort().to_list()
    groups = grouping.in_order(rows.select("scheme", "group_name").unique().rows())
    # The items that no table lists have no id, and come first.
    items = rows["item_id"].unique().sort()
    members, pattern_of = grouping.as_members(items.search_sorted(rows["item_id"]).to_numpy(), rows, groups)
    columns = "admit_price", "position_price", "tie_width", "tie_slope"
    admit, position, width, slope = np.nan_to_num(grouping.grids(outcomes, segments, groups, *columns))
    names = [segment or "" for segment in segments]

    def by_pattern(by_group: np.ndarray) -> dict[str, list[float]]:
        return {
            name: members.prices(own, rerank.price_step).tolist()
            for name, own in zip(names, by_group, strict=True)
        }

    found = Prices(
        k=policy.k,
        protect_top=policy.protect_top,
        max_changes=policy.max_changes,
        both_passes=policy.both_passes,
        loss=policy.loss,
        min_score=made.min_score,
        scored_by=rerank.scored_by,
        ties_by="input"
        if rerank.parent_ranked_by == "input"
        else "number"
        if rerank.numeric_items
        else "text",
        item_patterns=dict(zip(items[1:], pattern_of[1:].tolist(), strict=True)),
        unknown_pattern=int(pattern_of[0]),
        tie_keys=ties.pattern_keys(members, [name for _, name in groups]).tolist(),
        tie_width=dict(zip(names, width.max(axis=1).tolist(), strict=True)),
        tie_slope=dict(zip(names, slope.max(axis=1).tolist(), strict=True)),
        admit=by_pattern(admit),
        position=by_pattern(position),
    )
    return replace(found, examples=_examples(found, examples))


def _memberships(store: Store, rerank: reranks.Rerank) -> pl.DataFrame:
    """Return today's items in the groups that were priced, with the countries that those had then."""
    schemes, ns = rerank.policy.schemes, store.ns
    pairs = [(scheme, *pair) for scheme, own in rerank.countries.items() for pair in own.items()]
    with store.registered(pl.DataFrame(pairs, dict.fromkeys("abc", pl.String), orient="row")) as then:
        steps = labels.select_on_tables(
            store,
            "geofair_memberships",
            geofair_listed_items=f"select item_id from {ns}.geofair_items",
            geofair_scheme_countries=f"""
                select 'continent' as scheme, country, continent as group_name from {ns}.geofair_countries
                union all select 'country', country, country from {ns}.geofair_countries
                union all select * from {then}
            """,
        )
        rows = store.frame(
            f"{steps} select item_id::varchar as item_id, scheme, group_name, weight::double as weight "
            f"from geofair_memberships where {policy_options.among(schemes)}"
        )
    unlisted = pl.DataFrame([(None, scheme, UNKNOWN, 1.0) for scheme in schemes], rows.schema, orient="row")
    return pl.concat([unlisted, rows])


def _examples(prices: Prices, count: int) -> list[dict[str, Any]]:
    """Make up inputs that hold no real user, with scores about as far apart as the prices.

    In turn they have equal scores, a short list, an unknown item and a mask.
    """
    random, found, ids = np.random.default_rng(0), [], list(prices.item_patterns)
    ids = [name for name in ids if name.lstrip("-").isdecimal()] if prices.ties_by == "number" else ids
    for number in range(count):
        segment = list(prices.admit)[number % len(prices.admit)]
        size = max(1, prices.k - 1) if number % 7 == 6 else 3 * prices.k + 5
        items = [ids[index] for index in random.choice(len(ids), min(size, len(ids)), replace=False)]
        items += [name for name in ["987654321987"] * (number % 3 == 2) if name not in items]
        spread = (
            float(np.median(np.abs(priced))) if (priced := [p for p in prices.admit[segment] if p]) else 1.0
        )
        steps = random.integers(4, size=len(items)) / 3 if number % 2 else random.random(len(items))
        least = max(prices.min_score or 0, 0)
        scores = least + (5 + 3 * steps if prices.loss == "relative" else 3 * spread * steps)
        scores = np.sort(scores)[::-1] if prices.ties_by == "input" else scores
        if prices.min_score is not None and number % 5 == 4:
            scores[-1] = prices.min_score - abs(prices.min_score) - 1
        given: dict[str, Any] = {
            "user_id": str(number),
            "item_ids": items,
            "scores": scores.tolist(),
            "segment": segment or None,
        }
        found.append(given | {"list": prices.rerank(**given)})
    return found
