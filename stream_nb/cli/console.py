"""What goes to stderr: logs, errors and progress. And how a command is asked to stop."""

import atexit
import ctypes
import gc
import json
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import click

from stream_nb.errors import StreamNBError
from stream_nb.settings import LogSettings

T = TypeVar("T")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
log = logging.getLogger(__name__)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(line | {"message": record.getMessage()})


@contextmanager
def reporting() -> Iterator[Callable[[LogSettings], None]]:
    """Run a command: its failures become one line, and it starts its logs with what is yielded."""
    handler, root = logging.StreamHandler(), logging.getLogger()

    def start_logging(settings: LogSettings) -> None:
        handler.setFormatter(_JsonFormatter() if settings.log_json else None)
        root.addHandler(handler)
        logging.getLogger("stream_nb").setLevel(logging.WARNING if settings.quiet else logging.INFO)

    _tune_interpreter()
    try:
        yield start_logging
    except BrokenPipeError:
        raise  # click leaves quietly.
    except (StreamNBError, OSError) as error:
        reason = str(error)
        if isinstance(error, OSError) and error.strerror:
            reason = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        if not isinstance(handler.formatter, _JsonFormatter):
            raise click.ClickException(reason) from None
        log.error("%s", reason)
        sys.exit(1)
    finally:
        root.removeHandler(handler)


def _tune_interpreter() -> None:
    # OpenBLAS's idle threads spin, on the cores that a stream needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # A batch makes many objects, and none of them is in a cycle.
    atexit.register(gc.freeze)  # Collecting the modules would take longer than a short command.
    sys.setswitchinterval(0.0005)  # A thread back from a kernel or a socket gets its turn soon.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Otherwise glibc hands each batch's buffers back, and the next batch faults them in again.
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def progress(items: Iterable[T], title: str, share: Callable[[], float | None]) -> Iterator[T]:
    """Pass items on, with a bar in a terminal."""
    if not sys.stderr.isatty() or share() is None:
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)
        for item in items:
            yield item
            bar.update(task, completed=share())


class _Stopped(BaseException):
    pass


class Stop(threading.Event):
    """Set by SIGTERM or Ctrl-C, so that work ends at a commit. A second signal ends it at once."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting = self._signalled = False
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
    """Each partition's ledger keeps a few dozen files open."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def describe_counts(class_counts: dict[Any, int]) -> str:
    """How many messages each class has, in words. A label that could pass for a count is quoted."""
    names = [repr(name) if name[:1] in "-0123456789" else name for name in map(str, class_counts)]
    return ", ".join(map("{:,} {}".format, class_counts.values(), names)) or "none"
