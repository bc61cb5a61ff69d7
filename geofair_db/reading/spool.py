"""Hold frames in memory while they are few, and in a nameless file after that."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

MEMORY_BYTES = 400 * 2**20


class Spool:
    """Frames in the order in which they were added. The system removes the file even if we are killed."""

    def __init__(self, folder: Path | None, memory_bytes: int | None = None) -> None:
        self.folder = folder
        self._room = MEMORY_BYTES if memory_bytes is None else memory_bytes
        self._entries: list[pl.DataFrame | tuple[int, int]] = []
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, frame: pl.DataFrame) -> None:
        """Append a frame."""
        # Polars counts the characters of text, and not the 16 bytes with which it points at each cell.
        self._room -= int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())
        if self._room >= 0:
            self._entries.append(frame)
            return
        self._file = self._file or tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
        packed = io.BytesIO()
        frame.write_ipc(packed, compression="lz4")
        self._entries.append((self._file.seek(0, io.SEEK_END), self._file.write(packed.getbuffer())))

    def __getitem__(self, index: int) -> pl.DataFrame:
        entry = self._entries[index]
        if isinstance(entry, pl.DataFrame):
            return entry
        assert self._file is not None
        self._file.seek(entry[0])
        return pl.read_ipc(self._file.read(entry[1]))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (self[index] for index in range(len(self)))

    def close(self) -> None:
        """Let go of the frames."""
        self._entries.clear()
        if self._file is not None:
            self._file.close()
