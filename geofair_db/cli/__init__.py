"""The `geofair` command: parse, call one verb, print.

Libraries are imported inside `main`, where Ctrl-C and a broken installation are already provided for.
"""

import gc
import sys
from collections.abc import Callable, Sequence
from typing import Any

from geofair_db.cli import failures, signals
from geofair_db.console import print_result
from geofair_db.errors import GeofairError
from geofair_db.verbs import VERBS, call


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb and return the exit code. Without `argv`, the whole process is the command."""
    if argv is not None:
        return _guarded(argv, own_process=False)
    with signals.stoppable():
        return _guarded(sys.argv[1:], own_process=True)


def _guarded(argv: Sequence[str], *, own_process: bool) -> int:
    """Parse the arguments and run the verb. Any failure becomes a message and an exit code."""
    try:
        # Imports make many objects and no garbage. Looking for some, then and at exit, is slow.
        if own_process:
            gc.disable()
        from geofair_db.cli.parser import parser_of

        parser = parser_of(_verbs_needed(argv))
        if own_process:
            gc.freeze()
            gc.enable()
        return _run(**vars(parser.parse_args(argv)))
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in Polars is no Exception.
        return failures.report(error)


def _verbs_needed(argv: Sequence[str]) -> Sequence[str]:
    """Return only the verb that is named, since each takes time to import. Help and mistakes need all."""
    named = [name for name in VERBS if argv and argv[0] == name.replace("_", "-")]
    return named or VERBS


def _run(
    verb: Callable[..., Any], database: str, schema: str, quiet: bool, format: str = "table", **options: Any
) -> int:
    from geofair_db import progress
    from geofair_db.cli.formats import formatted
    from geofair_db.store.store import Store

    with progress.shown(verb.__name__, wanted=not quiet), Store(database, schema) as store:
        result = call(verb, store, **options)
    try:
        print_result(formatted(result, format))
    except OSError as error:
        raise GeofairError(
            f"The work is done, but its result could not be printed: {error.strerror}."
        ) from error
    return 0 if getattr(result, "passed", True) else 1
