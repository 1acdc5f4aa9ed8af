"""Notices that the process has stopped making progress, says why, and ends it if need be.

Work that must not take long is wrapped in `busy`. That costs next to nothing, and has no effect
unless a command is `watching`. Time is counted in the watchdog's own ticks, so a process that was
suspended is not taken to have stalled.
"""

import faulthandler
import logging
import os
import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

log = logging.getLogger(__name__)

STALLED_SECONDS = 15.0
"""Work that has taken so long fails the health check."""
DEADLINE_SECONDS = 30.0
"""Work on records that has taken so long ends the process, whose next start looks for the cause."""
STOPPING_SECONDS = 10.0
"""After SIGTERM, one piece of work is waited for so long."""
TICK_SECONDS = 0.5

_STANDARD_ERROR = 2


@dataclass(eq=False, slots=True)
class busy:
    """Marks a block as work. `what` completes "no progress in ...", and never quotes a record.

    Work that `waits` for others, such as the reader of a pipe, has no deadline.
    """

    what: str
    waits: bool = False
    seconds: float = 0.0
    seconds_stopping: float = 0.0

    def __enter__(self) -> None:
        _under_way.add(self)

    def __exit__(self, *_: object) -> None:
        _under_way.discard(self)


_under_way: set[busy] = set()
_excuses: list[None] = []


def begin_excuse() -> None:
    """Stop the clock, for work that is slow by nature or has a deadline of its own."""
    _excuses.append(None)


def end_excuse() -> None:
    """Start the clock again, once every excuse has ended."""
    _excuses.pop()


@contextmanager
def excused() -> Iterator[None]:
    """Stop the clock for the length of a block."""
    begin_excuse()
    try:
        yield
    finally:
        end_excuse()


def stall() -> str | None:
    """Say what the process is stuck in, if anything."""
    for work in _under_way.copy():
        if work.seconds >= STALLED_SECONDS:
            return f"no progress for {work.seconds:.0f} seconds in {work.what}"
    return None


@contextmanager
def watching() -> Iterator[None]:
    """Keep watch for the length of the block. Only a command's main thread may do so."""
    with ExitStack() as resources:
        # A signal's handler waits for the main thread, which may be the one that is stuck.
        signals, signalled = map(resources.enter_context, socket.socketpair())
        signalled.setblocking(False)
        resources.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(signalled.fileno()))
        # Code that spins and holds the GIL keeps the watchdog from winding this timer up again.
        faulthandler.register(signal.SIGPROF, _STANDARD_ERROR, chain=True)
        resources.callback(faulthandler.unregister, signal.SIGPROF)
        resources.callback(signal.setitimer, signal.ITIMER_PROF, 0)
        if not faulthandler.is_enabled():
            faulthandler.enable(_STANDARD_ERROR)
        thread = threading.Thread(target=_watch, args=(signals,), name="watchdog", daemon=True)
        thread.start()
        resources.callback(thread.join)
        resources.callback(signalled.shutdown, socket.SHUT_WR)
        yield


def _watch(signals: socket.socket) -> None:
    poller = select.poll()
    poller.register(signals, select.POLLIN)
    is_stopping = False
    while True:
        signal.setitimer(signal.ITIMER_PROF, DEADLINE_SECONDS)
        if not poller.poll(1000 * TICK_SECONDS):
            _tick(is_stopping=is_stopping)
        elif numbers := signals.recv(64):
            is_stopping |= signal.SIGTERM in numbers or signal.SIGINT in numbers
        else:
            return


def _tick(*, is_stopping: bool) -> None:
    was_stalled = stall()
    for work in _under_way.copy():
        work.seconds += 0 if _excuses else TICK_SECONDS
        work.seconds_stopping += TICK_SECONDS if is_stopping else 0
        is_overdue = work.seconds >= DEADLINE_SECONDS and not work.waits
        if is_overdue or work.seconds_stopping >= STOPPING_SECONDS:
            _give_up(work)
    if not was_stalled and (reason := stall()):
        log.warning("Warning: %s.", reason)


def _give_up(work: busy) -> None:
    """End the process as a crash would, which loses nothing that was committed."""
    log.error("Error: no progress in %s, so the process ends. Start it again.", work.what)
    faulthandler.dump_traceback(_STANDARD_ERROR)
    os._exit(1)
