"""Turn a source's raw cells into the kinds that their roles ask for, or say which cell cannot be."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.cells import BadCells, as_ids, as_text
from geofair_db.reading.numbers import NumberReader
from geofair_db.reading.request import BLOCK_BYTES, Part, Request
from geofair_db.reading.roles import Role, noun_of
from geofair_db.reading.times import TimeReader
from geofair_db.reading.unlisting import Unlister
from geofair_db.text import counted, quoted


class Checker:
    """Checks the parts of one source. An optional column is left out if it is empty in all of them."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.headers: dict[str, str] = {}
        self.empty_lists = 0
        self._before = 0
        self._found: set[str] = set()
        self._filled: set[str] = set()
        self._blank: dict[str, str] = {}  # For a role with an empty block, the refusal if another is filled.

    def checked(self, part: Part) -> Iterator[pl.DataFrame]:
        """Yield the part's rows, without those that are empty."""
        self._before, unlister = 0, Unlister(part, self.request)
        readers = {role.name: self._reader(role) for role in self.request.roles}
        if self._found and (odd := self._found ^ part.headers.keys()):
            raise InputError(
                f"{part.label} and the files before it differ: only some have a {min(odd)} column."
            )
        self._found, self.headers = set(part.headers), part.headers
        with ThreadPoolExecutor(len(readers)) as threads:
            for raw in filter(len, map(_without_empty_rows, filter(len, part.blocks))):
                try:
                    block = unlister.rows(raw)
                except BadCells as bad:
                    raise InputError(self._describe(bad, bad.mask.name, raw, part, "data row")) from None
                reads = {cells.name: threads.submit(readers[cells.name], cells) for cells in block}
                if block.height:
                    yield self._columns(reads, block, part, "entry" if unlister.listed else "data row")
                self._before += block.height
        self.empty_lists += unlister.empty_lists

    def _columns(
        self, reads: dict[str, Future[pl.Series]], block: pl.DataFrame, part: Part, unit: str
    ) -> pl.DataFrame:
        columns = {}
        for role in (role for role in self.request.roles if role.name in reads):
            try:
                columns[role.name] = _complete(reads[role.name].result(), role)
                self._filled.add(role.name)
            except BadCells as bad:
                refusal = self._blank.setdefault(role.name, self._describe(bad, role.name, block, part, unit))
                optional = not role.required and role.given is None and role.kind != "id"
                if not optional or reads[role.name].exception() or not bad.mask.all():
                    raise InputError(refusal) from None
            if role.name in self._filled and role.name in self._blank:
                raise InputError(self._blank[role.name])
        return pl.DataFrame(columns)

    def _describe(self, bad: BadCells, key: str, block: pl.DataFrame, part: Part, unit: str) -> str:
        first, role = int(bad.mask.arg_true()[0]), key.partition("#")[0]
        texts = {cells.name: as_text(cells)[0] or cells[0] for cells in block[first][:, :6]}
        partial = self._before or block.height >= 2**19 or block.estimated_size() >= BLOCK_BYTES
        row = ", ".join(f"{noun_of(name)} {quoted(text or '', 40)}" for name, text in texts.items())
        return (
            f"In {part.label}, the {noun_of(role)} ({quoted(part.headers[role])}) {bad.fault} in "
            f"{'at least ' if partial else ''}{counted(int(bad.mask.sum()), 'row')} "
            f"(first: {unit} {self._before + first + 1:,}, with {row}). {bad.remedy} Nothing was written."
        )

    def _reader(self, role: Role) -> Callable[[pl.Series], pl.Series]:
        options = self.request.options
        if role.kind in ("number", "score"):
            return NumberReader(options.get("decimal"), masks=role.kind == "score").read
        if role.kind == "time":
            return TimeReader(options.get("decimal"), options.get("date_format")).read
        return as_ids if role.kind == "id" else as_text


def _complete(cells: pl.Series, role: Role) -> pl.Series:
    if role.complete and cells.has_nulls():
        fault = "is empty or NaN" if role.kind in ("number", "score") else "is empty"
        raise BadCells(cells.is_null(), fault, "Fill it in, or leave out the row.")
    return cells


def _without_empty_rows(block: pl.DataFrame) -> pl.DataFrame:
    # Stripping text is costly, so first look for a column in which every cell surely has a value.
    for cells in block:
        texts = cells.dtype == pl.String
        if not cells.has_nulls() and (cells.dtype.is_integer() or (texts and not (cells < "!").any())):
            return block
    return block.filter(pl.any_horizontal(as_text(cells).is_not_null() for cells in block))
