"""Opening one kafka-python client, and translating its errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.util import ensure_valid_topic_name

from stream_nb.errors import SettingsError, StreamNBError
from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.base import Refused, Unavailable
from stream_nb.kafka.clients.failures import (
    ANSWER_SECONDS,
    Code,
    client_logger,
    close_quietly,
    failure,
    ms,
    unreachable,
)
from stream_nb.kafka.clients.kafka_python.network import Network, error_code
from stream_nb.kafka.clients.kafka_python.sockets import EventLoop
from stream_nb.kafka.clients.tokens import TokenSource
from stream_nb.settings import refuse_unknown


class _TokenProvider(AbstractTokenProvider):
    """Hands the library a token whenever it logs in, or in again."""

    def __init__(self, tokens: TokenSource, extensions: dict[str, str]) -> None:
        self._tokens = tokens
        self._extensions = extensions

    def token(self) -> str:
        try:
            return self._tokens.token().value
        except Unavailable as error:  # The library tries again only after its own errors.
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


class Link:
    """Opens one of the library's clients, and turns its errors into ours."""

    network: Network

    def __init__(self, access: Access) -> None:
        self._access = access
        # At debug level the library logs whole requests, with passwords and message text.
        logger = client_logger()
        logger.setLevel(max(logger.level, logging.INFO))

    def open(self, kind: Any, extra: dict[str, Any]) -> Any:
        """Make a consumer, a producer or an admin client. The user's properties come last."""
        access = self._access
        login = access.login
        config = {
            "bootstrap_servers": access.bootstrap,
            "security_protocol": access.protocol,
            "ssl_cafile": access.ca,
            "ssl_certfile": access.cert,
            "ssl_keyfile": access.key,
            "ssl_password": access.key_password,
            "sasl_mechanism": login.mechanism,
            "sasl_plain_username": login.user,
            "sasl_plain_password": login.password,
            "client_id": "stream-nb",
            "bootstrap_timeout_ms": ms(ANSWER_SECONDS),
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": 5000,
            "metrics_enabled": False,
            "kafka_client": self._connect,
        }
        if login.tokens:
            login.tokens.token()  # If there is none, this says why.
            config["sasl_oauth_token_provider"] = _TokenProvider(login.tokens, login.extensions)
        config |= extra | _typed(access.properties)
        try:
            return kind(**{name: config[name] for name in config if name in kind.DEFAULT_CONFIG})
        except (errors.KafkaConfigurationError, TypeError, ValueError) as error:
            problem: StreamNBError = SettingsError(f"--client-property: {error}")
        except (errors.KafkaError, Refused):
            problem = self.network.refusal or self.unreachable()
        close_quietly(lambda: self._net_client.close())
        raise problem

    def check(self) -> None:
        """Raise if a connection was refused for good."""
        if self.network.refusal:
            raise self.network.refusal

    def failure(self, error: BaseException, subject: str) -> StreamNBError:
        """Our error for one of the library's. A refused connection explains any other."""
        return self.network.refusal or failure(error_code(error), f"{subject}: {error}")

    def unreachable(self) -> StreamNBError:
        """The error for a cluster that no connection has reached."""
        return unreachable(self._access.bootstrap, self.network.last_problem)

    @contextmanager
    def translating(self, subject: str) -> Iterator[None]:
        """Raise our errors in place of the library's. `subject` says what was being done."""
        try:
            yield
        # A connection's failure reaches the requests on it as it is, and the library raises
        # RuntimeError when the controller moves.
        except (errors.KafkaError, OSError, RuntimeError) as error:
            raise self.failure(error, subject) from None

    def _connect(self, **config: Any) -> KafkaNetClient:
        """Make a client's connections. The library calls this as its setting `kafka_client`."""
        net = EventLoop(**config)
        self.network = Network(net, self._access, **config)
        self._net_client = KafkaNetClient(net, self.network)
        return self._net_client


def check_topic_name(topic: str) -> None:
    """Refuse a bad name as a broker would, before the library raises ValueError for it."""
    try:
        ensure_valid_topic_name(topic)
    except ValueError as error:
        raise failure(Code.INVALID_TOPIC, str(error)) from None


def _typed(properties: dict[str, str]) -> dict[str, Any]:
    """Properties under the library's names, as numbers and booleans where its defaults are."""
    defaults = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
    defaults |= KafkaProducer.DEFAULT_CONFIG
    typed: dict[str, Any] = {name.replace(".", "_"): text for name, text in properties.items()}
    refuse_unknown(typed, defaults, "--client-property for kafka-python")
    for name, text in typed.items():
        if isinstance(default := defaults[name], int | float) or name.endswith("_bytes"):
            try:
                typed[name] = msgspec.convert(
                    text, bool if isinstance(default, bool) else int, strict=False
                )
            except msgspec.ValidationError as error:
                raise SettingsError(f"--client-property {name}: {error}") from None
    return typed
