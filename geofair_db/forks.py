"""Refuse to work in a process where Polars would hang.

Polars starts its threads on first use. A forked process inherits its record of them, but not the threads,
so work that it hands to them is never done.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from geofair_db.errors import GeofairError

# Linux lists the threads of a process here, with their names.
THREADS = Path("/proc/self/task")
POLARS_THREAD = re.compile(r"polars-\d|async-executor")

_has_worked = False  # Whether anything of ours that may use Polars has been called.
_polars_process: int | None = None  # The id of the process that has Polars' threads, once they are seen.


def watch() -> None:
    """Look at Polars before each fork from now on. Windows has no fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_note_polars)


def refuse_forked_worker() -> None:
    """Raise if this process was forked from one that had used Polars. Call it before any use of Polars."""
    global _has_worked
    if _polars_process not in (None, os.getpid()):
        raise GeofairError(
            "This process was forked after its parent had used Polars, which would hang here. Start workers "
            'with spawn, as in multiprocessing.get_context("spawn").Pool(), or fork them before any work.'
        )
    _has_worked = True


def _note_polars() -> None:
    global _polars_process
    if _polars_process is None and _polars_has_started():
        _polars_process = os.getpid()


def _polars_has_started() -> bool:
    """Where threads have no list, as on macOS, we know only of our own use of Polars."""
    if not THREADS.is_dir():
        return _has_worked
    for thread in THREADS.iterdir():
        with suppress(OSError):  # The thread has just ended.
            if POLARS_THREAD.match((thread / "comm").read_text(errors="replace")):
                return True
    return False
