"""Install the peers into an environment of their own."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
FOLDER = ROOT / ".venv-peers"
PYTHON = FOLDER / ("Scripts" if os.name == "nt" else "bin") / "python"


def install() -> str | None:
    """Bring the environment up to date with the pinned versions. Return pip's complaint if that fails."""
    installed, wanted = FOLDER / "installed.txt", REQUIREMENTS.read_text()
    if installed.exists() and installed.read_text() == wanted:
        return None
    print(f"Installing the peers into {FOLDER.name}", file=sys.stderr, flush=True)
    venv.create(FOLDER, with_pip=True, clear=True, symlinks=os.name != "nt")
    command = [
        str(PYTHON),
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--requirement",
        str(REQUIREMENTS),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        errors = (line for line in reversed(done.stderr.splitlines()) if line.startswith("ERROR"))
        return next(errors, f"pip ended with code {done.returncode}")
    installed.write_text(wanted)
    return None
