"""Run every method on one job, each in its own process, and score what it returns."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import environment
from benchmarks.peers.method import Settings
from benchmarks.peers.problem import Problem
from benchmarks.peers.scorer import Scores, score
from benchmarks.peers.worker import PEERS

OURS = "geofair_db"


@dataclass(frozen=True)
class Row:
    """One method's result. Without `scores`, the note says why. A capped peer got `sampled` users."""

    title: str
    scores: Scores | None = None
    seconds: float = np.nan
    peak_bytes: float = np.nan
    note: str = ""
    sampled: int | None = None


@dataclass(frozen=True)
class Case:
    """All results for one data set, model and scheme."""

    title: str
    users: int
    candidates: int
    slots: int
    plain: Row
    ours: Row
    peers: list[Row] = field(default_factory=list)
    stored: Row | None = None


class WorkerError(Exception):
    """A method's process failed."""


@dataclass
class Contest:
    """Settings are kept in `settings_file`, under a key that changes with the candidates."""

    settings_file: Path
    search_again: bool
    cap: float
    peers: list[str]
    not_installed: str | None

    def run(self, name: str, scheme: str, problem: Problem, folder: Path) -> Case:
        """Return the results of one job. `folder` holds our database."""
        title = f"{name}, {len(problem.targets)} groups"
        problem.save(folder)
        peers = [self._peer(peer, title, problem, folder) for peer in self.peers]
        ours, stored = (self._ours(title, scheme, problem, folder, stored) for stored in (False, True))
        plain = Row(f"Plain top {problem.k}", score(problem, problem.plain()))
        sizes = problem.users, len(problem.item), problem.users * problem.k
        return Case(title, *sizes, plain, ours, peers, stored)

    def _ours(self, title: str, scheme: str, problem: Problem, folder: Path, stored: bool) -> Row:
        costs = _work(sys.executable, folder, title, method=OURS, scheme=scheme, stored=stored)
        scores = score(problem, np.load(folder / "lists.npy"))
        return Row(OURS + ", table to table" * stored, scores, **costs, note="defaults")

    def _peer(self, peer: str, title: str, problem: Problem, folder: Path) -> Row:
        kind = PEERS[peer]
        if len(problem.targets) > kind.most_groups:
            return Row(kind.title, note=f"takes only {kind.most_groups} groups")
        # The swaps are the one peer without settings, and need nothing installed.
        if kind.space and self.not_installed:
            return Row(kind.title, note=f"would not install: {self.not_installed}")
        python = environment.PYTHON if kind.space else sys.executable
        try:
            settings = self._settings(peer, title, problem, folder) if kind.space else {}
            costs = _work(python, folder, title, method=peer, settings=settings, cap=self.cap)
            lists = np.load(folder / "lists.npy")
            scores = score(problem.sample(len(lists)), lists)
        except (WorkerError, ValueError) as error:
            return Row(kind.title, note=f"failed: {error}")
        note = ", ".join(f"{name} {value:g}" for name, value in settings.items())
        return Row(
            kind.title, scores, **costs, note=note, sampled=len(lists) if len(lists) < problem.users else None
        )

    def _settings(self, peer: str, title: str, problem: Problem, folder: Path) -> Settings:
        key = f"{title}, {len(problem.item)} candidates, mean score {problem.score.mean():.4g}: {peer}"
        kept = json.loads(self.settings_file.read_text()) if self.settings_file.exists() else {}
        if self.search_again or key not in kept:
            kept[key] = _work(environment.PYTHON, folder, f"{title}, searching", method=peer, search=True)
            lines = (f"  {json.dumps(name)}: {json.dumps(kept[name])}" for name in sorted(kept))
            self.settings_file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return kept[key]["settings"]


def _work(python: str | Path, folder: Path, doing: str, **job: Any) -> dict[str, Any]:
    print(f"{doing}: {job['method']}", file=sys.stderr, flush=True)
    (folder / "job.json").write_text(json.dumps(job))
    done = subprocess.run(
        [python, "-m", "benchmarks.peers.worker", folder],
        cwd=environment.ROOT,
        env=os.environ | {"TQDM_DISABLE": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        raise WorkerError((done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1])
    return json.loads((folder / "result.json").read_text())
