"""Run the benchmarks whose names start with the given words, one at a time, and print the table."""

import argparse
import importlib
import os
import pkgutil
from unittest import mock

import benchmarks
from benchmarks.harness import BENCHMARKS, Scale


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as kmeans, or kmeans.lloyd")
    parser.add_argument("--tiny", action="store_true", help="tiny sizes; the figures mean nothing")
    parser.add_argument("--no-peers", action="store_true", help="time covey alone")
    arguments = parser.parse_args()
    wanted = {name.partition(".")[0] for name in arguments.names}
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.name != "__main__" and (not wanted or module.name in wanted):
            importlib.import_module(f"benchmarks.{module.name}")
    print("| Work | covey | Peers | Target | Met |\n|---|---|---|---|---|")
    for name, run in BENCHMARKS.items():
        if name.startswith(tuple(arguments.names) or ""):
            # A Dask cluster leaves thread limits in the environment, which would handicap the next peer.
            with mock.patch.dict(os.environ):
                for line in run(Scale(arguments.tiny, not arguments.no_peers)):
                    met = "" if line.met is None else "yes" if line.met else "no"
                    print(f"| {line.work} | {line.covey} | {line.peers} | {line.target} | {met} |", flush=True)


if __name__ == "__main__":
    main()
