"""The process that a command runs in: its standard streams, its signals and its open files."""

import errno
import functools
import io
import os
import resource
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class _ClosedStream(io.RawIOBase):
    """Fails as a closed file does, but under a name that an error can show."""

    def __init__(self, name: str) -> None:
        self.name = name

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, _: object) -> int:
        raise OSError(errno.EBADF, "it is closed", self.name)

    write = read1 = readinto
    fileno = functools.partialmethod(readinto, None)


def stand_in_for_closed_streams() -> None:
    """Python sets a closed standard stream to None, which would end in a traceback."""
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(_ClosedStream("standard input"))
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedStream("standard output"), write_through=True)
    if sys.stderr is None:
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115


class _Stopped(BaseException):
    """Breaks out of a wait for input."""


class Stop(threading.Event):
    """Set by SIGTERM or Ctrl-C, so that work ends at a commit. A second signal ends it at once."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting = False
        self._signalled = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._handle)

    def is_set(self) -> bool:
        return self._signalled or super().is_set()

    def until(self, items: Iterable[T]) -> Iterator[T]:
        """Pass items on until a signal comes, even one that comes during the wait for an item."""
        source = iter(items)
        with suppress(_Stopped, StopIteration):
            while not self.is_set():
                self._waiting = True
                try:
                    item = next(source)
                finally:
                    self._waiting = False
                yield item

    def _handle(self, number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        self._signalled = True
        threading.Thread(target=self.set).start()  # The interrupted thread may hold its lock.
        if self._waiting:
            raise _Stopped


def allow_many_files() -> None:
    """Raise the limit on open files: each partition's label store keeps a few dozen open."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
