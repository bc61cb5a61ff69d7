"""Candidates in memory as the source of a repair."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geofair_db.reranking import label_lookup
from geofair_db.reranking.in_memory_run import NAME, InMemoryRun
from geofair_db.reranking.item_profiles import ItemProfiles
from geofair_db.reranking.sources import Comparison, ReadPlan, RunUsers
from geofair_db.solver.array_candidates import ArrayCandidates
from geofair_db.solver.pool import Pool
from geofair_db.store.runs import Run
from geofair_db.store.store import Store


@dataclass(frozen=True, kw_only=True)
class InMemorySource:
    """The `CandidateSource` of a frame or of arrays. The store holds only labels, and is only read."""

    store: Store
    rows: InMemoryRun
    # What a load would have been given, and would have stored with the run.
    k: int
    rank_weights: str
    traffic: pl.DataFrame | None
    allow_seen: bool
    allow_mismatch: bool
    is_stored = False

    @cached_property
    def run(self) -> Run:
        return Run(
            run_id=0,
            run=NAME,
            k=self.k,
            kind="loaded",
            users=len(self.rows.lengths),
            rows=int(self.rows.lengths.sum()),
            ranked_by=self.rows.ranked_by,
            score_order=self.rows.score_order,
            min_score=self.rows.min_score,
            allow_seen=self.allow_seen,
            rank_weights=self.rank_weights,
        )

    @cached_property
    def profiles(self) -> ItemProfiles:
        """The profile of each item that the labels list."""
        return ItemProfiles(self.store, self.rows.items.dtype)

    def item_numbers(self) -> np.ndarray:
        """Return the number in `profiles` of the item at each offset."""
        return label_lookup.look_up_items(
            self.store, self.profiles, self.rows, self.k, allow_mismatch=self.allow_mismatch
        )

    def users(self, *, per_segment: bool) -> RunUsers:
        return label_lookup.look_up_users(
            self.store,
            self.rows,
            per_segment=per_segment,
            traffic=self.traffic,
            allow_mismatch=self.allow_mismatch,
        )

    def has_score(self, comparison: Comparison, bound: float, protect_top: int) -> bool:
        rows = self._telling_rows(protect_top)
        scores = rows["model_score"].to_numpy()[rows["rank"].to_numpy() > protect_top]
        compare = {"<": np.less, "=": np.equal, ">": np.greater}[comparison]
        return bool(compare(scores, bound).any())

    @contextmanager
    def score_rows(self, protect_top: int) -> Iterator[str]:
        with self.store.registered(self._telling_rows(protect_top)) as name:
            yield name

    def _telling_rows(self, protect_top: int) -> pl.DataFrame:
        """Return user_no, rank and model_score of enough candidates to show how the scores run."""
        rows = self.rows
        assert rows.scores is not None, "A run without scores is flat, and nothing is asked about its scores."
        if rows.score_order == "rising":
            user, rank, _ = rows.top()
        else:
            # Two rows for each user spare a copy of all candidates.
            users = np.flatnonzero(rows.lengths > protect_top)
            user = np.concatenate([users, users])
            rank = np.concatenate([np.full(len(users), protect_top + 1), rows.lengths[users]])
        scores = rows.scores[rows.starts[user] + rank - 1]
        return pl.DataFrame({"user_no": user, "rank": rank, "model_score": scores})

    @contextmanager
    def candidates(self, plan: ReadPlan) -> Iterator[ArrayCandidates]:
        rows = self.rows
        assert not plan.rank_by_score, "Under --order score, the rows were sorted as they were read."
        yield ArrayCandidates(
            user_ids=rows.user_ids,
            starts=rows.starts,
            lengths=rows.lengths,
            scores=rows.scores_from_ranks() if plan.scored_by_rank or rows.scores is None else rows.scores,
            items=self.item_numbers(),
            patterns=plan.pattern_of_profile.take(self.profiles.profiles),
            segment=plan.segment_numbers,
            traffic=plan.users.traffic,
        )

    def item_ids(self, pool: Pool, *, users: np.ndarray, rows: np.ndarray) -> pl.Series:
        ranks = pool.values("rank", rows).to_numpy()
        return self.rows.items.gather(self.rows.starts.take(users) + ranks - 1)

    def refuse_repeats(self, pool: Pool) -> None:
        """Look only among the candidates that the solver read, since no other could reach a list."""
        if self.rows.may_repeat:
            rank = pool.rows(pool.row.ravel())["rank"].to_numpy().reshape(pool.row.shape)
            self.rows.refuse_repeats(rank - 1, pool.score > -np.inf)
