"""Set runs beside a base, metric by metric, with paired tests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import cutoff, ndcg
from geofair_db.metrics.compare_rows import COLUMNS, Metric, Notes
from geofair_db.metrics.cutoff import Cutoff
from geofair_db.policies import audit, reranks
from geofair_db.policies.policy import Policy, named
from geofair_db.report.compare_tables import to_text
from geofair_db.rows import Rows
from geofair_db.store import split, weights
from geofair_db.store.runs import Run, check_k, find
from geofair_db.store.store import Store
from geofair_db.text import quoted


def compare(
    store: Store,
    base: str,
    runs: str | Sequence[str],
    *more: str,
    k: int | Iterable[int] | None = None,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool | None = None,
    allow_unlabelled: bool = False,
) -> pl.DataFrame:
    """Compare runs with a base on accuracy, disparity and variety, with paired tests.

    Returns one row per run, metric and k. `change` is against the base. A metric that each user has gets a
    95% interval and a two-sided p-value from Student's paired test, and `p_holm` corrects that for the number
    of runs. `note` says why a figure is missing, or how to read it. The gaps go by the policy of the first
    re-ranked run unless another is named, and k is the smallest that the runs have.
    """
    names = list(dict.fromkeys([base, *([runs] if isinstance(runs, str) else runs), *more]))
    if len(names) < 2:
        raise InputError(f"Name at least one other run to compare with {quoted(base)}.")
    ks = [] if k is None else list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    ks = [each.item() if isinstance(each, np.generic) else each for each in ks]
    for each in ks:
        check_k(each)
    with store.reading():
        chosen = [find(store, name) for name in names]
        policy = _policy(store, chosen, {"scheme": scheme, "basis": basis, "per_segment": per_segment})
        cuts = [
            Cutoff(store, chosen, each, policy) for each in sorted(set(ks or [min(run.k for run in chosen)]))
        ]
        withheld = cutoff.withheld(store, chosen) if ndcg.has_test_ratings(store) else None
        rows = [
            row
            for cut in cuts
            for metric in _metrics(cut, policy, withheld, allow_unlabelled)
            for row in metric.rows(chosen, cut.k)
        ]
    return Rows.of(pl.DataFrame(sorted(rows, key=lambda row: names.index(row["run"])), COLUMNS), to_text)


def _policy(store: Store, runs: Sequence[Run], asked: Mapping[str, Any]) -> Policy | None:
    """Return the one policy by which all runs are judged. A file without labels has none."""
    if not any(asked.values()) and not store.rows(f"from {store.ns}.geofair_groups limit 1"):
        return None
    policy = reranks.policy_for(store, next((run for run in runs if run.kind == "reranked"), runs[0]), asked)
    audit.check_policy(store, policy)
    for run in runs if policy.per_segment else ():
        weights.check_segments(store, run)
    return policy


def _metrics(
    cut: Cutoff, policy: Policy | None, withheld: Notes | None, allow_unlabelled: bool
) -> Iterator[Metric]:
    """Yield the metrics for which the file has the test ratings, labels and training ratings."""
    if withheld is not None:
        yield from Metric.each(cut.read("geofair_user_accuracy"), withheld={**cut.withheld(), **withheld})
    outdated = split.outdated(cut.store)
    old = {run.run_id: split.OUTDATED for run in cut.runs if run.run in outdated}
    losses = cut.read("geofair_baseline_loss").sort("run", "user_id")
    shared, base = dict(losses["run"].value_counts().rows()), cut.runs[0]
    others = {
        run.run_id: "its users are not the base's"
        for run in cut.runs[1:]
        if not shared.get(run.run_id) == run.users == base.users
    }
    if policy:
        yield from _gaps(cut, policy, old if policy.basis == "ratings" else {}, others, allow_unlabelled)
    yield from _score_losses(cut, losses, others)
    if (use := cut.read("catalogue_use"))["coverage"].count():
        yield from Metric.each(use, remarks=others)
    if (popularity := cut.read("user_popularity")).height:
        yield from Metric.each(popularity, withheld=old)
        if policy:
            yield from Metric.each(cut.calibration(policy), withheld=old, note=named(policy.schemes))


def _gaps(cut: Cutoff, policy: Policy, old: Notes, others: Notes, allow_unlabelled: bool) -> Iterator[Metric]:
    """Each run has the gaps that `measure` gives it, so those under other weights have no change."""
    gaps, base, traffic = cut.gaps(policy), cut.runs[0], cut.traffic()
    by_id = {run.run_id: run for run in cut.runs}
    for run_id, scheme, share in gaps.select("run", "scheme", "unknown_share").rows():
        audit.check_labelled(cut.store, by_id[run_id], scheme, share, allow_unlabelled=allow_unlabelled)
    largest = gaps.group_by("run", maintain_order=True).agg(pl.max("visibility_gap", "exposure_gap"))
    note = f"{named(policy.schemes)}, basis {quoted(policy.basis)}{', per segment' * policy.per_segment}"
    unlike = {
        run.run_id: "its traffic is not the base's"
        for run in cut.runs
        if traffic.get(run.run_id) != traffic.get(base.run_id)
    }
    yield Metric("visibility_gap", largest, old, unlike, others, note)
    unlike = unlike | {
        run.run_id: "its rank weights are not the base's"
        for run in cut.runs
        if cut.weights[run.run_id] != cut.weights[base.run_id]
    }
    yield Metric("exposure_gap", largest, old, unlike, others, note)


def _score_losses(cut: Cutoff, losses: pl.DataFrame, others: Notes) -> Iterator[Metric]:
    """A loss over only the items that the base holds would leave out the dearest ones."""
    base, loss = cut.runs[0], pl.col("score_loss")
    unheld = dict.fromkeys(
        losses.filter(loss.is_null())["run"].unique(),
        "the base has no score for some of its items, or lists of another length",
    )
    note = {"flat": "in ln(rank)", "rising": "the base's scores rise with rank"}.get(base.score_order, "")
    # The loss of a run is a sum. Scaled so, it is the mean that the test is about.
    scaled = losses.select("run", "user_id", loss * pl.len().over("run"))
    yield Metric("score_loss", scaled, unheld, remarks=others, note=note, is_change=True)
    relative = losses.select(
        "run", "user_id", plain=pl.col("plain_score").mean().over("run").abs(), loss=loss
    )
    relative = relative.filter(pl.col("plain") > 0).with_columns(
        relative_score_loss=pl.col("loss") / pl.col("plain")
    )
    yield Metric("relative_score_loss", relative, unheld, remarks=others, note=note, is_change=True)
