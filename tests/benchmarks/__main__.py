"""Prints each measurement beside its target, or beside another checkout's, as Markdown."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import against
from tests.benchmarks.sections import SECTIONS, SIZES, Settings, contests, names_in
from tests.benchmarks.timing import HEADER, judge

PROCESSORS = {"avx2": "haswell", "sse4": "nehalem", "generic": "generic"}  # by LLVM's names


def parse():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"any of {', '.join(SECTIONS)}, or a name from --list")
    add("--list", action="store_true", help="name the single benchmarks, and run none")
    add("--only", default="", help="the cases whose names hold this text, where there are many")
    add("--sizes", nargs="+", default=tuple(SIZES), choices=SIZES, help="for sweep and calls")
    add("--cpu", choices=PROCESSORS, help="compile for these instructions, and not this machine's")
    add(
        "--against",
        type=Path,
        metavar="CHECKOUT",
        help="time our calls here and there, without peers; first_calls runs only if it is named",
    )
    arguments = parser.parse_args()
    if arguments.against and not (arguments.against / "ewa_frames").is_dir():
        parser.error(f"{arguments.against} has no folder ewa_frames")
    return parser, arguments


def compile_for(cpu):
    """Numba reads these when it is imported, so peers that use it get the same target."""
    cache = os.environ.get("NUMBA_CACHE_DIR") or Path(tempfile.gettempdir(), "ewa_frames-benchmark")
    os.environ["NUMBA_CPU_NAME"] = PROCESSORS[cpu]
    os.environ["NUMBA_CPU_FEATURES"] = ""
    os.environ["NUMBA_CACHE_DIR"] = str(Path(cache, cpu))


def chosen(parser, arguments):
    wanted = arguments.names or SECTIONS
    if arguments.against and not arguments.names:
        wanted = [section for section in SECTIONS if section != "first_calls"]
    for name in wanted:
        section = name.partition(".")[0]
        known = names_in(section) if section in SECTIONS else []
        found = [each for each in known if name in (section, each)]
        if not found:
            parser.error(f"there is no benchmark {name!r}; --list names them")
        yield from found


def beside_peers(names, settings):
    """Gives the exit status. Results that disagree are reported, and not timed."""
    status = 0
    print(HEADER)
    for name in names:
        for contest in contests(name, settings):
            try:
                lines = list(judge(contest))
            except AssertionError as error:
                status = 1
                lines = [f"| {name} | | | **disagrees**: {' '.join(str(error).split())} | |"]
            for line in lines:
                print(line, flush=True)
    return status


def main():
    parser, arguments = parse()
    if arguments.cpu:
        compile_for(arguments.cpu)
    # A line is about warm loops, unless it starts a process of its own.
    os.environ.setdefault("EWA_FRAMES_COMPILE", "always")
    names = list(chosen(parser, arguments))
    comparing = arguments.against is not None
    settings = Settings(comparing=comparing, only=arguments.only, sizes=arguments.sizes)
    if arguments.list:
        print(*names, sep="\n")
    elif comparing:
        print(*against.report(against.compare(names, arguments.against, settings)), sep="\n")
    else:
        sys.exit(beside_peers(names, settings))


if __name__ == "__main__":
    main()
