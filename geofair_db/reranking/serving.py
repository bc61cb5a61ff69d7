"""Apply stored prices to one user's candidates, with no database.

docs/serving.md describes the JSON, and numbers the steps that `Prices.rerank` takes.
"""

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from geofair_db.errors import InputError
from geofair_db.limits import LOWEST_SCORE
from geofair_db.reranking import request_ids
from geofair_db.reranking.score_range import FEWEST_CANDIDATES, ScoreRange
from geofair_db.solver import ties
from geofair_db.solver.lists import ListConstraints, admit, arrange
from geofair_db.solver.log_odds import log_odds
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
# A row of new releases may hold no known item. This many candidates without one point to other ids.
MANY_UNKNOWN = 50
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
        """Return the prices as JSON. docs/serving.md describes it."""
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
        items = request_ids.as_list(item_ids)
        items, given = self._without_masks(items, scores)
        names = _names_of(items)
        order = self._plain_order(names, given)
        if given is not None and self.loss == "log-odds":
            _check_probabilities(given[order[self.protect_top :]])
        if segment_key is None or len(order) <= self.protect_top:
            return [items[index] for index in order[: self.k].tolist()]

        base = given[order] if given is not None and self.scored_by == "score" else _rank_scores(len(order))
        self._check_items(names, strict)
        self._check_scores(base, strict)

        pattern_of = self.item_patterns.get
        unknown = self.unknown_pattern
        patterns = np.array([pattern_of(name, unknown) for name in names])[order]
        worth = self._worth(base, patterns, request_ids.as_text(user_id), segment_key)
        chosen = self._choose(worth, patterns, segment_key)
        return [items[index] for index in order[chosen].tolist()]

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
                    f'The fallback is "{PLAIN}" or a segment that has prices, not {quoted(fallback)}.'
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
        self, items: Sequence[Id], scores: Sequence[float] | np.ndarray | None
    ) -> tuple[Sequence[Id], np.ndarray | None]:
        """Step 1: return the items that are not masked, and their scores if there are any."""
        if scores is None:
            if self.scored_by == "score":
                raise InputError("These prices are in units of score. Pass the candidates' scores.")
            return items, None
        given = np.asarray(scores, dtype=np.float64)
        if given.shape != (len(items),) or not (given < np.inf).all():
            raise InputError("Pass one finite score for each candidate, or -inf to mask it.")
        cut = LOWEST_SCORE if self.min_score is None else self.min_score
        kept = np.flatnonzero(given >= cut)
        if len(kept) == len(items):
            return items, given
        return [items[index] for index in kept.tolist()], given[kept]

    def _plain_order(self, names: list[str], scores: np.ndarray | None) -> np.ndarray:
        """Step 2: return the indices of the candidates, from the best to the worst."""
        order = np.arange(len(names))
        if scores is None:
            return order
        if self.ties_by == "input":
            if self.scored_by == "score":
                top = self.protect_top
                order[top:] = top + np.argsort(-scores[top:], kind="stable")
            return order
        order = np.argsort(-scores)
        ranked = scores[order]
        if (ranked[1:] != ranked[:-1]).all():
            return order
        ids = request_ids.in_numeric_order(names) if self.ties_by == "number" else np.array(names)
        return np.lexsort((ids, -scores))

    def _worth(self, scores: np.ndarray, patterns: np.ndarray, user: str, segment_key: str) -> np.ndarray:
        """Step 4: return what the prices are added to. The arrays are in the plain order."""
        base = self._base_scores(scores)
        width = self.tie_width[segment_key]
        if not width:
            return base
        slope = self.tie_slope.get(segment_key, 0)
        ranks = np.arange(1, len(base) + 1)
        return base + ties.tie_term(
            width, slope, ties.text_hashes([user]), self._tie_keys[patterns], ranks, self.k
        )

    def _base_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return what the loss makes of scores that are in the plain order."""
        base = scores
        if self.loss == "log-odds":
            base = log_odds(scores)
        elif self.loss == "relative":
            unprotected = scores[self.protect_top :]
            if unprotected.min() < 0:
                raise InputError("These prices are for relative loss, which takes no negative score.")
            base = scores / (unprotected[0] or 1)
        if self.holds_zeros and scores.item(-1) <= 0:
            return np.where(scores == 0, -np.inf, base)
        return base

    def _choose(self, worth: np.ndarray, patterns: np.ndarray, segment_key: str) -> np.ndarray:
        """Steps 5 and 6: return the list, as indices into the plain order."""
        admit_price, position_price = self._price_arrays[segment_key]
        constraints = ListConstraints(min(self.k, len(worth)), self.protect_top, self.max_changes)
        # The solver works on a row for each user.
        priced = worth + admit_price[patterns]
        admitted, _ = admit(priced[np.newaxis], constraints)
        chosen = admitted[0]
        if not self.both_passes:
            return chosen
        priced = worth[chosen] + position_price[patterns[chosen]]
        return chosen[arrange(priced[np.newaxis], constraints)[0]]

    def _check_items(self, names: list[str], strict: bool) -> None:
        if len(names) < MANY_UNKNOWN:
            return
        if not self.item_patterns.keys().isdisjoint(names) or not self._unlabelled.isdisjoint(names):
            return
        message = (
            f"None of these {len(names):,} candidates is an item that {self._name} know, so the list is not "
            f"repaired. The request has ids such as {quoted(names[0])}, and the prices such as "
            f"{quoted(next(iter(self.item_patterns), ''))}. Pass the ids that the labels have."
        )
        self._alarm("items", message, strict)

    def _check_scores(self, scores: np.ndarray, strict: bool) -> None:
        """Compare scores, which are in the plain order, with the run's."""
        fitted = self.score_range
        if fitted is None or len(scores) < max(self.k, FEWEST_CANDIDATES):
            return
        best = scores.item(self.protect_top)
        worst = scores.item(-1)
        reason = fitted.mismatch(best=best, at_k=scores.item(self.k - 1), worst=worst)
        if reason is None:
            return
        message = (
            f"These scores, from {worst:.4g} to {best:.4g}, lie outside the range that {self._name} were "
            f"fitted on: {reason}. That run's top {self.k} scored from {fitted.lowest:.4g} to "
            f"{fitted.highest:.4g}. The shares will be wrong. Pass the same kind of score, or fit new prices."
        )
        self._alarm("scores", message, strict)

    def _alarm(self, fault: str, message: str, strict: bool) -> None:
        """Raise, or else warn the first time, since a live page must not break and its log must not flood."""
        if strict:
            raise InputError(message)
        if fault not in self._warned_of:
            self._warned_of.add(fault)
            # The stack holds this method, the check, `rerank` and its caller.
            warnings.warn(f"{message} This is said once. Pass strict=True to raise instead.", stacklevel=4)

    @property
    def _name(self) -> str:
        return "the prices" if self.run is None else f"the prices of {quoted(self.run)}"

    @cached_property
    def _warned_of(self) -> set[str]:
        return set()

    @cached_property
    def _unlabelled(self) -> frozenset[str]:
        return frozenset(self.unlabelled_items)

    @cached_property
    def _segment_spellings(self) -> dict[str, str]:
        return {loose(segment): segment for segment in self.admit}

    @cached_property
    def _price_arrays(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {key: (np.array(self.admit[key]), np.array(self.position[key])) for key in self.admit}

    @cached_property
    def _tie_keys(self) -> np.ndarray:
        return np.array(self.tie_keys, dtype=np.int64)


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


def _names_of(items: Sequence[Any]) -> list[str]:
    """Return the candidates' ids as text, and refuse one that is missing or repeated."""
    names = request_ids.as_texts(items)
    distinct = set(names)
    if "" in distinct:
        raise InputError("A candidate has no item id. Leave it out, or mask it with the score -inf.")
    if len(distinct) < len(names):
        [(repeated, _)] = Counter(names).most_common(1)
        raise InputError(f"Item {quoted(repeated)} is among the candidates twice.")
    return names


def _rank_scores(count: int) -> np.ndarray:
    """Return -ln(rank), which stands in for the scores of a run that was re-ranked by its ranks."""
    return -np.log(np.arange(1, count + 1))
