"""Write the report."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from geofair_db.errors import InputError
from geofair_db.ingest import Source
from geofair_db.ingest.titles import read_titles
from geofair_db.metrics.periods import Period
from geofair_db.metrics.verdict import MAX_MISSING_DAYS, NOT_CHECKED, Status, check_share
from geofair_db.policies import policy_options
from geofair_db.report.report_data import PageVerbs, ReportData
from geofair_db.reranking.frontier import MOST_STEPS
from geofair_db.results import Result
from geofair_db.store.store import Store
from geofair_db.text import printable, quoted
from geofair_db.verbs.frontier import frontier
from geofair_db.verbs.rerank import rerank


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    """Where the page is, which run it judges, its verdict, and the sentences that it opens with.

    `status` speaks for what was checked, and `qualifications` say what that leaves out. There is no `passed`,
    which would set the exit code of the command. Stopping a job is for `gate`.
    """

    path: Path
    run: str | None
    scheme: str
    basis: str
    status: Status
    qualifications: tuple[str, ...]
    opening: tuple[str, ...]
    cautions: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([*self.opening, *self.cautions, f"Wrote {printable(self.path)}."])


def report(
    store: Store,
    run: str | None = None,
    *,
    out: str | os.PathLike[str],
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool = False,
    tolerance: float | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    surface: str | None = None,
    max_missing_days: float = MAX_MISSING_DAYS,
    steps: int = 10,
    title: str = "Geographic disparity in recommendations",
    note: str | None = None,
    titles: Source | None = None,
    allow_unlabelled: bool = False,
    replace: bool = False,
) -> Report:
    """Write an HTML page that says whether the targets are met, and at what cost.

    It judges `run`, by default a recent repair. The verdict is that of `gate`, at the run's own `tolerance`
    or else at 0. Of a log it takes one `surface` or all, from the day `since` to the day before `until`.
    `steps` are those of the frontier, and 0 leaves it out. Only with `titles` does the page name items.
    The database is only read.
    """
    asked = policy_options.asked_among(
        {"scheme": scheme, "basis": basis, "per_segment": per_segment or None, "tolerance": tolerance}
    )
    period = Period.of(since, until, surface)
    check_share("--max-missing-days", max_missing_days)
    path = Path(out).expanduser()
    # A slip of the hand with --replace must not put a page over the database or its input.
    if path.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {quoted(path)}.")
    if not isinstance(steps, int) or not 0 <= steps <= MOST_STEPS:
        raise InputError(f"--steps must be a whole number from 0 to {MOST_STEPS}, not {quoted(steps)}.")
    with store.reading(), store.output(path, replace=replace) as scratch:
        from geofair_db.report.page import render

        verbs = PageVerbs(rerank=rerank, frontier=frontier)
        data = ReportData(
            store,
            verbs,
            run,
            asked,
            period,
            max_missing_days=max_missing_days,
            allow_unlabelled=allow_unlabelled,
            titles=None if titles is None else read_titles(store, titles),
        )
        page, opening = render(data, title=title, note=note, steps=steps)
        scratch.write_text(page, encoding="utf-8")
    return Report(
        path=path,
        run=data.run_row.get("run"),
        scheme=data.policy.scheme,
        basis=data.policy.basis,
        status=data.verdict.status if data.verdict else NOT_CHECKED,
        qualifications=tuple(opening.qualifications),
        opening=tuple(opening.lines()),
        cautions=tuple(opening.cautions),
    )
