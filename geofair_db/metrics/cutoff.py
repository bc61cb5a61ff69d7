"""Read the views' metrics for some runs, as if each had been stored with the same k."""

from collections.abc import Sequence

import polars as pl

from geofair_db import rank_weights
from geofair_db.errors import InputError
from geofair_db.metrics.views import rebuilt
from geofair_db.policies import policy_options
from geofair_db.policies.policy import Policy
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


class Cutoff:
    """The top k of these runs, of which the first is the base. In its frames, `run` is the run's id."""

    def __init__(self, store: Store, runs: Sequence[Run], k: int, policy: Policy | None) -> None:
        for run in runs:
            _check_depth(store, run, k)
        self.store, self.runs, self.k = store, runs, k
        ns, base = store.ns, runs[0].run_id
        lists = f"select * from {ns}.geofair_top where {_among(runs)} and rank <= {k}"
        if deeper := [run for run in runs if run.k < k]:
            lists += f"""
                union all by name
                select * from (from {ns}.geofair_deep where {_among(deeper)} and rank <= {k})
                inner join (select run_id, user_no, user_id from {ns}.geofair_top where rank = 1)
                    using (run_id, user_no)
            """
        self.weights = {run.run_id: rank_weights.weights(run.rank_weights, k).tolist() for run in runs}
        weights = ", ".join(f"({run_id}, '{by_rank}'::double[])" for run_id, by_rank in self.weights.items())
        self._steps = {
            "top_k": f"select run_id as run, * from ({lists})",
            "geofair_runs": f"select * replace ({k} as k) from ({_numbered(store, runs)})",
            "geofair_periods": "select run, 'run' as granularity, date '0001-01-01' as day, null as surface "
            "from geofair_runs",
            "geofair_counts": "select *, 'run' as granularity, date '0001-01-01' as day, null as surface, "
            "0 as clicks from geofair_list_counts",
            "geofair_run_weights": f"select run_id, unnest(range(1, {k + 1})) as rank, "
            f"unnest(by_rank) as weight from (values {weights}) as given (run_id, by_rank)",
            "geofair_baselines": f"""
                select run, {base} as base, coalesce(parent_run_id = {base}, false) as is_child
                from geofair_runs left join geofair_reranks using (run_id) where run <> {base}
            """,
        }
        if policy:
            for table in ("geofair_profiles", "geofair_groups"):
                self._steps[table] = (
                    f"select * from {ns}.{table} where {policy_options.among(policy.schemes)}"
                )

    def read(self, view: str, columns: str = "*", rest: str = "") -> pl.DataFrame:
        """Return a view's rows for these lists."""
        return self.store.frame(f"select {columns} from {rebuilt(self.store, view, self._steps)} {rest}")

    def gaps(self, policy: Policy) -> pl.DataFrame:
        """Return each run's largest gaps in each of the policy's schemes, and its share without a label."""
        # As rows, since a frame would have the view planned twice.
        rows = self.store.rows(
            f"""
            select
                run, scheme, max(abs(disparate_visibility)), max(abs(disparate_exposure)), max(unknown_share)
            from {rebuilt(self.store, "geofair_gaps", self._steps)}
            where pooled = {not policy.per_segment} and basis = {literal(policy.basis)}
            group by all order by all
            """
        )
        figures = dict.fromkeys(("visibility_gap", "exposure_gap", "unknown_share"), pl.Float64)
        return pl.DataFrame(rows, {"run": pl.Int32, "scheme": pl.String, **figures}, orient="row")

    def calibration(self, policy: Policy) -> pl.DataFrame:
        """Return each user's distance from their history, averaged over the policy's schemes."""
        rows = self.read("user_calibration")
        if len(policy.schemes) > 1:
            return rows.group_by("run", "user_id").agg(pl.mean("calibration"))
        return rows.drop("scheme")

    def withheld(self) -> dict[int, str]:
        """Return the reason for each run that cannot be scored down to a rank past its own k."""
        if not (deeper := [run.run_id for run in self.runs if run.k < self.k]):
            return {}
        where = f"where withheld is not null and run in {deeper}"
        return dict(self.read("geofair_scorable", "run, withheld", where).rows())

    def traffic(self) -> dict[int, int]:
        """Return a fingerprint of the users' weights, for each run that has any."""
        return dict(
            self.store.rows(
                f"select run_id, sum(hash(user_id, weight::float)) from {self.store.ns}.geofair_traffic "
                f"where {_among(self.runs)} group by run_id"
            )
        )


def withheld(store: Store, runs: Sequence[Run]) -> dict[int, str]:
    """Return the reason for each of these runs that cannot be scored at its own k."""
    steps = {
        "geofair_runs": _numbered(store, runs),
        "geofair_top": f"select * from {store.ns}.geofair_top where {_among(runs)}",
    }
    rows = store.rows(f"select run, withheld from {rebuilt(store, 'geofair_scorable', steps)}")
    return {run: reason for run, reason in rows if reason}


def _numbered(store: Store, runs: Sequence[Run]) -> str:
    """Return these rows of geofair_runs with ids for names, since numbers join and group faster."""
    return f"select * replace (run_id as run) from {store.ns}.geofair_runs where {_among(runs)}"


def _check_depth(store: Store, run: Run, k: int) -> None:
    """Lists that all end above k were cut off, and would be scored as if the model had nothing more."""
    if k <= run.k:
        return
    # Past its depth, a model of ours keeps only each country's best.
    held = store.value(
        f"""
        select least(coalesce(max(rank), {run.k}), (
            select (options ->> 'depth')::bigint from {store.ns}.geofair_runs
            where run_id = {run.run_id} and kind = 'recommended'
        ))
        from {store.ns}.geofair_deep where run_id = {run.run_id} and rank <= {k}
        """
    )
    if held < k:
        raise InputError(
            f"Run {quoted(run.run)} holds only {counted(held, 'rank')}, and cannot be compared at {k:,}. "
            f"Pass --k {held}, or make it again with longer lists."
        )


def _among(runs: Sequence[Run]) -> str:
    return f"run_id in ({', '.join(str(run.run_id) for run in runs)})"
