"""Tell whether a request's scores are of another kind than those that the prices were fitted on.

A price is an amount of score. Added to much narrower scores it floods the lists with one group, and added to
much wider ones it does nothing. Users differ a great deal, so each test leaves a wide margin. A
service sees many requests, and catching some of the wrong ones is enough to show the fault.
"""

from dataclasses import dataclass

# A few scores can lie anywhere by chance, so a request with fewer candidates is not judged.
FEWEST_CANDIDATES = 20
# Scores this many times larger, or closer together, than any user's in the run are on another scale.
SCALE_FACTOR = 10
# Scores that merely happen to lie between 0 and 1, such as similarities, may stray this far outside.
UNIT_MARGIN = 0.1
# A sigmoid narrows scores at least four times. Half of that is left as a margin.
SIGMOID_FACTOR = 2


@dataclass(frozen=True, kw_only=True)
class ScoreRange:
    """The scores of a run's plain top k, without the protected ranks.

    A user's *spread* is their best such score minus the one at rank k.

    >>> logits = ScoreRange(lowest=-1, highest=5, least_spread=0.4, least_unit_spread=0.6)
    >>> logits.mismatch(best=0.9, at_k=0.1, worst=0.05) is None
    True
    >>> logits.mismatch(best=0.9, at_k=0.8, worst=0.05)
    'they look like probabilities'
    """

    lowest: float
    highest: float
    least_spread: float
    # The least spread among the users whose top k lay between 0 and 1. None if no user's did.
    least_unit_spread: float | None

    def mismatch(self, *, best: float, at_k: float, worst: float) -> str | None:
        """Say why a request's scores lie plainly outside this range, or return None if they do not."""
        if abs(best) > SCALE_FACTOR * max(abs(self.lowest), abs(self.highest)):
            return "they are far larger"
        if self.lowest >= 0 and self.highest <= 1:
            # The probabilities of poor candidates are as close together as you like, so no more can be said.
            return None if -UNIT_MARGIN <= best <= 1 + UNIT_MARGIN else "they are not probabilities"
        spread = best - at_k
        # A best score of exactly 0 or 1 is more likely a count.
        if worst >= 0 and 0 < best < 1 and self._is_narrow_for_0_to_1(spread):
            return "they look like probabilities"
        # Equal scores say nothing about their scale.
        if 0 < spread < self.least_spread / SCALE_FACTOR:
            return "they are far closer together"
        return None

    def _is_narrow_for_0_to_1(self, spread: float) -> bool:
        return self.least_unit_spread is None or spread < self.least_unit_spread / SIGMOID_FACTOR
