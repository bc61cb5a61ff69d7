"""Show on a terminal what a verb is doing, once it has taken a while.

Code that works for long names its `task`. Whoever calls the verb decides whether that is `shown`.

tqdm formats the line, but a thread of ours redraws it. A tqdm bar is drawn only when it is updated, and our
longest waits are single calls into DuckDB or a model's library. During those its clock would stand still, and
a bar that waits before it appears would never show.
"""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

Step = TypeVar("Step")
Advance = Callable[[int], None]
DELAY_SECONDS = 1.5
REDRAW_SECONDS = 0.2


@dataclass(eq=False)
class _Task:
    name: str
    total: int | None = None
    unit: str = ""
    done: int = 0
    start: float = field(default_factory=time.monotonic)

    def advance(self, amount: int) -> None:
        self.done += amount


class _StatusLine:
    """One line of stderr, with the verb and its tasks. A thread keeps its clock going."""

    def __init__(self, verb: str) -> None:
        # The verb, and then each task inside the one before.
        self.tasks = [_Task(verb)]
        self.ended = threading.Event()
        self._lock = threading.Lock()
        self._width = 0

    def redraw_until_ended(self) -> None:
        while not self.ended.wait(REDRAW_SECONDS):
            self.draw()

    def draw(self) -> None:
        tasks = self.tasks.copy()
        if time.monotonic() - tasks[0].start < DELAY_SECONDS:
            return
        from tqdm import tqdm

        # The outermost task that can tell how far it is says most about the wait.
        measured = next((each for each in tasks if each.total or each.unit), tasks[0])
        counts = "{desc}, {n_fmt} {unit} [{elapsed}]" if measured.unit else "{desc} [{elapsed}]"
        self.write(
            tqdm.format_meter(
                measured.done,
                measured.total or 0,
                time.monotonic() - measured.start,
                ncols=shutil.get_terminal_size().columns - 1,
                prefix=": ".join(each.name for each in tasks),
                ascii=True,
                unit=measured.unit,
                unit_scale=True,
                bar_format="{l_bar}{bar}| {elapsed}, {remaining} left" if measured.total else counts,
            )
        )

    def write(self, text: str) -> None:
        """Overwrite the line. An empty text erases it."""
        with self._lock, suppress(OSError):  # A terminal that has gone must not stop the work.
            if text or self._width:
                print(text.ljust(self._width), end="\r", file=sys.stderr, flush=True)
            self._width = len(text)


_line: ContextVar[_StatusLine | None] = ContextVar("line", default=None)


@contextmanager
def shown(verb: str, *, wanted: bool) -> Iterator[None]:
    """Show the tasks of this block, but only on a terminal, since a log would keep every redraw."""
    if not wanted or _line.get() or not sys.stderr or not sys.stderr.isatty():
        yield
        return
    line = _StatusLine(verb.replace("_", "-"))
    token = _line.set(line)
    clock = threading.Thread(target=line.redraw_until_ended, daemon=True)
    clock.start()
    try:
        yield
    finally:
        line.ended.set()
        clock.join()
        line.write("")
        _line.reset(token)


@contextmanager
def task(name: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
    """Yield a function to call with each amount of work done, out of `total` if that is known."""
    new = _Task(name, total, unit)
    line = _line.get()
    if line:
        line.tasks.append(new)
        line.draw()
    try:
        yield new.advance
    finally:
        if line:
            line.tasks.remove(new)


def stepping(steps: Iterable[Step], name: str) -> Iterator[Step]:
    """Yield the steps, and count each as a part of one task."""
    total = len(steps) if isinstance(steps, Sized) and len(steps) > 1 else None
    with task(name, total) as advance:
        for step in steps:
            yield step
            advance(1)
