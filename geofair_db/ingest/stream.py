"""Read a source once, block by block, and turn its cells into the kinds that their roles ask for."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import sources
from geofair_db.ingest.columns.cells import BadCells, as_ids, as_text
from geofair_db.ingest.columns.extracting import cells_of
from geofair_db.ingest.columns.lists import ColumnMap, ListExpander
from geofair_db.ingest.columns.locating import Locations
from geofair_db.ingest.columns.moments import MomentReader
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.ingest.columns.pairs import refuse_pairs
from geofair_db.ingest.columns.roles import Layout, Role, noun_of
from geofair_db.ingest.columns.times import REST, TimeReader, rest_of
from geofair_db.ingest.formats.frames import SourcePart, may_be_followed
from geofair_db.ingest.recipes import fitting_advice
from geofair_db.ingest.request import ReadOptions, ReadRequest, Source, UnusedColumnCheck
from geofair_db.progress import task
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, printable, quoted

# The columns of a larger block are converted side by side. Below this, threads cost more than they save.
THREADED_BYTES = 2**22
UNUSED_OPENING = "Did not use "
LISTED_COLUMNS = 30
LIBRARY_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    duckdb.Error,
    OSError,
    RecursionError,
)


class SourceStream:
    """A source whose rows pass once. Ids are Int64 or String, which may differ from block to block.

    `label` names the source and is safe to store. `headers` has the source's own name for each role that
    has passed, and `str(stream)` tells the user what has been read, and what has not.
    """

    def __init__(
        self,
        store: Store,
        source: Source | None,
        roles: Sequence[Role],
        layout: Layout | None,
        reading: ReadOptions,
        checks: Sequence[UnusedColumnCheck] = (),
        *,
        compares_files: bool = False,
    ) -> None:
        if unknown := reading.keys() - ReadOptions.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        if reading.get("decimal") not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", not {quoted(reading["decimal"])}.')
        self.label = sources.label(source, reading)
        self.rows = 0
        self.headers: dict[str, str] = {}
        # What messages call each file or frame that has been opened.
        self.part_labels: list[str] = []
        # Those of the latest part.
        self.locations = Locations({}, [], [])
        self.had_lists = False
        self.shared_rows = 0
        # A dict, since it keeps the order of the headers.
        self._unused_headers: dict[str, None] = {}
        self._notes: list[str] = []
        self._empty_lists = 0
        self._first_roles: set[str] = set()
        # For each optional role that was empty in a block, the refusal that is due if another block fills it.
        self._refusal_if_filled: dict[str, str] = {}
        self._request = ReadRequest(
            quoted(self.label), roles, layout, reading, checks, compares_files=compares_files
        )
        self._source = source
        self._parts = sources.parts(store, source, self._request)

    def __str__(self) -> str:
        columns = ", ".join(f"{noun_of(role)} from {quoted(header)}" for role, header in self.headers.items())
        sentences = [
            f"Read {counted(self.rows, 'row')} of {quoted(self.label)}, with {columns}.",
            *self._notes,
        ]
        if self._empty_lists:
            sentences.append(f"Passed over {counted(self._empty_lists, 'empty list')}.")
        if self.unused_note:
            sentences.append(self.unused_note)
        return " ".join(sentences)

    @property
    def unused_note(self) -> str:
        """A sentence that names the columns which were not used, or "" if none was."""
        unused = list(self._unused_headers)
        if not unused:
            return ""
        return f"{UNUSED_OPENING}{counted(len(unused), 'column')}: {listed(unused, LISTED_COLUMNS)}."

    def blocks(self) -> Generator[pl.DataFrame]:
        """Yield about a million rows at a time, inside `store.writing()`. A source without any is refused."""
        label = self._request.label
        if self._request.options.get("query") is not None:
            label = f"the query on {label}"
        advice = fitting_advice(self._source, self._request.options)
        with advice, read_errors(label), closing(self._parts), task("reading", unit="rows") as advance:
            for part in self._parts:
                self.part_labels.append(part.label)
                self.locations = part.locations
                self._notes += part.notes
                self.shared_rows += part.shared_rows
                self._unused_headers |= dict.fromkeys(column.header for column in part.locations.unused)
                reader = _PartReader(part, self._request, self._refusal_if_filled)
                for block in reader.blocks():
                    if block.is_empty():
                        continue
                    self._note_roles(block, part)
                    self.rows += block.height
                    yield block
                    advance(block.height)
                self._empty_lists += reader.lists.empty_lists
                self.had_lists |= bool(reader.lists.has_lists)
        if not self.rows:
            raise InputError(f"There are no rows in {self._request.label}.")

    def _note_roles(self, block: pl.DataFrame, part: SourcePart) -> None:
        """Record where the block's roles came from, and refuse it if earlier blocks had other roles."""
        roles = set(block.columns) - {REST}
        self.headers |= {role: found.header for role, found in part.locations.roles.items() if role in roles}
        if partly_empty := self._refusal_if_filled.keys() & self.headers:
            raise InputError(self._refusal_if_filled[min(partly_empty)])
        if not self.rows:
            self._first_roles = roles
        if differing := self._first_roles ^ roles:
            raise InputError(
                f"{part.label} and earlier files differ: only some have a {min(differing)} column."
            )


