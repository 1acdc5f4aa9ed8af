"""Which requests are let in, judged by their headers, and how much of a body is read."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import Scope

from stream_nb.errors import StreamNBError


class Refusal(StreamNBError):
    """A request that is turned away whole, with this status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Guard:
    def __init__(self, host: str, token: bytes | None, max_bytes: int) -> None:
        self._host, self._token, self._max_bytes = host, token, max_bytes

    def admit(self, scope: Scope, *, public: bool) -> None:
        """Raise a Refusal, or nothing. A `public` path holds no data, and needs no token."""
        headers: dict[bytes, bytes] = dict(scope["headers"])
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        # Another site can point its own name at this machine, but it cannot come by the token.
        if not self._token and not _is_local(host, self._host):
            raise Refusal(403, "without a token, Host must be localhost or a loopback address")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Refusal(403, "a page of another site may not call this server")
        if public:
            return
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            raise Refusal(403, "a page of another site may not call this server")
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                raise Refusal(401, "send the token in a header, as Authorization: Bearer TOKEN")
        self._check_size(int(headers.get(b"content-length", 0)))

    async def body(self, request: Request) -> bytes:
        """Stops at the limit, since a chunked body does not state its size."""
        chunks, size, more = [], 0, True
        while more:
            event = await request.receive()
            if event["type"] != "http.request":
                raise Refusal(400, "the client left before the body ended")
            chunks.append(event.get("body", b""))
            size, more = size + len(chunks[-1]), event.get("more_body", False)
            self._check_size(size)
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            limit = f"{self._max_bytes:,} bytes"
            raise Refusal(413, f"the body is over {limit}: split it, or raise --http-max-bytes")


@lru_cache(64)
def _is_local(header: bytes, own_name: str) -> bool:
    try:
        name = urlsplit("//" + header.decode()).hostname or ""
        return name in ("localhost", own_name) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
