"""python -m tests.benchmarks [names]: prints each measurement beside its target, as Markdown."""

import argparse
from dataclasses import dataclass

from tests.benchmarks import (
    calls,
    costs,
    crossed,
    features,
    grouped,
    lag,
    matrices,
    state,
    sweep,
    targets,
)
from tests.benchmarks.timing import HEADER

GROUPS = {"targets": targets.BENCHMARKS, "grouped": grouped.BENCHMARKS, "state": state.BENCHMARKS}
GROUPS["features"] = features.BENCHMARKS
GROUPS["lag"] = lag.BENCHMARKS
GROUPS["matrices"] = matrices.BENCHMARKS
GROUPS["costs"] = costs.BENCHMARKS
MODULES = costs, targets, grouped, features, lag, matrices, state, sweep, calls, crossed
NAMED = {b.__name__: [b] for module in MODULES for b in module.BENCHMARKS} | GROUPS


@dataclass
class Settings:
    smoke: bool = False  # tiny inputs: proves that the code runs and agrees, and times nothing
    only: str = ""
    sizes: tuple = tuple(sweep.SIZES)
    against: str = ""

    @property
    def budget(self):
        """Seconds of repeats for each call."""
        return 0 if self.smoke else 0.9

    def rows(self, size):
        return max(size // 2500, 2000) if self.smoke else size

    def repeats(self, count):
        return 1 if self.smoke else count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMED)}; by default, all")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    parser.add_argument("--against", default="", help="another checkout, for cold_calls")
    parser.add_argument("--sizes", nargs="+", default=Settings.sizes, choices=sweep.SIZES)
    arguments = parser.parse_args()
    settings = Settings(False, arguments.only, arguments.sizes, arguments.against)
    print(HEADER)
    for name in arguments.names or [*GROUPS, "sweep", "calls", "crossed"]:
        for benchmark in NAMED[name]:
            for line in benchmark(settings):
                print(line, flush=True)


if __name__ == "__main__":
    main()
