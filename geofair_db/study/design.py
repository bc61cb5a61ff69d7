"""The runs that make up the study, and the choices that they depend on."""

from dataclasses import dataclass
from typing import Any, Literal

from geofair_db.database import Database
from geofair_db.errors import InputError
from geofair_db.recommenders.models import MODELS, SEED
from geofair_db.store import runs
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.text import quoted
from geofair_db.verbs.recommend import check_lengths

# The stages of a model's lists, as the tables name them.
PLAIN = "plain"
FIRST = "pass 1"
BOTH = "both passes"


@dataclass(frozen=True)
class Design:
    """The options that change the study's figures."""

    test_share: float = 0.2
    by: Any = "random"
    seed: int = 0
    k: int = 10
    depth: int = 1000
    coproductions: str = "split"

    def __post_init__(self) -> None:
        # Checked now, since a study that has begun cannot change them.
        check_lengths(self.k, self.depth)
        SEED.checked("seed", self.seed)


@dataclass(frozen=True)
class PlannedRerank:
    """One re-rank of a model's lists."""

    model: str
    scheme: str
    basis: str
    passes: Literal["visibility", "both"]

    @property
    def stage(self) -> str:
        """How the tables name it."""
        return FIRST if self.passes == "visibility" else BOTH

    @property
    def run(self) -> str:
        """The name of its run, such as bpr_items_pass1, bpr_items_both or bpr_items_continent."""
        parts = []
        if self.scheme != "majority":
            parts.append(self.scheme)
        if self.passes == "visibility":
            parts.append("pass1")
        return "_".join([self.model, self.basis, *(parts or ["both"])])


@dataclass(frozen=True)
class Plan:
    """What to do with each model's lists. Unlike the design, it may change when a study is resumed."""

    schemes: tuple[str, ...] = ("majority", "continent")
    allow_unlabelled: bool = False

    def __post_init__(self) -> None:
        for scheme in self.schemes:
            if scheme == "both" or scheme.endswith("pass1"):
                raise InputError(f"The study names runs with {quoted(scheme)}. Rename the scheme.")

    @property
    def lead(self) -> str:
        """The scheme that is studied most closely."""
        return self.schemes[0]

    def repairs(self, model: str) -> list[PlannedRerank]:
        """Return the re-ranks on each basis: both passes, and pass 1 alone for the first scheme."""
        stages: list[tuple[str, Literal["visibility", "both"]]] = [(self.lead, "visibility")]
        stages += [(scheme, "both") for scheme in self.schemes]
        return [
            PlannedRerank(model, scheme, basis, passes)
            for basis in BUILT_IN_BASES
            for scheme, passes in stages
        ]

    def options(self, db: Database, model: str) -> dict[str, Any]:
        """Return further options of a re-rank. Another tool's order stands, whatever its scores say."""
        with db._store.reading():
            rising = runs.find(db._store, model).score_order == "rising"
        return {"allow_unlabelled": self.allow_unlabelled, "order": "rank" if rising else None}


def title_of(model: str) -> str:
    """Return the name of a model of ours, or of another tool's lists, for a table."""
    return MODELS[model].title if model in MODELS else model
