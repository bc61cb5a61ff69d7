"""Apply stored prices to one user's candidates, with no database."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from geofair_db.errors import InputError
from geofair_db.limits import LOWEST_SCORE
from geofair_db.solver import ties
from geofair_db.solver.lists import ListConstraints, admit, arrange
from geofair_db.text import listed, loose, quoted

Id = TypeVar("Id", int, str)
FORMAT = 2
PLAIN = "plain"


@dataclass(frozen=True, kw_only=True)
class Prices:
    """All that decides the lists of a re-ranked run. Get it from `Database.prices`, and keep it as JSON."""

    k: int
    protect_top: int
    max_changes: int | None
    both_passes: bool
    scored_by: str
    # What settles equal scores: "input" for the order given, or the item id as a "number" or as "text".
    ties_by: str
    # Items with the same memberships share a pattern. The keys are ids as text.
    item_patterns: dict[str, int]
    unknown_pattern: int
    tie_keys: list[int]
    # By segment, or under "" for all users: the size of the term for ties, and each pattern's prices.
    tie_width: dict[str, float]
    tie_slope: dict[str, float] = field(default_factory=dict)
    admit: dict[str, list[float]]
    position: dict[str, list[float]]
    loss: str = "score"
    # Candidates with a lower score are masked.
    min_score: float | None = None
    # Inputs with their right lists, to test a port against.
    examples: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        return self.to_json()

    def to_json(self) -> str:
        """Return the prices as JSON. docs/serving.md describes it."""
        return json.dumps(
            {"format": FORMAT, **{each.name: getattr(self, each.name) for each in fields(self)}}
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` or `geofair prices` wrote, in this release or an earlier one."""
        try:
            given = json.loads(text)
            if given.pop("format") <= FORMAT:
                return cls(**given)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError("This is not the JSON that `geofair prices` writes.") from error
        raise InputError("These prices are from a newer geofair_db. Upgrade it.")

    def rerank(
        self,
        user_id: int | str,
        item_ids: Sequence[Id],
        scores: Sequence[float] | None = None,
        *,
        segment: str | None = None,
        fallback: str | None = None,
    ) -> list[Id]:
        """Return one user's list, as the batch would give it.

        If the run's candidates came with ranks, give the items in that order. A run made per segment needs
        the user's `segment`, which is "unassigned" for a user who has none. One that the run did not have is
        an error, unless `fallback` names another segment to use, or is "plain" for the unrepaired list.
        """
        key, names = self._segment(segment, fallback), list(map(str, item_ids))
        order, score = self._plain(names, scores)
        if key is None or len(order) <= self.protect_top:
            return [item_ids[index] for index in order[: self.k].tolist()]
        if self.loss == "relative":
            if score[self.protect_top :].min() < 0:
                raise InputError("These prices are for relative loss, which takes no negative score.")
            score = score / (score[self.protect_top] or 1)
        find, unknown = self.item_patterns.get, self.unknown_pattern
        pattern = np.array([find(name, unknown) for name in names])[order]
        if width := self.tie_width[key]:
            own = ties.text_hashes([user_id]), self._keys[pattern], np.arange(1, len(order) + 1)
            score = score + ties.tie_term(width, self.tie_slope.get(key, 0), *own, self.k)
        admit_price, position_price = self._tables[key]
        constraints = ListConstraints(min(self.k, len(order)), self.protect_top, self.max_changes)
        chosen = admit((score + admit_price[pattern])[None], constraints)[0][0]
        if self.both_passes:
            chosen = chosen[arrange((score[chosen] + position_price[pattern[chosen]])[None], constraints)[0]]
        return [item_ids[index] for index in order[chosen].tolist()]

    def _segment(self, segment: str | None, fallback: str | None) -> str | None:
        """Return the key of a segment's prices, or None for no prices."""
        if "" in self.admit:
            return ""
        if segment is None:
            raise InputError('These prices are per segment. Pass the user\'s segment, or "unassigned".')
        find = self._spellings.get
        if fallback is not None and fallback != PLAIN and not find(loose(fallback)):
            raise InputError(
                f'The fallback is "{PLAIN}" or a segment that has prices, not {quoted(fallback)}.'
            )
        if segment in self.admit:
            return segment
        if (key := find(loose(str(segment)))) or fallback is not None:
            return key or (None if fallback == PLAIN else find(loose(str(fallback))))
        raise InputError(
            f"These prices have no segment {quoted(segment)}. They have {listed(list(self.admit))}. "
            f'To serve it anyway, pass a segment or "{PLAIN}" as `fallback`.'
        )

    def _plain(self, names: list[str], scores: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the plain order of the candidates that are not masked, and the scores in that order."""
        if scores is None and self.scored_by == "score":
            raise InputError("These prices are in units of score. Pass the candidates' scores.")
        given = np.zeros(len(names)) if scores is None else np.asarray(scores, dtype=np.float64)
        if given.shape != (len(names),) or not (given < np.inf).all():
            raise InputError("Pass one finite score for each candidate, or -inf to mask it.")
        cut = LOWEST_SCORE if self.min_score is None or scores is None else self.min_score
        order = np.flatnonzero(given >= cut)
        offered = names if len(order) == len(names) else [names[index] for index in order.tolist()]
        if len(set(offered)) < len(offered):
            raise InputError(
                f"Item {quoted(Counter(offered).most_common(1)[0][0])} is among the candidates twice."
            )
        if self.ties_by == "input" and self.scored_by == "score":
            rest = order[self.protect_top :]
            rest[:] = rest[np.argsort(-given[rest], kind="stable")]
        elif self.ties_by != "input" and scores is not None:
            by_score = np.argsort(-given[order], kind="stable")
            if not np.diff(given[order[by_score]]).all():
                ids = np.array(offered).astype(np.int64 if self.ties_by == "number" else str)
                by_score = np.lexsort((ids, -given[order]))
            order = order[by_score]
        return order, given[order] if self.scored_by == "score" else -np.log(np.arange(1, len(order) + 1))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {loose(segment): segment for segment in self.admit}

    @cached_property
    def _tables(self) -> dict[str, np.ndarray]:
        return {segment: np.array([self.admit[segment], self.position[segment]]) for segment in self.admit}

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.array(self.tie_keys, dtype=np.int64)
