"""The runs that make up the study, and the choices that they depend on."""

from dataclasses import dataclass
from typing import Any, Literal

from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.verbs.recommend import check_lengths

PLAIN, FIRST, BOTH = "plain", "pass 1", "both passes"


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


@dataclass(frozen=True)
class Repair:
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
        stage = "pass1" if self.passes == "visibility" else "both"
        return f"{self.model}_{self.basis}_{stage if self.scheme == 'majority' else self.scheme}"


def repairs(model: str) -> list[Repair]:
    """Return the paper's re-ranks of a model on each basis, and one by continent."""
    stages: list[tuple[str, Literal["visibility", "both"]]] = [
        ("majority", "visibility"),
        ("majority", "both"),
        ("continent", "both"),
    ]
    return [Repair(model, scheme, basis, passes) for basis in BUILT_IN_BASES for scheme, passes in stages]
