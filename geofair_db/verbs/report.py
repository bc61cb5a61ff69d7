"""Write the report."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from geofair_db.errors import InputError
from geofair_db.report.facts import Facts
from geofair_db.report.opening import opening
from geofair_db.report.rules import cautions
from geofair_db.store.store import Store
from geofair_db.text import printable, quoted
from geofair_db.verbs.frontier import MOST_STEPS, frontier


@dataclass(frozen=True, kw_only=True)
class Report:
    """Where the page is, what leads it, and the sentences that it opens with."""

    path: Path
    run: str | None
    scheme: str
    basis: str
    opening: tuple[str, ...]
    cautions: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([*self.opening, *self.cautions, f"Wrote {printable(self.path)}."])


def report(
    store: Store,
    run: str | None = None,
    *,
    out: str | os.PathLike[str],
    scheme: str | None = None,
    basis: str | None = None,
    per_segment: bool = False,
    steps: int = 10,
    title: str = "Geographic disparity in recommendations",
    note: str | None = None,
    allow_unlabelled: bool = False,
    replace: bool = False,
) -> Report:
    """Write one HTML page on who is under-recommended, and on what the repair costs.

    The page covers every run, and leads with one: `run` or its repair, by default a recent repair, against
    what it was made for. `steps` are those of the frontier, and 0 leaves it out. The database is only read.
    """
    path = Path(out).expanduser()
    # A slip of the hand with --replace must not put a page over the database or its input.
    if path.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {quoted(path)}.")
    if not isinstance(steps, int) or not 0 <= steps <= MOST_STEPS:
        raise InputError(f"--steps is a whole number from 0 to {MOST_STEPS}, not {quoted(steps)}.")
    with store.reading(), store.output(path, replace=replace) as scratch:
        facts = Facts(
            store,
            partial(frontier, store),
            run=run,
            scheme=scheme,
            basis=basis,
            per_segment=per_segment,
            allow_unlabelled=allow_unlabelled,
        )
        from geofair_db.report.page import render

        sentences, warnings = opening(facts), cautions(facts)
        page = render(
            facts, sentences, warnings, title=printable(title), note=note and printable(note), steps=steps
        )
        scratch.write_text(page, encoding="utf-8")
    return Report(
        path=path,
        run=facts.run["run"] if facts.run else None,
        scheme=facts.aim.scheme,
        basis=facts.aim.basis,
        opening=tuple(sentences),
        cautions=tuple(warnings),
    )
