"""List every rule of a policy in every segment where it applies, before any figure is read."""

from collections.abc import Sequence

import polars as pl

from geofair_db.metrics.scope import Scope
from geofair_db.policies import policy_options
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.store import Store
from geofair_db.unlabelled import UNKNOWN

KEY = ("segment", "scheme", "group_name")


def of_policy(store: Store, scope: Scope, segments: Sequence[str]) -> pl.DataFrame:
    """Return a row for each rule and segment, with its min_share and max_share. A null segment is all users.

    A rule that names no segment applies in each of `segments` that has no rule of its own for the group.
    A built-in basis has a rule for each group. Its limits are null here, since they are figures themselves.
    """
    rules = _as_written(store, scope)
    if scope.policy.per_segment:
        for_one = rules.filter(pl.col("segment").is_not_null())
        for_all = rules.filter(pl.col("segment").is_null()).drop("segment")
        in_each = pl.DataFrame({"segment": segments}, {"segment": pl.String}).join(for_all, how="cross")
        rules = pl.concat([for_one, in_each.join(for_one, on=KEY, how="anti")])
    # A range of 0 to 1 exempts a segment from the rule for all, and is no rule itself.
    is_free = pl.col("min_share").eq_missing(0) & pl.col("max_share").eq_missing(1)
    return rules.filter(~is_free).sort(KEY)


def _as_written(store: Store, scope: Scope) -> pl.DataFrame:
    policy = scope.policy
    if policy.basis in BUILT_IN_BASES:
        return store.frame(
            f"""
            select
                cast(null as varchar) as segment, scheme, group_name,
                cast(null as double) as min_share, cast(null as double) as max_share
            from {store.ns}.geofair_groups
            where {policy_options.among(policy.schemes)} and group_name <> '{UNKNOWN}'
            """
        )
    return store.frame(
        f"""
        select segment, scheme, group_name, min_share, max_share
        from {store.ns}.geofair_own_targets where basis = ?
        """,
        [policy.basis],
    )
