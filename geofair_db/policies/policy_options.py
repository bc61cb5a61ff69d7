"""Declare the options of a policy, check them, and make a `Policy` of them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, Literal, TypedDict

import numpy as np

from geofair_db.errors import InputError
from geofair_db.option_help import flag
from geofair_db.options import choices_in, members_of
from geofair_db.policies import audit
from geofair_db.policies.policy import Policy
from geofair_db.store import runs
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import quoted

DEFAULT_SCHEME = "majority"
DEFAULT_BASIS = "items"
# The type of `order`, which says what to trust where the ranks and the scores disagree.
RankOrScore = Literal["rank", "score"]


class PolicyOptions(TypedDict, total=False):
    """The options that `rerank`, `frontier`, the one call and Spark all take, as `**policy`.

    None means that an option was not given. `Policy` has the defaults, and option_help.py the meanings.
    """

    scheme: str | Sequence[str] | None
    basis: str | None
    k: int | None
    passes: Literal["visibility", "both"] | None
    per_segment: bool | None
    protect_top: int | None
    max_changes: int | None
    loss: Literal["score", "relative", "log-odds"] | None


class RepairOptions(PolicyOptions, total=False):
    """The options of a single repair. `frontier` lacks the tolerance, since that is what it varies."""

    tolerance: float | None


_TYPES = RepairOptions.__annotations__ | {"order": RankOrScore}


def asked_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of a policy, and `order`, that are among some arguments and are not None.

    They are checked as far as that needs no database.
    """
    asked = {}
    for name, annotation in _TYPES.items():
        value = arguments.get(name)
        if isinstance(value, np.generic):
            value = value.item()
        if name == "scheme":
            value = _one_or_several(value)
        if value is not None:
            _check(name, value, members_of(annotation))
            asked[name] = value
    return asked


def _one_or_several(schemes: str | Sequence[str] | None) -> str | list[str] | None:
    """Return one scheme as its name, several as a list without repeats, and none as None."""
    if schemes is None or isinstance(schemes, str):
        return schemes
    distinct = list(dict.fromkeys(schemes))
    if len(distinct) == 1:
        return distinct[0]
    return distinct or None


def _check(name: str, value: Any, types: tuple[Any, ...]) -> None:
    """Refuse a value that its type rules out. Here an `int` is a count, and a `float` is a share."""
    choices = choices_in(types)
    if choices and value not in choices:
        raise InputError(f"{flag(name)} must be {' or '.join(choices)}, not {quoted(value)}.")
    if name == "k":
        runs.check_k(value)
    if int in types and not (isinstance(value, int) and value >= 0):
        raise InputError(f"{flag(name)} must be a whole number, 0 or more, not {quoted(value)}.")
    if float in types and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise InputError(f"{flag(name)} must be a share from 0 to 1, such as 0.01, not {value!r}.")


def resolve(store: Store, run: runs.Run, asked: Mapping[str, Any], made_for: Policy | None = None) -> Policy:
    """Return the policy that these options mean for a run, which may have been `made_for` a policy.

    An option that was not asked for is as the run was made, or else the default.
    """
    schemes, basis = _schemes_and_basis(store, asked, made_for)
    values = asdict(made_for) if made_for else {}
    values |= {"k": run.k, "rank_weights": run.rank_weights}
    values |= {field.name: asked[field.name] for field in fields(Policy) if field.name in asked}
    values |= {"schemes": tuple(sorted(schemes)), "basis": basis}
    if "protect_top" in values:
        values["protect_top"] = min(values["protect_top"], values["k"])
    if "per_segment" in values:
        values["per_segment"] = bool(values["per_segment"])
    return Policy(**values)


def _schemes_and_basis(
    store: Store, asked: Mapping[str, Any], made_for: Policy | None
) -> tuple[Sequence[str], str]:
    basis = asked.get("basis") or (made_for.basis if made_for else DEFAULT_BASIS)
    # The schemes in which a basis of the user's own has targets.
    own_schemes = []
    if basis not in BUILT_IN_BASES:
        own_schemes = [scheme for scheme, name in audit.own_bases(store) if name == basis]

    if asked.get("scheme"):
        schemes = [asked["scheme"]] if isinstance(asked["scheme"], str) else asked["scheme"]
        # The basis that the run was made for gives way to the default for a scheme that lacks it.
        if own_schemes and "basis" not in asked and not set(schemes) <= set(own_schemes):
            return schemes, DEFAULT_BASIS
        return schemes, basis
    if own_schemes and "basis" in asked:
        return own_schemes, basis
    if made_for:
        return made_for.schemes, basis
    return [default_scheme(store)], basis


def default_scheme(store: Store) -> str:
    """Return "majority", or the store's only scheme if it has no countries."""
    schemes = store.rows(f"select distinct scheme from {store.ns}.geofair_groups")
    return schemes[0][0] if len(schemes) == 1 else DEFAULT_SCHEME


def for_repair(store: Store, parent: runs.Run, asked: Mapping[str, Any]) -> Policy:
    """Return the policy of a new repair. Where the user has targets of their own, it must name its basis."""
    if "basis" not in asked:
        own_bases = [basis for _, basis in audit.own_bases(store)]
        if own_bases:
            names = ", ".join(map(quoted, dict.fromkeys([*BUILT_IN_BASES, *own_bases])))
            raise InputError(
                "This file holds targets of your own, so say which to meet: "
                f"pass --basis with one of {names}."
            )
    return resolve(store, parent, asked)


def among(schemes: Sequence[str]) -> str:
    """Return the SQL condition that a row's scheme is one of these."""
    return f"scheme in ({', '.join(map(literal, schemes))})"
