"""Set a stored run before the re-ranker, and turn its columns back into lists."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.rerank.lists import Rails, pick
from geofair_db.rerank.policy import Policy
from geofair_db.rerank.stage import Stage
from geofair_db.store import audit, candidates, memory, policies, runs
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.store import Store
from geofair_db.text import quoted

# Below this many candidates DuckDB's cache stays small by itself.
LARGE_RUN = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that `rerank` and `frontier` share. None asks for the default."""

    scheme: str | None = None
    basis: str | None = None
    k: int | None = None
    passes: str | None = None
    tolerance: float | None = None
    per_segment: bool | None = None
    protect_top: int | None = None
    max_changes: int | None = None
    order: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick the request out of a verb's arguments, with NumPy's numbers as plain ones."""
        given = {field.name: arguments.get(field.name) for field in fields(cls)}
        return cls(**{name: v.item() if isinstance(v, np.generic) else v for name, v in given.items()})


@dataclass(frozen=True, kw_only=True)
class Repair:
    """A run that is ready to be re-ranked."""

    parent: runs.Run
    stage: Stage
    scheme: str
    basis: str
    coproductions: str
    labels_id: str
    scored_by: str
    ranked_by: str

    def lists(self, columns: np.ndarray) -> pl.DataFrame:
        """Return the lists that these columns of the pool stand for, in the columns of geofair_top."""
        users, places = np.nonzero(pick(self.stage.pool.score, columns) > -np.inf)
        return self._rows(users, columns[users, places]).with_columns(
            user_no=users.astype(np.int32), rank=(places + 1).astype(np.int32)
        )

    def plain_lists(self) -> pl.DataFrame:
        """Return the lists before any repair."""
        return self.lists(self.stage.plain_lists)

    def displaced(self, columns: np.ndarray) -> pl.DataFrame:
        """Return the items of the plain lists that these columns leave out."""
        k = columns.shape[1]
        left_out = np.ones((len(columns), k + 1), dtype=bool)
        np.put_along_axis(left_out, np.minimum(columns, k), False, axis=1)
        return self._rows(*np.nonzero(left_out[:, :k]))

    def _rows(self, users: np.ndarray, columns: np.ndarray) -> pl.DataFrame:
        pool = self.stage.pool
        rows = pool.rows(users, columns).rename({"rank": "parent_rank"})
        if self.scored_by == "score":
            rows = rows.with_columns(model_score=pool.score[users, columns])
        return rows.with_columns(user_id=pool.source.user_ids.gather(users))


@contextmanager
def prepared(store: Store, run: str, request: Request, *, allow_unlabelled: bool) -> Iterator[Repair]:
    """Check the request, and yield the run with its first candidates read. Use it inside a verb."""
    parent = runs.find(store, run)
    rails, scored_by = _rails(request, parent), _scored_by(request, parent)
    scheme, basis = _scheme_and_basis(store, request)
    per_segment = bool(request.per_segment)
    audit.check_request(store, scheme, basis, per_segment=per_segment)
    users = candidates.read_users(store, parent, per_segment=per_segment)
    segments = users["segment"].unique().sort().to_list() if per_segment else [None]
    groups, coproductions, labels_id = policies.read_groups(store, scheme)
    if per_segment:
        labels_id = store.value(
            f"select labels_id from {store.ns}.geofair_label_ids where scheme = ? and per_segment", [scheme]
        )
    members, pattern_of = policies.read_members(store, scheme, groups)
    low, high = policies.read_ranges(store, scheme, basis, segments, groups)
    if np.isnan(low).all():
        raise InputError(f"Basis {quoted(basis)} gives no targets, since none of its {basis} has a label.")
    own = basis not in BUILT_IN_BASES
    policy = Policy(
        members,
        groups,
        segments,
        low,
        high,
        own,
        rails,
        request.passes != "visibility",
        request.tolerance or 0.0,
    )
    segment = (
        policies.numbered(users["segment"], segments) if per_segment else np.zeros(parent.users, np.int32)
    )
    by_score = parent.score_order == "rising" and scored_by == "score"
    with (
        memory.bounded(store) if parent.rows > LARGE_RUN else nullcontext(),
        candidates.ranked_rows(store, parent, by_score=by_score) as rows,
    ):
        source = candidates.StoredCandidates(
            store=store,
            run=parent,
            rows=rows,
            user_ids=users["user_id"],
            segment=segment,
            pattern_of_profile=pattern_of,
            by_rank=scored_by == "rank",
        )
        stage = Stage(source, policy)
        unknown_share = stage.plain[0][:, -1].sum() / stage.totals[0].sum()
        audit.check_labelled(store, parent, scheme, unknown_share, allow_unlabelled=allow_unlabelled)
        yield Repair(
            parent=parent,
            stage=stage,
            scheme=scheme,
            basis=basis,
            coproductions=coproductions,
            labels_id=labels_id,
            scored_by=scored_by,
            ranked_by="score" if by_score else parent.ranked_by,
        )


def _rails(request: Request, parent: runs.Run) -> Rails:
    k = parent.k if request.k is None else request.k
    runs.check_k(k)
    if request.passes not in (None, "visibility", "both"):
        raise InputError(f"--passes is visibility or both, not {quoted(request.passes)}.")
    tolerance = 0 if request.tolerance is None else request.tolerance
    if not isinstance(tolerance, int | float) or not 0 <= tolerance <= 1:
        raise InputError(f"--tolerance is a share from 0 to 1, such as 0.01, not {tolerance!r}.")
    for option, value in (("--protect-top", request.protect_top), ("--max-changes", request.max_changes)):
        if value is not None and (not isinstance(value, int) or value < 0):
            raise InputError(f"{option} is a whole number from 0, not {quoted(value)}.")
    return Rails(k, min(request.protect_top or 0, k), request.max_changes)


def _scored_by(request: Request, parent: runs.Run) -> str:
    if request.order not in (None, "rank", "score"):
        raise InputError(f"--order is rank or score, not {quoted(request.order)}.")
    if parent.score_order == "flat":
        return "rank"
    if parent.score_order == "rising" and request.order is None:
        if parent.kind == "reranked":
            raise InputError(
                f"Run {quoted(parent.run)} is itself re-ranked, and has only k items a user. "
                "Re-rank its parent, or pass --order rank to reorder these lists."
            )
        raise InputError(
            f"In run {quoted(parent.run)} scores rise with rank, so the two disagree on what is best. Pass "
            "--order rank to keep the ranks and ignore the scores, or --order score if higher is better."
        )
    return request.order or "score"


def _scheme_and_basis(store: Store, request: Request) -> tuple[str, str]:
    own = {} if request.basis in BUILT_IN_BASES else audit.own_bases(store)
    if request.basis is None and own:
        names = ", ".join(map(quoted, dict.fromkeys([*BUILT_IN_BASES, *(basis for _, basis in own)])))
        raise InputError(
            f"This file holds targets of your own, so say which to meet: pass --basis with one of {names}."
        )
    return request.scheme or audit.scheme_for(store, request.basis), request.basis or "items"