def unused_note_in(read: str) -> str:
    """Return the `unused_note` with which the text of a stream ends, or "" if it has none."""
    _, opening, rest = read.rpartition(UNUSED_OPENING)
    return opening + rest if opening else ""


class _PartReader:
    """Turns the raw blocks of one file or frame into checked blocks, with a column for each role."""

    def __init__(self, part: SourcePart, request: ReadRequest, refusal_if_filled: dict[str, str]) -> None:
        self._part = part
        self._roles = request.roles
        self._checks = request.checks
        self._may_hold_pairs = request.takes_lists and request.options.get("item_separator") != "none"
        self._refusal_if_filled = refusal_if_filled
        self._converters = {role.name: _converter(role, request.options) for role in request.roles}
        self._rows_before = 0
        self.lists = ListExpander(part.label, part.locations.roles.get("item_id"), request)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Yield the part's rows."""
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            for raw in self._part.blocks:
                if not raw.is_empty():
                    yield self._checked(raw, threads.map if raw.estimated_size() > THREADED_BYTES else map)

    def _checked(self, raw: pl.DataFrame, map_columns: ColumnMap) -> pl.DataFrame:
        locations = self._part.locations.roles
        cells = pl.DataFrame(list(map_columns(partial(cells_of, raw), locations.keys(), locations.values())))
        self._inspect_unused(raw, cells)
        if self._may_hold_pairs and not self._rows_before:
            refuse_pairs(cells, self._part.locations, self._part.label)
        try:
            cells = self.lists.expand(cells, map_columns)
            block = pl.DataFrame(list(map_columns(self._convert, cells)))
        except BadCells as bad:
            raise InputError(self._describe(bad, cells)) from None
        for role in self._roles:
            if role.kind == "exact time" and role.name in locations:
                block = block.with_columns(rest_of(cells[role.name], block[role.name]))
        if any(column.has_nulls() for column in block):
            block = self._without_gaps(block, cells)
        self._rows_before += cells.height
        return block

    def _inspect_unused(self, raw: pl.DataFrame, role_cells: pl.DataFrame) -> None:
        locations = self._part.locations
        for check in self._checks:
            for column in locations.inspected:
                if check.wants(column, locations.roles):
                    check.inspect(column, cells_of(raw, column.name, column), role_cells, self._part.label)

    def _convert(self, cells: pl.Series) -> pl.Series:
        return self._converters[cells.name](cells)

    def _without_gaps(self, block: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        """Return the block without rows and optional columns that are wholly empty, and refuse other gaps."""
        # A value from a folder's name is in every row, so it does not make a row filled.
        locations = self._part.locations.roles
        in_file = [role for role, found in locations.items() if found.places and role in block]
        is_filled = block.select(pl.any_horizontal(pl.col(in_file).is_not_null())).to_series()
        for role in self._roles:
            if not role.complete or role.name not in block:
                continue
            gaps = block[role.name].is_null() & is_filled
            if not gaps.any():
                continue
            fault = "is empty or NaN" if role.kind in ("number", "score") else "is empty"
            refusal = self._describe(BadCells(gaps, fault, "Fill it in, or leave out the row."), cells)
            has_values = block[role.name].count() > 0
            if role.needed or role.kind == "id" or has_values:
                raise InputError(refusal)
            self._refusal_if_filled.setdefault(role.name, refusal)
            block = block.drop(role.name)
        return block.filter(is_filled)

    def _describe(self, bad: BadCells, cells: pl.DataFrame) -> str:
        """Word a refusal: the column, the fault, how many rows have it, and the first of them."""
        role = bad.mask.name
        first = int(bad.mask.arg_true()[0])
        texts = {column.name: as_text(column)[0] or column[0] or "" for column in cells[first]}
        example = ", ".join(f"{noun_of(name)} {quoted(text, 40)}" for name, text in texts.items())
        count = counted(int(bad.mask.sum()), "row")
        if self._rows_before or may_be_followed(cells):
            count = f"at least {count}"
        return (
            f"In {self._part.label}, the {noun_of(role)} ({quoted(self._part.locations.roles[role].header)}) "
            f"{bad.fault} in {count} (first: {self.lists.row_noun} {self._rows_before + first + 1:,}, "
            f"with {example}). {bad.remedy}"
        )


def _converter(role: Role, options: ReadOptions) -> Callable[[pl.Series], pl.Series]:
    """Return what turns raw cells into the role's kind. It may keep what it learns for later blocks."""
    if role.kind in ("number", "score"):
        return NumberReader(options.get("decimal"), masks=role.kind == "score").read
    if role.kind in ("time", "exact time"):
        return TimeReader(options.get("decimal"), options.get("date_format")).read
    if role.kind == "moment":
        return MomentReader(options.get("decimal"), options.get("date_format")).read
    return as_ids if role.kind == "id" else as_text


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    """Turn a library's failure to read a source into our own error."""
    try:
        yield
    except LIBRARY_ERRORS as error:
        first_line = str(error).partition("\n")[0].removeprefix("got external error: ")
        reason = printable(first_line[:300]).rstrip(". ")
        raise InputError(f"Cannot read {label}: {reason}.") from error
