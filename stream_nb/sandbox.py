"""Runs a function on untrusted input in other processes, under caps on time and memory.

The *host* is a child process that gets the function ready, which takes about a second. It then
only forks *workers*, which call the function, so a worker that dies is replaced in milliseconds.
The host ends them all as soon as its parent is gone. This module is the host's program too, and
imports nothing slow, so a command can start a sandbox before its own imports.
"""

import gc
import os
import pickle
import pkgutil
import resource
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stream_nb import watchdog
from stream_nb.errors import StateError

START_SECONDS = 90.0
"""How long a host may take to get ready. The first time, it has to compile."""
GRACE_SECONDS = 4.0
"""How long a busy machine may hold up a host, or a worker beyond twice its processor time."""

_BUFFER_BYTES = 1 << 20
_GONE = (OSError, EOFError, pickle.UnpicklingError)


class Caps(NamedTuple):
    """What one call may take."""

    seconds: float
    """Of processor time, which does not depend on how busy the machine is."""
    bytes: int


class Failed(Exception):
    """The function raised, crashed, or went past a cap."""


class Sandbox:
    """Calls what `factory(*arguments)` returns. `factory` is a name such as `module:function`.

    Any thread may use it, and each gets a worker of its own. Arguments and results are pickled.
    """

    def __init__(self, factory: str, *arguments: object) -> None:
        self._recipe = factory, arguments
        self._lock = threading.Lock()
        self._idle: list[_Channel] = []
        self._host: _Host | None = _Host(self._recipe)

    def call(self, argument: object, caps: Caps) -> Any:
        """Return the function's result, or raise `Failed`.

        The cause may be another than the argument, as when someone has killed the worker. So a
        failure dismisses the idle workers too, and a second call is a fair trial.
        """
        with watchdog.excused():
            worker = self._take_worker()
            try:
                result, error = worker.ask((argument, caps), GRACE_SECONDS + 2 * caps.seconds)
            except _GONE as gone:
                self._dismiss(worker, is_stuck=isinstance(gone, TimeoutError))
                raise Failed("it crashed, or took too long or too much memory") from None
        self._idle.append(worker)
        if error:
            raise Failed(error)
        return result

    def close(self) -> None:
        """End the processes. A later call would start new ones."""
        with self._lock:
            self._close_idle()
            if self._host:
                self._host.end()
            self._host = None

    def _take_worker(self) -> "_Channel":
        with suppress(IndexError):
            return self._idle.pop()
        with self._lock:
            if self._host:
                with suppress(*_GONE):
                    return self._host.fork()
                self._host.end()
            self._host = _Host(self._recipe)
            try:
                return self._host.fork()
            except _GONE:
                raise StateError(
                    "the process that reads untrusted input does not start. Check the limits on "
                    "memory and on processes"
                ) from None

    def _dismiss(self, worker: "_Channel", *, is_stuck: bool) -> None:
        with self._lock:
            worker.close()
            self._close_idle()
            if is_stuck:  # It is alive, so the number is still its own.
                with suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGKILL)

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


class _Channel:
    """One end of a connection between two processes, which carries pickles."""

    pid = 0
    """The process at the other end, if that is a worker."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self.connection = connection
        self._incoming = connection.makefile("rb", _BUFFER_BYTES)
        self.close = weakref.finalize(self, _close_all, self._incoming, connection)

    def send(self, value: object) -> None:
        self.connection.sendall(pickle.dumps(value), socket.MSG_NOSIGNAL)

    def receive(self, timeout: float | None = None) -> Any:
        self.connection.settimeout(timeout)
        return pickle.load(self._incoming)

    def ask(self, value: object, timeout: float) -> Any:
        self.connection.settimeout(timeout)
        self.send(value)
        return self.receive(timeout)


def _close_all(*resources: Any) -> None:
    for each in resources:
        each.close()


class _Host:
    """The parent's handle on a host. Dropping it ends the host, as `end` does."""

    def __init__(self, recipe: object) -> None:
        near, far = socket.socketpair()
        with far:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "stream_nb.sandbox"],
                stdin=far.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # A library's dying words may quote the input.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the parent, which first ends its batch.
            )
        self._channel = _Channel(near)
        self.end = weakref.finalize(self, _end_group, process, self._channel, os.getpid())
        self._is_ready = False
        with suppress(OSError):  # `fork` will find it gone.
            self._channel.send(recipe)

    def fork(self) -> _Channel:
        """Return the channel to a new worker."""
        if not self._is_ready:
            self._is_ready = self._channel.receive(START_SECONDS)
        near, far = socket.socketpair()
        worker = _Channel(near)
        with far:
            socket.send_fds(self._channel.connection, [b"."], [far.fileno()])
        worker.pid = worker.receive(GRACE_SECONDS)
        return worker


def _end_group(host: subprocess.Popen[bytes], channel: _Channel, owner: int) -> None:
    channel.close()
    if os.getpid() == owner:  # A fork of the owner has only borrowed it.
        with suppress(ProcessLookupError):
            os.killpg(host.pid, signal.SIGKILL)
        host.wait()


def _be_host(parent: _Channel) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    factory, arguments = parent.receive()
    function = pkgutil.resolve_name(factory)(*arguments)
    gc.freeze()  # A collection in a worker would copy every page that it shares with the host.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then clears dead workers away.
    parent.send(True)
    while handles := socket.recv_fds(parent.connection, 1, 1)[1]:
        if not os.fork():
            try:
                parent.close()
                _be_worker(function, _Channel(socket.socket(fileno=handles[0])))
            finally:
                os._exit(0)
        os.close(handles[0])


def _be_worker(function: Callable[[Any], object], parent: _Channel) -> None:
    parent.send(os.getpid())
    reply: tuple[object, str | None]
    while True:
        _set_memory_cap(resource.RLIM_INFINITY)
        argument, caps = parent.receive()
        _set_memory_cap(_memory_in_use() + caps.bytes)
        signal.setitimer(signal.ITIMER_PROF, caps.seconds)  # Its signal ends the process.
        try:
            reply = function(argument), None
        except MemoryError:
            return
        except BaseException as error:  # A panic in a compiled library is no Exception.
            reply = None, f"it raised {type(error).__name__}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        parent.send(reply)


def _set_memory_cap(size: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError):  # It is over the user's own limit, which then stays.
        resource.setrlimit(resource.RLIMIT_DATA, (size, most))


def _memory_in_use() -> int:
    """Return the size of this process's data. Only Linux says, and only Linux heeds the cap."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
    return sys.maxsize // 2


if __name__ == "__main__":
    try:
        _be_host(_Channel(socket.socket(fileno=os.dup(0))))
    finally:
        os.killpg(0, signal.SIGKILL)
