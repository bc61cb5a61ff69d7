"""Run the user's query over all columns of a file or a frame, which it knows as the table `source`.

Our own readers read the source, since DuckDB's sniffer drops rows and zeros. They copy it block by block to
temporary Parquet files. So memory stays bounded, and a query may read `source` twice, even from a pipe.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import as_text
from geofair_db.ingest.columns.extracting import cells_of
from geofair_db.ingest.columns.locating import Locations, locate_by_header, locate_without_header
from geofair_db.ingest.columns.location import UNNAMED_COLUMN
from geofair_db.ingest.formats.frames import SourcePart, in_blocks, json_as_values
from geofair_db.ingest.formats.heading import HEAD_ROWS
from geofair_db.ingest.formats.scratch import exact_path, scratch_connection
from geofair_db.ingest.request import ReadRequest
from geofair_db.progress import task
from geofair_db.text import counted, listed, printable

MAX_REASON_CHARACTERS = 500


def request_for_source(request: ReadRequest) -> ReadRequest:
    """Return the request for what the query reads. The roles only help to find its header."""
    # A position counts the columns of the query's result.
    roles = [role if role.position is None else replace(role, given=None) for role in request.roles]
    return replace(request, roles=roles, every_column=True)


def result_of(query: str, source: Iterable[SourcePart], request: ReadRequest) -> Iterator[SourcePart]:
    """Yield the query's result. Its temporary files last until a part after the last is asked for.

    The result is one part, unless the request compares files and the query keeps their rows apart.
    """
    request = replace(request, label=f"the query on {request.label}")
    with tempfile.TemporaryDirectory(prefix="geofair-") as folder:
        con = scratch_connection(Path(folder, "spilled"))
        # The result must depend neither on this machine's zone nor on our own Python variables.
        con.execute("set timezone = 'UTC'; set python_enable_replacements = false")
        select = _one_select(con, query)
        copy = _SourceCopy(Path(folder))
        with task("reading for the query", unit="rows") as advance:
            for part in source:
                copy.labels.append(part.label)
                for block in part.blocks:
                    copy.add(block, part.locations)
                    advance(block.height)
        if not copy.rows:
            return
        copy.show_all(con)
        try:
            result = con.sql(select)
        except duckdb.Error as error:
            columns = listed(con.view("source").columns, 30)
            raise InputError(
                f"Cannot run {request.label}: {_reason(error)}. The table source has the columns {columns}. "
                "The cells of a text file are text until you cast them, as in score::double."
            ) from error
        if len(copy.labels) == 1:
            yield _as_part(result, request, copy.notes())
        elif request.compares_files and (filled := _files_of_result(con, select, copy)):
            yield from _part_for_each(filled, con, select, copy, request)
        else:
            copy.show_all(con)
            shared_rows = copy.shared_rows(con) if request.compares_files else 0
            as_one = f"It read {len(copy.labels):,} files as one, so a row that two of them hold came twice."
            yield replace(
                _as_part(con.sql(select), request, [*copy.notes(), as_one]), shared_rows=shared_rows
            )


def _files_of_result(con: duckdb.DuckDBPyConnection, select: str, copy: "_SourceCopy") -> list[int]:
    """Return the numbers of the files that give rows, if the query may be run on each file alone.

    That is so if it then gives the same rows, as a filter does. An aggregate or a limit need not.
    """
    fingerprint = f"select count(*), coalesce(sum(hash(*columns(*))), 0) from (\n{select}\n)"
    [whole] = con.sql(fingerprint).fetchall()
    by_file = {}
    for number in copy.filled_parts:
        copy.show_one(con, number)
        [by_file[number]] = con.sql(fingerprint).fetchall()
    counts, checksums = zip(*by_file.values(), strict=True)
    if (sum(counts), sum(checksums)) != whole:
        return []
    return [number for number, (count, _) in by_file.items() if count]


def _part_for_each(
    numbers: list[int], con: duckdb.DuckDBPyConnection, select: str, copy: "_SourceCopy", request: ReadRequest
) -> Iterator[SourcePart]:
    """Yield the query's result on each of some files, which can then be compared like files without one."""
    for number in numbers:
        copy.show_one(con, number)
        of_file = replace(request, label=f"the query on {copy.labels[number]}")
        yield _as_part(con.sql(select), of_file, copy.notes() if number == numbers[0] else [])


