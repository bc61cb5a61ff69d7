"""What a repair needs from its candidates, whether they are stored or in memory."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import polars as pl

from geofair_db.solver.candidates import Candidates
from geofair_db.solver.pool import Pool
from geofair_db.store.runs import Run
from geofair_db.store.store import Store

Comparison = Literal["<", "=", ">"]


@dataclass(frozen=True, kw_only=True)
class RunUsers:
    """The users of a run, in the order of their numbers."""

    ids: pl.Series
    # All null unless the policy takes each segment on its own.
    segments: pl.Series
    # Each user's weight over the mean weight, or None if all count alike.
    traffic: np.ndarray | None


@dataclass(frozen=True, kw_only=True)
class ReadPlan:
    """How candidates are to be put before the solver."""

    users: RunUsers
    # The place of each user's segment among the segments of the limits.
    segment_numbers: np.ndarray
    pattern_of_profile: np.ndarray
    # Whether -ln(rank) takes the place of the model's scores.
    scored_by_rank: bool
    # Whether the ranks disagree with the scores, and give way to them.
    rank_by_score: bool


class CandidateSource(Protocol):
    """One run of candidates, and the store that holds the labels for them."""

    @property
    def store(self) -> Store: ...

    @property
    def run(self) -> Run:
        """The run's name, size and order."""

    @property
    def is_stored(self) -> bool:
        """Whether the store holds the candidates too."""

    def users(self, *, per_segment: bool) -> RunUsers:
        """Return the users, with their segments and traffic."""

    def has_score(self, comparison: Comparison, bound: float, protect_top: int) -> bool:
        """Say whether any candidate below the protected ranks has a score that compares so with the bound.

        A source may look only at the rows of `score_rows`, so ask "=" only of the lowest score there can be.
        """

    def score_rows(self, protect_top: int) -> AbstractContextManager[str]:
        """Yield SQL for rows of user_no, rank and model_score.

        Where no score rises with rank, each user's first unprotected and last candidates are enough.
        """

    def candidates(self, plan: ReadPlan) -> AbstractContextManager[Candidates]:
        """Yield the candidates as the solver reads them."""

    def item_ids(self, pool: Pool, *, users: np.ndarray, rows: np.ndarray) -> pl.Series:
        """Return the item in each of these rows of the pool. `users` has the number of each row's user."""

    def refuse_repeats(self, pool: Pool) -> None:
        """Refuse an item that a user has twice among the candidates that the solver read."""
