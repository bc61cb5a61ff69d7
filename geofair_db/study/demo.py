"""Generate a sample, train a model on it, repair its lists, and write the report.

python -m geofair_db.study.demo [--out DIR]
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import geofair_db
from geofair_db.console import print_result
from geofair_db.errors import GeofairError, InputError, MissingLibraryError
from geofair_db.files import whole_file
from geofair_db.study import sample
from geofair_db.text import printable, quoted

GENERATED = (
    "Generated sample: these users, items and ratings are made up, and say nothing about any real service."
)
# A folder with this file in it is the demo's own, and may be written again.
MARK = "GENERATED.txt"
OUTPUTS = ("countries.csv", "ratings.csv", "demo.duckdb", "demo.duckdb.wal", "report.html")


def demo(folder: Path, *, users: int = 3000) -> Iterator[object]:
    """Do the demo in a folder, and yield what there is to print after each step."""
    _claim(folder)
    yield GENERATED
    sample.write(sample.generate(users=users, items=1500, per_user=40), folder, replace=True)
    with whole_file(folder / "demo.duckdb", replace=True) as scratch, geofair_db.connect(scratch) as db:
        yield db.load_countries(folder / "countries.csv")
        yield db.load_ratings(folder / "ratings.csv")
        yield db.split()
        try:
            trained = db.recommend("bpr", depth=200)
        except MissingLibraryError as error:
            yield f"{error.reason}\nThe demo goes on with MostPop."
            trained = db.recommend("mostpop", depth=200)
        yield trained
        yield db.rerank(trained.run, into=f"{trained.run}_repaired")
        # DuckDB would replay the log of an earlier database of this name into the new one.
        (folder / "demo.duckdb.wal").unlink(missing_ok=True)
    yield f"The generated data and the database demo.duckdb are in {printable(folder)}."
    with geofair_db.connect(folder / "demo.duckdb") as db:
        yield db.report(out=folder / "report.html", note=GENERATED, replace=True)


def _claim(folder: Path) -> None:
    mark = folder / MARK
    if mark.is_file() and mark.read_bytes().startswith(b"Generated sample:"):
        return
    if taken := [name for name in (*OUTPUTS, MARK) if (folder / name).exists()]:
        raise InputError(
            f"{quoted(folder / taken[0])} exists, and the demo did not make it. "
            "Choose another folder with --out."
        )
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text(f"{GENERATED}\nThe demo overwrites {', '.join(OUTPUTS)} here.\n", encoding="utf-8")


def main(argv: Sequence[str] | None = None) -> None:
    """Train a model on generated ratings, repair its lists, and write the report."""
    parser = argparse.ArgumentParser(prog="python -m geofair_db.study.demo", description=main.__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: out/demo")
    try:
        for number, step in enumerate(demo(parser.parse_args(argv).out.expanduser())):
            print_result(f"\n{step}" if number else str(step))
    except (GeofairError, OSError) as error:
        parser.exit(2, f"demo: {getattr(error, 'reason', error)}\n")


if __name__ == "__main__":
    main()
