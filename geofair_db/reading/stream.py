"""Read a source once, block by block."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.progress import task
from geofair_db.reading import sources
from geofair_db.reading.checking import Checker
from geofair_db.reading.options import ReadOptions, Source
from geofair_db.reading.request import Request
from geofair_db.reading.roles import Layout, Role, noun_of
from geofair_db.store.store import Store
from geofair_db.text import counted, printable, quoted


class Stream:
    """A source whose rows pass once. Ids are Int64 or String, which may differ from block to block.

    `label` names the source and is safe to store. `headers` has its own name for each role that has passed.
    """

    def __init__(
        self,
        store: Store,
        source: Source | None,
        roles: Sequence[Role],
        layout: Layout | None,
        reading: ReadOptions,
    ) -> None:
        if unknown := reading.keys() - ReadOptions.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        if reading.get("decimal") not in (None, ".", ","):
            raise InputError(f'--decimal is "." or ",", not {quoted(reading["decimal"])}.')
        self.label = sources.label(source, reading)
        self.rows = self._empty_lists = 0
        self.headers: dict[str, str] = {}
        self._request = Request(quoted(self.label), roles, layout, reading)
        self._parts = sources.parts(store, source, self._request)

    def __str__(self) -> str:
        columns = ", ".join(f"{noun_of(role)} from {quoted(header)}" for role, header in self.headers.items())
        empty = f" Passed over {counted(self._empty_lists, 'empty list')}." if self._empty_lists else ""
        return f"Read {counted(self.rows, 'row')} of {quoted(self.label)}, with {columns}.{empty}"

    def blocks(self) -> Generator[pl.DataFrame]:
        """Yield about a million rows at a time, inside `store.writing()`. A source without any is refused."""
        request, blank, found = self._request, dict[str, str](), set[str]()
        with read_errors(request.label), closing(self._parts), task("reading", unit="rows") as advance:
            for part in self._parts:
                checker = Checker(part, request, blank)
                for block in checker.blocks():
                    self.headers |= {role: name for role, name in checker.headers.items() if role in block}
                    if both := blank.keys() & self.headers:
                        raise InputError(blank[min(both)])
                    if odd := (found := found or set(block.columns)) ^ set(block.columns):
                        raise InputError(
                            f"{part.label} and earlier files differ: only some have a {min(odd)} column."
                        )
                    self.rows += block.height
                    yield block
                    advance(block.height)
                self._empty_lists += checker.unlister.empty_lists
        if not self.rows:
            raise InputError(f"There are no rows in {request.label}. Nothing was written.")


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    """Turn a library's failure to read a source into our own error."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, duckdb.Error, OSError) as error:
        first_line = str(error).partition("\n")[0].removeprefix("got external error: ")
        reason = printable(first_line[:300]).rstrip(". ")
        raise InputError(f"Cannot read {label}: {reason}. Nothing was written.") from error
