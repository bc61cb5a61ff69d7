"""Run the benchmarks one after another, each in a process of its own. docs/performance.md explains them."""

import argparse
import subprocess
import sys

# Each with whether it can read a folder of real candidates.
BENCHMARKS = {
    "reranking": True,
    "one_call": True,
    "policies": True,
    "traffic": False,
    "month": True,
    "loading": True,
    "logs": True,
    "verbs": True,
    "sizes": False,
    "large_run": False,
    "labels": False,
    "training": False,
    "report": False,
    "engines": True,
}


def main() -> None:
    """Print each benchmark's table under its name."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", help="a folder of real candidates (default: generated ones)")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    options = parser.parse_args()
    for name in options.only:
        print(f"\n## {name}\n", flush=True)
        data = ["--data", options.data] if options.data and BENCHMARKS[name] else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *data], check=True)


if __name__ == "__main__":
    main()
