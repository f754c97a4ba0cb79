"""Times our calls in this checkout and in another, in two worker processes that take turns.

Both run this checkout's benchmarks, each with its own ewa_frames. They make their data and warm
up side by side, and then only one runs at a time.
"""

import contextlib
import dataclasses
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.sections import Settings, contests
from tests.benchmarks.timing import Figure, one_round, unit_of

HERE = Path(__file__).resolve().parent
TURN = 0.004  # seconds of repeats for a call in each round
LONG = 0.03  # a call of so many seconds gets no further round once it is no slower here
SLOWER = 1.1  # a line above this ratio gets more rounds, since noise is the likeliest cause
PATIENCE = 4  # so many more for each round after the first; work of one round takes too long


class Reading(NamedTuple):
    """A line's best figure in one checkout, or why there is none."""

    value: float = math.inf
    text: str = ""
    error: str = ""


class Comparison(NamedTuple):
    work: str
    here: Reading
    there: Reading

    @property
    def failed(self):
        return bool(self.here.error or self.there.error)

    @property
    def ratio(self):
        if self.there.value == 0:
            return math.inf if self.here.value else 1.0
        return self.here.value / self.there.value

    def is_settled(self, had_its_rounds):
        if self.failed:
            return True
        if had_its_rounds:
            return self.ratio <= SLOWER
        return self.there.value > LONG and self.ratio <= 1


def _describe(error):
    return f"{type(error).__name__}: {error}".splitlines()[0][:120]


class Runner:
    """What a worker does. Each method is a request, and returns the answer."""

    def __init__(self, settings):
        self.settings = settings
        self.contests = iter(())
        self.subjects = {}

    def start(self, name):
        self.contests = contests(name, self.settings)

    def advance(self):
        """Makes the next contest's data, and warms its calls up."""
        self.subjects = {}
        try:
            contest = next(self.contests, None)
        except Exception as error:
            return {"lines": [], "error": _describe(error)}
        if contest is None:
            return {"lines": [], "ended": True}
        for claim in contest.claims:
            if claim.ours not in self.subjects.values():
                self.subjects[claim.work] = claim.ours
        self.measure([work for work, call in self.subjects.items() if not isinstance(call, Figure)])
        return {"lines": list(self.subjects), "rounds": contest.rounds}

    def measure(self, lines, seconds=0):
        measure = one_round(seconds)
        readings = {}
        for work in lines:
            try:
                value = measure(self.subjects[work])
                readings[work] = Reading(value, unit_of(self.subjects[work])(value))
            except Exception as error:
                readings[work] = Reading(error=_describe(error))
        return readings


def serve(checkout, settings):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    import ewa_frames

    assert Path(ewa_frames.__file__).parent.parent == Path(checkout), ewa_frames.__file__
    runner = Runner(Settings(**json.loads(settings)))
    for request in sys.stdin:
        method, *arguments = json.loads(request)
        print(json.dumps(getattr(runner, method)(*arguments)), file=answers, flush=True)


class Worker:
    def __init__(self, process, checkout):
        self.process = process
        self.checkout = checkout

    def send(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self):
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"the worker for {self.checkout} died")
        return json.loads(answer)


@contextlib.contextmanager
def _worker(checkout, settings):
    """It runs in a copy of the benchmarks, so that its own children find the same two things."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE, Path(folder, "tests", "benchmarks"))
        shutil.copy(HERE.parent / "oracle.py", Path(folder, "tests"))
        Path(folder, "tests", "__init__.py").touch()
        paths = os.pathsep.join([folder, str(checkout)])
        arguments = [str(checkout), json.dumps(dataclasses.asdict(settings))]
        with subprocess.Popen(
            [sys.executable, "-m", "tests.benchmarks.against", *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield Worker(process, checkout)


def _ask_both(workers, *request):
    for worker in workers:
        worker.send(*request)
    return [worker.receive() for worker in workers]


def _take_turns(workers, lines, rounds, seconds):
    best = {worker: dict.fromkeys(lines, Reading()) for worker in workers}

    def compared(work):
        return Comparison(work, *(best[worker][work] for worker in workers))

    open_lines = lines
    for done in range(1, rounds + PATIENCE * (rounds - 1) + 1):
        workers_in_turn = workers if done % 2 else reversed(workers)
        for worker in workers_in_turn:
            worker.send("measure", open_lines, seconds)
            for work, answer in worker.receive().items():
                reading = Reading(*answer)
                if reading.error or reading.value < best[worker][work].value:
                    best[worker][work] = reading
        open_lines = [work for work in open_lines if not compared(work).is_settled(done >= rounds)]
    return [compared(work) for work in lines]


def _compare_benchmark(workers, name, settings):
    _ask_both(workers, "start", name)
    reason = "it has no such line"
    while True:
        here, there = _ask_both(workers, "advance")
        if "ended" in here:
            return
        if "error" in here:
            yield Comparison(name, Reading(error=here["error"]), Reading())
            return
        reason = there.get("error", reason)
        shared = [work for work in here["lines"] if work in there["lines"]]
        seconds = 0 if settings.smoke else TURN
        yield from _take_turns(workers, shared, settings.repeats(here["rounds"]), seconds)
        for work in here["lines"]:
            if work not in shared:
                yield Comparison(work, Reading(), Reading(error=reason))


def compare(names, checkout, settings):
    """A comparison for each of our lines in these benchmarks. Progress goes to standard error."""
    comparisons = []
    with (
        _worker(HERE.parent.parent, settings) as ours,
        _worker(checkout.resolve(), settings) as other,
    ):
        for name in names:
            start = time.perf_counter()
            found = list(_compare_benchmark([ours, other], name, settings))
            worst = max((each.ratio for each in found if not each.failed), default=math.nan)
            took = time.perf_counter() - start
            print(f"{name}: {len(found)} lines, worst {worst:.2f}, {took:.0f} s", file=sys.stderr)
            comparisons += found
    return comparisons


def report(comparisons):
    """Lines of Markdown, the worst ratio first, and then what could not be run."""
    measured = [each for each in comparisons if not each.failed]
    measured.sort(key=lambda each: each.ratio, reverse=True)
    if measured:
        slower = sum(each.ratio > SLOWER for each in measured)
        median = statistics.median(each.ratio for each in measured)
        yield f"{slower} of {len(measured)} lines are above {SLOWER}×. Median: {median:.2f}×.\n"
    yield "| work | here | there | here ÷ there |\n|---|---|---|---|"
    for each in measured:
        mark = " **slower**" if each.ratio > SLOWER else ""
        yield f"| {each.work} | {each.here.text} | {each.there.text} | {each.ratio:.2f}×{mark} |"
    for work, here, there in comparisons:
        if here.error:
            yield f"| {work} | **cannot run it**: {here.error} | {there.text} | |"
        elif there.error:
            yield f"| {work} | {here.text} | cannot run it: {there.error} | |"


if __name__ == "__main__":
    serve(*sys.argv[1:])
