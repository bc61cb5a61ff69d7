"""Read a policy's groups, with their members and ranges, as the arrays that the solver takes."""

from collections.abc import Sequence
from statistics import mode
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.policies.policy import Policy
from geofair_db.policies.policy_options import among
from geofair_db.solver.limits import Limits, Tally
from geofair_db.solver.members import Members
from geofair_db.store import derived
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN

# A group's scheme and its name.
Group = tuple[str, str]


def read_groups(store: Store, schemes: Sequence[str]) -> tuple[list[Group], str]:
    """Return each scheme and group, with every scheme's `unknown` last, and the rules for co-productions."""
    rows = store.rows(
        f"select scheme, group_name, coproductions from {store.ns}.geofair_groups where {among(schemes)}"
    )
    groups = in_order([(scheme, name) for scheme, name, _ in rows])
    return groups, _coproductions_in_words({scheme: rule for scheme, _, rule in sorted(rows)})


def _coproductions_in_words(rule_of_scheme: dict[str, str]) -> str:
    """Return the commonest rule, followed by the schemes that have another.

    >>> print(_coproductions_in_words({"continent": "split", "country": "split", "genre": "whole"}))
    split, whole in "genre"
    """
    usual = mode(rule_of_scheme.values()) if rule_of_scheme else ""
    exceptions = [f"{rule} in {quoted(scheme)}" for scheme, rule in rule_of_scheme.items() if rule != usual]
    return ", ".join([usual, *exceptions])


def in_order(groups: Sequence[Group]) -> list[Group]:
    """Return distinct groups as `Limits` wants them: by scheme and name, with each `unknown` last."""
    return sorted(set(groups), key=lambda group: (group[0], group[1] == UNKNOWN, group[1]))


def read_members(store: Store, schemes: Sequence[str], groups: list[Group]) -> tuple[Members, np.ndarray]:
    """Return the patterns of membership in these schemes, and the pattern of each profile.

    Profiles that differ only in other schemes have the same pattern.
    """
    rows = store.frame(
        f"select profile_id, scheme, group_name, weight from {store.ns}.geofair_profiles "
        f"where {among(schemes)}"
    )
    return as_members(rows["profile_id"].to_numpy(), rows, groups)


def as_members(owner: np.ndarray, rows: pl.DataFrame, groups: list[Group]) -> tuple[Members, np.ndarray]:
    """Return the patterns in rows of scheme, group_name and weight, and the pattern of each owner.

    `owner` has the number, from 0, of the item or the profile that each row belongs to.
    """
    return Members.distinct(
        owner, _group_numbers(rows, groups), rows["weight"].to_numpy(), owner.max() + 1, len(groups)
    )


def read_ranges(store: Store, policy: Policy) -> pl.DataFrame:
    """Return the lowest and highest share of each segment and group."""
    return derived.target_ranges(store, policy.schemes, policy.basis, per_segment=policy.per_segment)


def as_limits(
    policy: Policy, ranges: pl.DataFrame, members: Members, groups: list[Group], segments: list[str | None]
) -> Limits:
    """Return the limits that these rows of ranges set."""
    low, high = as_arrays(ranges, segments, groups, "min_share", "max_share")
    if np.isnan(low).all():
        raise InputError(
            f"Basis {quoted(policy.basis)} gives no targets, since none of its {policy.basis} has a label."
        )
    return Limits(
        members=members,
        groups=groups,
        segments=segments,
        min_share=low,
        max_share=high,
        of_all_slots=policy.basis not in BUILT_IN_BASES,
        tolerance=policy.tolerance,
    )


def as_arrays(
    rows: pl.DataFrame, segments: list[str | None], groups: list[Group], *columns: str
) -> np.ndarray:
    """Return some columns as an array of the shape (column, segment, group), with NaN where there is no row.

    The rows are keyed by segment, scheme and group_name. Those of other segments or groups are left out.
    """
    segment = segment_numbers(rows["segment"], segments)
    group = _group_numbers(rows, groups)
    is_known = (segment >= 0) & (group >= 0)
    values = np.array([rows[name].to_numpy() for name in columns])
    arrays = np.full((len(columns), len(segments), len(groups)), np.nan)
    arrays[:, segment[is_known], group[is_known]] = values[:, is_known]
    return arrays


def as_tally(policy: Policy, served: pl.DataFrame, segments: list[str | None], groups: list[Group]) -> Tally:
    """Return the rows of `figures.served` as the solver counts lists, with a top slot's exposure as 1."""
    units = np.array([1, policy.weights[0]])[:, None, None]
    amounts = np.nan_to_num(as_arrays(served, segments, groups, "slots", "exposure")) / units
    # Every row of a segment repeats its totals.
    totals = np.nan_to_num(as_arrays(served, segments, groups, "all_slots", "all_exposure")) / units
    return Tally(amounts, totals.max(axis=2))


def segment_numbers(names: pl.Series, known: list[str | None]) -> np.ndarray:
    """Return each name's place among the known ones, or -1. The one segment of all users has no name."""
    if known == [None]:
        return np.zeros(len(names), dtype=np.int32)
    return _numbers(names.to_list(), known)


def _group_numbers(rows: pl.DataFrame, groups: list[Group]) -> np.ndarray:
    return _numbers(list(zip(rows["scheme"].to_list(), rows["group_name"].to_list(), strict=True)), groups)


def _numbers(names: list[Any], known: list[Any]) -> np.ndarray:
    place_of = {name: place for place, name in enumerate(known)}
    return np.array([place_of.get(name, -1) for name in names], dtype=np.int32)
