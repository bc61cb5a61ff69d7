"""Show the progress of long work, and time the part that a library does."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

Advance = Callable[[int], object]
DELAY_SECONDS = 1


@dataclass
class Progress:
    """Bars on stderr if `shown` and it is a terminal, since a log would keep every redraw.

    Work that ends within a second shows none.
    """

    name: str = ""
    shown: bool = False
    fit_seconds: float = 0.0

    def __post_init__(self) -> None:
        self.shown = self.shown and sys.stderr.isatty()

    @contextmanager
    def bar(self, task: str, total: int) -> Iterator[Advance]:
        """Yield a function to call with each amount of work done."""
        if not self.shown:
            yield lambda amount: None
            return
        from tqdm import tqdm

        with tqdm(
            desc=f"{self.name}: {task}",
            total=total,
            delay=DELAY_SECONDS,
            leave=False,
            bar_format="{l_bar}{bar}| {elapsed}, {remaining} left",
        ) as bar:
            yield bar.update

    @contextmanager
    def fitting(self) -> Iterator[None]:
        """Add the time of a library's `fit` to `fit_seconds`."""
        start = time.perf_counter()
        yield
        self.fit_seconds += time.perf_counter() - start
