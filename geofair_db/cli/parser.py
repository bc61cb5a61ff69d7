"""Build the parser of the command from its verbs."""

import argparse
import inspect
from collections.abc import Iterable
from typing import NoReturn

from geofair_db.cli.command import Command
from geofair_db.cli.failures import safe
from geofair_db.database import Database
from geofair_db.version import VERSION


class Parser(argparse.ArgumentParser):
    """A parser whose complaints, which repeat the arguments, are safe to show."""

    def error(self, message: str) -> NoReturn:
        super().error(safe(message))


def parser_of(commands: Iterable[Command]) -> argparse.ArgumentParser:
    """Return the parser of these verbs."""
    parser = Parser(prog="geofair", description="Measure and repair geographic disparity in recommendations.")
    parser.add_argument("--version", action="version", version=f"geofair {VERSION}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for command in commands:
        summary = (inspect.getdoc(getattr(Database, command.name.replace("-", "_"))) or "").partition("\n")[0]
        verb = verbs.add_parser(
            command.name,
            help=summary,
            description=summary,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        verb.add_argument("database", metavar="DB", help="the DuckDB file")
        for argument in command.arguments:
            verb.add_argument(*argument.flags, **argument.settings)
        verb.add_argument("--schema", default="main", help="the schema of our tables (default: main)")
    return parser
