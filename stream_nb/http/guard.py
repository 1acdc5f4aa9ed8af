"""Which requests are let in, judged by their headers, and how much of a body is read."""

import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Receive, Scope

from stream_nb.errors import StreamNBError
from stream_nb.http.listener import Listener

_OTHER_SITE = "a page of another site may not call this server"


class Access(IntEnum):
    """What a client may do. Each level includes those before it."""

    PUBLIC = 0
    """Fetch what holds no data: the probes, and the pages' own files."""
    READ = 1
    TEACH = 2
    """Give labels and commands, and have the whole window read."""


class Refusal(StreamNBError):
    """A request that is turned away whole, with this status."""

    def __init__(self, status: int, words: str) -> None:
        super().__init__(words)
        self.status = status


class Guard:
    """Keeps out other sites' pages, clients without the right token, and oversized bodies."""

    def __init__(self, listener: Listener, max_bytes: int) -> None:
        self._host = listener.host
        self._max_bytes = max_bytes
        tokens = {Access.TEACH: listener.token, Access.READ: listener.read_token}
        self._tokens = {access: token for access, token in tokens.items() if token}

    @property
    def needs_token(self) -> bool:
        return bool(self._tokens)

    def admit(self, scope: Scope, needed: Access) -> Access:
        """Return what the client may do, or raise a Refusal if that is less than `needed`."""
        headers: dict[bytes, bytes] = dict(scope["headers"])
        host = headers.get(b"host", b"")
        origin = headers.get(b"origin")
        # Another site can point its own name at this machine, but it cannot come by a token.
        if not self._tokens and not _is_local(host, self._host):
            raise Refusal(403, "without a token, Host must be localhost or a loopback address")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Refusal(403, _OTHER_SITE)
        is_from_other_site = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        access = Access.PUBLIC if is_from_other_site else self._access_of(headers)
        if needed is Access.PUBLIC:
            return access
        if is_from_other_site:
            raise Refusal(403, _OTHER_SITE)
        if access is Access.PUBLIC:
            raise Refusal(401, "send the token in a header, as Authorization: Bearer TOKEN")
        if access < needed:
            raise Refusal(403, "this token can only read: use the one in STREAM_NB_HTTP_TOKEN")
        self._check_size(int(headers.get(b"content-length", 0)))
        return access

    async def read_body(self, receive: Receive) -> bytes:
        """Read a request's body, but stop at the limit: a chunked one does not state its size."""
        chunks = []
        size = 0
        while True:
            event = await receive()
            if event["type"] != "http.request":
                raise Refusal(400, "the client left before the body ended")
            chunks.append(event.get("body", b""))
            size += len(chunks[-1])
            self._check_size(size)
            if not event.get("more_body"):
                return b"".join(chunks)

    def _access_of(self, headers: dict[bytes, bytes]) -> Access:
        scheme, _, sent = headers.get(b"authorization", b"").partition(b" ")
        for access, token in self._tokens.items():
            if scheme.lower() == b"bearer" and hmac.compare_digest(sent, token):
                return access
        return Access.PUBLIC if self._tokens else Access.TEACH

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            limit = f"{self._max_bytes:,} bytes"
            raise Refusal(413, f"the body is over {limit}: split it, or raise --http-max-bytes")


@lru_cache(64)
def _is_local(header: bytes, listening_name: str) -> bool:
    try:
        name = urlsplit("//" + header.decode()).hostname or ""
        return name in ("localhost", listening_name) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