class _SourceCopy:
    """The rows of a source as Parquet files, one for each block."""

    def __init__(self, folder: Path) -> None:
        self.files: list[Path] = []
        self.rows = 0
        # What messages call each of the source's files.
        self.labels: list[str] = []
        # The number of the source's file from which each of `files` comes, from 0.
        self._part_numbers: list[int] = []
        self._folder = folder
        self._column_sets: set[frozenset[str]] = set()

    def add(self, raw: pl.DataFrame, locations: Locations) -> None:
        """Write a block as a load would see it: without spaces around its text, and without empty rows."""
        if raw.is_empty():
            return
        columns = [cells_of(raw, location.name, location) for location in locations.inspected]
        block = pl.DataFrame([as_text(cells) if cells.dtype == pl.String else cells for cells in columns])
        in_file = [block[location.name].is_not_null() for location in locations.inspected if location.places]
        block = block.filter(pl.any_horizontal(in_file))
        self.files.append(self._folder / f"{len(self.files)}.parquet")
        block.write_parquet(self.files[-1], compression="lz4", statistics=False)
        self._part_numbers.append(len(self.labels) - 1)
        self.rows += block.height
        self._column_sets.add(frozenset(name.lower() for name in block.columns))

    @property
    def filled_parts(self) -> list[int]:
        """The numbers of the source's files that have rows."""
        return sorted(set(self._part_numbers))

    def show_all(self, con: duckdb.DuckDBPyConnection) -> None:
        """Let the table `source` hold all rows."""
        con.execute(f"create or replace view source as from {_reader(self.files)}")
        con.execute("create table if not exists geofair_all_columns as from source limit 0")

    def show_one(self, con: duckdb.DuckDBPyConnection, number: int) -> None:
        """Let the table `source` hold the rows of one file, in the columns that `show_all` gave it."""
        own = [file for file, part in zip(self.files, self._part_numbers, strict=True) if part == number]
        rows = f"from geofair_all_columns union all by name from {_reader(own)}"
        con.execute(f"create or replace view source as {rows}")

    def shared_rows(self, con: duckdb.DuckDBPyConnection) -> int:
        """Count the rows that equal one of another file."""
        [(shared,)] = con.sql(
            f"""
            with by_file as (
                select
                    hash(*columns(*)) as row_hash,
                    {self._part_numbers}[file_index::bigint + 1] as part,
                    count(*) as copies
                from {_reader(self.files)} group by all
            )
            select sum(extra) from (select sum(copies) - max(copies) as extra from by_file group by row_hash)
            """
        ).fetchall()
        return shared

    def notes(self) -> list[str]:
        """Tell the user what the query saw."""
        notes = [f"The query read {counted(self.rows, 'row')}."]
        partial = frozenset.union(*self._column_sets) - frozenset.intersection(*self._column_sets)
        if partial:
            notes.append(f"Some files lack {listed(sorted(partial))}, which the query saw as null there.")
        return notes


def _reader(files: list[Path]) -> str:
    paths = ", ".join(map(exact_path, files))
    return f"read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"


def _one_select(con: duckdb.DuckDBPyConnection, query: str) -> str:
    """Return the query without semicolons, so that it can stand inside another. Refuse all but a SELECT."""
    try:
        kinds = [statement.type for statement in con.extract_statements(str(query))]
    except duckdb.Error as error:
        raise InputError(f"Cannot run the query: {_reason(error)}.") from error
    if kinds != [duckdb.StatementType.SELECT] or not re.search(r"\bsource\b", query, re.IGNORECASE):
        raise InputError(
            'A query is one SELECT that reads the table source, such as "select * from source limit 100".'
        )
    text = bytearray(query.encode())  # DuckDB counts in bytes.
    for start, _ in duckdb.tokenize(query):
        if text[start] == ord(";"):
            text[start] = ord(" ")
    return text.decode()


def _reason(error: duckdb.Error) -> str:
    """Return DuckDB's message on one line, without its copy of the query or its list of functions."""
    message = " ".join(re.split(r"\nLINE |Candidate functions:", str(error))[0].split())
    return printable(message[:MAX_REASON_CHARACTERS]).rstrip(". ")


def _as_part(result: duckdb.DuckDBPyRelation, request: ReadRequest, notes: list[str]) -> SourcePart:
    """Find the roles in the result's first block, so that the query runs only once."""
    columns = [
        f"{json_as_values(f'#{place + 1}', kind)} as c{place}" for place, kind in enumerate(result.types)
    ]
    blocks = in_blocks(result.project(", ".join(columns)))
    first = next(blocks, None)
    if first is None:
        raise InputError(f"There are no rows in the result of {request.label}. {notes[0]}")
    head = first.head(HEAD_ROWS)
    names_a_column = any(role.given is not None and role.position is None for role in request.roles)
    if all(map(UNNAMED_COLUMN.fullmatch, result.columns)) and not names_a_column:
        # The source had no header, and the query gave it none.
        text = pl.DataFrame([as_text(cells).fill_null("") for cells in head])
        locations = locate_without_header(request, [list(row) for row in text.rows()])
    else:
        samples = [cells.to_list() if cells.dtype == pl.String else [cells.dtype] for cells in head]
        locations = locate_by_header(request, result.columns, samples)
    wanted = [f"c{place}" for place in locations.places]
    return SourcePart(request.label, locations, (block[wanted] for block in chain([first], blocks)), notes)
