"""Read a source once, block by block, and turn its cells into the kinds that their roles ask for."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import sources
from geofair_db.ingest.columns.cells import BadCells, as_ids, as_text
from geofair_db.ingest.columns.lists import ListExpander, cells_of
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.ingest.columns.roles import Layout, Role, noun_of
from geofair_db.ingest.columns.times import REST, TimeReader, rest_of
from geofair_db.ingest.formats.frames import BLOCK_BYTES, SourcePart
from geofair_db.ingest.request import ReadOptions, ReadRequest, Source
from geofair_db.progress import task
from geofair_db.store.store import Store
from geofair_db.text import counted, printable, quoted

# Below this, starting threads takes longer than they save.
THREADED_BYTES = 2**22


class SourceStream:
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
        # For each optional column that was empty in a block, the refusal that is due if another fills it.
        self._blank: dict[str, str] = {}
        self._request = ReadRequest(quoted(self.label), roles, layout, reading)
        self._parts = sources.parts(store, source, self._request)

    def __str__(self) -> str:
        columns = ", ".join(f"{noun_of(role)} from {quoted(header)}" for role, header in self.headers.items())
        empty = f" Passed over {counted(self._empty_lists, 'empty list')}." if self._empty_lists else ""
        return f"Read {counted(self.rows, 'row')} of {quoted(self.label)}, with {columns}.{empty}"

    def blocks(self) -> Generator[pl.DataFrame]:
        """Yield about a million rows at a time, inside `store.writing()`. A source without any is refused."""
        label, found = self._request.label, set[str]()
        with read_errors(label), closing(self._parts), task("reading", unit="rows") as advance:
            for part in self._parts:
                for block in filter(len, self._checked(part)):
                    roles = set(block.columns) - {REST}
                    self.headers |= {role: pick.header for role, pick in part.picks.items() if role in roles}
                    if both := self._blank.keys() & self.headers:
                        raise InputError(self._blank[min(both)])
                    if odd := (found := found or roles) ^ roles:
                        raise InputError(
                            f"{part.label} and earlier files differ: only some have a {min(odd)} column."
                        )
                    self.rows += block.height
                    yield block
                    advance(block.height)
        if not self.rows:
            raise InputError(f"There are no rows in {label}.")

    def _checked(self, part: SourcePart) -> Iterator[pl.DataFrame]:
        """Yield the part's rows. The columns of a large block are worked on side by side."""
        request, picks, before = self._request, part.picks, 0
        readers = {role.name: _reader(role, request.options) for role in request.roles}
        exact = [role.name for role in request.roles if role.kind == "exact time"]
        lists = ListExpander(part.label, picks["item_id"].header if "item_id" in picks else "", request)
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            for columns in filter(len, part.blocks):
                each: Any = threads.map if columns.estimated_size() > THREADED_BYTES else map
                raw = pl.DataFrame(list(each(partial(cells_of, columns), picks, picks.values())))
                describe = partial(_describe, part, lists, before)
                try:
                    raw = lists.rows(raw, each)
                    block = pl.DataFrame(list(each(lambda cells: readers[cells.name](cells), raw)))
                except BadCells as bad:
                    raise InputError(describe(raw, bad)) from None
                for name in set(exact) & set(picks):
                    block = block.with_columns(rest_of(raw[name], block[name]))
                has_gaps = any(block.null_count().row(0))
                yield self._complete(block, part, partial(describe, raw)) if has_gaps else block
                before += raw.height
        self._empty_lists += lists.empty_lists

    def _complete(
        self, block: pl.DataFrame, part: SourcePart, describe: Callable[[BadCells], str]
    ) -> pl.DataFrame:
        """Return the block without rows and optional columns that are wholly empty, and refuse other gaps."""
        own = [role for role, pick in part.picks.items() if pick.places and role in block]
        filled = block.select(pl.any_horizontal(pl.col(own).is_not_null())).to_series()
        for role in (role for role in self._request.roles if role.complete and role.name in block):
            if (gaps := block[role.name].is_null() & filled).any():
                fault = "is empty or NaN" if role.kind in ("number", "score") else "is empty"
                refusal = describe(BadCells(gaps, fault, "Fill it in, or leave out the row."))
                if role.required or role.given is not None or role.kind == "id" or block[role.name].count():
                    raise InputError(refusal)
                self._blank.setdefault(role.name, refusal)
                block = block.drop(role.name)
        return block.filter(filled)


def _describe(part: SourcePart, lists: ListExpander, before: int, raw: pl.DataFrame, bad: BadCells) -> str:
    first, role = int(bad.mask.arg_true()[0]), bad.mask.name
    texts = {cells.name: as_text(cells)[0] or cells[0] for cells in raw[first]}
    row = ", ".join(f"{noun_of(name)} {quoted(text or '', 40)}" for name, text in texts.items())
    more = before or raw.height >= 2**19 or raw.estimated_size() >= BLOCK_BYTES
    rows = f"{'at least ' if more else ''}{counted(int(bad.mask.sum()), 'row')}"
    return (
        f"In {part.label}, the {noun_of(role)} ({quoted(part.picks[role].header)}) {bad.fault} in "
        f"{rows} (first: {lists.unit} {before + first + 1:,}, with {row}). {bad.remedy}"
    )


def _reader(role: Role, options: ReadOptions) -> Callable[[pl.Series], pl.Series]:
    if role.kind in ("number", "score"):
        return NumberReader(options.get("decimal"), masks=role.kind == "score").read
    if role.kind in ("time", "exact time"):
        return TimeReader(options.get("decimal"), options.get("date_format")).read
    return as_ids if role.kind == "id" else as_text


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    """Turn a library's failure to read a source into our own error."""
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        duckdb.Error,
        OSError,
        RecursionError,
    ) as error:
        first_line = str(error).partition("\n")[0].removeprefix("got external error: ")
        reason = printable(first_line[:300]).rstrip(". ")
        raise InputError(f"Cannot read {label}: {reason}.") from error
