"""Decide what a check covers: which rules of which policy, in which measures, over which period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from geofair_db.errors import InputError
from geofair_db.metrics.periods import WHOLE, Period
from geofair_db.policies import audit, reranks
from geofair_db.policies.policy import MEASURES, Policy
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import quoted


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The part of a policy, and of a run, that a check is asked about.

    The whole policy is every rule of `policy.basis`, if that is a basis of the user's own. A built-in basis
    has rules for any scheme, so there the whole policy is that of `policy.schemes`.
    """

    policy: Policy
    # The segments to check. Empty means all.
    segments: tuple[str, ...] = ()
    measures: tuple[str, ...] = MEASURES
    period: Period = WHOLE

    @classmethod
    def of(
        cls,
        store: Store,
        run: Run,
        *,
        scheme: str | Sequence[str] | None = None,
        basis: str | None = None,
        per_segment: bool | None = None,
        segment: str | Sequence[str] | None = None,
        only: str | None = None,
        period: Period = WHOLE,
    ) -> Self:
        """Return the scope that these options mean for a run, or say why the file cannot serve it.

        What is not named is what the run was repaired for. A named basis of the user's own brings all of its
        schemes, and targets that name segments are checked in each segment.
        """
        segments = (segment,) if isinstance(segment, str) else tuple(segment or ())
        if only not in (None, *MEASURES):
            raise InputError(f"--only must be visibility or exposure, not {quoted(only)}.")
        if segments and per_segment is False:
            raise InputError("--segment and --no-per-segment contradict each other. Leave one out.")
        period.check(store, run)

        asked = {"scheme": scheme, "basis": basis, "per_segment": per_segment}
        policy = reranks.policy_for(store, run, asked)
        if segments or (per_segment is None and _names_segments(store, policy)):
            policy = replace(policy, per_segment=True)
        audit.check_policy(store, policy, served=run.kind == "served")

        measures = MEASURES if only is None else (only,)
        return cls(policy=policy, segments=segments, measures=measures, period=period)


def _names_segments(store: Store, policy: Policy) -> bool:
    names_segments = audit.own_bases(store)
    return any(names_segments.get((scheme, policy.basis)) for scheme in policy.schemes)
