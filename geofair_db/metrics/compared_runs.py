"""Read the metrics of some runs as if each had been stored with the same k."""

from collections.abc import Sequence

import polars as pl

from geofair_db import rank_weights
from geofair_db.errors import InputError
from geofair_db.metrics.selection import ComparedLists, Selection
from geofair_db.metrics.views import Views
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


class ComparedRuns:
    """The top k of these runs, of which the first is the base. In its frames, `run` is the run's id."""

    def __init__(self, store: Store, runs: Sequence[Run], k: int, schemes: Sequence[str]) -> None:
        for run in runs:
            _check_depth(store, run, k)
        self.store = store
        self.runs = runs
        self.base = runs[0]
        self.k = k
        self.views = Views(store, Selection(runs, schemes, lists=ComparedLists(k)))

    def calibration(self) -> pl.DataFrame:
        """Return each user's distance from their history, averaged over the schemes."""
        rows = self.views.public("user_calibration")
        if len(self.views.selection.schemes) > 1:
            return rows.group_by("run", "user_id").agg(pl.mean("calibration"))
        return rows.drop("scheme")

    def withheld_past_own_k(self) -> dict[int, str]:
        """Return the reason for each run that cannot be scored down to a rank past its own k."""
        shorter = [run.run_id for run in self.runs if run.k < self.k]
        if not shorter:
            return {}
        return {run_id: reason for run_id, reason in self.views.withheld().items() if run_id in shorter}

    def with_other_traffic(self) -> list[int]:
        """Return the ids of the runs whose users are not weighted as the base's are."""
        run_ids = [run.run_id for run in self.runs]
        fingerprints = dict(
            self.store.rows(
                f"select run_id, sum(hash(user_id, weight::float)) from {self.store.ns}.geofair_traffic "
                f"where run_id in {run_ids} group by run_id"
            )
        )
        of_base = fingerprints.get(self.base.run_id)
        return [run_id for run_id in run_ids if fingerprints.get(run_id) != of_base]

    def with_other_rank_weights(self) -> list[int]:
        """Return the ids of the runs whose first k ranks are not weighted as the base's are."""
        weights = {run.run_id: rank_weights.weights(run.rank_weights, self.k).tolist() for run in self.runs}
        return [run_id for run_id in weights if weights[run_id] != weights[self.base.run_id]]


def withheld_at_own_k(store: Store, runs: Sequence[Run]) -> dict[int, str]:
    """Return the reason for each of these runs that cannot be scored at its own k."""
    return Views(store, Selection(runs, lists=ComparedLists())).withheld()


def _check_depth(store: Store, run: Run, k: int) -> None:
    """Refuse lists that all end above k. They would be scored as if the model had nothing more."""
    if k <= run.k:
        return
    # Past its depth, a model of ours keeps only each country's best.
    depth = store.value(
        f"""
        select least(coalesce(max(rank), {run.k}), (
            select (options ->> 'depth')::bigint from {store.ns}.geofair_runs
            where run_id = {run.run_id} and kind = 'recommended'
        ))
        from {store.ns}.geofair_deep where run_id = {run.run_id} and rank <= {k}
        """
    )
    if depth < k:
        raise InputError(
            f"Run {quoted(run.run)} holds only {counted(depth, 'rank')}, and cannot be compared at {k:,}. "
            f"Pass --k {depth}, or make it again with longer lists."
        )
