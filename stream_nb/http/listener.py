"""The socket to answer on, and the tokens that any address but loopback needs."""

import ipaddress
import re
import socket
from dataclasses import dataclass, field

from stream_nb.errors import SettingsError
from stream_nb.settings import HttpSettings

DEFAULT_ADDRESS = "127.0.0.1:8080"
_ADDRESS = re.compile(r"(?:\[(?P<six>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]*)):(?P<port>[0-9]{1,5})")


@dataclass(frozen=True)
class Listener:
    """An open socket, and the tokens that its clients must send."""

    socket: socket.socket
    host: str
    token: bytes | None = field(repr=False)
    read_token: bytes | None = field(repr=False)

    @property
    def url(self) -> str:
        """The address, with the port that was actually taken."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.socket.getsockname()[1]}"

    def close(self) -> None:
        self.socket.close()


def listen(settings: HttpSettings) -> Listener:
    """Take the port now, so that a clash stops the command before it has done anything."""
    token = _token(settings, "http_token")
    read_token = _token(settings, "http_read_token")
    if token and token == read_token:
        raise SettingsError("the HTTP token and the read token are the same: make them differ")
    stated = settings.http or DEFAULT_ADDRESS
    parts = _ADDRESS.fullmatch(stated)
    if not parts or int(parts["port"]) > 65535:
        raise SettingsError(f"--http takes HOST:PORT, such as {DEFAULT_ADDRESS}")
    host = parts["six"] or parts["host"] or "127.0.0.1"
    try:
        candidates = socket.getaddrinfo(host, int(parts["port"]), type=socket.SOCK_STREAM)
        family, *_, address = min(candidates)  # IPv4, where a name has both.
        if not (token or read_token or ipaddress.ip_address(address[0]).is_loopback):
            raise SettingsError(
                f"--http {stated} lets other machines in, so it needs a token: "
                "set STREAM_NB_HTTP_TOKEN or --http-token-file"
            )
        opened = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"cannot listen on {stated}: {error}. Choose another --http") from None
    return Listener(opened, host.lower(), token, read_token)


def _token(settings: HttpSettings, name: str) -> bytes | None:
    if (token := settings.secret(name)) is None:
        return None
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise SettingsError("an HTTP token must be one word of printable ASCII")
    return token.strip().encode()
