"""Keep in Spark the candidates that prices near a trial's could choose, and count the lists of each trial."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geofair_db.engines.correcting import Counts, Trial
from geofair_db.engines.narrowing import narrow_steps
from geofair_db.engines.pricing import tie_term
from geofair_db.engines.rule import Rule, numbered
from geofair_db.engines.sorting import checked_lists, sort_steps
from geofair_db.engines.spark_tables import SPARK, Job, collect
from geofair_db.rerank import ties
from geofair_db.rerank.stage import Stage
from geofair_db.store import policies


class SparkPool:
    """`lists` is the cached frame of the last trial. They equal the lists that all candidates would give."""

    def __init__(self, job: Job, stage: Stage, rule: Rule, scheme: str, users: int) -> None:
        self.lists: Any = None
        self._job, self._stage, self._rule = job, stage, rule
        self._users = users
        self._members, self._segments = stage.policy.members, len(stage.policy.segments)
        self._pattern_of = policies.read_members(job.db, scheme, stage.policy.groups)[1]
        self._pool: Any = None
        # The pool serves all admit prices between these, by cell. The highest has the tie term in it.
        self._lowest, self._highest = (
            np.full((self._segments, self._members.patterns), end) for end in (np.inf, -np.inf)
        )

    def plain(self, trial: Trial) -> Counts:
        """Count the plain lists, with a pool that will serve this trial too."""
        self._cover(trial)
        return self._counts(self._pool.where(f"plain_rank <= {self._rule.rails.k}"), "plain_rank")

    def count(self, trial: Trial) -> Counts:
        """Make the lists of a trial, and count them."""
        self._cover(trial)
        members, rule = self._members, self._rule
        prices = pl.DataFrame(
            {
                "admit_price": self._by_cell(trial.admit),
                "position_price": self._by_cell(trial.position),
                "tie_width": np.repeat(trial.tie_width, members.patterns),
                "tie_key": np.tile(
                    ties.pattern_keys(members, ties.group_keys(self._stage.policy.groups)), self._segments
                ),
            }
        ).with_columns(cell=pl.int_range(pl.len(), dtype=pl.Int32))
        worth = f"base + {tie_term('tie_width', 'tie_key')}" if rule.widest_tie else "base"
        steps = sort_steps(rule, SPARK, ranked=True)
        steps["geofair_offers"] = (
            f"select *, {worth} as worth from {{pool}} inner join {{prices}} using (cell)"
        )
        score = "score" if rule.reads_scores else f"cast(null as {SPARK.double})"
        last = checked_lists(rule, SPARK, f", {score} as model_score, cell")
        self._drop("lists")
        self.lists = self._job.select(
            last, steps, pool=self._pool, prices=self._job.to_spark(prices)
        ).persist()
        return self._counts(self.lists, "rank")

    def release(self, *, keep_lists: bool) -> None:
        """Give the cache back."""
        if not keep_lists:
            self._drop("lists")
        self._drop("_pool")

    def _drop(self, name: str) -> None:
        if getattr(self, name) is not None:
            getattr(self, name).unpersist()
            setattr(self, name, None)

    def _by_cell(self, by_group: np.ndarray) -> np.ndarray:
        return self._members.prices(by_group, self._stage.market.price_step)

    def _cover(self, trial: Trial) -> None:
        """Read the candidates again if the trial could lift one that the pool lacks into a list."""
        prices, scale = self._by_cell(trial.admit).reshape(self._segments, -1), self._stage.scale[:, None]
        room = 0.05 * scale + 0.3 * np.abs(prices)
        # Keeping clear of the bounds by a little outweighs any rounding.
        covered = (self._lowest <= prices - room / 100) & (
            prices + trial.tie_width + room / 100 <= self._highest
        )
        if covered.all() and (self._rule.widest_tie or not trial.tie_width.any()):
            return
        self._lowest = np.minimum(self._lowest, prices - room)
        self._highest = np.maximum(self._highest, prices + trial.tie_width + room)
        self._rule = replace(
            self._rule,
            price_range=(float(self._lowest.min()), float(self._highest.max())),
            widest_tie=float(trial.tie_width.max()),
            scale=float(scale.min()),
        )
        self._drop("lists")
        self._drop("_pool")
        self._pool = self._read().persist()

    def _read(self) -> Any:
        job, rule, patterns = self._job, self._rule, self._members.patterns
        names = [name or "" for name in self._stage.policy.segments]
        number, profile = np.indices((self._segments, len(self._pattern_of))).reshape(2, -1)
        cells = pl.DataFrame(
            {
                "segment": pl.Series(names).gather(number),
                "profile_id": profile,
                "cell": (number * patterns + self._pattern_of[profile]).astype(np.int32),
                "lowest": self._lowest[number, self._pattern_of[profile]],
                "highest": self._highest[number, self._pattern_of[profile]],
            }
        )
        segment, joined = job.segment_of("contenders")
        joins = f"""
            {joined}
            left join geofair_items as items on items.item_id = {job.inputs.item("contenders.item_id")}
            inner join {{cells}} as prices
                on prices.profile_id = coalesce(items.profile_id, 0) and prices.segment = {segment}
        """
        steps = narrow_steps(rule, SPARK, "{candidates}", self._users, ("lowest", joins))
        steps["geofair_pool"] = f"""
            select contenders.*, cell from geofair_contenders as contenders {joins}
            where base + highest >= bar
        """
        last = (
            "select * from geofair_pool"
            if rule.by_rank
            else numbered("geofair_pool", rule.plain_order(SPARK), "plain_rank")
        )
        return job.select(last, steps, cells=job.to_spark(cells)).drop("bar")

    def _counts(self, lists: Any, rank: str) -> Counts:
        cell, place, slots = collect(lists.groupBy("cell", rank).count()).sort("cell", rank).to_numpy().T
        assert slots[place == 1].sum() == self._users, "a user was lost, or the frame changed meanwhile"
        by_cell = [
            np.bincount(cell, amounts, self._segments * self._members.patterns)
            for amounts in (slots, slots * self._stage.weights[place - 1])
        ]
        totals = np.array(by_cell).reshape(2, self._segments, -1).sum(axis=2)
        return Counts(np.array([self._members.by_group(amounts) for amounts in by_cell]), totals)
