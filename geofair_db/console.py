"""Print a program's results. Only the commands use this: library code does not print."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO


def print_result(text: str) -> None:
    """Print to stdout as UTF-8 with plain line feeds, on every platform.

    Windows would encode redirected output in a code page that lacks most letters, and a query or a CSV file
    would then name other groups than ours.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    _print(text, sys.stdout)


def print_message(text: str) -> None:
    """Print to stderr, where Python escapes what the encoding lacks. A failure has nowhere to be told."""
    with suppress(OSError):
        _print(text, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Python would try the stream again as it exits, and then change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has gone, as `head` does, is no error.
        if not isinstance(error, BrokenPipeError):
            raise
