"""Figures other than a warm call's time: memory, and whatever needs a process of its own."""

import json
import os
import subprocess
import sys
import tracemalloc

import pyarrow as pa

from tests.benchmarks.timing import Figure, megabytes

HAS_PEAK = sys.platform == "linux"
PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024"
_POOLS = []  # a pool must outlive its buffers


def in_new_process(code, **environment):
    """A report for `Figure`. It runs the code, which leaves its figures in the dict `report`."""
    command = [sys.executable, "-c", f"{code}\nimport json\nprint()\nprint(json.dumps(report))"]

    def report():
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise RuntimeError(f"{cause}\n\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    return report


def extra_memory(setup, call):
    """How far the code `call` raises the peak memory of a new process that has run `setup`.

    The figure's report also has the call's seconds.
    """
    code = f"""
import time, numpy as np, pandas as pd, polars as pl, ewa_frames
{setup}
open("/proc/self/clear_refs", "w").write("5")  # forgets the peak so far
before, start = {PEAK}, time.perf_counter()
result = {call}
report = dict(bytes=max({PEAK} - before, 1), seconds=time.perf_counter() - start)"""
    return Figure(in_new_process(code), "bytes", megabytes)


def peak_memory(call):
    """Of NumPy and of Arrow, which are all that we allocate from."""

    def report():
        call()  # so that compiling does not count
        usual = pa.default_memory_pool()
        _POOLS.append(pa.proxy_memory_pool(usual))
        pa.set_memory_pool(_POOLS[-1])
        tracemalloc.start()
        try:
            call()
            return {"bytes": tracemalloc.get_traced_memory()[1] + _POOLS[-1].max_memory()}
        finally:
            tracemalloc.stop()
            pa.set_memory_pool(usual)

    return Figure(report, "bytes", megabytes)
