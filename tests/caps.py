"""Runs code in a process of its own under caps on time and memory, so a crash fails one test.

What is run must be a function at the top of a module, since the process imports it afresh.
"""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from stream_nb.errors import StreamNBError

WARMING_SEEDS = range(-20, 0)
"""These cases run first and without caps, since they import and compile."""


def isolated(function, *arguments):
    """Return what a function returns in a new process. Raises BrokenProcessPool if that dies."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def caps(seconds, megabytes):
    """End this process after so much processor time, and fail if its peak memory grows by more.

    Processor time, unlike the clock, does not depend on what else the machine is doing.
    """
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = _kilobytes("VmHWM")
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    runaway = 1024 * _kilobytes("VmData") + 10 * (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (runaway, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, limits)
    grown = (_kilobytes("VmHWM") - before) >> 10
    assert grown <= megabytes, f"it took {grown} MB"


def capped_share(case, runs, folder, seconds=3, megabytes=200):
    """Do as `fuzzing.accepted_share` does, in another process and with caps on each case.

    With STREAM_NB_FUZZ_MINUTES set, it goes on to further seeds for so long.
    """
    return isolated(_capped_share, case, runs, folder, seconds, megabytes)


def _capped_share(case, runs, folder, seconds, megabytes):
    for seed in WARMING_SEEDS:
        _is_accepted(case, seed, folder)
    end = time.monotonic() + 60 * float(os.environ.get("STREAM_NB_FUZZ_MINUTES", 0))
    seed = accepted = 0
    while seed < runs or time.monotonic() < end:
        with caps(seconds, megabytes):
            accepted += _is_accepted(case, seed, folder)
        seed += 1
    print(f"{case.__name__}: {seed:,} cases, {accepted:,} accepted")
    return accepted / seed


def _is_accepted(case, seed, folder):
    scratch = folder / str(seed)  # The last folder that is left names the seed of a failure.
    scratch.mkdir()
    try:
        case(random.Random(seed), scratch)
    except StreamNBError:
        return False
    finally:
        shutil.rmtree(folder / str(seed - 1), ignore_errors=True)
    return True


def _kilobytes(name):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))
