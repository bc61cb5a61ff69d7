"""Apply stored prices to one user's candidates, with no database.

docs/prices-format.md describes the JSON, and numbers the steps that `Prices.rerank` takes. They are in
request_order.py and request_prices.py. request_ids.py reads the ids, and request_alarms.py has the warnings.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from geofair_db.errors import InputError
from geofair_db.limits import LOWEST_SCORE
from geofair_db.reranking import request_ids, request_order
from geofair_db.reranking.request_alarms import Alarms
from geofair_db.reranking.request_ids import PatternLookup, RequestIds
from geofair_db.reranking.request_prices import SegmentPrices, base_scores, rank_scores
from geofair_db.reranking.score_range import ScoreRange
from geofair_db.solver.lists import ListConstraints
from geofair_db.text import listed, loose, quoted

Id = TypeVar("Id")
FORMAT = 3
# The values that we know how to apply. With any other, the lists would be wrong without an error.
KNOWN_VALUES = {
    "loss": ("score", "relative", "log-odds"),
    "scored_by": ("score", "rank"),
    "ties_by": ("input", "number", "text"),
}
# The key of the prices of a run that was not made per segment.
ALL_USERS = ""
# The fallback that gives the unrepaired list.
PLAIN = "plain"
NOT_PRICES = "This is not the JSON that `geofair prices` writes."


@dataclass(frozen=True, kw_only=True)
class Prices:
    """All that decides the lists of a re-ranked run. Get it from `Database.prices`, and keep it as JSON."""

    # Where the prices come from. Formats 1 and 2 do not say.
    run: str | None = None
    created_at: str | None = None
    prices_from: str | None = None
    policy: dict[str, Any] | None = None
    # None also where the scores play no part.
    score_range: ScoreRange | None = None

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
    # The run's candidates that no table of labels lists. They have `unknown_pattern`, and raise no alarm.
    unlabelled_items: list[str] = field(default_factory=list)
    tie_keys: list[int]
    # By segment, or under "" for all users: the size of the term for ties, and each pattern's prices.
    tie_width: dict[str, float]
    tie_slope: dict[str, float] = field(default_factory=dict)
    admit: dict[str, list[float]]
    position: dict[str, list[float]]
    loss: str = "score"
    # Candidates with a lower score are masked.
    min_score: float | None = None
    # Whether no price moves a candidate at exactly 0. Formats 1 and 2 moved it like any other.
    holds_zeros: bool = False
    # Inputs with their right lists, to test a port against.
    examples: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, known in KNOWN_VALUES.items():
            value = getattr(self, name)
            if value not in known:
                raise InputError(
                    f"These prices have the {name} {quoted(value)}, and this geofair_db knows only "
                    f"{listed(known)}. Upgrade it."
                )

    def __str__(self) -> str:
        return self.to_json()

    def to_json(self) -> str:
        """Return the prices as JSON. docs/prices-format.md describes it."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return json.dumps({"format": FORMAT, **values}, default=asdict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` or `geofair prices` wrote, in this release or an earlier one."""
        try:
            values = json.loads(text)
            _check_format(values.pop("format"))
            if values.get("score_range") is not None:
                values["score_range"] = ScoreRange(**values["score_range"])
            return cls(**values)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(NOT_PRICES) from error

    def rerank(
        self,
        user_id: object,
        item_ids: Sequence[Id] | np.ndarray,
        scores: Sequence[float] | np.ndarray | None = None,
        *,
        segment: str | None = None,
        fallback: str | None = None,
        strict: bool = False,
    ) -> list[Id]:
        """Return one user's list, as the batch would give it.

        If the run's candidates came with ranks, give the items in that order. A run made per segment needs
        the user's `segment`, which is "unassigned" for a user who has none. One that the run did not have is
        an error, unless `fallback` names another segment to use, or is "plain" for the unrepaired list.

        The list cannot be trusted if 50 or more candidates hold no known item, or if the scores lie plainly
        outside the run's range. Each of these faults brings one warning, or an error with `strict`.
        """
        segment_key = self._segment_key(segment, fallback)
        items, given = self._without_masks(request_ids.as_sequence(item_ids), scores)
        ids = request_ids.checked(items)
        order = self._by_score(len(ids), given)
        ranked = None if given is None else given[order]
        if ranked is not None and self.loss == "log-odds":
            _check_probabilities(ranked[self.protect_top :])
        if segment_key is None or len(ids) <= self.protect_top:
            return ids.items_at(self._plain_head(order, ranked, min(self.k, len(ids)), ids))

        own_scores = ranked if ranked is not None and self.scored_by == "score" else rank_scores(len(ids))
        self._alarms.check_items(ids, strict)
        self._alarms.check_scores(own_scores, strict)

        prices = self._segment_prices[segment_key]
        base = base_scores(own_scores, self.loss, self.protect_top, self.holds_zeros)
        head = self._plain_head(order, ranked, prices.reach(base), ids)
        chosen = prices.choose(base[: len(head)], self._patterns.of(ids, head), user_id)
        return ids.items_at(head[chosen])

    def _segment_key(self, segment: str | None, fallback: str | None) -> str | None:
        """Return the key of a segment's prices, or None for the unrepaired list."""
        if ALL_USERS in self.admit:
            return ALL_USERS
        if segment is None:
            raise InputError('These prices are per segment. Pass the user\'s segment, or "unassigned".')
        fallback_key = None
        if fallback is not None and fallback != PLAIN:
            fallback_key = self._segment_spellings.get(loose(fallback))
            if fallback_key is None:
                raise InputError(
                    f'The fallback must be "{PLAIN}" or a segment that has prices, not {quoted(fallback)}.'
                )
        if segment in self.admit:
            return segment
        key = self._segment_spellings.get(loose(str(segment)))
        if key is not None:
            return key
        if fallback is not None:
            return fallback_key
        raise InputError(
            f"These prices have no segment {quoted(segment)}. They have {listed(list(self.admit))}. "
            f'To serve it anyway, pass a segment or "{PLAIN}" as `fallback`.'
        )

    def _without_masks(
        self, items: Sequence[Id] | np.ndarray, scores: Sequence[float] | np.ndarray | None
    ) -> tuple[Sequence[Id] | np.ndarray, np.ndarray | None]:
        """Step 1: return the items that are not masked, and their scores if there are any."""
        if scores is not None:
            cut = LOWEST_SCORE if self.min_score is None else self.min_score
            return request_order.without_masks(items, scores, cut)
        if self.scored_by == "score":
            raise InputError("These prices are in units of score. Pass the candidates' scores.")
        return items, None

    def _by_score(self, count: int, scores: np.ndarray | None) -> np.ndarray:
        """Begin step 2: return the plain order, but for the ties that ids must settle."""
        if scores is None or (self.ties_by == "input" and self.scored_by == "rank"):
            return np.arange(count)
        if self.ties_by == "input":
            return request_order.by_falling_score(scores, self.protect_top)
        return (-scores).argsort()

    def _plain_head(
        self, order: np.ndarray, ranked: np.ndarray | None, count: int, ids: RequestIds
    ) -> np.ndarray:
        """End step 2: return the first `count` candidates in the plain order."""
        if ranked is None or self.ties_by == "input":
            return order[:count]
        return request_order.first_by_score_and_id(order, ranked, count, ids, self.ties_by)

    @cached_property
    def _alarms(self) -> Alarms:
        return Alarms(
            run=self.run,
            k=self.k,
            protect_top=self.protect_top,
            labelled_items=self.item_patterns,
            unlabelled_items=frozenset(self.unlabelled_items),
            score_range=self.score_range,
        )

    @cached_property
    def _patterns(self) -> PatternLookup:
        return PatternLookup(self.item_patterns, self.unknown_pattern)

    @cached_property
    def _segment_spellings(self) -> dict[str, str]:
        return {loose(segment): segment for segment in self.admit}

    @cached_property
    def _segment_prices(self) -> dict[str, SegmentPrices]:
        tie_keys = np.array(self.tie_keys, dtype=np.int64)
        return {
            key: SegmentPrices(
                constraints=ListConstraints(self.k, self.protect_top, self.max_changes),
                both_passes=self.both_passes,
                admit=np.array(self.admit[key]),
                position=np.array(self.position[key]),
                tie_keys=tie_keys,
                tie_width=self.tie_width[key],
                tie_slope=self.tie_slope.get(key, 0),
            )
            for key in self.admit
        }


def _check_format(number: object) -> None:
    if type(number) is not int or number < 1:
        raise InputError(NOT_PRICES)
    if number > FORMAT:
        raise InputError(f"These prices are in format {number}, from a newer geofair_db. Upgrade it.")


def _check_probabilities(scores: np.ndarray) -> None:
    """Refuse scores, which are in falling order, unless all lie between 0 and 1."""
    if len(scores) and (scores.item(0) > 1 or scores.item(-1) < 0):
        raise InputError(
            "These prices are for log-odds, which take scores between 0 and 1. "
            f"These run from {scores.item(-1)!r} to {scores.item(0)!r}. Pass probabilities."
        )
