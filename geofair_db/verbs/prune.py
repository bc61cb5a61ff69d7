"""Delete old runs, and give the disk space back."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

from geofair_db.errors import GeofairError, InputError, StoreError
from geofair_db.files import whole_file
from geofair_db.results import Result
from geofair_db.store import copying, history, logs, opening, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

OUR_CONNECTIONS = 2  # The store's, and its session.


@dataclass(frozen=True)
class Pruned(Result):
    """The runs that went, and the file's size in bytes. The sizes are None if the file was not rewritten.

    `days` has the number of days that went from each log that stays.
    """

    runs: tuple[str, ...]
    dry_run: bool
    size_before: int | None = None
    size_after: int | None = None
    days: Mapping[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        named = f": {', '.join(map(quoted, self.runs))}" if self.runs else ""
        named += "".join(f", and {counted(n, 'day')} of log {quoted(log)}" for log, n in self.days.items())
        deleted = f"{'Would delete' if self.dry_run else 'Deleted'} {counted(len(self.runs), 'run')}{named}."
        if self.dry_run:
            return deleted
        if self.size_before is None or self.size_after is None:
            return f"{deleted} DuckDB will reuse the space. Only a file opened by its path can be shrunk."
        return (
            f"{deleted} The file went from {self.size_before / 1e6:,.1f} to {self.size_after / 1e6:,.1f} MB."
        )


def prune(
    store: Store,
    *,
    older_than: float | None = None,
    keep: int | None = None,
    match: str | None = None,
    dry_run: bool = False,
) -> Pruned:
    """Delete old runs, keeping their figures in disparity_history, and shrink the file.

    Of the runs whose names `match`, those go that are both `older_than` so many days and not among the newest
    `keep`. With neither option no run goes, and the file only gives back the space of earlier drops.
    A log is not counted by `keep`. It loses the days that ended `older_than` days ago, if need be all.
    """
    _check_options(older_than, keep, match)
    with store.reading() if dry_run else store.writing():
        before = None if store.path is None else _size(store.path)
        old = _old_runs(store, older_than, keep, match)
        kept_from = _first_day_kept(older_than)
        days = {}
        for log, old_days, kept_days in _days_of_logs(store, kept_from, match):
            if not kept_days:
                old[log.run] = log.run_id
            elif old_days:
                days[log.run] = old_days
                if not dry_run:
                    logs.drop_days(store, log, kept_from)
        if old and not dry_run:
            history.record(store, *old)
            for run_id in old.values():
                runs.delete(store, run_id)
    if dry_run or store.path is None:
        return Pruned(tuple(old), dry_run, days=days)
    try:
        _shrink(store, store.path)
    except GeofairError as error:
        raise StoreError(
            f"Deleted {counted(len(old), 'run')}, but could not shrink the file. It is not damaged. "
            + error.reason
        ) from error
    return Pruned(tuple(old), dry_run, before, _size(store.path), days)


def _check_options(older_than: float | None, keep: int | None, match: str | None) -> None:
    if older_than is not None and not older_than >= 0:
        raise InputError(f"--older-than must be a number of days, 0 or more, not {quoted(older_than)}.")
    if keep is not None and (not isinstance(keep, int) or keep < 0):
        raise InputError(f"--keep must be a whole number of runs, 0 or more, not {quoted(keep)}.")
    if match is not None and older_than is None and keep is None:
        raise InputError("--match needs --older-than or --keep, to say which of those runs to delete.")


def _old_runs(store: Store, older_than: float | None, keep: int | None, match: str | None) -> dict[str, int]:
    """Return the ids of the runs of lists that are to go, by name and oldest first."""
    if older_than is None and keep is None:
        return {}
    newest_first = store.rows(
        f"select run, run_id, created_at from {store.ns}.geofair_runs where kind <> 'served' "
        "order by run_id desc"
    )
    matching = [row for row in newest_first if match is None or fnmatchcase(row[0], match)]
    beyond_keep = matching[keep or 0 :]
    now = runs.now()
    return {
        name: run_id
        for name, run_id, created_at in reversed(beyond_keep)
        if older_than is None or (now - created_at) / timedelta(days=1) >= older_than
    }


def _first_day_kept(older_than: float | None) -> date:
    """Return the earliest day that a log keeps."""
    now = runs.now()
    if older_than is None or older_than >= (now - datetime.min).days:
        return date.min
    return (now - timedelta(days=older_than)).date()


def _days_of_logs(store: Store, kept_from: date, match: str | None) -> list[tuple[runs.Run, int, int]]:
    """Return each log that matches, with its numbers of days before `kept_from` and from then on."""
    rows = store.rows(
        f"""
        select run, count(distinct "day") filter ("day" < $1), count(distinct "day") filter ("day" >= $1)
        from {store.ns}.geofair_batches inner join {store.ns}.geofair_runs using (run_id)
        group by run order by run
        """,
        [kept_from],
    )
    matching = [row for row in rows if match is None or fnmatchcase(row[0], match)]
    return [(runs.find(store, name, allow_log=True), gone, kept) for name, gone, kept in matching]


def _shrink(store: Store, path: Path) -> None:
    """Swap the file for a fresh copy, under its lock. DuckDB itself frees only the end of a file."""
    with ExitStack() as afterwards, store.session(write=True):
        if store.value("from duckdb_connection_count()") > OUR_CONNECTIONS:
            raise StoreError(
                "This program has another connection to it, whose writes would be lost. Close that first."
            )
        afterwards.callback(store.close)  # Our connection would go on writing to the old file.
        store.execute("checkpoint")  # The old file's log must not be left beside the new one.
        opening.check_no_log(path)
        with whole_file(path, replace=True) as scratch:
            copying.copy_database(store, scratch, must_keep=copying.OBJECTS)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, opening.log_of(path)) if file.exists())
