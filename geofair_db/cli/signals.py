"""End the command promptly and quietly on Ctrl-C, or when a scheduler asks it to stop."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The time that a verb gets to roll back and remove its scratch files. Ending it sooner loses nothing.
GRACE_SECONDS = 1.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
NOTICE = b"geofair: Interrupted. A change is written whole or not at all.\n"


@contextmanager
def stoppable() -> Iterator[None]:
    """Run the block so that SIGINT or SIGTERM unwinds it, and then ends the process by that signal.

    This changes the whole process for good, so it is for the command alone.
    """
    caught: list[int] = []
    # Whichever thread takes this lock first gives the notice.
    first = threading.Lock()

    def note(number: int) -> None:
        caught.append(number)
        if first.acquire(blocking=False):
            with suppress(OSError):
                os.write(2, NOTICE)
                # Libraries report an interruption as errors of many kinds, some straight to the terminal.
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

    def unwind(number: int, frame: object) -> None:
        note(number)
        raise KeyboardInterrupt

    def watch() -> None:
        # Python runs no handler while native code is busy, but it does write the signal's number here.
        number = 0
        while number not in STOP_SIGNALS:
            number = reader.recv(1)[0]
        note(number)
        time.sleep(GRACE_SECONDS)
        os._exit(128 + number)  # The exit code that a shell gives for death by this signal.

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=watch, daemon=True).start()
    handled = [each for each in STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
    try:
        for each in handled:
            signal.signal(each, unwind)
        yield
    finally:
        for each in handled:
            signal.signal(each, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])  # A shell stops its script only if we die of the signal.
