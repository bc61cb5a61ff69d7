"""Time the part of the training that a library does."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from geofair_db.progress import Advance, task


class Stopwatch:
    """`seconds` is the time spent inside `fitting`."""

    seconds = 0.0

    @contextmanager
    def fitting(self, total: int | None = None) -> Iterator[Advance]:
        """Time a library's `fit`, and yield a function to call with each part of `total` that is done."""
        start = time.perf_counter()
        with task("training", total) as advance:
            yield advance
        self.seconds += time.perf_counter() - start
