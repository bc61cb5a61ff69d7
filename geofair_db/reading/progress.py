"""Show how far a long load has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_SECONDS = 1
# Sorting this many takes a while in which nothing advances, so their bar does not wait.
MANY_ROWS = 20_000_000


@contextmanager
def progress_bar(task: str, rows: int | None, *, shown: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each number of rows done. It draws only if stderr is a terminal."""
    if not shown or not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    delay = 0 if (rows or 0) > MANY_ROWS else DELAY_SECONDS
    with tqdm(desc=task, total=rows, unit=" rows", unit_scale=True, delay=delay, leave=False) as bar:
        yield bar.update
