"""The verbs. Each is a function in the module of its name, a method of `Database`, and a command."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from geofair_db.errors import GeofairError
from geofair_db.forks import refuse_forked_worker

if TYPE_CHECKING:
    from geofair_db.store.store import Store

Result = TypeVar("Result")

VERBS = (
    *("load_countries", "load_candidates", "load_ratings", "load_log"),
    *("load_groups", "load_targets", "load_segments", "load_catalogue"),
    *("measure", "rerank", "frontier", "compare", "report", "split", "recommend"),
    *("export", "prices", "sql", "gate", "runs", "drop", "prune", "publish"),
)
# The other verbs write, to the database, a file or a table in PostgreSQL, unless they are given `dry_run`.
READ_ONLY_VERBS = ("measure", "frontier", "compare", "prices", "sql", "gate", "runs", "lists")


def call(verb: Callable[..., Result], store: "Store", /, *arguments: Any, **options: Any) -> Result:
    """Run a verb for the user. If it was to write and fails before it has, its error says so."""
    writes = verb.__name__ not in READ_ONLY_VERBS and not options.get("dry_run") and not store.is_scratch
    writes_before = store.finished_writes
    try:
        refuse_forked_worker()
        return verb(store, *arguments, **options)
    except GeofairError as error:
        error.nothing_written = writes and store.finished_writes == writes_before
        raise
