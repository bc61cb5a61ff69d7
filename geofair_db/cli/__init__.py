"""The `geofair` command: parse, call one method, print."""

import argparse
import inspect
import os
import sys
from collections.abc import Sequence

from geofair_db.cli import labelling, loading, measuring, reporting, training, warehouse
from geofair_db.database import Database, connect
from geofair_db.errors import GeofairError
from geofair_db.version import VERSION

AREAS = (loading, labelling, measuring, training, reporting, warehouse)
COMMANDS = {command.name: command for area in AREAS for command in area.COMMANDS}


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of every verb."""
    parser = argparse.ArgumentParser(
        prog="geofair", description="Measure and repair geographic disparity in recommendations."
    )
    parser.add_argument("--version", action="version", version=f"geofair {VERSION}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for name, command in COMMANDS.items():
        summary = (inspect.getdoc(getattr(Database, name.replace("-", "_"))) or "").partition("\n")[0]
        verb = verbs.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        verb.add_argument("database", metavar="DB", help="the DuckDB file")
        for argument in command.arguments:
            verb.add_argument(*argument.flags, **argument.settings)
        verb.add_argument("--schema", default="main", help="the schema of our tables (default: main)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb and return the exit code."""
    options = vars(build_parser().parse_args(argv))
    command = COMMANDS[options.pop("verb")]
    style = [options.pop("format")] if "format" in options else []
    try:
        with connect(options.pop("database"), schema=options.pop("schema")) as db:
            result = getattr(db, command.name.replace("-", "_"))(**options)
        print(command.show(result, *style), flush=True)
    except GeofairError as error:
        print(f"geofair: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return command.exit_code(result)
