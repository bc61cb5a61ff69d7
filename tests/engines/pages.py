"""Run the commands of a page of the docs, in a copy of the folders that they use."""

import io
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

from geofair_db.cli import main

COMMAND = re.compile(r"geofair ([\w ./-]+?)(?: > ([\w.]+))?")
ROOT = Path(__file__).parents[2]
OFFLINE = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}


def copy_project(folder):
    leftovers = shutil.ignore_patterns("dbt_packages", "target", "logs", "*.duckdb", "package-lock.yml")
    for name in ("data/sample", "dbt"):
        shutil.copytree(ROOT / name, folder / name, ignore=leftovers)


def shell(script, folder, *programs, **variables):
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, *programs, os.environ["PATH"]]))
    environment = {**os.environ, **OFFLINE, "PATH": path, "NO_COLOR": "1", **variables}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _in_this_process(line, folder):
    """A process for each command would take most of the time."""
    arguments, file = COMMAND.fullmatch(line).groups()
    with chdir(folder), redirect_stdout(io.StringIO()) as output:
        assert main(arguments.split()) == 0
    if file:
        (folder / file).write_text(output.getvalue())
    return output.getvalue()


def run_commands(block, folder):
    """Run a block of our commands, each of which must succeed, and return what they printed."""
    return "".join(_in_this_process(line, folder) for line in block.splitlines())


def run_page(name, folder, *programs, **variables):
    """Return what each shell block printed, and the names that the Python blocks left."""
    copy_project(folder)
    printed, names = [], {}
    for language, code in re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL
    ):
        if language == "sh" and all(map(COMMAND.fullmatch, code.splitlines())):
            printed.append(run_commands(code, folder))
        elif language == "sh":
            printed.append(shell(code, folder, *programs, **variables))
        else:
            with chdir(folder):
                exec(code, names)
    return printed, names
