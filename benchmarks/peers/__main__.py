"""Run the peers and our re-ranker on the same candidates, and write a table and a chart.

python -m benchmarks.peers [--data DIR]

DIR, or each folder in it, holds the study.duckdb that `make paper` leaves, or else bpr.parquet or
mostpop.parquet (user_id, item_id, score), test.parquet (user_id, item_id) and countries.csv.
Without DIR the data is generated. Candidates that have no settings yet get a search, which takes minutes.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peers import cases, chart, environment, ours, table
from benchmarks.peers.contest import Contest
from benchmarks.peers.worker import PEERS
from geofair_db.errors import GeofairError, InputError

TABLE, SCRATCH_CHART, CHART = Path("out/peers.md"), Path("out/peers.svg"), Path("docs/img/peers.svg")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR")
    add("--only", default="", metavar="WORDS", help="run the data sets and models whose name has these words")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="default: all")
    add("--cap", type=float, default=60, metavar="SECONDS", help="a slower peer gets a sample (default: 60)")
    add("--search", action="store_true", help="search for the peers' settings again")
    add("--settings", type=Path, default=Path(__file__).with_name("settings.json"), metavar="FILE")
    add("--table", type=Path, default=TABLE, metavar="FILE", help=f"default: {TABLE}")
    add("--chart", type=Path, metavar="FILE", help=f"default: {CHART} for all of DIR, else {SCRATCH_CHART}")
    return parser.parse_args()


def main() -> None:
    """Print the table, and write it and the chart."""
    options = _options()
    readers = {name: read for name, read in cases.find(options.data).items() if options.only in name}
    if not readers:
        raise InputError(f"No data set and model has {options.only!r} in its name.")
    not_installed = environment.install() if any(PEERS[peer].space for peer in options.peers) else None
    contest = Contest(options.settings, options.search, options.cap, options.peers, not_installed)
    results = []
    for name, read in readers.items():
        with TemporaryDirectory() as scratch:
            data, folder = read(), Path(scratch)
            ours.load(folder, data.labels, data.candidates)
            results += [
                contest.run(name, scheme, problem, folder) for scheme, problem in cases.problems(data)
            ]
    print(text := table.markdown(results), end="")
    options.table.parent.mkdir(parents=True, exist_ok=True)
    options.table.write_text(text)
    whole = options.data and not options.only and options.peers == list(PEERS)
    chart.draw(results, options.chart or (CHART if whole else SCRATCH_CHART))


if __name__ == "__main__":
    try:
        main()
    except (GeofairError, OSError) as error:
        print(f"peers: {error}", file=sys.stderr)
        sys.exit(2)
