"""The benchmark's parts, and the settings that each benchmark is given."""

import importlib
from dataclasses import dataclass

# Each is a module with a list of BENCHMARKS.
SECTIONS = [
    "targets",
    "short",
    "grouped",
    "features",
    "lag",
    "quantiles",
    "matrices",
    "state",
    "streams",
    "sources",
    "fits",
    "costs",
    "sizes",
    "sweep",
    "calls",
    "crossed",
    "first_calls",
]
SIZES = {"1k": 1000, "100k": 100_000, "10M": 10_000_000}


@dataclass
class Settings:
    smoke: bool = False  # tiny inputs: proves that the code runs and agrees, and times nothing
    comparing: bool = False  # with another checkout
    only: str = ""
    sizes: tuple = tuple(SIZES)

    def rows(self, size):
        return max(size // 2500, 2000) if self.smoke else size

    def huge(self, size):
        """For work that takes minutes. Two checkouts are compared on a tenth of it."""
        return self.rows(size // 10 if self.comparing else size)

    def repeats(self, count):
        return 1 if self.smoke else count


def _module(section):
    return importlib.import_module(f"tests.benchmarks.{section}")


def names_in(section):
    return [f"{section}.{benchmark.__name__}" for benchmark in _module(section).BENCHMARKS]


def contests(name, settings):
    """Of the benchmark with a name such as "targets.plain"."""
    section, benchmark = name.split(".")
    yield from getattr(_module(section), benchmark)(settings)
