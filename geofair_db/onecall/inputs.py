"""Read all that one call was given: its labels, candidates and test ratings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from geofair_db.database import Database
from geofair_db.errors import GeofairError, InputError
from geofair_db.forks import refuse_forked_worker
from geofair_db.ingest.candidates.traffic import read_traffic
from geofair_db.ingest.formats.arrays import CandidateMatrix
from geofair_db.onecall import sparse
from geofair_db.onecall.held_out import read_test
from geofair_db.onecall.labels import GROUPS, LABEL_TABLES, TARGETS, OpenLabels, open_labels
from geofair_db.onecall.tables import RATING_TABLES, Tables
from geofair_db.option_help import in_python
from geofair_db.policies import policy_options
from geofair_db.rank_weights import LOG, checked
from geofair_db.reranking.in_memory_accuracy import Scorer
from geofair_db.reranking.in_memory_reading import read_run
from geofair_db.reranking.in_memory_source import InMemorySource
from geofair_db.text import quoted

DEFAULT_K = 10
NAME_THE_ROWS = "The rows of the arrays are the users 0, 1, 2 and so on, unless --user-ids names them."
# Advice to load labels, such as "Run load-ratings first". What stands in quotes is the user's own text.
_ADVICE_TO_LOAD = re.compile(rf'"[^"]*"|(Run )?load-({"|".join(LABEL_TABLES)})\b(?(1) first)')


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What one call works on. `policy` is as `policy_options.asked_among` returns it, with its defaults."""

    source: InMemorySource
    # The candidates as they were given, if those were arrays.
    matrix: CandidateMatrix | None
    policy: dict[str, Any]
    scorer: Scorer | None
    notes: tuple[str, ...]


@contextmanager
def opened(candidates: Any, arguments: Mapping[str, Any]) -> Iterator[Inputs]:
    """Yield the inputs of a call with these other arguments. Its store is open until the block ends."""
    refuse_forked_worker()
    arguments = {name: value for name, value in arguments.items() if value is not None}
    order = arguments.get("order")
    # The order of the rows only sets the ranks. It does not choose between ranks and scores.
    asked = policy_options.asked_among({**arguments, "order": None if order == "rows" else order})
    policy = {"k": DEFAULT_K, "per_segment": "segments" in arguments, **asked}
    rank_weights = checked(arguments.get("rank_weights", LOG))
    allow_mismatch = arguments.get("allow_mismatch", False)
    matrix = CandidateMatrix.of(candidates, arguments.get("user_ids"), order, policy["k"])
    given = {**arguments, "candidates": None if matrix else candidates}
    database = given.pop("countries") if isinstance(given.get("countries"), Database) else None
    tables = Tables(given, arguments)
    schemes = schemes_in(policy)

    with (
        _naming_arguments(wanted=database is None),
        open_labels(database, tables, schemes, allow_mismatch=allow_mismatch) as labels,
    ):
        store = labels.store
        policy = _with_defaults_of_labels(policy, tables, labels)
        with tables.reading("candidates"):
            run = read_run(
                store,
                candidates,
                matrix,
                tables.options("candidates"),
                k=policy["k"],
                order=order,
                min_score=arguments.get("min_score"),
            )
        notes = [*run.notes, *labels.notes]
        if "groups" in tables and GROUPS not in schemes_in(policy):
            notes.append(f'Did not use groups=, whose scheme is "{GROUPS}".')

        has_user_ids = "user_ids" in arguments
        for name in RATING_TABLES:
            sparse.check_numbering(arguments.get(name), name, run, matrix, has_user_ids=has_user_ids)

        traffic = None
        if "traffic" in tables:
            with tables.reading("traffic") as table:
                traffic = read_traffic(store, table, widen=False, **tables.options("traffic"))
            notes += traffic.notes
        source = InMemorySource(
            store=store,
            rows=run,
            k=policy["k"],
            rank_weights=rank_weights,
            traffic=traffic.rows if traffic else None,
            allow_seen=arguments.get("allow_seen", False),
            allow_mismatch=allow_mismatch,
        )

        scorer = None
        if "test" in tables:
            advice_on_ids = NAME_THE_ROWS if matrix and not has_user_ids else ""
            with tables.reading("test", advice_on_ids) as table:
                test, test_notes = read_test(store, table, tables.options("test"))
                scorer = Scorer.checked(source, test)
            notes += [f"In test: {note}" for note in test_notes]
        yield Inputs(
            source=source, matrix=matrix, policy=policy, scorer=scorer, notes=tuple(map(in_python, notes))
        )


def schemes_in(policy: Mapping[str, Any]) -> list[str]:
    """Return the schemes that some options name, if any."""
    scheme = policy.get("scheme", [])
    return [scheme] if isinstance(scheme, str) else list(scheme)


def _with_defaults_of_labels(policy: dict[str, Any], tables: Tables, labels: OpenLabels) -> dict[str, Any]:
    """Make the call's own groups and targets the default scheme and basis."""
    defaults: dict[str, Any] = {"scheme": list(labels.schemes)} if labels.schemes else {}
    if "targets" in tables:
        if policy.get("basis", TARGETS) != TARGETS:
            raise InputError(
                f"--basis {quoted(policy['basis'])} and targets= both say what each group should get. "
                "Leave one out."
            )
        defaults["basis"] = TARGETS
    return defaults | policy


@contextmanager
def _naming_arguments(*, wanted: bool) -> Iterator[None]:
    """Turn an error's advice to load labels into advice to pass them, for a call that has no Database."""

    def as_argument(found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]
        return f"Pass {found[2]}=" if found[1] else f"{found[2]}="

    try:
        yield
    except GeofairError as error:
        if wanted:
            error.args = (_ADVICE_TO_LOAD.sub(as_argument, error.reason),)
        raise
