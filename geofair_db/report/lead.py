"""Choose the run, scheme and basis that lead the page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geofair_db.pricing.policy import Policy
from geofair_db.store.labels import BUILT_IN_BASES

Row = dict[str, Any]
# Each scheme and basis that the file can serve, and whether its targets name segments.
Available = dict[tuple[str, str], bool]


@dataclass(frozen=True)
class Aim:
    """What a run is measured against."""

    scheme: str = "majority"
    basis: str = "items"
    per_segment: bool = False

    @classmethod
    def of(cls, repair: Row) -> "Aim":
        """Return what a re-ranked run was made for, or the first of its schemes."""
        return cls((repair["schemes"] or [None])[0], repair["basis"], repair["per_segment"])

    @property
    def is_own(self) -> bool:
        return self.basis not in BUILT_IN_BASES


@dataclass(frozen=True)
class Lead:
    """A row of the view `runs`, or None in a file without runs, and what it is measured against."""

    run: Row | None
    aim: Aim

    @property
    def repair(self) -> Row | None:
        return self.run if self.run and is_repair(self.run) else None


def is_repair(run: Row) -> bool:
    return run["kind"] == "reranked"


def staleness(run: Row) -> list[str]:
    """Return what has changed since a run was re-ranked."""
    return [what for what in ("parent", "labels", "targets") if run[f"{what}_changed"]]


def choose(
    runs: list[Row],
    available: Available,
    policy_for: Callable[[str], Policy],
    ndcg: dict[str, float],
    *,
    run: str | None,
    scheme: str | None,
    basis: str | None,
    per_segment: bool,
) -> Lead:
    """Return the lead. `runs` are in the order they were made, and None leaves a choice open.

    A repair leads if one fits the request: an up-to-date one first, then one with both passes, then one for
    the user's own targets, then one for the default aim, then the newest. Of models that
    were trained here, the most accurate leads, so that a study does not open with whichever came last.
    """
    named = next((row for row in runs if row["run"] == run), None)
    if not (named and is_repair(named)):
        fitting = [
            row
            for row in runs
            if is_repair(row)
            and (run is None or (row["parent_run"] == run and not row["parent_changed"]))
            and scheme in (None, *row["schemes"])
            and basis in (None, row["basis"])
            and (row["per_segment"] or not per_segment)
            # Yesterday's repair must not hide today's lists.
            and not (row["parent_changed"] and any(other["run"] == row["parent_run"] for other in runs))
        ]
        pool = fitting or ([named] if named else [row for row in runs if not is_repair(row)] or runs)
        named = _best(
            pool, {row["run"]: ndcg.get(row["run"], 0) for row in runs if row["kind"] == "recommended"}
        )
    # Where the file cannot serve the usual policy, the page takes what it can.
    policy = policy_for(named["run"]) if named else None
    wishes = [(each, policy.basis) for each in policy.schemes] if policy else []
    ranked = [*(pair for pair in [*wishes, ("majority", "items")] if pair in available), *available]
    chosen = next(pair for pair in ranked if scheme in (None, pair[0]) and basis in (None, pair[1]))
    return Lead(named, Aim(*chosen, per_segment or bool(policy and policy.per_segment) or available[chosen]))


def _best(pool: list[Row], trained: dict[str, float]) -> Row | None:
    def model(run: Row) -> str:
        return run["parent_run"] or run["run"]

    best = max(map(_merit, pool), default=None)
    equals = [run for run in reversed(pool) if _merit(run) == best]
    if equals and model(equals[0]) in trained:
        return max(equals, key=lambda run: trained.get(model(run), -1))
    return next(iter(equals), None)


def _merit(run: Row) -> tuple[bool, ...]:
    aim = Aim.of(run)
    return not staleness(run), run["passes"] == "both", aim.is_own, aim == Aim()
