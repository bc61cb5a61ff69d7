"""Take a run's prices out of the file, for a serving process."""

import numpy as np

from geofair_db.rerank import ties
from geofair_db.rerank.serving import Prices
from geofair_db.store import audit, policies, reranks
from geofair_db.store.store import Store


def prices(store: Store, run: str) -> Prices:
    """Give the prices of a re-ranked run with today's item labels, to re-rank one user at a time."""
    with store.reading():
        made, rule, outcomes = reranks.find(store, run)
        audit.check_request(store, rule.scheme, None, per_segment=False)
        groups, _, _ = policies.read_groups(store, rule.scheme)
        members, pattern_of = policies.read_members(store, rule.scheme, groups)
        items = store.frame(
            f"select item_id::varchar as item_id, profile_id from {store.ns}.geofair_items order by 1"
        )
    segments = outcomes["segment"].unique().sort().to_list()
    names = [segment or "" for segment in segments]
    admit, position, width = np.nan_to_num(
        policies.grids(outcomes, segments, groups, "admit_price", "position_price", "tie_width")
    )

    def by_pattern(by_group: np.ndarray) -> dict[str, list[float]]:
        table = members.prices(by_group, rule.price_step).reshape(len(names), -1)
        return dict(zip(names, table.tolist(), strict=True))

    return Prices(
        k=made.k,
        protect_top=rule.protect_top,
        max_changes=rule.max_changes,
        both_passes=rule.passes == "both",
        scored_by=rule.scored_by,
        ties_by="input" if rule.parent_ranked_by == "input" else "number" if rule.numeric_items else "text",
        item_patterns=dict(
            zip(items["item_id"], pattern_of[items["profile_id"].to_numpy()].tolist(), strict=True)
        ),
        unknown_pattern=int(pattern_of[0]),
        tie_keys=ties.pattern_keys(members, ties.group_keys(groups)).tolist(),
        tie_width=dict(zip(names, width.max(axis=1).tolist(), strict=True)),
        admit=by_pattern(admit),
        position=by_pattern(position),
    )
