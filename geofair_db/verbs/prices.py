"""Take a run's prices out of the file, for a serving process."""

from dataclasses import replace

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies import grouping, policy_options, reranks
from geofair_db.reranking import port_examples, provenance
from geofair_db.reranking.serving import ALL_USERS, Prices
from geofair_db.solver import ties
from geofair_db.store import labels
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN

MOST_EXAMPLES = 10_000


def prices(store: Store, run: str, *, examples: int = 0) -> Prices:
    """Give a re-ranked run's prices, so that a server can re-rank one user at a time.

    `examples` adds so many made-up inputs with their right lists, to test a port against.
    """
    if isinstance(examples, bool) or not isinstance(examples, int) or not 0 <= examples <= MOST_EXAMPLES:
        raise InputError(
            f"--examples must be a whole number from 0 to {MOST_EXAMPLES:,}, not {quoted(examples)}."
        )
    with store.reading():
        found = read_prices(store, run)
    return replace(found, examples=port_examples.examples(found, examples))


def read_prices(store: Store, name: str) -> Prices:
    """Return a run's prices, without examples."""
    run, rerank, outcomes = reranks.find(store, name)
    policy = rerank.policy

    rows = _memberships(store, rerank)
    groups = grouping.in_order(rows.select("scheme", "group_name").unique().rows())
    # A null id stands for the items that no table lists, and sorts first.
    items = rows["item_id"].unique().sort()
    members, pattern_of = grouping.as_members(items.search_sorted(rows["item_id"]).to_numpy(), rows, groups)

    segments = outcomes["segment"].unique().sort().to_list()
    keys = [segment or ALL_USERS for segment in segments]
    # Each of these is segments x groups.
    columns = ("admit_price", "position_price", "tie_width", "tie_slope")
    admit, position, width, slope = np.nan_to_num(grouping.as_arrays(outcomes, segments, groups, *columns))

    def by_pattern(by_group: np.ndarray) -> dict[str, list[float]]:
        return {
            key: members.prices(group_prices, rerank.price_step).tolist()
            for key, group_prices in zip(keys, by_group, strict=True)
        }

    return Prices(
        run=run.run,
        created_at=provenance.created_at(store, run),
        prices_from=provenance.prices_from(store, run),
        policy=provenance.described(policy),
        score_range=provenance.score_range(store, run, rerank),
        k=policy.k,
        protect_top=policy.protect_top,
        max_changes=policy.max_changes,
        both_passes=policy.both_passes,
        loss=policy.loss,
        min_score=run.min_score,
        holds_zeros=rerank.holds_zeros,
        scored_by=rerank.scored_by,
        ties_by=rerank.ties_by,
        item_patterns=dict(zip(items[1:], pattern_of[1:].tolist(), strict=True)),
        unknown_pattern=int(pattern_of[0]),
        unlabelled_items=provenance.unlabelled_items(store, run, rerank),
        tie_keys=ties.pattern_keys(members, [group for _, group in groups]).tolist(),
        tie_width=dict(zip(keys, width.max(axis=1).tolist(), strict=True)),
        tie_slope=dict(zip(keys, slope.max(axis=1).tolist(), strict=True)),
        admit=by_pattern(admit),
        position=by_pattern(position),
    )


def _memberships(store: Store, rerank: reranks.RerankRecord) -> pl.DataFrame:
    """Return today's items in the groups that were priced, with the countries that those had then."""
    ns = store.ns
    schemes = rerank.policy.schemes
    countries = [
        (scheme, country, group)
        for scheme, group_of in rerank.countries.items()
        for country, group in group_of.items()
    ]
    columns = dict.fromkeys(("scheme", "country", "group_name"), pl.String)
    with store.registered(pl.DataFrame(countries, columns, orient="row")) as countries_at_fit:
        steps = labels.select_on_tables(
            store,
            "geofair_memberships",
            geofair_listed_items=f"select item_id from {ns}.geofair_items",
            geofair_scheme_countries=f"""
                select 'continent' as scheme, country, continent as group_name from {ns}.geofair_countries
                union all select 'country', country, country from {ns}.geofair_countries
                union all select * from {countries_at_fit}
            """,
        )
        rows = store.frame(
            f"{steps} select item_id::varchar as item_id, scheme, group_name, weight::double as weight "
            f"from geofair_memberships where {policy_options.among(schemes)}"
        )
    unlisted = pl.DataFrame([(None, scheme, UNKNOWN, 1.0) for scheme in schemes], rows.schema, orient="row")
    return pl.concat([unlisted, rows])
