"""Check that what a user asks to measure or repair exists, and that a figure for it would mean something."""

from geofair_db.errors import InputError
from geofair_db.ingest.ids import matching
from geofair_db.policies.policy import Policy
from geofair_db.solver.limits import ROUNDING
from geofair_db.store import derived
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import quoted

# Past this share of slots without a label, figures are given only on request.
MOST_UNLABELLED = 0.5


def own_bases(store: Store) -> dict[tuple[str, str], bool]:
    """Return each scheme and basis of the user's own targets, and whether they name segments."""
    rows = store.rows(
        f"select scheme, basis, count(segment) > 0 from {store.ns}.geofair_own_targets "
        "group by all order by all"
    )
    return {(scheme, basis): by_segment for scheme, basis, by_segment in rows}


def check_policy(store: Store, policy: Policy, *, served: bool = False) -> None:
    """Refuse a policy that the file cannot serve."""
    for scheme in policy.schemes:
        check_request(store, scheme, policy.basis, per_segment=policy.per_segment, served=served)


def check_request(
    store: Store, scheme: str | None, basis: str | None, *, per_segment: bool, served: bool = False
) -> None:
    """Refuse a scheme, basis or split into segments that the file cannot serve. None stands for any.

    With `served`, the request is about a log, whose rows may have segments of their own.
    """
    schemes, has_ratings, has_segments = store.rows(
        f"""
        select
            (select list(distinct scheme order by scheme) from {store.ns}.geofair_groups),
            exists (from {store.ns}.ratings where part = 'train'),
            exists (from {store.ns}.geofair_segments)
        """
    )[0]
    if not schemes:
        raise InputError("No item has a country yet. Run load-countries first.")
    if scheme is not None and scheme not in schemes:
        raise InputError(
            f"There is no scheme {quoted(scheme)}. Choose from {', '.join(map(quoted, schemes))}."
        )
    if per_segment and served:
        has_segments = bool(derived.segments(store))
    if per_segment and not has_segments:
        raise InputError("No user has a segment yet. Run load-segments first, or leave out --per-segment.")
    if basis == "ratings" and not has_ratings:
        raise InputError(
            'Basis "ratings" needs training ratings. Run load-ratings first, or use basis "items".'
        )
    if basis is not None and basis not in BUILT_IN_BASES:
        _check_own_basis(store, scheme, basis, per_segment=per_segment)


def _check_own_basis(store: Store, scheme: str | None, basis: str, *, per_segment: bool) -> None:
    bases = [
        (name, by_segment)
        for (of_scheme, name), by_segment in own_bases(store).items()
        if scheme in (None, of_scheme)
    ]
    names_segments = [by_segment for name, by_segment in bases if name == basis]
    if not names_segments:
        known = dict.fromkeys([*BUILT_IN_BASES, *(name for name, _ in bases)])
        where = "" if scheme is None else f" for scheme {quoted(scheme)}"
        raise InputError(
            f"There is no basis {quoted(basis)}{where}. Choose from {', '.join(map(quoted, known))}."
        )
    if any(names_segments) and not per_segment:
        raise InputError(
            f"The targets of {quoted(basis)} name segments, and cannot be pooled. Pass --per-segment."
        )


def check_labelled(
    store: Store,
    run: Run | None,
    scheme: str,
    unknown_share: float,
    *,
    allow_unlabelled: bool,
    most: float = MOST_UNLABELLED,
    way_out: str = "pass --allow-unlabelled",
) -> None:
    """Refuse lists in which no slot has a label or, unless that is allowed, a share over `most` has none.

    `run` is None for lists that are not stored. `way_out` is the advice that ends the message.
    """
    if unknown_share < 1 and (allow_unlabelled or unknown_share <= most + ROUNDING):
        return
    slots = f"top-{run.k} slots of run {quoted(run.run)}" if run else "top-k slots"
    example = f"{matching.example_mismatch(store, run.run_id)} " if run else ""
    advice = f"Make the ids agree, or {way_out}." if unknown_share < 1 else "Make the ids agree."
    raise InputError(
        f"Only {1 - unknown_share:.1%} of the {slots} have a label in scheme {quoted(scheme)}. "
        f"{example}{advice}"
    )
