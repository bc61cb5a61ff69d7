"""Delete a run."""

from dataclasses import dataclass

from geofair_db.results import Result
from geofair_db.store import history, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class Dropped(Result):
    """The run that is gone, and the runs re-ranked from it, which stay."""

    run: str
    rows: int
    children: tuple[str, ...]

    def __str__(self) -> str:
        kept = f" Runs made from it stay: {', '.join(map(quoted, self.children))}." if self.children else ""
        return f"Dropped run {quoted(self.run)}: {counted(self.rows, 'row')}.{kept}"


def drop(store: Store, run: str) -> Dropped:
    """Delete a run, and keep its figures in disparity_history.

    Runs re-ranked from it are whole in themselves, and stay. DuckDB reuses the space; `prune` gives it back.
    """
    with store.writing():
        found = runs.find(store, run, allow_log=True)
        children = store.rows(
            f"""
            select run from {store.ns}.geofair_runs inner join {store.ns}.geofair_reranks using (run_id)
            where parent_run_id = ? order by run asc
            """,
            [found.run_id],
        )
        history.record(store, run)
        runs.delete(store, found.run_id)
    return Dropped(run, found.rows, tuple(name for (name,) in children))
