"""Fetching schemas from a registry that has Confluent's REST API."""

import asyncio
import ssl
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

import httpx
import msgspec

from stream_nb.errors import InputError, Reason, RegistryUnavailable, SettingsError
from stream_nb.serde.registry.schemas import RequestFailed, Schema, SchemaSource, UnknownSchema
from stream_nb.settings.addresses import check_url
from stream_nb.settings.certificates import certificate_remedy
from stream_nb.settings.registry import RegistrySettings

CONNECT_SECONDS = 3.0
REQUEST_SECONDS = 10.0
"""The deadline of a whole request, however its answer trickles in."""
MAX_SCHEMA_BYTES = 8 << 20
_FAILED = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.UNPROCESSABLE_ENTITY,
    HTTPStatus.INTERNAL_SERVER_ERROR,
)


class _Failure(msgspec.Struct):
    """The body of a registry's own error, which tells it from a proxy's error page."""

    error_code: int


class RegistryClient(SchemaSource):
    """Fetches schemas from a registry, and caches them. It makes one attempt for each call.

    After a failure, the next attempt goes to the registry's next address.
    """

    def __init__(self, settings: RegistrySettings, *, allows_clear: bool) -> None:
        user = settings.schema_registry_user
        password = settings.secret("schema_registry_password")
        if bool(user) != bool(password):
            raise SettingsError(
                "a registry's login needs --schema-registry-user, and a password from "
                "--schema-registry-password-file or STREAM_NB_SCHEMA_REGISTRY_PASSWORD"
            )
        self._login = (user, password) if user and password else None
        self._urls = [self._take_login(url) for url in (settings.schema_registry or "").split(",")]
        for url in self._urls:
            check_url("--schema-registry", url, keeps_secret=bool(self._login) and not allows_clear)
        super().__init__(",".join(self._urls), {})
        self._ca = settings.schema_registry_ca
        _tls_context(self._ca)  # A wrong file is reported at the start.

    def _take_login(self, url: str) -> str:
        """Move any `user:password@` out of an address, so that no message shows it."""
        url = url.strip().rstrip("/")
        with suppress(ValueError):
            login = urlsplit(url).netloc.rpartition("@")[0]
            if login:
                user, _, password = unquote(login).partition(":")
                self._login = user, password
                return url.replace(f"{login}@", "", 1)
        return url

    def _fetch(self, request: str, what: str) -> Schema:
        url = self._urls[0]
        try:
            status, body = asyncio.run(self._request(url + request))
        except TimeoutError:
            raise self._unavailable(url, f"no whole answer in {REQUEST_SECONDS:g} s") from None
        except Exception as error:  # Not only httpx's own, and none is the fault of a record.
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                remedy = certificate_remedy(str(error), "--schema-registry-ca")
                words = f"the certificate of {url} is not trusted: {remedy} ({error})"
                raise SettingsError(words) from None
            raise self._unavailable(url, str(error) or type(error).__name__) from None
        if status != HTTPStatus.OK:
            raise self._error_for(url, status, body, what)
        if len(body) > MAX_SCHEMA_BYTES:
            words = f"{what} is over the limit of {MAX_SCHEMA_BYTES >> 20} MiB"
            raise InputError(words, Reason.TOO_LARGE)
        try:
            return msgspec.json.decode(body, type=Schema)
        except (ValueError, RecursionError):
            raise self._unavailable(url, "its answer is no schema: check the address") from None

    async def _request(self, url: str) -> tuple[int, bytearray]:
        """Return an answer's status and body, which is cut off soon after MAX_SCHEMA_BYTES.

        httpx times each read alone, so the whole request has its deadline from asyncio.
        """
        headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
        timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
        body = bytearray()
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            httpx.AsyncClient(
                verify=_tls_context(self._ca), timeout=timeout, follow_redirects=True
            ) as client,
            client.stream("GET", url, headers=headers, auth=self._login) as answer,
        ):
            async for chunk in answer.aiter_raw():
                body += chunk
                if len(body) > MAX_SCHEMA_BYTES:
                    break
        return answer.status_code, body

    def _error_for(self, url: str, status: int, body: bytearray, what: str) -> Exception:
        """The error for an answer other than HTTP 200.

        A record is blamed only if the registry itself says that its schema is unknown.
        """
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return SettingsError(
                f"the schema registry at {url} refused to give {what}: check "
                f"--schema-registry-user, its password and its permissions (HTTP {status})"
            )
        if status != HTTPStatus.NOT_FOUND:
            kind = RequestFailed if status in _FAILED else RegistryUnavailable
            return self._unavailable(url, f"HTTP {status}", kind)
        with suppress(ValueError, RecursionError):
            failure = msgspec.json.decode(body, type=_Failure)
            # A wrong path has the code 404. A missing subject, version or schema has 404xx.
            if failure.error_code // 100 == HTTPStatus.NOT_FOUND:
                return UnknownSchema(f"the registry does not have {what}", Reason.MALFORMED)
        return self._unavailable(url, "HTTP 404: check the address and its path")

    def _unavailable(
        self, url: str, detail: str, kind: type[RegistryUnavailable] = RegistryUnavailable
    ) -> RegistryUnavailable:
        self._urls = [*(other for other in self._urls if other != url), url]
        return kind(f"the schema registry at {url} does not answer ({detail})")


@lru_cache(maxsize=4)
def _tls_context(ca: str | None) -> ssl.SSLContext:
    """Load the authorities to trust. A client that held this could not be pickled."""
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise SettingsError(f"--schema-registry-ca is no readable PEM file: {error}") from None
