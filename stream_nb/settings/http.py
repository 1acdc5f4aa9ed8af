"""The settings of the HTTP server."""

from typing import Annotated, Any

from stream_nb.settings.base import Count, Settings, about


class HttpSettings(Settings, frozen=True):
    """Where the server listens, and whom it lets in. Printing it shows no token."""

    http: Annotated[
        str | None, about("Where to answer HTTP. Any but loopback needs a token.", "HOST:PORT")
    ] = None
    http_token: Annotated[str | None, about("The token that clients send.", secret=True)] = None
    http_token_file: Annotated[
        str | None, about("A file with the token that clients send.", "FILE")
    ] = None
    http_read_token: Annotated[
        str | None, about("A token for clients that may read, but not teach.", secret=True)
    ] = None
    http_read_token_file: Annotated[
        str | None, about("A file with a token for clients that may read, but not teach.", "FILE")
    ] = None
    http_max_bytes: Annotated[Count, about("The largest body of a request.", "N")] = 1 << 20

    def __repr__(self) -> str:
        return f"HttpSettings(http={self.http!r}, ...)"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("http", self.http)]
