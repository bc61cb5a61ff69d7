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
    """Bars on stderr if `shown`. Work that ends within a second shows none."""

    name: str = ""
    shown: bool = False
    fit_seconds: float = 0.0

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
            # A log keeps every redraw.
            mininterval=0.2 if sys.stderr.isatty() else 5,
            bar_format="{l_bar}{bar}| {elapsed}, {remaining} left",
        ) as bar:
            yield bar.update

    @contextmanager
    def fitting(self) -> Iterator[None]:
        """Add the time of a library's `fit` to `fit_seconds`."""
        start = time.perf_counter()
        yield
        self.fit_seconds += time.perf_counter() - start
