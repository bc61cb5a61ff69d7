"""What the benchmark asks of a re-ranker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.peers.problem import Problem
from benchmarks.peers.swaps import literal_swaps

Settings = dict[str, float]


@dataclass(frozen=True)
class Space:
    """What to search: the `values` of one `knob` with each of `others`, then `zooms` values between."""

    knob: str
    values: Sequence[float]
    others: Sequence[Settings]
    zooms: int
    users: int = 300  # The grid is tried on a sample of this size.
    zoom_on_all: bool = True  # The slowest methods stay on the sample.
    aims_at_exposure: bool = True


class Method(ABC):
    """A re-ranker with its input in its own form. Only the call that `configured` returns is timed."""

    title: str
    space: Space | None = None
    most_groups = 256

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def configured(self, settings: Settings) -> Callable[[], Any]:
        """Return the call that re-ranks all users."""

    @abstractmethod
    def lists(self, result: Any) -> np.ndarray:
        """Return the call's result as k items for each user."""


class Swaps(Method):
    """The paper's loop in plain Python. It looks only as far down a user's scores as it must."""

    title = "The paper's swaps"

    def configured(self, settings: Settings) -> Callable[[], Any]:
        problem, rows = self.problem, self.problem.rows()
        scores = [problem.score[own].data for own in rows]
        groups = [problem.group[problem.item[own]].astype(np.uint8).tobytes() for own in rows]
        targets = problem.targets.tolist()
        return lambda: literal_swaps(scores, groups, targets, problem.k)

    def lists(self, result: Any) -> np.ndarray:
        return self.problem.item[self.problem.starts[:-1, None] + np.array(result)]
