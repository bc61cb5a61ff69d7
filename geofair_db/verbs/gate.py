"""Check a run against a tolerance, for schedulers and CI."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from numbers import Integral
from typing import Literal

from geofair_db.errors import InputError
from geofair_db.metrics import user_costs
from geofair_db.metrics.periods import Period
from geofair_db.metrics.scope import Scope
from geofair_db.metrics.verdict import MAX_MISSING_DAYS, MAX_UNLABELLED, check_share, judge
from geofair_db.policies import grouping
from geofair_db.report.gate_result import Verdict
from geofair_db.store import runs
from geofair_db.store.store import Store
from geofair_db.text import quoted


def gate(
    store: Store,
    run: str,
    *,
    tolerance: float,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool | None = None,
    segment: str | Sequence[str] | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    surface: str | None = None,
    only: Literal["visibility", "exposure"] | None = None,
    max_missing_days: float = MAX_MISSING_DAYS,
    max_ndcg_drop: float | None = None,
    max_user_loss: float | None = None,
    min_users: int | None = None,
    max_unlabelled: float | None = None,
    allow_unlabelled: bool = False,
) -> Verdict:
    """Check a run against its targets: exit 0 if it passes, 1 if it fails, 2 if it cannot be checked.

    The scheme, basis and segments default to those that the run was made for, otherwise to `majority`,
    `items` and all users. Name a basis of your own and no scheme to check all of its rules.
    Both gaps are checked, whichever passes made the run, unless `only` names one.
    Of a log, it checks one `surface` or all, from the day `since` to the day before `until`.
    It cannot check if a segment, too many days or too many labels are missing.
    The verdict is true if it passed. What cannot be checked raises, since it has neither passed nor failed.
    """
    check_share("--tolerance", tolerance)
    if max_ndcg_drop is not None:
        check_share("--max-ndcg-drop", max_ndcg_drop)
    if max_user_loss is not None:
        check_share("--max-user-loss", max_user_loss)
    if min_users is not None:
        _check_min_users(min_users)
    most_unlabelled = _most_unlabelled(max_unlabelled, allow_unlabelled)
    period = Period.of(since, until, surface)

    with store.reading():
        found = runs.find(store, run, allow_log=True)
        scope = Scope.of(
            store,
            found,
            scheme=scheme,
            basis=basis,
            per_segment=per_segment,
            segment=segment,
            only=only,
            period=period,
        )
        judged = judge(
            store,
            found,
            scope,
            tolerance=tolerance,
            max_missing_days=max_missing_days,
            max_unlabelled=most_unlabelled,
        )
        with _could_not_check():
            if judged.obstacles:
                raise InputError(" ".join(judged.obstacles))
            if min_users is not None and judged.coverage.users is None:
                raise InputError(f"Log {quoted(run)} has no user ids, so --min-users cannot be checked.")
            loss = None if max_user_loss is None else user_costs.worst_loss(store, found, scope.segments)
            change = None if max_ndcg_drop is None else user_costs.ndcg_change(store, found, scope.segments)
        _, coproductions = grouping.read_groups(store, scope.policy.schemes)

    return Verdict(
        judged=judged,
        coproductions=coproductions,
        tolerance=float(tolerance),
        max_missing_days=float(max_missing_days),
        max_unlabelled=float(most_unlabelled),
        min_users=None if min_users is None else int(min_users),
        worst_user_loss=loss,
        max_user_loss=None if max_user_loss is None else float(max_user_loss),
        ndcg=change,
        max_ndcg_drop=None if max_ndcg_drop is None else float(max_ndcg_drop),
    )


def _check_min_users(min_users: int) -> None:
    if isinstance(min_users, bool) or not isinstance(min_users, Integral) or min_users < 0:
        raise InputError(f"--min-users must be a whole number, 0 or more, not {quoted(min_users)}.")


def _most_unlabelled(max_unlabelled: float | None, allow_unlabelled: bool) -> float:
    if not allow_unlabelled:
        return MAX_UNLABELLED if max_unlabelled is None else max_unlabelled
    if max_unlabelled not in (None, 1):
        raise InputError("--allow-unlabelled is the same as --max-unlabelled 1. Leave one out.")
    return 1


@contextmanager
def _could_not_check() -> Iterator[None]:
    """End the message of a refusal with what it means for the gate."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error.reason} The gate could not check.") from None
