"""Offer the options of each load under names of the study's own, and keep the load's hints true to those."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from geofair_db.cli.parser import arguments
from geofair_db.errors import InputError

# Each kind of file with its command. Option --item of the countries is then --countries-item.
VERBS = {
    "ratings": "load_ratings",
    "countries": "load_countries",
    "groups": "load_groups",
    "lists": "load_candidates",
}
UNPREFIXED = {
    "ratings": ("--user", "--item", "--rating", "--timestamp", "--implicit-value"),
    "countries": ("--country",),
}
# The study decides these itself.
DECIDED = {
    *("--table", "--query", "--quiet", "--replace", "--drop-targets", "--part", "--part-column"),
    *("--scheme", "--run", "--k", "--algorithm", "--one-run"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for every kind of file. The help shows the usual ones, and the rule for the rest."""
    add = parser.add_argument_group(
        "how to read your files",
        "The loads' other options take the kind of file as a prefix: --ratings-separator, --countries-item, "
        "--groups-encoding, --lists-order.",
    ).add_argument
    for kind in VERBS:
        for flag, (study_flag, argument) in _options(kind).items():
            settings: dict[str, Any] = argument | {
                "dest": f"{kind}:{flag}",
                "default": argparse.SUPPRESS,
            }
            if study_flag != flag:
                settings["help"] = argparse.SUPPRESS
            add(study_flag, **settings)


def given(options: argparse.Namespace, kind: str) -> dict[str, Any]:
    """Return the keywords for the load of this kind of file."""
    return {
        name.removeprefix(f"{kind}:--").replace("-", "_"): value
        for name, value in vars(options).items()
        if name.startswith(f"{kind}:")
    }


def with_study_flags(text: object, kind: str) -> str:
    """Return what a load said, with the study's name for each option.

    >>> with_study_flags("Pass --item or --no-header, and --country.", "countries")
    'Pass --countries-item or --no-countries-header, and --country.'
    """
    names = {flag: study_flag for flag, (study_flag, _) in _options(kind).items()}
    names |= {f"--no-{flag[2:]}": f"--no-{study_flag[2:]}" for flag, study_flag in names.items()}
    return re.sub(r"(?<![\w-])--[a-z][a-z-]*", lambda flag: names.get(flag[0], flag[0]), str(text))


@contextmanager
def hints(kind: str) -> Iterator[None]:
    """Word the refusal of a load for this kind of file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In --{kind}: {with_study_flags(error.reason, kind)}") from error


def _options(kind: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the study's flag and argparse's settings for each flag of the load of this kind of file."""
    found = {}
    for flag, settings in arguments(VERBS[kind]).items():
        is_of_design = (kind, flag) == ("countries", "--coproductions")
        if not flag.startswith("--") or flag in DECIDED or is_of_design:
            continue
        study_flag = flag if flag in UNPREFIXED.get(kind, ()) else f"--{kind}-{flag.removeprefix('--')}"
        found[flag] = (study_flag, settings)
    return found
