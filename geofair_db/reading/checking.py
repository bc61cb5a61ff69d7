"""Turn a part's raw cells into the kinds that their roles ask for, or say which cell cannot be."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.cells import BadCells, as_ids, as_text
from geofair_db.reading.numbers import NumberReader
from geofair_db.reading.options import ReadOptions
from geofair_db.reading.picking import pick_columns
from geofair_db.reading.request import BLOCK_BYTES, Part, Request
from geofair_db.reading.roles import Role, noun_of
from geofair_db.reading.times import TimeReader
from geofair_db.reading.unlisting import Unlister
from geofair_db.text import counted, quoted


class Checker:
    """Checks one part. An optional column is left out of a block in which it is empty.

    `blank` then gets the refusal that is due if the role is filled in any other block of the source.
    """

    def __init__(self, part: Part, request: Request, blank: dict[str, str]) -> None:
        self._part, self._request, self._blank, self._before = part, request, blank, 0
        self._picks = pick_columns(part, request)
        self.headers = {role: pick.header for role, pick in self._picks.items()}
        self.unlister = Unlister(part.label, self.headers, request)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Yield the rows, without those that are empty."""
        readers = {role.name: _reader(role, self._request.options) for role in self._request.roles}
        places = sorted({place for pick in self._picks.values() for place in pick.places})
        with ThreadPoolExecutor() as threads:
            for columns in filter(len, self._part.read(places)):
                raw = pl.DataFrame({role: pick.cells(columns, role) for role, pick in self._picks.items()})
                try:
                    raw = self.unlister.rows(raw)
                    block = pl.DataFrame(list(threads.map(lambda cells: readers[cells.name](cells), raw)))
                except BadCells as bad:
                    raise InputError(self._describe(bad, raw)) from None
                if (block := self._complete(block, raw) if any(block.null_count().row(0)) else block).height:
                    yield block
                self._before += raw.height

    def _complete(self, block: pl.DataFrame, raw: pl.DataFrame) -> pl.DataFrame:
        own = [role for role, pick in self._picks.items() if pick.places and role in block]
        filled = block.select(pl.any_horizontal(pl.col(own).is_not_null())).to_series()
        for role in (role for role in self._request.roles if role.complete and role.name in block):
            if (gaps := block[role.name].is_null() & filled).any():
                fault = "is empty or NaN" if role.kind in ("number", "score") else "is empty"
                refusal = self._describe(BadCells(gaps, fault, "Fill it in, or leave out the row."), raw)
                if role.required or role.given is not None or role.kind == "id" or block[role.name].count():
                    raise InputError(refusal)
                self._blank.setdefault(role.name, refusal)
                block = block.drop(role.name)
        return block.filter(filled)

    def _describe(self, bad: BadCells, raw: pl.DataFrame) -> str:
        first, role = int(bad.mask.arg_true()[0]), bad.mask.name
        texts = {cells.name: as_text(cells)[0] or cells[0] for cells in raw[first]}
        row = ", ".join(f"{noun_of(name)} {quoted(text or '', 40)}" for name, text in texts.items())
        partial = self._before or raw.height >= 2**19 or raw.estimated_size() >= BLOCK_BYTES
        rows = f"{'at least ' if partial else ''}{counted(int(bad.mask.sum()), 'row')}"
        return (
            f"In {self._part.label}, the {noun_of(role)} ({quoted(self.headers[role])}) {bad.fault} in "
            f"{rows} (first: {self.unlister.unit} {self._before + first + 1:,}, with {row}). {bad.remedy} "
            "Nothing was written."
        )


def _reader(role: Role, options: ReadOptions) -> Callable[[pl.Series], pl.Series]:
    if role.kind in ("number", "score"):
        return NumberReader(options.get("decimal"), masks=role.kind == "score").read
    if role.kind == "time":
        return TimeReader(options.get("decimal"), options.get("date_format")).read
    return as_ids if role.kind == "id" else as_text
