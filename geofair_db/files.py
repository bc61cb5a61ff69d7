"""Write a file so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geofair_db.errors import InputError
from geofair_db.text import quoted


@contextmanager
def whole_file(path: str | os.PathLike[str], *, replace: bool) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move what was written there into place on success."""
    target = Path(path).resolve()
    _check_free(target, replace)
    if not target.parent.is_dir():
        raise InputError(f"The folder {quoted(target.parent)} does not exist. Create it first.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".geofair-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        _check_free(target, replace)
        scratch.replace(target)


def _check_free(target: Path, replace: bool) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{quoted(target)} is not a regular file. Give the name of a file to write.")
    if target.exists() and not replace:
        raise InputError(f"{quoted(target)} exists. Pass --replace to overwrite it. Nothing was written.")
