"""Tuning a process for large batches, and starting the sandbox that parses mail.

It imports nothing slow, so that a command can start that before its own imports, and the two
start-ups take place side by side.
"""

import atexit
import ctypes
import gc
import os
import sys

from stream_nb.sandbox import Sandbox

MOST_SPARE_CORES = 3
_MAIL_READER = "stream_nb.mail_reader:get_ready"
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_started_ahead: list[Sandbox] = []


def tune_interpreter() -> None:
    """Set Python and the C library up for large batches. A library must not, but a command may."""
    # OpenBLAS's idle threads spin, on the cores that a stream needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # A batch makes many objects, and none of them is in a cycle.
    atexit.register(gc.freeze)  # Collecting the modules would take longer than a short command.
    sys.setswitchinterval(0.0005)  # A thread back from a kernel or a socket gets its turn soon.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Otherwise glibc hands each batch's buffers back, and the next batch faults them in again.
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def spare_cores() -> int:
    """How many more threads are worth having, to keep more workers busy with a backlog of mail."""
    spare = len(os.sched_getaffinity(0)) - 1 if hasattr(os, "sched_getaffinity") else 0
    return min(spare, MOST_SPARE_CORES)


def start_mail_readers() -> None:
    """Start a sandbox now, for `mail_sandbox` to hand out. An unused one ends with this process."""
    if not _started_ahead:
        _started_ahead.append(Sandbox(_MAIL_READER))


def mail_sandbox() -> Sandbox:
    """Return a sandbox that runs `stream_nb.mail_reader`, and is the caller's to close."""
    return _started_ahead.pop() if _started_ahead else Sandbox(_MAIL_READER)
