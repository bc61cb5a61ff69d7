"""Word what stopped the command, and choose its exit code. Exit code 1 is kept for a failed check."""

import os
import re

from geofair_db.console import print_message
from geofair_db.errors import GeofairError
from geofair_db.text import printable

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
    print_message(f"geofair: {message}")
    return error.exit_code if isinstance(error, GeofairError) else COULD_NOT


def safe(text: str) -> str:
    """Return text that we did not write, without control characters and without what follows a URL's scheme.

    >>> safe("unrecognized arguments: postgresql://ann:pass word@db/shop")
    'unrecognized arguments: postgresql://...'
    """
    without_password = re.sub("(?s)://.*", "://...", text)
    return printable(without_password)
