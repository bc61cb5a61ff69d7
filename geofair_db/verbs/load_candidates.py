"""Load each user's candidates as a run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Unpack, get_args

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading import (
    Column,
    ReadOptions,
    Role,
    Source,
    Table,
    item_role,
    layouts,
    open_source,
    user_role,
)
from geofair_db.reading.grouping import Blocks, by_user, by_value
from geofair_db.reading.loading import loading
from geofair_db.reading.ranking import Order, Ranker
from geofair_db.reading.spool import Spool
from geofair_db.store import lists, matching, memory, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class LoadedRun:
    """One run as it was stored. `short_lists` counts the users with fewer than k candidates."""

    run: str
    k: int
    rows: int
    users: int
    items: int
    short_lists: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        sizes = (
            f"{counted(self.rows, 'candidate')}, {counted(self.users, 'user')}, {counted(self.items, 'item')}"
        )
        lines = [f"Loaded run {quoted(self.run)}: {sizes}, k = {self.k}."]
        if self.short_lists:
            lines.append(f"Fewer than {counted(self.k, 'candidate')}: {counted(self.short_lists, 'user')}.")
        return "\n  ".join([*lines, *self.notes])


@dataclass(frozen=True)
class LoadedCandidates:
    """What was read, and the runs that it became."""

    read: str
    runs: tuple[LoadedRun, ...]

    def __str__(self) -> str:
        return "\n".join([self.read, *map(str, self.runs)])


def load_candidates(
    store: Store,
    source: Source | None = None,
    *,
    run: str | None = None,
    k: int = 10,
    user: Column | None = None,
    item: Column | None = None,
    score: Column | None = None,
    rank: Column | None = None,
    algorithm: Column | None = None,
    one_run: bool = False,
    order: Order | None = None,
    allow_seen: bool = False,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedCandidates:
    """Load each user's candidates as a run.

    Lists follow the source's ranks, renumbered from 1, or else its scores, highest first, with ties by item
    id. A source with a column of algorithms becomes a run for each, named `run_algorithm`, or by the
    algorithm alone when `run` is not given.
    """
    runs.check_k(k)
    if order not in (None, *get_args(Order)):
        raise InputError(f"--order is rank, score or rows, not {quoted(order)}.")
    roles = [
        user_role(user),
        item_role(item),
        Role(
            "score",
            layouts.SCORE_NAMES,
            score,
            "number",
            order == "score",
            fallback=layouts.SCORE_FALLBACKS,
            preferred=layouts.SCORE_IN_EXPORT,
        ),
    ]
    if order in (None, "rank"):
        roles.append(
            Role("rank", layouts.RANK_NAMES, rank, "number", bool(order), fallback=layouts.RANK_FALLBACKS)
        )
    if not one_run:
        names, others = layouts.ALGORITHM_NAMES, layouts.ALGORITHM_FALLBACKS
        roles.append(Role("algorithm", names, algorithm, required=False, fallback=others))
    with (
        loading(store, source) as readable,
        memory.bounded(store),
        open_source(store, readable, roles, layout=layouts.candidates_layout, **reading) as table,
        _shares(table, run) as shares,
    ):
        order = order or _natural_order(table)
        options = {"source": table.label, "columns": table.headers, "order": order}
        for name in shares:
            runs.check_free(store, name, replace=replace)
        loaded = []
        for name, blocks in shares.items():
            run_id, ranker = runs.claim(store, name, replace=replace), Ranker(name, order, k)
            lists.append_all(store, run_id, k, ranker.ranked(by_user(blocks, table.spool.folder)))
            runs.register(store, _as_run(run_id, ranker, allow_seen), options)
            match = matching.check_run(store, run_id, allow_mismatch=allow_mismatch)
            sizes = (ranker.rows, ranker.users, match.items, ranker.short_lists)
            loaded.append(LoadedRun(name, k, *sizes, match.notes))
        return LoadedCandidates(str(table), tuple(loaded))


def _natural_order(table: Table) -> Order:
    if "rank" not in table and "score" not in table:
        raise InputError(
            f"Found neither ranks nor scores in {quoted(table.label)}. Name their column with --rank or "
            "--score, or pass --order rows if each user's rows come best first. Nothing was written."
        )
    return "rank" if "rank" in table else "score"


@contextmanager
def _shares(table: Table, run: str | None) -> Iterator[dict[str, Blocks]]:
    """Yield the rows of each run, by its name."""
    algorithms: set[str] = set()
    for block in table.blocks() if "algorithm" in table else ():
        algorithms.update(block["algorithm"].unique())
        if len(algorithms) > limits.MAX_RUNS_PER_LOAD:
            raise InputError(
                f"Column {quoted(table.headers['algorithm'])} names more than {limits.MAX_RUNS_PER_LOAD} "
                "algorithms, the limit for one load. Pass --one-run if it does not tell runs apart."
            )
    if run is None and not algorithms:
        raise InputError("Name the run with --run. Nothing was written.")
    if len(algorithms) < 2:
        yield {algorithms.pop() if run is None else run: table.blocks}
        return
    with closing(Spool(table.spool.folder)) as spool:
        prefix = "" if run is None else f"{run}_"
        yield {prefix + name: blocks for name, blocks in by_value(table, "algorithm", spool).items()}


def _as_run(run_id: int, ranker: Ranker, allow_seen: bool) -> runs.Run:
    return runs.Run(
        run_id=run_id,
        run=ranker.run,
        k=ranker.k,
        kind="loaded",
        users=ranker.users,
        rows=ranker.rows,
        ranked_by="score" if ranker.order == "score" else "input",
        score_order=ranker.score_order,
        allow_seen=allow_seen,
    )
