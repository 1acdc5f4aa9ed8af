"""Closing the connections of clients that stall, which uvicorn would keep for ever."""

import asyncio
import time
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

PATIENCE = 10.0
"""The seconds that a client has to send a request, or to read a reply and send the next."""
SLOWEST_BODY = 8192
"""The pace, in bytes a second, at which a body may take longer than `PATIENCE`."""


class TimedConnection(HttpToolsProtocol):
    """A connection whose clock runs while it is the client's turn, and never on the server's.

    Each connection has one timer, so a request costs no more than noting the time.
    """

    _answering: RequestResponseCycle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._waiting_since = time.monotonic()
        self._timer = self.loop.call_later(PATIENCE, self._close_if_stalled)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._answering:  # Of pipelined requests, uvicorn tells only the last.
            self._answering.disconnected = True
        super().connection_lost(exc)

    def on_body(self, body: bytes) -> None:
        earned = len(body) / SLOWEST_BODY
        self._waiting_since = min(self._waiting_since + earned, time.monotonic())
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._waiting_since = time.monotonic()
        super().on_response_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def _close_if_stalled(self) -> None:
        remaining = self._waiting_since + PATIENCE - time.monotonic()
        if self._is_servers_turn():
            remaining = PATIENCE
        if remaining > 0:
            self._timer = self.loop.call_later(remaining, self._close_if_stalled)
        else:
            self.transport.abort()  # Closing would wait for the client to read what is unsent.

    def _is_servers_turn(self) -> bool:
        """Whether a whole request awaits its reply, and the client is reading what it is sent."""
        request = self._answering
        if request is None or request.more_body or request.response_complete:
            return False
        return not self.flow.write_paused
