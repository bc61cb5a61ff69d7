"""Show on a terminal what a verb is doing, once it has taken a while.

Code that works for long names its `task`. Whoever calls the verb decides whether that is `shown`.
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


class _Line:
    """One line of stderr, with the verb and its tasks. A thread keeps its clock going."""

    def __init__(self, verb: str) -> None:
        self.tasks, self.ended = [_Task(verb)], threading.Event()
        self._lock, self._width = threading.Lock(), 0

    def tick(self) -> None:
        while not self.ended.wait(REDRAW_SECONDS):
            self.draw()

    def draw(self) -> None:
        tasks = self.tasks.copy()
        if time.monotonic() - tasks[0].start < DELAY_SECONDS:
            return
        from tqdm import tqdm

        # The outermost task that can tell how far it is says most about the wait.
        now = next((each for each in tasks if each.total or each.unit), tasks[0])
        counts = "{desc}, {n_fmt} {unit} [{elapsed}]" if now.unit else "{desc} [{elapsed}]"
        self.write(
            tqdm.format_meter(
                now.done,
                now.total or 0,
                time.monotonic() - now.start,
                ncols=shutil.get_terminal_size().columns - 1,
                prefix=": ".join(each.name for each in tasks),
                ascii=True,
                unit=now.unit,
                unit_scale=True,
                bar_format="{l_bar}{bar}| {elapsed}, {remaining} left" if now.total else counts,
            )
        )

    def write(self, text: str) -> None:
        with self._lock, suppress(OSError):  # A terminal that has gone must not stop the work.
            if text or self._width:
                print(text.ljust(self._width), end="\r", file=sys.stderr, flush=True)
            self._width = len(text)


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def shown(verb: str, *, wanted: bool) -> Iterator[None]:
    """Show the tasks of this block, but only on a terminal, since a log would keep every redraw."""
    if not wanted or _line.get() or not sys.stderr or not sys.stderr.isatty():
        yield
        return
    token = _line.set(line := _Line(verb.replace("_", "-")))
    (clock := threading.Thread(target=line.tick, daemon=True)).start()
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
    new, line = _Task(name, total, unit), _line.get()
    if line:
        line.tasks.append(new)
        line.draw()
    try:
        yield new.advance
    finally:
        if line:
            line.tasks.remove(new)


def stepping(steps: Iterable[Step], name: str) -> Iterator[Step]:
    """Yield the steps of a task."""
    with task(name, len(steps) if isinstance(steps, Sized) and len(steps) > 1 else None) as advance:
        for step in steps:
            yield step
            advance(1)
