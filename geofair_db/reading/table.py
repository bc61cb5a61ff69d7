"""Read a source once, checking every cell that is wanted, and keep the result for the loader."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Unpack, get_args

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading import sources
from geofair_db.reading.cells import BadCells, as_ids, as_text
from geofair_db.reading.numbers import NumberReader
from geofair_db.reading.options import ReadOptions, Source
from geofair_db.reading.request import Part, Request
from geofair_db.reading.roles import Layout, Role, noun_of
from geofair_db.reading.spool import Spool
from geofair_db.reading.times import TimeReader
from geofair_db.store import ids
from geofair_db.store.store import Store
from geofair_db.text import counted, printable, quoted


class Table:
    """The checked rows of a source, in their order. Each column has the name of its role.

    `label` names the source and is safe to store. `headers` has the source's own name for each role that was
    found, and `role in table` says whether one was. Rows that are empty in every wanted column are left out.
    An optional role that must be complete counts as not found if its column is wholly empty.
    """

    def __init__(self, store: Store, label: str, stack: ExitStack) -> None:
        self.label = label
        self.rows = 0
        self.headers: dict[str, str] = {}
        self.text_ids: set[str] = set()
        self.filled: set[str] = set()
        self.blank: dict[str, str] = {}  # For a role with an empty block, the refusal if another is filled.
        self.spool = stack.enter_context(closing(Spool(store.path.parent if store.path else None)))
        self._store = store
        self._stack = stack

    def __contains__(self, role: str) -> bool:
        return role in self.headers

    def __str__(self) -> str:
        columns = ", ".join(f"{noun_of(role)} from {quoted(header)}" for role, header in self.headers.items())
        return f"Read {counted(self.rows, 'row')} of {quoted(self.label)}, with {columns}."

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Yield about a million rows at a time. An id column is Int64 if all its ids are plain integers."""
        for block in self.spool:
            yield block.cast(dict.fromkeys(self.text_ids, pl.String))

    def frame(self) -> pl.DataFrame:
        """Return all rows, with user_id and item_id in the type in which they are stored."""
        stored = [name for name in get_args(ids.IdColumn) if name in self and ids.is_text(self._store, name)]
        return pl.concat(self.blocks()).cast(dict.fromkeys(stored, pl.String))

    def sql(self) -> str:
        """Return a name under which SQL can read `frame()`, with row_no counting its rows from 1."""
        return self._stack.enter_context(self._store.registered(self.frame().with_row_index("row_no", 1)))


@contextmanager
def open_source(
    store: Store,
    source: Source | None,
    roles: Sequence[Role],
    *,
    layout: Layout | None = None,
    **reading: Unpack[ReadOptions],
) -> Iterator[Table]:
    """Read the columns of these roles, inside `store.writing()`. A source without rows is refused.

    The store's ids are widened to text if a role named user_id or item_id needs it. `layout` gives the order
    of the columns in a file with no header; without it, they come in the order of `roles`.
    """
    if unknown := reading.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    if reading.get("decimal") not in (None, ".", ","):
        raise InputError(f'--decimal is "." or ",", not {quoted(reading["decimal"])}.')
    label = sources.label(source, reading)
    request = Request(quoted(label), roles, layout, reading)
    with ExitStack() as stack:
        table = Table(store, label, stack)
        with read_errors(request.label), closing(sources.parts(store, source, request)) as parts:
            for part in parts:
                _read(part, request, table)
        if not table.rows:
            raise InputError(f"There are no rows in {request.label}. Nothing was written.")
        table.headers = {role: header for role, header in table.headers.items() if role not in table.blank}
        for name in table.text_ids & set(get_args(ids.IdColumn)):
            ids.widen(store, name)  # type: ignore[arg-type]
        yield table


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    """Turn a library's failure to read a source into our own error."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, duckdb.Error, OSError) as error:
        first_line = str(error).partition("\n")[0].removeprefix("got external error: ")
        reason = printable(first_line[:300]).rstrip(". ")
        raise InputError(f"Cannot read {label}: {reason}. Nothing was written.") from error


def _read(part: Part, request: Request, table: Table) -> None:
    if table.headers and (odd := table.headers.keys() ^ part.headers.keys()):
        raise InputError(f"{part.label} and the files before it differ: only some have a {min(odd)} column.")
    table.headers = part.headers
    roles = [role for role in request.roles if role.name in part.headers]
    readers = {role.name: _reader(role, request.options) for role in roles}
    rows_before = 0
    with ThreadPoolExecutor(len(roles)) as threads:
        for block in filter(len, map(_without_empty_rows, filter(len, part.blocks))):
            reads = {name: threads.submit(read, block[name]) for name, read in readers.items()}
            columns = {}
            for role in roles:
                try:
                    cells = reads[role.name].result()
                    if role.complete and cells.has_nulls():
                        fault = "is empty or NaN" if role.kind == "number" else "is empty"
                        raise BadCells(cells.is_null(), fault, "Fill it in, or leave out the row.")
                except BadCells as bad:
                    refusal = _describe(bad, role, block, part, rows_before)
                    optional = not role.required and role.given is None and role.kind != "id"
                    if not optional or reads[role.name].exception() or not bad.mask.all():
                        raise InputError(table.blank.get(role.name, refusal)) from None
                    table.blank.setdefault(role.name, refusal)
                else:
                    columns[role.name] = cells
                    table.filled.add(role.name)
                    if role.kind == "id" and cells.dtype == pl.String:
                        table.text_ids.add(role.name)
                if role.name in table.filled and role.name in table.blank:
                    raise InputError(table.blank[role.name])
            table.spool.add(pl.DataFrame(columns))
            rows_before += block.height
    table.rows += rows_before


def _reader(role: Role, options: ReadOptions) -> Callable[[pl.Series], pl.Series]:
    if role.kind == "number":
        return NumberReader(options.get("decimal")).read
    if role.kind == "time":
        return TimeReader(options.get("decimal"), options.get("date_format")).read
    return as_ids if role.kind == "id" else as_text


def _without_empty_rows(block: pl.DataFrame) -> pl.DataFrame:
    # Stripping text is costly, so first look for a column in which every cell surely has a value.
    for cells in block:
        texts = cells.dtype == pl.String
        if not cells.has_nulls() and (cells.dtype.is_integer() or (texts and not (cells < "!").any())):
            return block
    return block.filter(pl.any_horizontal(as_text(cells).is_not_null() for cells in block))


def _describe(bad: BadCells, role: Role, block: pl.DataFrame, part: Part, rows_before: int) -> str:
    first = int(bad.mask.arg_true()[0])
    texts = {cells.name: as_text(cells)[0] or cells[0] for cells in block[first]}
    row = ", ".join(f"{noun_of(name)} {quoted(text or '', 40)}" for name, text in texts.items())
    count = int(bad.mask.sum())
    return (
        f"In {part.label}, the {role.noun} ({quoted(part.headers[role.name])}) {bad.fault} in "
        f"{'at least ' if rows_before or block.height >= 2**19 else ''}{counted(count, 'row')} "
        f"(first: data row {rows_before + first + 1:,}, with {row}). {bad.remedy} Nothing was written."
    )
