"""Fetching schemas from a registry that has Confluent's REST API."""

import base64
import ssl
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

import msgspec

from stream_nb.errors import InputError, Reason, RegistryUnavailable, SettingsError
from stream_nb.settings.addresses import check_url
from stream_nb.settings.registry import RegistrySettings

TIMEOUT_SECONDS = 3.0
MAX_SCHEMA_BYTES = 8 << 20
MAX_REFERENCES = 1000


class Reference(msgspec.Struct, frozen=True):
    """One schema's use of another, which it knows by `name`."""

    name: str
    subject: str
    version: int


class Schema(msgspec.Struct):
    """A schema as the registry returns it."""

    text: str = msgspec.field(name="schema")
    type: str | None = msgspec.field(name="schemaType", default=None)
    """AVRO, PROTOBUF or JSON. A registry may leave out the first."""
    references: list[Reference] | None = None


class _Failure(msgspec.Struct):
    """A registry's own error, as against a proxy's page."""

    error_code: int


class UnknownSchema(InputError):
    """The registry is up, and says that it has no such schema."""


class RegistryClient:
    """Makes single attempts. After a failure, the next goes to the registry's next address."""

    def __init__(self, settings: RegistrySettings, *, allows_clear: bool) -> None:
        user = settings.schema_registry_user
        password = settings.secret("schema_registry_password")
        if bool(user) != bool(password):
            raise SettingsError(
                "a registry's login needs --schema-registry-user, and a password from "
                "--schema-registry-password-file or STREAM_NB_SCHEMA_REGISTRY_PASSWORD"
            )
        self._login = f"{user}:{password}" if user else None
        self._urls = [self._take_login(url) for url in (settings.schema_registry or "").split(",")]
        for url in self._urls:
            check_url("--schema-registry", url, keeps_secret=bool(self._login) and not allows_clear)
        try:
            self._tls = ssl.create_default_context(cafile=settings.schema_registry_ca)
        except OSError as error:
            raise SettingsError(f"--schema-registry-ca is no readable PEM file: {error}") from None

    def schema(self, schema_id: int) -> Schema:
        """Fetch a schema by the id in a record's frame."""
        if not 0 < schema_id < 2**31:  # A registry would take it for a wrong path.
            raise UnknownSchema(f"{schema_id} is not the id of a schema", Reason.MALFORMED)
        return self._get(f"/schemas/ids/{schema_id}", f"the schema {schema_id}")

    def referenced(self, schema: Schema) -> dict[str, Schema]:
        """Fetch all that a schema refers to, by name, each after those that it needs."""
        fetched: dict[str, Schema] = {}
        visited: set[str] = set()

        def visit(referrer: Schema) -> None:
            for reference in referrer.references or ():
                if reference.name in visited:
                    continue
                visited.add(reference.name)
                if len(visited) > MAX_REFERENCES:
                    words = f"the schema has over {MAX_REFERENCES} references"
                    raise InputError(words, Reason.TOO_LARGE)
                subject = quote(reference.subject, safe="")
                path = f"/subjects/{subject}/versions/{reference.version}?deleted=true"
                target = self._get(path, f"version {reference.version} of {reference.subject}")
                visit(target)
                fetched[reference.name] = target

        visit(schema)
        return fetched

    def _take_login(self, url: str) -> str:
        """Move any `user:password@` out of an address, so that no message shows it."""
        url = url.strip().rstrip("/")
        with suppress(ValueError):
            login = urlsplit(url).netloc.rpartition("@")[0]
            if login:
                self._login = unquote(login)
                return url.replace(f"{login}@", "", 1)
        return url

    def _get(self, path: str, what: str) -> Schema:
        request = Request(self._urls[0] + path, headers={"Accept": "application/json"})
        if self._login:
            basic = base64.b64encode(self._login.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {basic}")
        try:
            with urlopen(request, timeout=TIMEOUT_SECONDS, context=self._tls) as answer:
                body = answer.read(MAX_SCHEMA_BYTES + 1)
            if len(body) > MAX_SCHEMA_BYTES:
                words = f"{what} is over the limit of {MAX_SCHEMA_BYTES >> 20} MiB"
                raise InputError(words, Reason.TOO_LARGE)
            return msgspec.json.decode(body, type=Schema)
        except HTTPError as error:
            with error:
                raise self._refusal(error, what) from None
        except msgspec.DecodeError:
            raise self._unavailable("its answer is no schema: check the address") from None
        except (OSError, HTTPException) as error:
            if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                raise SettingsError(
                    f"the certificate of {self._urls[0]} is not trusted: "
                    f"name its authority with --schema-registry-ca ({error})"
                ) from None
            raise self._unavailable(str(error)) from None

    def _refusal(self, error: HTTPError, what: str) -> Exception:
        """Only the registry's word that a schema is unknown may make an error of a record."""
        if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return SettingsError(
                f"the schema registry at {self._urls[0]} refused to give {what}: check "
                f"--schema-registry-user, its password and its permissions (HTTP {error.code})"
            )
        if error.code != HTTPStatus.NOT_FOUND:
            return self._unavailable(f"HTTP {error.code}")
        with suppress(msgspec.DecodeError, OSError, HTTPException):
            failure = msgspec.json.decode(error.read(MAX_SCHEMA_BYTES), type=_Failure)
            # A wrong path has the code 404. A missing subject, version or schema has 404xx.
            if failure.error_code // 100 == HTTPStatus.NOT_FOUND:
                return UnknownSchema(f"the registry does not have {what}", Reason.MALFORMED)
        return self._unavailable("HTTP 404: check the address and its path")

    def _unavailable(self, detail: str) -> RegistryUnavailable:
        url = self._urls[0]
        self._urls = [*self._urls[1:], url]
        return RegistryUnavailable(f"the schema registry at {url} does not answer ({detail})")
