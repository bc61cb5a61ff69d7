"""Time pieces of work side by side, and print their ratios."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

PLAIN_TOP_K = """
create or replace table top as
select user_id, item_id, score,
    row_number() over (partition by user_id order by score desc, item_id) as rank
from candidates qualify rank <= {k}
"""


def side_by_side(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Return each job's median seconds. The jobs take turns, so that noise falls on all alike."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, times in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [median(times) for times in seconds]


@dataclass(frozen=True)
class Ratio:
    """Our time against a yardstick's, with the most that it should be."""

    what: str
    seconds: float
    yardstick: str
    yardstick_seconds: float
    goal: float | None = None

    HEADER = "| What | Seconds | Yardstick | Seconds | Ratio | Goal |\n|---|--:|---|--:|--:|--:|"

    def __str__(self) -> str:
        ratio = self.seconds / self.yardstick_seconds
        goal = "" if self.goal is None else f"{self.goal:g}{'' if ratio <= self.goal else ', missed'}"
        return (
            f"| {self.what} | {self.seconds:.3f} | {self.yardstick} | {self.yardstick_seconds:.3f} "
            f"| {ratio:.2f} | {goal} |"
        )
