"""The options of `python -m geofair_db.study`, and the order of its work."""

import argparse
import sys
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from geofair_db.errors import GeofairError, InputError
from geofair_db.recommenders.models import MODELS
from geofair_db.study import book_crossing, movielens
from geofair_db.study.datasets import Dataset, Shelf
from geofair_db.study.design import Design
from geofair_db.study.steps import Study
from geofair_db.text import printable, quoted

DOWNLOADS = Path("data/downloads")
RATINGS_OPTIONS = ("user", "item", "rating", "timestamp", "implicit_value")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the study's options."""
    parser = argparse.ArgumentParser(
        prog="python -m geofair_db.study",
        description="Run the paper's study: seven models, two bases, both passes. Run it again to resume.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--out", type=_path, default=Path("out"), metavar="DIR", help="where results go (default: out)")
    add("--data", type=_path, metavar="DIR", help=f"use local files, and download none into {DOWNLOADS}")
    add("--book-crossing", type=_path, metavar="FILE", help="your copy of the Book-Crossing ratings")
    add("--models", nargs="+", choices=MODELS, default=list(MODELS), metavar="MODEL", help="default: all")
    add("--restart", action="store_true", help="discard the study in --out and begin again")
    add("--redo-reranks", action="store_true", help="keep the trained models and re-rank again")
    add("--quiet", action="store_true", help="show no progress")

    add = parser.add_argument_group("your own data, in place of the paper's").add_argument
    add("--ratings", type=_path, metavar="FILE", help="a file that load-ratings reads")
    add("--countries", type=_path, metavar="FILE", help="a file that load-countries reads")
    for name in RATINGS_OPTIONS[:-1]:
        add(f"--{name}", metavar="COL", help=f"the {name} column of the ratings")
    add("--implicit-value", type=float, metavar="V", help="the rating that marks an interaction, like 0")
    add("--countries-item", metavar="COL", help="the item column of the countries")
    add("--country", metavar="COL", help="the country column of the countries")

    add = parser.add_argument_group("the design").add_argument
    add("--test-share", type=float, metavar="SHARE", help="the share to hold out (default: %(default)s)")
    add("--by", choices=["random", "time"], help="which ratings to hold out (default: %(default)s)")
    add("--seed", type=int, metavar="N", help="of the split and the models (default: %(default)s)")
    add("--k", type=int, help="the length of a list (default: %(default)s)")
    add("--depth", type=int, metavar="N", help="candidates to keep per user (default: %(default)s)")
    add("--coproductions", choices=["split", "first"], help="how they count (default: %(default)s)")
    parser.set_defaults(**vars(Design()))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the study and return the exit code."""
    try:
        _run(build_parser().parse_args(argv))
    except (GeofairError, OSError) as error:
        print(f"geofair: {error if isinstance(error, GeofairError) else printable(error)}", file=sys.stderr)
        return GeofairError.exit_code
    except KeyboardInterrupt:
        print("geofair: Interrupted. Run it again, without --restart, to resume.", file=sys.stderr)
        return 130
    return 0


def _run(options: argparse.Namespace) -> None:
    def say(text: str) -> None:
        if not options.quiet:
            print(text, file=sys.stderr, flush=True)

    start = time.perf_counter()
    design = Design(**{field.name: getattr(options, field.name) for field in fields(Design)})
    for path in (options.book_crossing, options.ratings, options.countries):
        if path and not path.is_file():
            raise InputError(f"There is no file at {quoted(path)}.")
    shelf = Shelf(options.data or DOWNLOADS, may_download=not options.data, say=say)
    datasets = _own(options) or _published(shelf, options.book_crossing)
    studies = [Study(one, design, options.out / one.name, say, not options.quiet) for one in datasets]
    # Every input is read before the first long fit, so that a bad one stops the study at once.
    for study in studies:
        study.begin(restart=options.restart)
        if options.redo_reranks:
            study.forget_reranks()
    for study in studies:
        study.train(options.models)
        study.rerank()
        print(study.publish(), flush=True)
    fits = sum(study.fit_seconds for study in studies)
    rest = time.perf_counter() - start - fits
    say(f"Took {fits:.0f} s inside the libraries' fits and {rest:.0f} s outside them.")


def _own(options: argparse.Namespace) -> list[Dataset]:
    for_ratings = {name: value for name in RATINGS_OPTIONS if (value := getattr(options, name)) is not None}
    for_countries = {"item": options.countries_item, "country": options.country}
    if not (options.ratings or options.countries or for_ratings or any(for_countries.values())):
        return []
    if not (options.ratings and options.countries) or options.data or options.book_crossing:
        raise InputError(
            "For your own data give both --ratings and --countries, and no --data or --book-crossing."
        )
    return [
        Dataset(
            "own",
            "Your data",
            options.ratings,
            options.countries,
            ratings_options=for_ratings,
            countries_options=for_countries,
        )
    ]


def _published(shelf: Shelf, book_ratings: Path | None) -> list[Dataset]:
    films = movielens.dataset(shelf)
    if books := book_crossing.dataset(shelf, book_ratings):
        return [films, books]
    print("Without a copy of the Book-Crossing ratings the films run alone. Give one with --book-crossing.")
    return [films]


def _path(text: str) -> Path:
    return Path(text).expanduser()
