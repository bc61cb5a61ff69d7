"""Read a source once, block by block, checking every cell that is wanted."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading import sources
from geofair_db.reading.checking import Checker
from geofair_db.reading.options import ReadOptions, Source
from geofair_db.reading.progress import progress_bar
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
        self.rows = 0
        self.headers: dict[str, str] = {}
        self._store, self._source = store, source
        self._checker = Checker(Request(quoted(self.label), roles, layout, reading))

    def __str__(self) -> str:
        columns = ", ".join(f"{noun_of(role)} from {quoted(header)}" for role, header in self.headers.items())
        passed = self._checker.empty_lists
        empty = f" Passed over {counted(passed, 'empty list')}." if passed else ""
        return f"Read {counted(self.rows, 'row')} of {quoted(self.label)}, with {columns}.{empty}"

    def blocks(self) -> Generator[pl.DataFrame]:
        """Yield about a million rows at a time, inside `store.writing()`. A source without any is refused."""
        checker, request = self._checker, self._checker.request
        with (
            read_errors(request.label),
            closing(sources.parts(self._store, self._source, request)) as parts,
            progress_bar("Reading", None, shown=bool(request.options.get("progress"))) as advance,
        ):
            for block in (block for part in parts for block in checker.checked(part)):
                self.rows += block.height
                self.headers |= {role: header for role, header in checker.headers.items() if role in block}
                yield block
                advance(block.height)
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
