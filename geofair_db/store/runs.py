"""Find, register and delete runs."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal

from geofair_db.errors import InputError
from geofair_db.limits import MAX_K
from geofair_db.store import history, names
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.version import VERSION

# A message about an unknown run names this many of the newest.
_MOST_NAMED = 10
RUN_TABLES = (
    "geofair_top",
    "geofair_deep",
    "geofair_displaced",
    "geofair_outcomes",
    "geofair_reranks",
    "geofair_run_weights",
    "geofair_traffic",
    "geofair_impressions",
    "geofair_batches",
    "geofair_time_steps",
    "geofair_logs",
    "geofair_outdated",
    "geofair_runs",
)


@dataclass(frozen=True, kw_only=True)
class Run:
    """A row of geofair_runs, whose file in sql/schema explains each field."""

    run_id: int
    run: str
    k: int
    kind: Literal["loaded", "recommended", "reranked", "served"]
    users: int
    rows: int
    ranked_by: Literal["input", "score"]
    score_order: Literal["falling", "rising", "flat"]
    split_id: str | None = None
    allow_seen: bool = False
    min_score: float | None = None
    rank_weights: str = "log"


def check_k(k: int) -> None:
    """Refuse a list length that is out of range."""
    if isinstance(k, bool) or not isinstance(k, int) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {quoted(k)}.")


def every(store: Store) -> list[Run]:
    """Return all runs, oldest first."""
    return _read(store, "true", [])


def find(store: Store, run: str, *, allow_log: bool = False) -> Run:
    """Return the run of this name, or say which runs there are. A log is refused without `allow_log`."""
    names.check(run, "run")
    found = _read(store, "run = ?", [run])
    if not found:
        known = [quoted(other.run) for other in reversed(every(store)[-_MOST_NAMED:])]
        others = f"Its runs include {', '.join(known)}." if known else "It has none."
        raise InputError(f"There is no run {quoted(run)} in this database. {others}")
    if found[0].kind == "served" and not allow_log:
        raise InputError(
            f"Run {quoted(run)} is a log of impressions, and this needs a run of lists. A log is read by "
            "measure, gate, report and rerank --make-up, and in SQL through the view served_impressions."
        )
    return found[0]


def _read(store: Store, where: str, parameters: list[str]) -> list[Run]:
    keys = [field.name for field in fields(Run)]
    columns = ", ".join(f'"{key}"' for key in keys)
    rows = store.rows(
        f"select {columns} from {store.ns}.geofair_runs where {where} order by run_id", parameters
    )
    return [Run(**dict(zip(keys, row, strict=True))) for row in rows]


def check_free(store: Store, run: str, *, replace: bool) -> tuple[int, datetime] | None:
    """Refuse a name that is empty, or taken without `replace`. Return the id and time of its run, if any."""
    names.check(run, "run")
    found = store.rows(f"select run_id, created_at from {store.ns}.geofair_runs where run = ?", [run])
    if found and not replace:
        raise InputError(f"Run {quoted(run)} exists. Pass --replace, or choose another name.")
    return found[0] if found else None


def claim(store: Store, run: str, *, replace: bool) -> int:
    """Free the name and return a new run id. Store the lists under it, then call `register`."""
    today = now().date()
    taken = check_free(store, run, replace=replace)
    if taken:
        old_run_id, created_at = taken
        if created_at.date() != today:
            history.record(store, run)
        delete(store, old_run_id)
    # The history has one entry per name and day, so a job that is run twice leaves one.
    store.execute(f"delete from {store.ns}.geofair_history where run = ? and created_at >= ?", [run, today])
    return store.value(
        f"update {store.ns}.geofair_settings set last_run_id = last_run_id + 1 returning last_run_id"
    )


def register(store: Store, run: Run, options: Mapping[str, Any]) -> None:
    """Record a run with its rank weights and the options that made it."""
    row = asdict(run) | {
        "created_at": now(),
        "version": VERSION,
        "options": json.dumps(options, default=str),
    }
    store.insert_row("geofair_runs", row)
    save_rank_weights(store, run)


def save_rank_weights(store: Store, run: Run) -> None:
    """Store the exposure of each rank of a run, up to its k."""
    from geofair_db.rank_weights import weights  # It needs NumPy, which `export` and `drop` do not.

    by_rank = enumerate(weights(run.rank_weights, run.k).tolist(), 1)
    # The weights go as text, since DuckDB would read a bare number as a decimal, and lose digits.
    rows = ", ".join(f"({run.run_id}, {rank}, '{weight!r}')" for rank, weight in by_rank)
    store.execute(f"insert into {store.ns}.geofair_run_weights values {rows}")


def delete(store: Store, run_id: int) -> None:
    """Delete a run's rows from every table but the history."""
    store.execute(";".join(f"delete from {store.ns}.{table} where run_id = {run_id}" for table in RUN_TABLES))


def now() -> datetime:
    """Return the time as runs store it: in UTC, without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)
