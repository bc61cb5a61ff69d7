"""Fetch a publisher's file, and keep it only if its checksum is right."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from geofair_db.errors import GeofairError
from geofair_db.files import whole_file
from geofair_db.text import printable, quoted

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Download:
    """A published file, and its path under the data folder. `trim` rewrites it before it is kept."""

    url: str
    algorithm: str
    checksum: str
    path: str
    trim: Callable[[Path], None] | None = None


def digest(path: Path, algorithm: str = "sha256") -> str:
    """Return the checksum of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def fetch(download: Download, folder: Path) -> Path:
    """Download the file into the folder. It appears whole and checked, or not at all."""
    from http.client import HTTPException
    from urllib.request import urlopen

    target = folder / download.path
    target.parent.mkdir(parents=True, exist_ok=True)
    way_out = "Try again, or get the file yourself and pass its folder with --data (see docs/paper.md)."
    with whole_file(target, replace=True) as scratch:
        try:
            with urlopen(download.url, timeout=TIMEOUT_SECONDS) as response, scratch.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise GeofairError(f"Cannot download {download.url}: {printable(error)}. {way_out}") from error
        found = digest(scratch, download.algorithm)
        if found != download.checksum:
            raise GeofairError(
                f"{download.url} has the {download.algorithm} checksum {found}, not {download.checksum}. "
                f"It was not kept as {quoted(target)}. {way_out}"
            )
        if download.trim:
            download.trim(scratch)
    return target
