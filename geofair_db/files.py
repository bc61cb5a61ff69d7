"""Write a file so that it appears whole or not at all."""

import os
import re
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from geofair_db.errors import InputError
from geofair_db.text import quoted

SCRATCH_NAME = re.compile(r"\.geofair-[0-9a-f]{32}")
WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
# As an owner or a group, this tells chown to leave it.
UNCHANGED = -1
NO_DESCRIPTOR = -1
LOCK_ATTEMPTS = 20
LOCK_PAUSE_SECONDS = 0.01


@contextmanager
def whole_file(path: str | os.PathLike[str], *, replace: bool, read_only: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move what was written there into place on success.

    A file that is replaced hands on its owner and permissions.
    """
    target = Path(path).resolve()
    _check_free(target, replace)
    if not target.parent.is_dir():
        raise InputError(f"The folder {quoted(target.parent)} does not exist. Create it first.")
    with scratch_folder(target.parent) as folder:
        scratch = folder / target.name
        yield scratch
        with scratch.open("ab") as written:
            os.fsync(written.fileno())
        with _opened(target.parent) as parent:
            _lock(parent, wait=True)  # Of two processes that make the same new file, one must be refused.
            _check_free(target, replace)
            if target.exists():
                copy_access(target, scratch)
            if read_only:
                scratch.chmod(scratch.stat().st_mode & ~WRITE_BITS)
            scratch.replace(target)
            with suppress(OSError):  # Some file systems cannot sync a folder.
                os.fsync(parent)


def copy_access(source: Path, target: Path) -> None:
    """Give `target` the permissions of `source` and, as far as we may, its group and owner."""
    if sys.platform != "win32":
        status = source.stat()
        # One at a time, since we may be allowed to change the group and not the owner.
        with suppress(OSError):
            os.chown(target, UNCHANGED, status.st_gid)
        with suppress(OSError):
            os.chown(target, status.st_uid, UNCHANGED)
    shutil.copystat(source, target)
    os.utime(target)  # copystat copied the times too.


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a private folder inside `parent`, after removing those that killed processes left there.

    A folder is in use while its maker holds a lock on it, which the system lifts however the maker ends.
    """
    folder = parent / f".geofair-{uuid.uuid4().hex}"
    with ExitStack() as stack:
        with _opened(parent) as around:
            if _lock(around, wait=True):  # No sweep may come between making a folder and locking it.
                _sweep(parent)
            try:
                folder.mkdir(mode=0o700)
            except OSError as error:
                raise InputError(f"Cannot write in the folder {quoted(parent)}: {error.strerror}.") from error
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            _lock(stack.enter_context(_opened(folder)), wait=False)
        yield folder


def _sweep(parent: Path) -> None:
    """Remove the scratch folders on which nobody holds a lock."""
    for folder in parent.glob(".geofair-*"):
        with _opened(folder) as held:
            if SCRATCH_NAME.fullmatch(folder.name) and _lock(held, wait=False):
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """Yield a descriptor of the folder, or NO_DESCRIPTOR where there can be none, as on Windows."""
    with ExitStack() as stack:
        descriptor = NO_DESCRIPTOR
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | getattr(os, "O_DIRECTORY", 0))
            stack.callback(os.close, descriptor)
        yield descriptor


def _lock(descriptor: int, *, wait: bool) -> bool:
    """Say whether we got the lock. The wait is brief, since `flock FOLDER job` may hold one around us."""
    if descriptor == NO_DESCRIPTOR:
        return False
    import fcntl

    for _ in range(LOCK_ATTEMPTS if wait else 1):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if wait:
                time.sleep(LOCK_PAUSE_SECONDS)
        except OSError:
            break
        else:
            return True
    return False


def _check_free(target: Path, replace: bool) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{quoted(target)} is not a regular file. Give the name of a file to write.")
    if target.exists() and not replace:
        raise InputError(f"{quoted(target)} exists. Pass --replace to overwrite it.")
