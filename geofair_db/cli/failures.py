"""Word what stopped the command, and choose its exit code. Exit code 1 is kept for a failed check."""

import os
import re
import sys
from contextlib import suppress
from typing import TextIO

from geofair_db.errors import GeofairError

COULD_NOT = 2


def report(error: BaseException) -> int:
    """Print the error and return the exit code."""
    if isinstance(error, GeofairError):
        message = error.message
    elif isinstance(error, MemoryError):
        message = "There is not enough memory for this."
    elif os.environ.get("GEOFAIR_TRACEBACK"):
        import traceback

        message = "".join(traceback.format_exception(error))
    else:
        message = (
            f"Unexpected {type(error).__name__}: {safe(str(error))}\n"
            "This may be a fault in geofair_db. Set GEOFAIR_TRACEBACK=1 to see where it arose."
        )
    with suppress(OSError):
        write(sys.stderr, f"geofair: {message}")
    return error.exit_code if isinstance(error, GeofairError) else COULD_NOT


def safe(text: str) -> str:
    """Return text that we did not write, without control characters and without what follows a URL's scheme.

    >>> safe("unrecognized arguments: postgresql://ann:pass word@db/shop")
    'unrecognized arguments: postgresql://...'
    """
    return repr(re.sub("(?s)://.*", "://...", text))[1:-1].replace("\\'", "'").replace("\\\\", "\\")


def write(stream: TextIO, text: str) -> None:
    """Print a line in any encoding. A reader that has gone, as `head` does, is no error."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        # Python would try the stream again as it exits, and then change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise
