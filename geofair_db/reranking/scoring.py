"""Decide whether prices are added to the model's scores or to -ln(rank), and refuse scores that do not suit.

Protected ranks never move, so their scores have no say. They may be editors' picks with any score.
"""

from geofair_db.errors import InputError
from geofair_db.policies.policy import Policy
from geofair_db.reranking.sources import CandidateSource
from geofair_db.text import quoted


def scored_by(source: CandidateSource, policy: Policy, order: str | None) -> str:
    """Return "score" or "rank". `order` is the user's choice between the two, if they made one."""
    if order:
        # With `--order score`, any candidate may end up below the protected ranks.
        protect_top = 0
    else:
        protect_top = policy.protect_top
        _refuse_rising_scores(source, policy)
    by = "score" if order != "rank" and _scores_vary(source, protect_top) else "rank"
    if policy.relative and (by == "rank" or has_score_below(source, 0, protect_top)):
        problem = "is re-ranked by its ranks" if by == "rank" else "has negative scores"
        raise InputError(
            f"--loss relative divides by each user's best score, and run {quoted(source.run.run)} {problem}. "
            "Use it with probabilities, ratings or counts."
        )
    return by


def has_score_below(source: CandidateSource, score: float, protect_top: int = 0) -> bool:
    """Say whether any candidate below the protected ranks has a lower score than this."""
    with source.score_rows(protect_top) as rows:
        query = f"select 1 from {rows} where rank > {protect_top} and model_score < ? limit 1"
        return bool(source.store.rows(query, [score]))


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
            f"Run {run} is itself re-ranked, and has only k items a user. "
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
