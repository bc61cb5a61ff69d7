"""Find the files behind a path, a folder or a pattern."""

import glob
import re
from itertools import takewhile
from pathlib import Path

from geofair_db.errors import InputError
from geofair_db.text import quoted

# Tables that keep deleted rows in their folders, by what gives each away, with a way to read one.
LOGGED = {
    "_delta_log": ("a Delta", "polars.scan_delta(path)"),
    "metadata/*.metadata.json*": ("an Iceberg", "polars.scan_iceberg(path_of_the_latest_metadata_json)"),
    ".hoodie": ("a Hudi", 'spark.read.format("hudi").load(path).toArrow()'),
}
# What Spark and its like leave beside the parts.
MARKERS = re.compile(r"_(SUCCESS|committed|started|metadata|common_metadata)")


def files_at(source: str, label: str) -> tuple[Path, list[Path]]:
    """Return the folder below which names may hold columns, and the files in the order of their names."""
    try:
        root = Path(source).expanduser()
    except RuntimeError:
        root = Path(source)
    if source and root.exists() and not root.is_dir():
        return root, [root]
    if is_folder := bool(source) and root.is_dir():
        typed, found = root, [file for file in root.rglob("*") if file.name[0] not in "._"]
    else:
        typed = Path(*takewhile(lambda name: glob.escape(name) == name, root.parts))
        found = [Path(match) for match in glob.glob(str(root), recursive=True)]  # noqa: PTH207
        root = Path(root.anchor)
    found = [file for file in found if file.is_file() and not _is_clutter(file.relative_to(typed))]
    _refuse_logged_tables(found)
    if not found:
        raise InputError(f"There is no file at {label}. Check the path; for a table, use --table.")
    if is_folder and len(kinds := sorted({file.suffix for file in found})) > 1:
        raise InputError(
            f"The folder {label} holds files of several kinds ({', '.join(map(quoted, kinds[:5]))}). "
            'Name one file, or give a pattern such as "folder/*.parquet".'
        )
    return root, sorted(found, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _is_clutter(file: Path) -> bool:
    hidden = any(name[0] in "._" and name != ".." and "=" not in name for name in file.parent.parts)
    return hidden or bool(MARKERS.match(file.name))


def _refuse_logged_tables(files: list[Path]) -> None:
    for folder in sorted(
        {folder for parent in {file.parent for file in files} for folder in (parent / "_").resolve().parents}
    ):
        for sign, (kind, reader) in LOGGED.items():
            if next(folder.glob(sign), None):
                raise InputError(
                    f"{quoted(folder)} is {kind} table, whose files also hold rows that were deleted or "
                    f"replaced. In Python, pass {reader} as the source, or save that frame as Parquet."
                )
