"""Closing the sockets of a kafka-python client.

Fault in kafka-python: it leaves a socket to the garbage collector if connecting fails, if the TLS
handshake fails, or if the client is closed with bytes unsent.
"""

from socket import socket
from typing import Any

from kafka.net.inet import create_connection
from kafka.net.selector import NetworkSelector


class EventLoop(NetworkSelector):
    """The library's event loop, which closes its connections' sockets when it is closed."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._sockets: list[socket] = []

    async def connect(self, host: str, port: int, **options: Any) -> Any:
        """Return a socket that is connected to one of a host's addresses, and close the others."""
        attempt = _Attempt(self)
        try:
            connected = await create_connection(attempt, host, port, **options)
            attempt.sockets.discard(connected)
            return connected
        finally:
            for failed in attempt.sockets:
                failed.close()

    def close_at_end(self, connected: socket) -> None:
        """Close a socket with the loop, if it is still open then."""
        self._sockets = [one for one in self._sockets if one.fileno() >= 0] + [connected]

    def close(self) -> None:
        super().close()
        for one in self._sockets:
            one.close()


class _Attempt:
    """Stands for the event loop while a host is connected to, and notes each socket it waits on."""

    def __init__(self, loop: EventLoop) -> None:
        self.sockets: set[socket] = set()
        self.wait_read = loop.wait_read
        self._loop = loop

    def wait_write(self, waiting: socket, **options: Any) -> Any:
        self.sockets.add(waiting)
        return self._loop.wait_write(waiting, **options)
