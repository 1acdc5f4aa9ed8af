"""Tuning a process for large batches, and starting the processes that help to read mail.

It imports nothing slow, so that a command can start those before its own imports, and the two
start-ups take place side by side.
"""

import atexit
import ctypes
import gc
import os
import subprocess
import sys
from contextlib import suppress

MOST_MAIL_READERS = 3
_PIPE_BYTES = 1 << 20
"""Room for a whole request, so that neither side waits for the other to get the GIL."""
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_started_ahead: list[subprocess.Popen[bytes]] = []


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


def mail_readers() -> int:
    """How many more processes are worth having: one for each spare core."""
    spare_cores = len(os.sched_getaffinity(0)) - 1 if hasattr(os, "sched_getaffinity") else 0
    return min(spare_cores, MOST_MAIL_READERS)


def start_mail_readers() -> None:
    """Start them now, for `mail_reader` to hand out. One that is never used ends with this one."""
    with suppress(OSError):  # `mail_reader` will try again, and its caller will report it.
        while len(_started_ahead) < mail_readers():
            _started_ahead.append(_start())


def mail_reader() -> subprocess.Popen[bytes]:
    """Return a process that runs `stream_nb.mail_reader`, and has been asked nothing yet."""
    try:
        return _started_ahead.pop()
    except IndexError:
        return _start()


@atexit.register
def _end_unused() -> None:
    while _started_ahead:
        with _started_ahead.pop() as child:
            child.kill()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "stream_nb.mail_reader"],
        bufsize=_PIPE_BYTES,
        pipesize=_PIPE_BYTES,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # The parent meets any failure again, and reports it.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent, which first finishes its batch.
    )
