"""Do one job in a process of its own, so that the peak memory is one method's.

python -m benchmarks.peers.worker FOLDER   # reads job.json there, and writes result.json and lists.npy
"""

import json
import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.peers.libraries import PMMF, CPFair, DetConstSort, FaIr
from benchmarks.peers.method import Method, Settings, Swaps
from benchmarks.peers.problem import Problem
from benchmarks.peers.search import best_settings

PEERS: dict[str, type[Method]] = {
    "swaps": Swaps,
    "cpfair": CPFair,
    "pmmf": PMMF,
    "fair": FaIr,
    "detconstsort": DetConstSort,
}
MOST_CALLS, ENOUGH_SECONDS = 7, 2.0
PROBE_USERS = 60


def timed(call: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    """Return the call's result, with the median seconds of as many calls as fit and the peak memory."""
    seconds: list[float] = []
    while len(seconds) < MOST_CALLS and sum(seconds) < ENOUGH_SECONDS:
        result = None  # The last call's lists must not add to this one's memory.
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return result, {"seconds": median(seconds), "peak_bytes": _peak_bytes()}


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage would count the memory of the process that started this one.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def run_peer(kind: type[Method], folder: Path, settings: Settings, cap: float) -> tuple[np.ndarray, dict]:
    """Time a peer after a warm-up. If it would take over `cap` seconds, time a sample and scale up."""
    problem = Problem.load(folder)
    probe = kind(problem.sample(PROBE_USERS)).configured(settings)
    probe()
    start = time.perf_counter()
    probe()
    users = max(PROBE_USERS, int(min(problem.users, cap * PROBE_USERS / (time.perf_counter() - start))))
    method = kind(problem.sample(users))
    result, costs = timed(method.configured(settings))
    costs["seconds"] *= problem.users / method.problem.users
    return method.lists(result), costs


def main(folder: Path) -> None:
    """Do the job in the folder."""
    job = json.loads((folder / "job.json").read_text())
    result: dict[str, Any]
    if job.get("search"):
        settings, trials = best_settings(PEERS[job["method"]], Problem.load(folder))
        result = {"settings": settings, "trials": trials}
    else:
        if job["method"] in PEERS:
            lists, result = run_peer(PEERS[job["method"]], folder, job["settings"], job["cap"])
        else:
            from benchmarks.peers.ours import InMemory, Stored

            ours = (Stored if job["stored"] else InMemory)(folder, job["scheme"])
            ours.rerank()
            run, result = timed(ours.rerank)
            lists = ours.lists(run)
        np.save(folder / "lists.npy", lists)
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
