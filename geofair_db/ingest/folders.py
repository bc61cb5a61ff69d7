"""Find the files behind a path, a folder or a pattern, and the columns that the folders' names hold."""

import glob
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from geofair_db.errors import InputError
from geofair_db.text import quoted

# Table formats that keep deleted rows in their folders: the file that gives each away, and a way to read it.
VERSIONED_TABLES = {
    "_delta_log": ("a Delta", "polars.scan_delta(path)"),
    "metadata/*.metadata.json*": ("an Iceberg", "polars.scan_iceberg(path_of_the_latest_metadata_json)"),
    ".hoodie": ("a Hudi", 'spark.read.format("hudi").load(path).toArrow()'),
}
# What Spark and its like leave beside the parts.
JOB_MARKERS = re.compile(r"_(SUCCESS|committed|started|metadata|common_metadata)")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_at(source: str, label: str) -> tuple[Path, list[Path]]:
    """Return the folder below which names may hold columns, and the files in the order of their names."""
    try:
        path = Path(source).expanduser()
    except RuntimeError:  # "~name" is no user's home.
        path = Path(source)
    # An empty source must not be taken for the current folder.
    is_folder = bool(source) and path.is_dir()
    if source and path.exists() and not is_folder:
        return path, [path]
    files = _in_folder(path) if is_folder else _matching(path)
    _refuse_versioned_tables(files)
    if not files:
        raise InputError(f"There is no file at {label}. Check the path; for a table, use --table.")
    suffixes = sorted({file.suffix for file in files})
    if is_folder and len(suffixes) > 1:
        raise InputError(
            f"The folder {label} holds files of several kinds ({', '.join(map(quoted, suffixes[:5]))}). "
            'Name one file, or give a pattern such as "folder/*.parquet".'
        )
    root = path if is_folder else Path(path.anchor)
    return root, sorted(files, key=_natural_order)


def columns_in_path(file: Path) -> dict[str, str | None]:
    """Return the value of each column that a folder named `column=value` supplies.

    >>> columns_in_path(Path("logs/day=2026-03-01/part-0.parquet"))
    {'day': '2026-03-01'}
    """
    columns = {}
    for folder in file.parent.parts:
        if "=" in folder:
            name, value = map(unquote, folder.split("=", 1))
            columns[name] = None if value == HIVE_NULL else value
    return columns


def _in_folder(folder: Path) -> list[Path]:
    visible = [file for file in folder.rglob("*") if not file.name.startswith((".", "_"))]
    return _data_files(visible, folder)


def _matching(pattern: Path) -> list[Path]:
    fixed_start = Path(*takewhile(lambda name: glob.escape(name) == name, pattern.parts))
    matches = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return _data_files([Path(match) for match in matches], fixed_start)


def _data_files(paths: list[Path], named_folder: Path) -> list[Path]:
    """Leave out what jobs write beside their data. A folder that the user named is never clutter."""
    return [path for path in paths if path.is_file() and not _is_clutter(path.relative_to(named_folder))]


def _is_clutter(file: Path) -> bool:
    in_hidden_folder = any(
        name.startswith((".", "_")) and name != ".." and "=" not in name for name in file.parent.parts
    )
    return in_hidden_folder or bool(JOB_MARKERS.match(file.name))


def _natural_order(file: Path) -> str:
    """Return a key by which part-2 comes before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file))


def _refuse_versioned_tables(files: list[Path]) -> None:
    parents = {parent.resolve() for parent in {file.parent for file in files}}
    for folder in sorted(parents.union(*(parent.parents for parent in parents))):
        for telltale, (kind, reader) in VERSIONED_TABLES.items():
            if any(folder.glob(telltale)):
                raise InputError(
                    f"{quoted(folder)} is {kind} table, whose files also hold rows that were deleted or "
                    f"replaced. In Python, pass {reader} as the source, or save that frame as Parquet."
                )
