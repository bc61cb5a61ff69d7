"""Describe a verb to the command line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class Argument:
    """The arguments of one call to argparse's `add_argument`. Defaults stay with the Python method."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags = flags
        self.settings = settings


def flag(name: str, help: str) -> Argument:
    """Return an option that takes no value."""
    return Argument(name, action="store_true", help=help)


@dataclass(frozen=True)
class Command:
    """A verb: the `Database` method of the same name gets the arguments, and `show` words its result.

    `show` also gets the value of `--format`, if the verb has that option and it was given.
    """

    name: str
    arguments: Sequence[Argument] = ()
    show: Callable[..., str] = str
    exit_code: Callable[[Any], int] = lambda result: 0


RUN = Argument("run", metavar="RUN", help="the name of a run")
REPLACE = flag("--replace", "overwrite what is there")
SCHEME = Argument("--scheme", help="majority, continent, country or a scheme of your own")
SCHEMES = Argument("--scheme", action="append", help=f"{SCHEME.settings['help']}; may repeat")
BASIS = Argument("--basis", help="items, ratings or the name of your own targets")
PER_SEGMENT = flag("--per-segment", "take each segment of users on its own")
RANK_WEIGHTS = Argument(
    "--rank-weights",
    metavar="W",
    help="the exposure of each rank: log (default), geometric:P, or k numbers with commas",
)
FORMAT = Argument("--format", choices=["table", "json", "csv"], help="how to print (default: table)")
ALLOW_UNLABELLED = flag("--allow-unlabelled", "go on although under half of the top-k slots have a label")
