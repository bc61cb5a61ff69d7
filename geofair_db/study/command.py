"""The options of `python -m geofair_db.study`, and the order of its work."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from geofair_db.console import print_result
from geofair_db.errors import GeofairError, InputError
from geofair_db.recommenders.models import MODELS
from geofair_db.store.labels import BUILT_IN_SCHEMES
from geofair_db.study import book_crossing, load_options, movielens, other_tools, publishing
from geofair_db.study.datasets import DataFolder, Dataset
from geofair_db.study.design import Design, Plan
from geofair_db.study.results import Figures
from geofair_db.study.steps import Study
from geofair_db.text import printable, quoted

DOWNLOADS = Path("data/downloads")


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
    add("--models", nargs="*", choices=MODELS, default=list(MODELS), metavar="MODEL", help="default: all")
    add("--restart", action="store_true", help="discard the study in --out and begin again")
    add("--redo-reranks", action="store_true", help="keep the trained models and re-rank again")
    add("--quiet", action="store_true", help="show no progress")

    add = parser.add_argument_group("your own data, in place of the paper's").add_argument
    add("--ratings", type=_path, metavar="FILE", help="a file that load-ratings reads")
    add("--countries", type=_path, metavar="FILE", help="a file that load-countries reads")

    add = parser.add_argument_group("other schemes and other tools").add_argument
    add("--scheme", action="append", help="may repeat, and the first leads (default: majority, continent)")
    add(
        "--groups",
        type=_path,
        metavar="FILE",
        help="a file that load-groups reads, for a --scheme of your own",
    )
    add("--allow-unlabelled", action="store_true", help="go on although under half of the slots have a label")
    add("--split-only", action="store_true", help="write train.csv and test.csv for other tools, and stop")
    add(
        "--lists",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="another tool's candidates; may repeat. FILE may hold {seed}, and {data} for the data set",
    )
    load_options.add_options(parser)

    add = parser.add_argument_group("the design").add_argument
    add("--test-share", type=float, metavar="SHARE", help="the share to hold out (default: %(default)s)")
    add("--by", choices=["random", "time"], help="which ratings to hold out (default: %(default)s)")
    add("--k", type=int, help="the length of a list (default: %(default)s)")
    add("--depth", type=int, metavar="N", help="candidates to keep per user (default: %(default)s)")
    add("--coproductions", choices=["split", "first"], help="how they count (default: %(default)s)")
    add("--seed", type=int, metavar="N", help="of the split and the models (default: 0)")
    add("--seeds", type=int, nargs="+", metavar="N", help="repeat the study, and give means and spreads")
    parser.set_defaults(**vars(Design()) | {"seed": None})
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the study and return the exit code."""
    try:
        _run(build_parser().parse_args(argv))
    except (GeofairError, OSError) as error:
        reason = error.reason if isinstance(error, GeofairError) else printable(error)
        print(f"geofair: {reason}", file=sys.stderr)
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
    for path in (options.book_crossing, options.ratings, options.countries, options.groups):
        if path and not path.is_file():
            raise InputError(f"There is no file at {quoted(path)}.")
    by_dataset = _studies(options, say)
    studies = [study for over_seeds in by_dataset for study in over_seeds]
    # Every input is read before the first long fit, so that a bad one stops the study at once.
    for study in studies:
        study.begin(restart=options.restart)
        study.load_lists()
        if options.redo_reranks:
            study.forget_reranks()
    if options.split_only:
        print_result("\n".join(study.write_split() for study in studies))
        return
    for model in options.models:
        MODELS[model].load()
    for over_seeds in by_dataset:
        for study in over_seeds:
            study.train(options.models)
            study.rerank()
        print_result(_publish(over_seeds))
    fits = sum(study.fit_seconds for study in studies)
    rest = time.perf_counter() - start - fits
    say(f"Took {fits:.0f} s inside the libraries' fits and {rest:.0f} s outside them.")


def _studies(options: argparse.Namespace, say: Callable[[str], None]) -> list[list[Study]]:
    """Return the study of each data set and seed."""
    if options.seeds and options.seed is not None:
        raise InputError("Pass --seed or --seeds, and not both.")
    chosen = {field.name: getattr(options, field.name) for field in fields(Design)}
    seeds = dict.fromkeys(options.seeds or [options.seed or 0])  # In order, and each once.
    designs = [Design(**chosen | {"seed": seed}) for seed in seeds]
    schemes = dict.fromkeys(options.scheme or Plan.schemes)
    plan = Plan(tuple(schemes), options.allow_unlabelled)
    groups = _groups(options, plan)
    data_folder = DataFolder(options.data or DOWNLOADS, may_download=not options.data, say=say)
    datasets = _own(options) or _published(data_folder, options.book_crossing)
    datasets = [replace(dataset, **groups) for dataset in datasets]
    patterns = other_tools.patterns(options.lists, seeds=len(designs), datasets=len(datasets))

    def study(dataset: Dataset, design: Design) -> Study:
        if options.seeds:
            shared = options.out / dataset.name / "seeds"
            folder = shared / str(design.seed)
        else:
            shared = options.out / dataset.name
            folder = shared
        lists = other_tools.located(patterns, load_options.given(options, "lists"), dataset.name, design.seed)
        return Study(dataset, design, plan, folder, shared, lists, say, progress=not options.quiet)

    return [[study(dataset, design) for design in designs] for dataset in datasets]


def _publish(studies: Sequence[Study]) -> str:
    """Write the results of one data set, for the models that every seed has."""
    first = studies[0]
    by_seed = [study.models() for study in studies]
    models = [model for model in by_seed[0] if all(model in held for held in by_seed)]
    if not models:
        raise InputError("There are no lists to study. Name some with --models or --lists.")
    figures = Figures.together([study.report(models) for study in studies])
    verdict = publishing.write(first.shared, first.dataset, first.design, figures)
    return f"{first.dataset.title}: the tables, the figure and the report are in {first.shared}\n{verdict}"


def _groups(options: argparse.Namespace, plan: Plan) -> dict[str, Any]:
    """Return the fields of a data set that describe a scheme of the user's own."""
    own = [name for name in plan.schemes if name not in BUILT_IN_SCHEMES]
    reading = load_options.given(options, "groups")
    expected = 1 if options.groups else 0
    if len(own) != expected or (reading and not own):
        raise InputError(
            f"--scheme is {', '.join(BUILT_IN_SCHEMES)}, or one name of your own together with --groups FILE."
        )
    return {"groups": options.groups, "groups_options": reading | {"scheme": own[0]}} if own else {}


def _own(options: argparse.Namespace) -> list[Dataset]:
    """Return the user's own data set, or none if the options name none."""
    reading: dict[str, Any] = {
        f"{kind}_options": load_options.given(options, kind) for kind in ("ratings", "countries")
    }
    if not (options.ratings or options.countries or any(reading.values())):
        return []
    if not (options.ratings and options.countries) or options.data or options.book_crossing:
        raise InputError(
            "For your own data give both --ratings and --countries, and no --data or --book-crossing."
        )
    return [Dataset("own", "Your data", options.ratings, options.countries, **reading)]


def _published(data_folder: DataFolder, book_ratings: Path | None) -> list[Dataset]:
    """Return the paper's data sets, as far as they can be had."""
    films = movielens.dataset(data_folder)
    if books := book_crossing.dataset(data_folder, book_ratings):
        return [films, books]
    print_result(
        "Without a copy of the Book-Crossing ratings the films run alone. Give one with --book-crossing."
    )
    return [films]


def _path(text: str) -> Path:
    return Path(text).expanduser()
