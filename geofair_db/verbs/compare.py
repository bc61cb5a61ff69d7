"""Set runs beside a base, metric by metric, with paired tests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.compare_rows import COLUMNS, Metric, Notes, Row
from geofair_db.metrics.compared_runs import ComparedRuns, withheld_at_own_k
from geofair_db.metrics.segment_accuracy import rows_by_segment
from geofair_db.policies import audit, reranks
from geofair_db.policies.policy import Policy, named
from geofair_db.report.compare_tables import to_text
from geofair_db.result_frame import ResultFrame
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
    """Compare runs with a base run on accuracy, disparity and variety.

    Returns one row per run, metric and k. `change` is against the base. A metric that each user has gets a
    95% interval and a two-sided p-value from Student's paired test, and `p_holm` corrects that for the number
    of runs. `note` says why a figure is missing, or how to read it. The gaps go by the policy of the first
    re-ranked run unless another is named, and k is the smallest that the runs have. With `per_segment`, there
    is a column `segment`, and each segment has rows for `segment_ndcg` and the other metrics of accuracy.
    """
    others = [runs] if isinstance(runs, str) else list(runs)
    names = list(dict.fromkeys([base, *others, *more]))
    if len(names) < 2:
        raise InputError(f"Name at least one other run to compare with {quoted(base)}.")
    cutoffs = _cutoffs(k)
    with store.reading():
        chosen = [find(store, name) for name in names]
        policy = _policy(store, chosen, {"scheme": scheme, "basis": basis, "per_segment": per_segment})
        schemes = policy.schemes if policy else ()
        cutoffs = cutoffs or [min(run.k for run in chosen)]
        at_each_k = [ComparedRuns(store, chosen, cutoff, schemes) for cutoff in cutoffs]
        withheld = withheld_at_own_k(store, chosen) if ndcg.has_test_ratings(store) else None
        rows: list[Row] = []
        for compared in at_each_k:
            accuracy = _accuracy(compared, withheld)
            for metric in (*accuracy, *_other_metrics(compared, policy, allow_unlabelled)):
                rows += metric.rows(chosen, compared.k)
            if per_segment:
                rows += rows_by_segment(compared, accuracy)
    rows.sort(key=lambda row: names.index(row["run"]))
    columns = pl.Schema({**COLUMNS, "segment": pl.String()}) if per_segment else COLUMNS
    return ResultFrame.of(pl.DataFrame(rows, columns), to_text)


def _cutoffs(k: int | Iterable[int] | None) -> list[int]:
    """Return the distinct values of k in order, as Python's own integers."""
    if k is None:
        return []
    given: Iterable[Any] = k if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    cutoffs = [each.item() if isinstance(each, np.generic) else each for each in given]
    for cutoff in cutoffs:
        check_k(cutoff)
    return sorted(set(cutoffs))


def _policy(store: Store, runs: Sequence[Run], asked: Mapping[str, Any]) -> Policy | None:
    """Return the one policy by which all runs are judged. A file without labels has none."""
    if not any(asked.values()) and not store.rows(f"from {store.ns}.geofair_groups limit 1"):
        return None
    first_reranked = next((run for run in runs if run.kind == "reranked"), runs[0])
    policy = reranks.policy_for(store, first_reranked, asked)
    audit.check_policy(store, policy)
    if policy.per_segment:
        for run in runs:
            weights.check_segments(store, run)
    return policy


def _accuracy(compared: ComparedRuns, withheld: Notes | None) -> list[Metric]:
    """Return the metrics of accuracy. `withheld` is None without test ratings, or else has reasons by run."""
    if withheld is None:
        return []
    return Metric.each(
        compared.views.user_accuracy(), withheld={**compared.withheld_past_own_k(), **withheld}
    )


def _other_metrics(compared: ComparedRuns, policy: Policy | None, allow_unlabelled: bool) -> Iterator[Metric]:
    """Yield the other metrics, as far as the file has the labels and training ratings for them."""
    views = compared.views
    outdated_names = split.outdated(compared.store)
    outdated = {run.run_id: split.OUTDATED for run in compared.runs if run.run in outdated_names}
    losses = views.baseline_loss().sort("run", "user_id")
    other_users = _with_other_users(compared, losses)
    if policy:
        without_targets = outdated if policy.basis == "ratings" else {}
        yield from _gaps(compared, policy, without_targets, other_users, allow_unlabelled)
    yield from _new_items(losses, other_users)
    yield from _score_losses(compared.runs, losses, other_users)

    catalogue_use = views.public("catalogue_use")
    if catalogue_use["coverage"].count():
        yield from Metric.each(catalogue_use, remarks=other_users)

    popularity = views.public("user_popularity")
    if popularity.height:
        yield from Metric.each(popularity, withheld=outdated)
        if policy:
            yield from Metric.each(compared.calibration(), withheld=outdated, note=named(policy.schemes))


