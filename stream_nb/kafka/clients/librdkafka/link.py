"""One librdkafka handle's configuration, and what it reports about its connections."""

import re
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from stream_nb.errors import SettingsError, StreamNBError
from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import Refused
from stream_nb.kafka.clients.failures import (
    ANSWER_SECONDS,
    Code,
    client_logger,
    failure,
    refusal,
    unreachable,
)
from stream_nb.kafka.clients.tokens import TokenSource

_BAD_CERTIFICATE = re.compile(
    r"ssl://\[?(?P<host>[^/\]]+)\]?:(?P<port>\d+)/.*certificate verify failed"
)


class Link:
    """Opens one handle, and turns its errors into ours.

    librdkafka retries a refused connection for ever, and says why only to a callback.
    """

    def __init__(self, access: Access) -> None:
        self._access = access
        self._refusal: Refused | None = None
        self._last_problem = "timed out"

    def open(self, kind: Callable[[dict[str, Any]], Any], extra: dict[str, Any]) -> Any:
        """Make a consumer, a producer or an admin client. The user's properties come last."""
        access = self._access
        login = access.login
        config: dict[str, Any] = {
            "bootstrap.servers": access.bootstrap,
            "security.protocol": access.protocol,
            "ssl.ca.location": access.ca,
            "ssl.certificate.location": access.cert,
            "ssl.key.location": access.key,
            "ssl.key.password": access.key_password,
            "sasl.mechanism": login.mechanism,
            "sasl.username": login.user,
            "sasl.password": login.password,
            "client.id": "stream-nb",
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.nagle.disable": True,
            "socket.keepalive.enable": True,
            "reconnect.backoff.max.ms": 1000,
            "topic.metadata.refresh.interval.ms": 5000,
            "error_cb": self._note,
            "logger": client_logger().getChild("librdkafka"),
        }
        if login.tokens:
            login.tokens.token()  # The library would wait ten seconds, and then not say why.
            config["oauth_cb"] = partial(self._token, login.tokens)
        stated = {name: value for name, value in (config | extra).items() if value is not None}
        try:
            return kind(stated | access.properties)
        except KafkaException as error:
            raise SettingsError(f"--client-property: {error.args[0].str()}") from None

    def check(self) -> None:
        """Raise if a connection was refused for good."""
        if self._refusal:
            raise self._refusal

    def failure(self, error: KafkaError, subject: str) -> StreamNBError:
        return self._refusal or failure(error.code(), f"{subject}: {error.str()}")

    def unreachable(self) -> StreamNBError:
        return self._refusal or unreachable(self._access.bootstrap, self._last_problem)

    @contextmanager
    def translating(self, subject: str) -> Iterator[None]:
        """Raise our errors in place of the library's. `subject` says what was being done."""
        try:
            yield
        except KafkaException as error:
            raise self.failure(error.args[0], subject) from None
        except SystemError as error:
            # After a fatal error the library runs more callbacks, with its exception already set.
            raise failure(None, f"{subject}: {error.__cause__ or error}") from None

    def _token(self, tokens: TokenSource, _: str | None) -> tuple[str, float, str, dict[str, str]]:
        """The library calls this on a thread of its own, before its token expires."""
        try:
            token = tokens.token()
        except Refused as error:
            self._refusal = self._refusal or error
            raise
        return token.value, token.expires, "stream-nb", self._access.login.extensions

    def _note(self, error: KafkaError) -> None:
        code = error.code()
        detail = error.str()
        if code == KafkaError._ALL_BROKERS_DOWN:
            return
        if not self._refusal and (broker := _BAD_CERTIFICATE.search(detail)):
            detail = self._certificate_fault(broker["host"], int(broker["port"])) or detail
        self._last_problem = detail
        login = self._access.login
        # A broker answers so if a short-lived token makes the library log in twice in a second.
        too_soon = login.tokens and KafkaError(Code.UNEXPECTED_SASL).str() in detail
        if login.awaits_token or too_soon:
            return
        # A connection that breaks during the login is reported as a failed login, but a local one.
        login_failed = code == KafkaError._AUTHENTICATION and "Local: " not in detail
        if login_failed:
            login.note_failure()
        self._refusal = self._refusal or refusal(
            Code.LOGIN_FAILED if login_failed else None, detail
        )

    def _certificate_fault(self, host: str, port: int) -> str | None:
        """Shake hands with a broker again, since librdkafka has the same words for every fault."""
        context = ssl.create_default_context(cafile=self._access.ca)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # librdkafka is not strict.
        try:
            with socket.create_connection((host, port), ANSWER_SECONDS) as connection:
                context.wrap_socket(connection, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            return f"{host}:{port}: {error}"
        except OSError:
            pass
        return None
