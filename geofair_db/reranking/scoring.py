"""Decide what a repair makes of a run's scores, and refuse scores that do not suit its loss.

Protected ranks never move, so their scores have no say. They may be editors' picks with any score.
"""

from dataclasses import dataclass

from geofair_db.errors import InputError
from geofair_db.policies.policy import Policy
from geofair_db.reranking.sources import CandidateSource
from geofair_db.text import quoted

USE_PROBABILITIES = "Use it with probabilities. Scores that are logits already need only --loss score."


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """What prices are added to, and what becomes of the candidates at exactly 0."""

    # "score" for the model's scores, or "rank" for -ln(rank).
    by: str
    # Many recommenders hide an item by scoring it 0. If this is set, no price moves such a candidate.
    holds_zeros: bool = False
    # Whether the run has any zeros to hold. The rule is recorded even if not, for later candidates.
    has_zeros: bool = False


def decide(source: CandidateSource, policy: Policy, order: str | None, holds_zeros: bool | None) -> Scoring:
    """Return how to treat a run's scores.

    `order` is the user's choice between ranks and scores, if they made one. `holds_zeros` is None unless
    that was settled elsewhere: by saved prices, or by all of the candidates that this run is a sample of.
    """
    protect_top = exempt_ranks(policy.protect_top, order)
    if not order:
        _refuse_rising_scores(source, policy)
    by = "score" if order != "rank" and _scores_vary(source, protect_top) else "rank"
    has_negatives = by == "score" and source.has_score("<", 0, protect_top)
    _check_loss(source, policy, by, protect_top, has_negatives=has_negatives)
    if by == "rank":
        return Scoring(by=by)

    if holds_zeros is None:
        # Our own models leave seen items out, and so hide none behind a 0.
        zeros_are_honest = source.run.min_score == 0 or source.run.kind == "recommended"
        holds_zeros = not has_negatives and not zeros_are_honest
    has_zeros = holds_zeros and source.has_score("=", 0, protect_top)
    if has_zeros and has_negatives:
        raise InputError(
            "These prices were fitted on scores that are never negative, and treat a score of exactly 0 "
            f"as a hidden item. Run {quoted(source.run.run)} has both zeros and negative scores. "
            "Fit new prices."
        )
    return Scoring(by=by, holds_zeros=holds_zeros, has_zeros=has_zeros)


def exempt_ranks(protect_top: int, order: str | None) -> int:
    """Return how many ranks may have any score. With `--order score`, any candidate may end up below them."""
    return 0 if order else protect_top


def are_probabilities(source: CandidateSource, protect_top: int) -> bool:
    """Say whether all scores below the protected ranks lie between 0 and 1."""
    return not source.has_score(">", 1, protect_top) and not source.has_score("<", 0, protect_top)


def _check_loss(
    source: CandidateSource, policy: Policy, by: str, protect_top: int, *, has_negatives: bool
) -> None:
    """Refuse scores of which the policy's loss cannot be taken."""
    if by == "rank":
        problem = "is re-ranked by its ranks"
    elif has_negatives:
        problem = "has negative scores"
    elif policy.log_odds and source.has_score(">", 1, protect_top):
        problem = "has scores above 1"
    else:
        return
    run = quoted(source.run.run)
    if policy.relative:
        raise InputError(
            f"--loss relative divides by each user's best score, and run {run} {problem}. "
            "Use it with probabilities, ratings or counts."
        )
    if policy.log_odds:
        raise InputError(
            f"--loss log-odds takes scores between 0 and 1, and run {run} {problem}. {USE_PROBABILITIES}"
        )


def _scores_vary(source: CandidateSource, protect_top: int) -> bool:
    """Say whether any user has two different scores below the protected ranks."""
    if source.run.score_order == "flat":
        return False
    if not protect_top:
        return True
    with source.score_rows(protect_top) as rows:
        query = f"""
            select 1
            from {rows}
            inner join (
                select user_no, model_score as first_score from {rows} where rank = {protect_top + 1}
            ) using (user_no)
            where rank > {protect_top} and model_score <> first_score
            limit 1
        """
        return bool(source.store.rows(query))


def _deepest_rise(source: CandidateSource, protect_top: int) -> int | None:
    """Return the deepest rank with a higher score than the one before it, where neither is protected."""
    if source.run.score_order != "rising":
        return None
    with source.score_rows(protect_top) as rows:
        query = f"""
            select max(rank)
            from (
                select rank from {rows}
                where rank > {protect_top}
                qualify model_score > lag(model_score) over (partition by user_no order by rank)
            )
        """
        return source.store.value(query)


def _refuse_rising_scores(source: CandidateSource, policy: Policy) -> None:
    rank = _deepest_rise(source, policy.protect_top)
    if rank is None:
        return
    run = quoted(source.run.run)
    if source.run.kind == "reranked":
        raise InputError(
            f"Run {run} is itself re-ranked, and has only k items for each user. "
            "Re-rank its parent, or pass --order rank to reorder these lists."
        )
    advice = "Pass"
    if rank <= policy.k:
        advice = (
            f"If the ranks above {rank} hold editors' picks, pass --protect-top {rank - 1}. Otherwise pass"
        )
    raise InputError(
        f"In run {run} scores rise with rank, so the two disagree on what is best. "
        f"{advice} --order rank to keep the ranks and ignore the scores, "
        "or --order score if higher is better."
    )