def _with_other_users(compared: ComparedRuns, losses: pl.DataFrame) -> Notes:
    """Return a note for each run whose users differ from the base's. `losses` has those in common."""
    in_common = dict(losses["run"].value_counts().rows())
    return {
        run.run_id: "its users are not the base's"
        for run in compared.runs[1:]
        if not in_common.get(run.run_id) == run.users == compared.base.users
    }


def _gaps(
    compared: ComparedRuns, policy: Policy, withheld: Notes, remarks: Notes, allow_unlabelled: bool
) -> Iterator[Metric]:
    """Yield the largest gaps. Each run keeps its own weights, so one with other weights has no change."""
    gaps = compared.views.largest_gaps(basis=policy.basis, per_segment=policy.per_segment)
    by_id = {run.run_id: run for run in compared.runs}
    for run_id, scheme, share in gaps.select("run", "scheme", "unknown_share").rows():
        audit.check_labelled(compared.store, by_id[run_id], scheme, share, allow_unlabelled=allow_unlabelled)
    largest = gaps.group_by("run", maintain_order=True).agg(pl.max("visibility_gap", "exposure_gap"))
    note = f"{named(policy.schemes)}, basis {quoted(policy.basis)}"
    if policy.per_segment:
        note += ", per segment"
    other_traffic = dict.fromkeys(compared.with_other_traffic(), "its traffic is not the base's")
    other_ranks = dict.fromkeys(compared.with_other_rank_weights(), "its rank weights are not the base's")
    yield Metric("visibility_gap", largest, withheld, other_traffic, remarks, note)
    yield Metric("exposure_gap", largest, withheld, other_traffic | other_ranks, remarks, note)


def _new_items(losses: pl.DataFrame, remarks: Notes) -> Iterator[Metric]:
    """Yield how many of a list's items are not in the base's, and their median rank among its candidates."""
    yield Metric("new_items", losses, remarks=remarks, is_change=True)

    old_ranks = pl.col("old_ranks")
    has_unranked = pl.col("new_items") > old_ranks.list.len().fill_null(0)
    withheld = dict.fromkeys(
        losses.filter(has_unranked)["run"].unique(), "the base has no rank for some of its items"
    )
    with_new_items = losses.select("run", old_ranks).drop_nulls().explode("old_ranks", empty_as_null=False)
    medians = with_new_items.group_by("run").agg(median_old_rank=old_ranks.median()).sort("run")
    without_any = set(losses["run"].unique()) - set(medians["run"])
    withheld = dict.fromkeys(without_any, "it has no new item") | withheld
    yield Metric("median_old_rank", medians, withheld, remarks=remarks, is_described=True)


def _score_losses(runs: Sequence[Run], losses: pl.DataFrame, remarks: Notes) -> Iterator[Metric]:
    """Yield the loss in the scores of the first run, as a sum and as a share of those scores."""
    base = runs[0]
    loss = pl.col("score_loss")
    # A loss over only the items that the base has scored would leave out the dearest ones.
    withheld = dict.fromkeys(
        losses.filter(loss.is_null())["run"].unique(),
        "the base has no score for some of its items, or lists of another length",
    )
    note = {"flat": "in ln(rank)", "rising": "the base's scores rise with rank"}.get(base.score_order, "")
    has_negative_scores = (losses["lowest_plain_score"] < 0).any()
    units = note or ("summed over users, in units of the base's scores" if has_negative_scores else "")

    # A run's loss is a sum, and the test is about a mean. Times the number of users, the two are equal.
    scaled = losses.select("run", "user_id", loss * pl.len().over("run"))
    yield Metric("score_loss", scaled, withheld, remarks=remarks, note=units, is_change=True)

    if has_negative_scores:
        cause = "has no scores" if base.score_order == "flat" else "has negative scores"
        withheld = dict.fromkeys((run.run_id for run in runs), f"the base {cause}, so a share means nothing")
    mean_score = pl.col("plain_score").mean().over("run").abs()
    relative = losses.filter(mean_score > 0).select("run", "user_id", relative_score_loss=loss / mean_score)
    yield Metric("relative_score_loss", relative, withheld, remarks=remarks, note=note, is_change=True)
