"""The seven models, their parameters and the defaults. docs/recommenders.md says how those were chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Integral, Real
from typing import cast

from geofair_db.errors import InputError, MissingLibraryError
from geofair_db.option_help import flag
from geofair_db.recommenders.baselines import mostpop, random
from geofair_db.recommenders.bpr import bpr
from geofair_db.recommenders.neighbours import itemknn, userknn
from geofair_db.recommenders.rating_models import biasedmf, svdpp
from geofair_db.recommenders.training import Scorer
from geofair_db.text import printable, quoted


@dataclass(frozen=True)
class NumberRange:
    """A number that the user can set, and the range that it must be in."""

    kind: type[int] | type[float]
    least: float
    most: float

    def checked(self, name: str, value: object) -> float:
        """Return the value as a plain number, or refuse it."""
        whole = self.kind is int
        if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
            number = self.kind(cast(float, value))
            if self.least <= number <= self.most:
                return number
        noun = "whole number" if whole else "number"
        raise InputError(
            f"{flag(name)} must be a {noun} from {self.least:,} to {self.most:,}, not {quoted(value)}."
        )


@dataclass(frozen=True)
class Model:
    """`fit(training, seed, watch, **parameters)` returns the model's scorer."""

    title: str
    fit: Callable[..., Scorer]
    defaults: Mapping[str, float] = field(default_factory=dict)
    # The module of the extra `models` that it needs, if any.
    module: str | None = None

    def load(self) -> None:
        """Import the model's library, or say what to install."""
        try:
            if self.module:
                import_module(self.module)
        except ImportError as error:
            # implicit's wheel for Linux needs OpenMP from the system.
            way_out = (
                "Install libgomp, as with: apt-get install libgomp1"
                if "libgomp" in str(error)
                else 'Install it with: pip install "geofair_db[models]"'
            )
            raise MissingLibraryError(
                f"{self.title} needs the library {self.module}, which cannot be loaded "
                f"({printable(error)}). {way_out}"
            ) from error


SEED = NumberRange(int, 0, 2**32 - 1)
DEPTH = NumberRange(int, 1, 2**31 - 1)
PARAMETERS = {
    "neighbours": NumberRange(int, 1, 10_000),
    "shrinkage": NumberRange(float, 0, 10**6),
    "popularity_weight": NumberRange(float, 0, 10**6),
    "factors": NumberRange(int, 1, 2_000),
    "epochs": NumberRange(int, 1, 100_000),
    "learning_rate": NumberRange(float, 1e-9, 10),
    "item_bias_rate": NumberRange(float, 0, 10),
    "regularisation": NumberRange(float, 0, 100),
    "initial_spread": NumberRange(float, 1e-9, 10),
}
_RATING_MODEL = {"item_bias_rate": 0.002, "initial_spread": 0.05}
MODELS = {
    "mostpop": Model("MostPop", mostpop),
    "random": Model("Random", random),
    "userknn": Model(
        "UserKNN", userknn, {"neighbours": 80, "shrinkage": 5.0, "popularity_weight": 1.0}, "implicit"
    ),
    "itemknn": Model(
        "ItemKNN", itemknn, {"neighbours": 20, "shrinkage": 15.0, "popularity_weight": 0.5}, "implicit"
    ),
    "bpr": Model(
        "BPR",
        bpr,
        {
            "factors": 64,
            "epochs": 60,
            "learning_rate": 0.03,
            "regularisation": 0.03,
            "popularity_weight": 1.0,
        },
        "implicit",
    ),
    "biasedmf": Model(
        "BiasedMF",
        biasedmf,
        {"factors": 64, "epochs": 30, "learning_rate": 0.01, "regularisation": 0.05, **_RATING_MODEL},
        "surprise",
    ),
    "svdpp": Model(
        "SVD++",
        svdpp,
        {"factors": 20, "epochs": 10, "learning_rate": 0.007, "regularisation": 0.02, **_RATING_MODEL},
        "surprise",
    ),
}


def _defaults_in_words(name: str) -> str:
    """Return a parameter's default in each model that has it, as in "userknn 80, itemknn 20"."""
    return ", ".join(
        f"{key} {model.defaults[name]:g}" for key, model in MODELS.items() if name in model.defaults
    )


# Each parameter's type and defaults, for the flags and the help of `recommend`.
OPTIONS = {name: (allowed.kind, _defaults_in_words(name)) for name, allowed in PARAMETERS.items()}


def parameters_of(model: str, given: Mapping[str, object]) -> dict[str, float]:
    """Return all of a model's parameters: the given ones, checked, and the defaults of the others."""
    if model not in MODELS:
        raise InputError(f"There is no model {quoted(model)}. Choose from {', '.join(MODELS)}.")
    defaults = MODELS[model].defaults
    for name in given:
        if name not in defaults:
            raise InputError(
                f"Model {quoted(model)} has no parameter {quoted(name)}. "
                f"It takes {', '.join(map(flag, defaults)) or 'none'}."
            )
    return {name: PARAMETERS[name].checked(name, value) for name, value in {**defaults, **given}.items()}
