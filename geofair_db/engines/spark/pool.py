"""Keep in Spark the candidates that prices near a trial's could choose, and count the lists of each trial."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from geofair_db.engines.spark.correcting import ADMIT, POSITION, TIE_TERM
from geofair_db.engines.spark.frames import cached, collect, template_select, template_steps
from geofair_db.engines.spark.job import SparkJob
from geofair_db.errors import InputError
from geofair_db.policies import grouping
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver import ties
from geofair_db.solver.limits import SLOTS, Tally
from geofair_db.warehouse.specs import RerankSpec

# Reading the candidates again is slow, so the pool also serves prices around a trial's: within this part of
# the scale of the scores, plus this part of the price itself.
ROOM_OF_SCALE = 0.05
ROOM_OF_PRICE = 0.3


class SparkPool:
    """The `AllUsers` of correcting.py. A cell is a pattern within a segment.

    The lists of a trial equal those that all candidates would give.
    """

    def __init__(self, job: SparkJob, sample: Prepared, spec: RerankSpec) -> None:
        self._job = job
        self._sample = sample
        self._spec = replace(spec, keeps_plain_lists=True)
        self._members = sample.limits.members
        self._segments = len(sample.limits.segments)
        _, self._pattern_of = grouping.read_members(
            job.db._store, sample.policy.schemes, sample.limits.groups
        )
        self._pool: Any = None
        self._is_cached = False
        # The pool serves all admit prices between these, which are segments x patterns.
        self._lowest = np.full((self._segments, self._members.patterns), np.inf)
        self._highest = np.full_like(self._lowest, -np.inf)

    def plain(self, trial: np.ndarray) -> Tally:
        self._read_if_needed(trial)
        self._plain = self._tally(self._pool.where(f"plain_rank <= {self._spec.k}"), "plain_rank")
        return self._plain

    def count(self, trial: np.ndarray) -> Tally:
        self._read_if_needed(trial)
        width, slope = np.repeat(trial[TIE_TERM, :, 0], self._members.patterns, axis=1)
        keys = ties.pattern_keys(self._members, [name for _, name in self._sample.limits.groups])
        prices = self._by_cell(
            admit_price=self._cell_prices(trial[ADMIT]).ravel(),
            position_price=self._cell_prices(trial[POSITION]).ravel(),
            tie_width=width,
            tie_slope=slope,
            tie_key=np.tile(keys, self._segments),
        )
        steps = template_steps("sort_steps", self._spec, model_score=True)
        steps["geofair_shortlist"] = "select * from {pool} inner join {prices} using (cell)"
        self._select_from_last_trial = partial(self._job.select, steps=steps, pool=self._pool, prices=prices)
        tally = self._tally(self._select_from_last_trial("select * from geofair_lists"), "rank")
        if not np.allclose(tally.totals, self._plain.totals, rtol=1e-9):
            raise InputError("The candidates changed while they were read. Store or cache them first.")
        return tally

    def extremes(self, standing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spec = replace(self._spec, both_passes=True, widest_tie=0)
        joins, cells = self._joins()
        steps = template_steps("sort_steps", spec) | {
            "geofair_standing": f"""
                select given.*, prices.cell, {self._job.weight} as weight, 0 as base_score,
                    standing as admit_price, standing as position_price
                from ({template_select("candidate_rows", spec, "{candidates}")}) as given {joins}
                inner join {{standings}} as standings on standings.cell = prices.cell
            """,
            "geofair_shortlist": f"""
                select *, {template_select("plain_rank", spec)} as plain_rank from geofair_standing
            """,
        }
        frames = {"cells": cells, "standings": self._by_cell(standing=standing)}
        candidates = self._job.select("select *, 1 as rank from geofair_standing", steps, **frames)
        lists = self._job.select("select * from geofair_lists", steps, **frames)
        return self._amounts(candidates, "rank")[SLOTS], self._amounts(lists, "rank")

    def lists(self) -> Any:
        """Return the lists of the last trial, cached if Spark allows it, so that they outlive the pool."""
        lists = self._select_from_last_trial("select * from geofair_checked_lists")
        with ExitStack() as undo:
            if cached(lists):
                undo.callback(lists.unpersist)
            # Counting fills the cache, and meets any row that a load would refuse.
            lists.count()
            undo.pop_all()
        return lists

    def close(self) -> None:
        """Give the pool's cache back."""
        if self._is_cached:
            self._pool.unpersist()

    def _cell_prices(self, by_group: np.ndarray) -> np.ndarray:
        return np.array([self._members.prices(own, self._sample.pool.price_step) for own in by_group])

    def _by_cell(self, **columns: np.ndarray) -> Any:
        """Return a frame in Spark with one row for each cell."""
        return self._job.to_spark(
            pl.DataFrame(columns).with_columns(cell=pl.int_range(pl.len(), dtype=pl.Int32))
        )

    def _read_if_needed(self, trial: np.ndarray) -> None:
        """Read the candidates again if the trial could lift one that the pool lacks into a list."""
        prices = self._cell_prices(trial[ADMIT])
        tie = float(trial[TIE_TERM].sum(axis=0).max())
        covered = (self._lowest <= prices) & (prices <= self._highest)
        if covered.all() and tie <= float(self._spec.widest_tie):
            return
        scale = self._sample.pool.scale[:, None]
        room = ROOM_OF_SCALE * scale + ROOM_OF_PRICE * np.abs(prices)
        self._lowest = np.minimum(self._lowest, prices - room)
        self._highest = np.maximum(self._highest, prices + room)
        self._spec = self._spec.with_bounds(
            float(self._lowest.min()),
            float(self._highest.max()),
            widest_tie=tie,
            tie_falls_with_rank=tie > 0,
            scale=float(scale.min()),
        )
        self.close()
        self._pool = self._read()
        self._is_cached = cached(self._pool)

    def _joins(self) -> tuple[str, Any]:
        """Return the joins that give rows of `given` their cell, and the frame that they read."""
        job = self._job
        names = [name or "" for name in self._sample.limits.segments]
        # One row for each segment, by its number, and profile.
        number, profile = np.indices((self._segments, len(self._pattern_of))).reshape(2, -1)
        pattern = self._pattern_of[profile]
        cells = pl.DataFrame(
            {
                "segment": pl.Series(names).gather(number),
                "profile_id": profile,
                "cell": (number * self._members.patterns + pattern).astype(np.int32),
                "lowest": self._lowest[number, pattern],
                "highest": self._highest[number, pattern],
            }
        )
        segment, joined = job.segment_of("given")
        joins = f"""
            {joined}
            left join geofair_items as items on items.item_id = cast(given.item_id as {job.ids.item})
            inner join {{cells}} as prices
                on prices.profile_id = coalesce(items.profile_id, 0) and prices.segment = {segment}
        """
        return joins, job.to_spark(cells)

    def _read(self) -> Any:
        """Return the candidates that some price between the bounds could bring into a list."""
        joins, cells = self._joins()
        pricing = {
            "joins": joins,
            "columns": {"cell": "cell", "weight": self._job.weight},
            "least_price": "lowest",
            "most_price": "highest",
        }
        steps = template_steps("prefilter_steps", self._spec, "{candidates}", pricing)
        pool = self._job.select("select * from geofair_shortlist", steps, cells=cells)
        return pool.drop("cutoff", "plain_cutoff", "at_least", "at_most")

    def _amounts(self, lists: Any, rank: str) -> np.ndarray:
        """Return the slots and exposure of these lists, as measures x segments x patterns."""
        counts = collect(lists.groupBy("cell", rank).sum("weight")).sort("cell", rank)
        cell, ranks, slots = (column.to_numpy() for column in counts)
        weights = self._sample.pool.weights
        exposure = slots * weights[ranks - 1] / weights[0]
        cells = self._segments * self._members.patterns
        by_cell = np.array([np.bincount(cell, slots, cells), np.bincount(cell, exposure, cells)])
        return by_cell.reshape(2, self._segments, -1)

    def _tally(self, lists: Any, rank: str) -> Tally:
        by_pattern = self._amounts(lists, rank)
        by_group = [[self._members.by_group(segment) for segment in measure] for measure in by_pattern]
        return Tally(np.array(by_group), by_pattern.sum(axis=2))
