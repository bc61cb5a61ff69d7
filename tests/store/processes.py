"""Real processes to kill, starve and lock out. They are forked from a server that has done the imports."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO

import duckdb

from geofair_db.cli import main
from geofair_db.cli.parser import parser_of
from geofair_db.ingest.countries import gazetteer
from geofair_db.store.session import Session
from geofair_db.verbs import VERBS

parser_of(VERBS)  # This imports every verb.
gazetteer.english_names()
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["pytest", "charset_normalizer", "highspy", "scipy.sparse", "tabulate", __name__]
)
PATIENCE = 120  # Seconds after which a process is taken to hang.
NOBODY = 65534


@dataclass
class Ended:
    code: int
    errors: str = ""
    steps: tuple = ()


def command(*arguments, kill_at=None, file_limit=None, die_at_limit=False, unprivileged=False):
    """Run the command in a process of its own.

    Its steps are its calls to DuckDB and its changes to folders. `kill_at` is the step before which it gets
    SIGKILL. A write past `file_limit` bytes fails as on a full disk or, with `die_at_limit`, ends it there.
    """
    ours, theirs = FORKS.Pipe()
    options = ([str(each) for each in arguments], theirs, kill_at, file_limit, die_at_limit, unprivileged)
    with _running(_command, *options) as process:
        theirs.close()
        process.join(PATIENCE)
        assert process.exitcode is not None
        return Ended(*ours.recv()) if process.exitcode == 0 else Ended(process.exitcode)


def _command(arguments, pipe, kill_at, file_limit, die_at_limit, unprivileged):
    steps, errors = [], StringIO()

    def step(name):
        if len(steps) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        steps.append(name)

    def watched(name, call):
        def method(*arguments):
            step(name or arguments[1])
            return call(*arguments)

        setattr(Session, call.__name__, method)

    watched(None, Session.__getattr__)
    watched("commit", Session.commit)
    watched("end", Session.end)
    sys.addaudithook(lambda event, _: event in ("os.rename", "shutil.rmtree") and step(event))
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if die_at_limit else signal.SIG_IGN)
    if unprivileged and os.getuid() == 0:  # Permissions do not bind root.
        os.setuid(NOBODY)
    with redirect_stderr(errors), redirect_stdout(StringIO()):
        code = main(arguments)
    pipe.send((code, errors.getvalue(), tuple(steps)))


def python(script, *arguments, **options):
    """Run a script in a fresh interpreter."""
    line = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(line, **{"capture_output": True, "text": True, "timeout": PATIENCE} | options)


@dataclass
class Holder:
    pid: int
    pipe: object

    def ask(self, query):
        self.pipe.send(query)
        assert self.pipe.poll(PATIENCE)
        return self.pipe.recv()

    def release(self):
        self.pipe.send(None)


@contextmanager
def holding(path, *, read_only):
    """Yield another process that has the file open, as a dashboard would."""
    ours, theirs = FORKS.Pipe()
    with _running(_hold, str(path), read_only, theirs) as process:
        theirs.close()
        holder = Holder(process.pid, ours)
        holder.ask("select 1")
        yield holder


def _hold(path, read_only, pipe):
    with duckdb.connect(path, read_only=read_only) as con:
        while query := pipe.recv():
            pipe.send(con.execute(query).fetchall())


@contextmanager
def _running(target, *arguments):
    process = FORKS.Process(target=target, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
