"""Apply stored prices to one user's candidates, with no database."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from geofair_db.errors import InputError
from geofair_db.rerank import ties
from geofair_db.rerank.lists import Rails, admit, arrange
from geofair_db.text import quoted

Id = TypeVar("Id", int, str)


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
    # By segment, or under "" for all users: the width of the tie term, and each pattern's prices.
    tie_width: dict[str, float]
    admit: dict[str, list[float]]
    position: dict[str, list[float]]

    def to_json(self) -> str:
        """Return the prices as JSON."""
        return json.dumps({"format": 1, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` or `geofair prices` wrote."""
        try:
            fields = json.loads(text)
            if fields.pop("format") == 1:
                return cls(**fields)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError("This is not the JSON that `geofair prices` writes.") from error
        raise InputError("These prices are from a newer geofair_db. Upgrade it.")

    @cached_property
    def _tables(self) -> dict[str, np.ndarray]:
        return {segment: np.array([self.admit[segment], self.position[segment]]) for segment in self.admit}

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.array(self.tie_keys, dtype=np.int64)

    def rerank(
        self,
        user_id: int | str,
        item_ids: Sequence[Id],
        scores: Sequence[float] | None = None,
        *,
        segment: str | None = None,
    ) -> list[Id]:
        """Return one user's list, as the batch would give it.

        If the run's candidates came with ranks, give the items in that order. A run made per segment needs
        the user's `segment`, which is "unassigned" for a user who has none. A segment that the run
        did not have gets the plain list.
        """
        if segment is None and "" not in self.admit:
            raise InputError('These prices are per segment. Pass the user\'s segment, or "unassigned".')
        names = list(map(str, item_ids))
        order, score = self._plain(names, scores)
        key = "" if "" in self.admit else str(segment)
        if key not in self.admit or not names:
            return [item_ids[index] for index in order[: self.k].tolist()]
        find, unknown = self.item_patterns.get, self.unknown_pattern
        pattern = np.array([find(name, unknown) for name in names])[order]
        if width := self.tie_width[key]:
            score = score + ties.tie_term(width, ties.text_hashes([user_id]), self._keys[pattern])
        admit_price, position_price = self._tables[key]
        k = min(self.k, len(names))
        rails = Rails(k, min(self.protect_top, k), self.max_changes)
        chosen = admit((score + admit_price[pattern])[None], rails)[0]
        if self.both_passes:
            chosen = chosen[arrange((score[chosen] + position_price[pattern[chosen]])[None], rails)[0]]
        return [item_ids[index] for index in order[chosen].tolist()]

    def _plain(self, names: list[str], scores: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the plain order, and the scores in that order."""
        if len(set(names)) < len(names):
            repeated = next(name for index, name in enumerate(names) if name in names[:index])
            raise InputError(f"Item {quoted(repeated)} is among the candidates twice.")
        if scores is None and self.scored_by == "score":
            raise InputError("These prices are in units of score. Pass the candidates' scores.")
        given = np.zeros(len(names)) if scores is None else np.asarray(scores, dtype=np.float64)
        if given.shape != (len(names),) or not np.isfinite(given).all():
            raise InputError("Pass one finite score for each candidate.")
        order = np.arange(len(names))
        if self.scored_by == "score" or (self.ties_by != "input" and scores is not None):
            order = np.argsort(-given, kind="stable")
            if self.ties_by != "input" and not np.diff(given[order]).all():
                ids = np.array(names).astype(np.int64 if self.ties_by == "number" else str)
                order = np.lexsort((ids, -given))
        return order, given[order] if self.scored_by == "score" else -np.log(np.arange(1, len(names) + 1))
