"""Check the options of a policy, and fill in their defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from geofair_db.errors import InputError
from geofair_db.policies import audit
from geofair_db.policies.policy import Policy
from geofair_db.store import runs
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import quoted

DEFAULTS: dict[str, Any] = {
    "per_segment": False,
    "passes": "both",
    "tolerance": 0.0,
    "protect_top": 0,
    "max_changes": None,
    "loss": "score",
}
CHOICES = {"passes": ("visibility", "both"), "loss": ("score", "relative"), "order": ("rank", "score")}
OPTIONS = ("scheme", "basis", "k", *DEFAULTS, "order")


def asked_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of a policy that a verb was given, checked as far as that needs no database."""
    asked = {name: arguments[name] for name in OPTIONS if arguments.get(name) is not None}
    asked = {name: value.item() if isinstance(value, np.generic) else value for name, value in asked.items()}
    if not isinstance(asked.get("scheme", ""), str):
        schemes = list(dict.fromkeys(asked.pop("scheme")))
        asked |= {"scheme": schemes if len(schemes) > 1 else schemes[0]} if schemes else {}
    for name, choices in CHOICES.items():
        if asked.get(name, choices[0]) not in choices:
            raise InputError(f"--{name} is {' or '.join(choices)}, not {quoted(asked[name])}.")
    tolerance = asked.get("tolerance", 0)
    if not isinstance(tolerance, int | float) or not 0 <= tolerance <= 1:
        raise InputError(f"--tolerance is a share from 0 to 1, such as 0.01, not {tolerance!r}.")
    for name in ("protect_top", "max_changes"):
        if not isinstance(value := asked.get(name, 0), int) or value < 0:
            raise InputError(f"--{name.replace('_', '-')} is a whole number from 0, not {quoted(value)}.")
    runs.check_k(asked.get("k", 1))
    return asked


def resolve(store: Store, run: runs.Run, asked: Mapping[str, Any], usual: Policy | None = None) -> Policy:
    """Return the policy that these options mean for a run. `usual` is the one that it was made for.

    What is not asked for is as usual, or else the default. A basis of the user's own that is asked for by
    name brings all of its schemes. The usual basis gives way to `items` for a scheme that lacks it.
    """
    basis = asked.get("basis") or (usual.basis if usual else "items")
    own = (
        []
        if basis in BUILT_IN_BASES
        else [scheme for scheme, name in audit.own_bases(store) if name == basis]
    )
    if schemes := asked.get("scheme"):
        schemes = [schemes] if isinstance(schemes, str) else schemes
        basis = "items" if own and "basis" not in asked and not set(schemes) <= set(own) else basis
    elif usual and not (own and "basis" in asked):
        schemes = usual.schemes
    options: dict[str, Any] = DEFAULTS | (
        {each.name: getattr(usual, each.name) for each in fields(usual)} if usual else {}
    )
    options |= {"schemes": tuple(sorted(schemes or own or ["majority"])), "basis": basis, "k": run.k}
    options |= {name: value for name, value in asked.items() if name in ("k", *DEFAULTS)}
    options |= {"rank_weights": run.rank_weights, "protect_top": min(options["protect_top"], options["k"])}
    options["per_segment"] = bool(options["per_segment"])
    return Policy(**options)


def for_repair(store: Store, parent: runs.Run, asked: Mapping[str, Any]) -> Policy:
    """Return the policy of a new repair, whose basis is never guessed."""
    if "basis" not in asked and (own := audit.own_bases(store)):
        names = ", ".join(map(quoted, dict.fromkeys([*BUILT_IN_BASES, *(basis for _, basis in own)])))
        raise InputError(
            f"This file holds targets of your own, so say which to meet: pass --basis with one of {names}."
        )
    return resolve(store, parent, asked)


def among(schemes: Sequence[str]) -> str:
    """Return the condition that a row's scheme is one of these."""
    return f"scheme in ({', '.join(map(literal, schemes))})"
