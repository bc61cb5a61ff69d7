"""The `geofair` command: parse, call one method, print.

Libraries are imported inside `main`, where Ctrl-C and a broken installation are already provided for.
"""

import argparse
import gc
import sys
from collections.abc import Sequence

from geofair_db.cli import failures, signals
from geofair_db.cli.command import Command
from geofair_db.errors import GeofairError


def commands() -> dict[str, Command]:
    """Return every verb by its name."""
    from geofair_db.cli import (
        comparing,
        engines,
        labelling,
        loading,
        logs,
        measuring,
        reporting,
        training,
        warehouse,
    )

    areas = (loading, logs, labelling, measuring, comparing, training, reporting, warehouse, engines)
    return {command.name: command for area in areas for command in area.COMMANDS}


def __getattr__(name: str) -> dict[str, Command]:
    if name != "COMMANDS":
        raise AttributeError(name)
    return commands()


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of every verb."""
    from geofair_db.cli.parser import parser_of

    return parser_of(commands().values())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb and return the exit code. Without `argv`, the whole process is the command."""
    if argv is not None:
        return _guarded(argv, own_process=False)
    with signals.stoppable():
        return _guarded(sys.argv[1:], own_process=True)


def _guarded(argv: Sequence[str], *, own_process: bool) -> int:
    try:
        if own_process:
            # Imports make many objects and no garbage. Looking for some, then and at exit, is slow.
            gc.disable()
            commands()
            gc.freeze()
            gc.enable()
        return _run(argv)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in Polars is no Exception.
        return failures.report(error)


def _run(argv: Sequence[str]) -> int:
    from geofair_db.database import connect

    options = vars(build_parser().parse_args(argv))
    command = commands()[options.pop("verb")]
    style = [options.pop("format")] if "format" in options else []
    with connect(options.pop("database"), schema=options.pop("schema")) as db:
        result = getattr(db, command.name.replace("-", "_"))(**options)
    text = command.show(result, *style)
    try:
        failures.write(sys.stdout, text)
    except OSError as error:
        raise GeofairError(
            f"The work is done, but its result could not be printed: {error.strerror}."
        ) from error
    return command.exit_code(result)
