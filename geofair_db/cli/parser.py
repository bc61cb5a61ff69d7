"""Build the parser of the command from the signatures of its verbs."""

import argparse
import inspect
import re
from collections.abc import Callable, Container, Iterable
from importlib import import_module
from types import NoneType
from typing import Any, NoReturn

from geofair_db import option_help
from geofair_db.cli import help_text
from geofair_db.cli.failures import safe
from geofair_db.cli.formats import FORMATS
from geofair_db.options import REQUIRED, Option, options_of
from geofair_db.version import VERSION

# Only Python can pass arrays, and the command shows progress unless it is told to be quiet.
PYTHON_ONLY = ("user_ids", "progress")


class Parser(argparse.ArgumentParser):
    """A parser whose complaints, which repeat the arguments, are safe to show."""

    def error(self, message: str) -> NoReturn:
        super().error(safe(message))


def parser_of(names: Iterable[str]) -> argparse.ArgumentParser:
    """Return the parser of these verbs, which it imports. Defaults stay with the verbs."""
    summaries = {name: summary_of(name) for name in names}
    parser = Parser(
        prog="geofair",
        usage="geofair VERB DB [options]",
        description=help_text.overview(summaries),
        epilog=help_text.first_steps(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"geofair {VERSION}")
    # The overview lists the verbs, so argparse's own flat list is hidden.
    commands = parser.add_subparsers(prog="geofair", metavar="VERB", required=True, help=argparse.SUPPRESS)
    for name, summary in summaries.items():
        command = commands.add_parser(
            help_text.command_name(name),
            usage=_usage(name),
            description=help_text.description(name, summary),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        command.set_defaults(verb=verb_named(name))
        command.add_argument("database", metavar="DB", help="the DuckDB file")
        for flag, settings in arguments(name).items():
            command.add_argument(flag, **settings)
        command.add_argument(
            "--schema", default="main", help=f"{option_help.VALUES['schema']} (default: main)"
        )
        command.add_argument("--quiet", action="store_true", default=False, help="do not show progress")
    return parser


def synopsis(name: str) -> str:
    """Return a command with its positional arguments, as in `compare DB BASE RUNS...`."""
    forms = {None: "{}", "?": "[{}]", "+": "{}..."}
    positional = [
        forms[settings["nargs"]].format(argument.upper())
        for argument, settings in arguments(name).items()
        if not argument.startswith("-")
    ]
    return " ".join([help_text.command_name(name), "DB", *positional])


def _usage(name: str) -> str:
    """Return a line of usage with only what is required. argparse's own would repeat every option."""
    required = [
        f"{flag} {settings['metavar'] or flag.removeprefix('--').upper()}"
        for flag, settings in arguments(name).items()
        if settings.get("required")
    ]
    return " ".join(["geofair", synopsis(name), *required, "[options]"])


def verb_named(name: str) -> Callable[..., Any]:
    """Import a verb."""
    return getattr(import_module(f"geofair_db.verbs.{name}"), name)


def summary_of(name: str) -> str:
    """Return the first line of a verb's docstring."""
    docstring = inspect.getdoc(verb_named(name)) or ""
    return docstring.partition("\n")[0]


def arguments(name: str) -> dict[str, dict[str, Any]]:
    """Return argparse's settings for each argument of a verb, by its flag or else its name."""
    options = {each.name: each for each in options_of(verb_named(name)) if each.name not in PYTHON_ONLY}
    found = {}
    for option in options.values():
        flag = option.name if option.positional else option_help.flag(option.name)
        found[flag] = {"help": _help(option, options), **_settings(option)}
    if name in FORMATS:
        found["--format"] = {"choices": FORMATS[name], "help": "the output format (default: table)"}
    return found


def _help(option: Option, siblings: Container[str]) -> str:
    """Return an option's meaning for the command: other options as flags, and nothing about Python."""

    def as_flag(named: re.Match[str]) -> str:
        return option_help.flag(named[1]) if named[1] in siblings else named[0]

    text = re.sub(r"`(\w+)`", as_flag, option.meaning)
    text = re.sub(r"\. In Python.*", "", text)
    if option.repeats and not option.positional:
        text += ". Can be repeated"
    return text.replace("%", "%%")  # argparse treats help as a format string.


def _settings(option: Option) -> dict[str, Any]:
    """Return how argparse is to read an option, which follows from its type and its default."""
    if bool in option.types:
        # A switch that may be None has three states, and so needs a --no- form.
        return {"action": argparse.BooleanOptionalAction if NoneType in option.types else "store_true"}
    if option.positional:
        return {"metavar": option.name.upper(), "nargs": _count(option)}
    types = [type(choice) for choice in option.choices] or option.types
    # Where text will do, as for a column, the verb reads a number in it.
    value_type = next((kind for kind in (str, float, int) if kind in types), str)
    return {
        "action": "append" if option.repeats else "store",
        "type": value_type,
        "choices": option.choices or None,
        "required": option.default is REQUIRED,
        "metavar": _placeholder(option, value_type),
    }


def _count(option: Option) -> str | None:
    """Return `nargs` for a positional argument."""
    if option.repeats:
        return "+"
    return None if option.default is REQUIRED else "?"


def _placeholder(option: Option, value_type: type) -> str | None:
    """Return what stands for the value in the help. With None, argparse shows the choices or the name."""
    if option.choices:
        return None
    if option.meaning.startswith("the column"):
        return "COL"
    return None if value_type is str else "N"
