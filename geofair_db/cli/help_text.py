"""The text of `--help` around the options: the verbs grouped by job, and each verb's notes and example."""

import textwrap
from collections.abc import Mapping

WIDTH = 79
# The width of the column of verbs, with its indent.
VERB_COLUMN = 19

JOBS = {
    "Load data": ("load_countries", "load_candidates", "load_ratings", "load_log"),
    "Define your own policy": ("load_groups", "load_targets", "load_segments", "load_catalogue"),
    "Measure and check": ("measure", "compare", "report", "gate"),
    "Repair": ("rerank", "frontier"),
    "Train a recommender": ("split", "recommend"),
    "Use the results elsewhere": ("export", "prices", "sql", "publish"),
    "Look after the database": ("runs", "drop", "prune"),
}

# A test runs these in this order, each on the database that the earlier ones leave.
EXAMPLES = {
    "load_countries": "films.duckdb countries.csv",
    "load_candidates": "films.duckdb candidates.csv --run plain",
    "load_ratings": "films.duckdb ratings.csv",
    "measure": "films.duckdb plain --scheme continent",
    "frontier": "films.duckdb plain --scheme continent --steps 4",
    "rerank": "films.duckdb plain --into fair --scheme continent",
    "compare": "films.duckdb plain fair",
    "report": "films.duckdb fair --out report.html",
    "gate": "films.duckdb fair --tolerance 0.02",
    "export": "films.duckdb fair lists.parquet",
    "prices": "films.duckdb fair",
    "sql": "films.duckdb fair --dialect postgres --candidates scores --countries origins",
    "publish": "films.duckdb dashboard.duckdb",
    "load_log": "films.duckdb monday.csv --run served --append",
    "load_groups": "films.duckdb eu.csv --scheme eu",
    "load_targets": "films.duckdb quota.csv --basis quota",
    "load_segments": "films.duckdb markets.csv",
    "load_catalogue": "films.duckdb on_offer.csv",
    "split": "films.duckdb --test-share 0.2 --replace",
    "recommend": "films.duckdb mostpop --depth 100",
    "runs": "films.duckdb",
    "drop": "films.duckdb mostpop",
    "prune": "films.duckdb --older-than 30 --dry-run",
}
FIRST_STEPS = ("load_countries", "load_candidates", "measure", "rerank")

_REPAIR_DEFAULTS = (
    'By default, the scheme is "majority" (the country with the most items, against the rest) and the basis '
    'is "items" (each group\'s share of the catalogue). Once you have loaded targets of your own, you must '
    "pass --basis."
)
# What a newcomer needs before the options: the columns that a loader reads, and what happens by default.
NOTES = {
    "load_countries": (
        "The source needs the columns item_id and country. An item's countries may share a cell, or have a "
        "row each."
    ),
    "load_candidates": (
        "The source needs the columns user_id and item_id, and score or rank. Load more than k candidates "
        "for each user, since a repair can only choose among them."
    ),
    "load_ratings": "The source needs the columns user_id and item_id. It may have rating and timestamp.",
    "load_log": (
        "The source needs the columns timestamp, item_id and rank. It may have user_id, request_id, surface, "
        "segment, clicked and impressions."
    ),
    "load_groups": (
        "The source needs the column group_name, and either country or item_id. Countries or items that it "
        'does not list go into the group "rest".'
    ),
    "load_targets": (
        "The source needs the column group_name, and at least one of min_share, max_share and share. It may "
        "have scheme and segment."
    ),
    "load_segments": (
        "The source needs the columns user_id and segment. Users that it does not list go into the segment "
        '"unassigned".'
    ),
    "load_catalogue": "The source needs the column item_id. It may have segment.",
    "measure": (
        "By default, it shows every run, scheme and basis. A gap below zero means that the group is "
        "under-recommended."
    ),
    "rerank": f"Name the new run with --into, or pass --dry-run. {_REPAIR_DEFAULTS}",
    "frontier": f"Each step is a repair with a smaller tolerance. Nothing is written. {_REPAIR_DEFAULTS}",
    "compare": (
        "Per-user metrics get a paired test. By default, gaps are measured against the policy of the first "
        "re-ranked run."
    ),
    "gate": (
        "By default, it checks the scheme and basis that the run was re-ranked for, and for any other run "
        'the scheme "majority" on the basis "items". To check every rule of your own targets, pass --basis.'
    ),
    "prices": "The prices are printed as JSON.",
    "prune": (
        "If you pass both --older-than and --keep, a run is deleted only if both allow it. With neither, no "
        "run is deleted, and the file is only shrunk."
    ),
}


def overview(summaries: Mapping[str, str]) -> str:
    """Return the opening of `geofair --help`, which lists the verbs that have a summary here."""
    sections = ["Measure and repair geographic disparity in recommendations."]
    for job, verbs in JOBS.items():
        rows = [_verb_row(verb, summaries[verb]) for verb in verbs if verb in summaries]
        sections.append("\n".join([f"{job}:", *rows]))
    return "\n\n".join(sections)


def _verb_row(verb: str, summary: str) -> str:
    name = f"  {command_name(verb)}".ljust(VERB_COLUMN)
    return textwrap.fill(summary, WIDTH, initial_indent=name, subsequent_indent=" " * VERB_COLUMN)


def first_steps() -> str:
    """Return the end of `geofair --help`."""
    commands = [f"  {example(verb)}" for verb in FIRST_STEPS]
    more = "DB is a DuckDB file, which the first load creates.\nRun geofair VERB --help for a verb's options."
    return "\n".join(["A first repair:", *commands, "", more])


def description(verb: str, summary: str) -> str:
    """Return what `geofair VERB --help` says above the options."""
    paragraphs = [summary, NOTES[verb]] if verb in NOTES else [summary]
    wrapped = [textwrap.fill(text, WIDTH, break_on_hyphens=False) for text in paragraphs]
    return "\n\n".join([*wrapped, f"example:\n  {example(verb)}"])


def example(verb: str) -> str:
    """Return the verb's example as a whole command."""
    return f"geofair {command_name(verb)} {EXAMPLES[verb]}"


def command_name(verb: str) -> str:
    """Return a verb as the command spells it."""
    return verb.replace("_", "-")
