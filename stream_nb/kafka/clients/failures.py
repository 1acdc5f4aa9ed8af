"""Which failures are final, in the same words for both clients, and how long to wait for others."""

import logging
import re
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import IntEnum
from typing import TypeVar

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.base import (
    Fenced,
    LoginRefused,
    Producer,
    Refused,
    TopicRefused,
    Unavailable,
)
from stream_nb.settings.certificates import certificate_remedy

T = TypeVar("T")

ANSWER_SECONDS = 5.0
"""The wait for a broker that has only to answer."""
CHANGE_SECONDS = 15.0
"""The wait for a cluster that has to create or move something."""
CLOSE_SECONDS = 2.0


class Code(IntEnum):
    """Error codes of Kafka's protocol."""

    UNKNOWN_TOPIC = 3
    RECORD_TOO_LARGE = 10
    METADATA_TOO_LARGE = 12
    INVALID_TOPIC = 17
    BATCH_TOO_LARGE = 18
    STALE_GENERATION = 22
    INCONSISTENT_GROUP = 23
    UNKNOWN_MEMBER = 25
    INVALID_SESSION_TIMEOUT = 26
    TOPIC_DENIED = 29
    GROUP_DENIED = 30
    CLUSTER_DENIED = 31
    INVALID_TIMESTAMP = 32
    UNSUPPORTED_SASL = 33
    UNEXPECTED_SASL = 34
    TOPIC_EXISTS = 36
    INVALID_PARTITIONS = 37
    INVALID_CONFIG = 40
    POLICY_VIOLATION = 44
    INVALID_TRANSACTION_TIMEOUT = 50
    TRANSACTION_DENIED = 53
    LOGIN_FAILED = 58
    GROUP_NOT_EMPTY = 68
    UNKNOWN_GROUP = 69
    DELETION_DISABLED = 73
    FENCED_INSTANCE = 82
    INVALID_RECORD = 87


_GRANT = "grant the ACLs that docs/security.md lists"
_TOO_LARGE = "a record is too large", "raise the topic's max.message.bytes"
_MECHANISM = "the broker does not offer this login", "check --sasl and the port in --bootstrap"
_REFUSALS: dict[int, tuple[str, str]] = {
    Code.RECORD_TOO_LARGE: _TOO_LARGE,
    Code.BATCH_TOO_LARGE: _TOO_LARGE,
    Code.METADATA_TOO_LARGE: ("an offset's note is too long", "raise offset.metadata.max.bytes"),
    Code.INVALID_TOPIC: ("a topic's name is not valid", "use letters, digits, '.', '_' and '-'"),
    Code.INCONSISTENT_GROUP: ("another program uses this group", "choose another --app"),
    Code.INVALID_SESSION_TIMEOUT: (
        "the broker does not allow the session timeout",
        "check its group.min.session.timeout.ms and group.max.session.timeout.ms",
    ),
    Code.TOPIC_DENIED: ("no permission for a topic", _GRANT),
    Code.GROUP_DENIED: ("no permission for the group", _GRANT),
    Code.CLUSTER_DENIED: ("no permission on the cluster", _GRANT),
    Code.TRANSACTION_DENIED: ("no permission for the transactional id", _GRANT),
    Code.INVALID_TIMESTAMP: ("the broker rejects a record's time", "check this machine's clock"),
    Code.UNSUPPORTED_SASL: _MECHANISM,
    Code.UNEXPECTED_SASL: _MECHANISM,
    Code.INVALID_CONFIG: ("the broker rejects a topic's settings", "create the topic yourself"),
    Code.POLICY_VIOLATION: ("the cluster's policy forbids a topic", "create the topic yourself"),
    Code.INVALID_TRANSACTION_TIMEOUT: (
        "the broker does not allow the transaction timeout",
        "raise its transaction.max.timeout.ms",
    ),
    Code.LOGIN_FAILED: ("Kafka refused the login", "check --sasl and its credentials"),
    Code.GROUP_NOT_EMPTY: ("the group still has members", "stop its workers first"),
    Code.DELETION_DISABLED: ("the cluster deletes no topics", "set its delete.topic.enable"),
    Code.INVALID_RECORD: (
        "the broker rejects a record",
        "a compacted topic needs keys, so give it cleanup.policy=delete",
    ),
}
_KINDS: dict[int | None, type[Refused]] = {
    Code.INVALID_CONFIG: TopicRefused,
    Code.POLICY_VIOLATION: TopicRefused,
    Code.LOGIN_FAILED: LoginRefused,
}
_NEW_PRINCIPAL = "Cannot change principals"
"""A broker's words as it ends a connection whose renewed login has another name."""
_REJECTED_BY_BROKER = re.compile(r"alert (bad certificate|certificate|unknown ca|handshake fail)")


def refusal(code: int | None, detail: str) -> Refused | None:
    """The error for a failure that trying again cannot mend. TLS has no codes, only words."""
    if _NEW_PRINCIPAL in detail:
        return None
    if code is not None and code in _REFUSALS:
        cause, remedy = _REFUSALS[code]
    elif "certificate verify failed" in detail:
        cause = "the broker's certificate is not trusted"
        remedy = certificate_remedy(detail, "--tls-ca")
    elif _REJECTED_BY_BROKER.search(detail):
        cause = "the broker wants a client certificate that it trusts"
        remedy = "check --tls-cert and --tls-key"
    else:
        return None
    return _KINDS.get(code, Refused)(f"{cause}: {remedy} ({detail})")


def failure(code: int | None, detail: str) -> Refused | Unavailable:
    """The error to raise for a code of Kafka's protocol, or for a client's words alone."""
    if code in (Code.STALE_GENERATION, Code.UNKNOWN_MEMBER):
        return Unavailable(f"the partitions changed hands during a transaction ({detail})")
    kind = Fenced if "fenced" in detail.lower() else Unavailable  # Its codes are many, or lost.
    return refusal(code, detail) or kind(f"Kafka is unavailable ({detail})")


def unreachable(bootstrap: str, detail: str) -> Unavailable:
    """The error for brokers that do not answer at all."""
    return Unavailable(
        f"no Kafka broker answers at {bootstrap}: check --bootstrap, "
        f"and whether that port needs --tls or --sasl ({detail})"
    )


def no_coordinator(detail: str) -> Unavailable:
    """The error for brokers that answer, but do not hand out a transactional id."""
    return Unavailable(
        "the cluster has no transaction coordinator: check that it has as many live brokers as its "
        f"transaction.state.log.replication.factor and transaction.state.log.min.isr ({detail})"
    )


class StrictProducer(Producer):
    """A producer whose first failure fails every later step, so that no half is ever committed."""

    _error: StreamNBError | None = None

    @contextmanager
    def _step(self, subject: str) -> Iterator[None]:
        """Wrap one call of the library, and remember its failure."""
        if self._error:
            raise self._error
        try:
            with self._translating(subject):
                yield
        except StreamNBError as error:
            self._error = error
            raise

    @abstractmethod
    def _translating(self, subject: str) -> AbstractContextManager[None]: ...


def persist(attempt: Callable[[], T], seconds: float) -> T:
    """Try again while Kafka is unavailable, starting no attempt after `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except Unavailable:
            time.sleep(0.05)
            if time.monotonic() > deadline:
                raise


def within(seconds: float, call: Callable[[], T]) -> T:
    """Give a deadline to a call that has none. If it is late, its thread is left behind."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    if not wait([outcome], seconds).done:
        raise failure(None, f"no answer within {seconds:g} seconds")
    return outcome.result()


def close_quietly(close: Callable[[], object]) -> None:
    """Close a library's handle without waiting for long, whatever state it is in."""
    with suppress(Exception):
        within(CLOSE_SECONDS, close)


def client_logger() -> logging.Logger:
    """Both libraries log under `kafka`, which is silent until it is given a level."""
    logger = logging.getLogger("kafka")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.CRITICAL + 1)
    return logger


def ms(seconds: float) -> int:
    """Seconds as the whole milliseconds that both libraries take."""
    return round(seconds * 1000)
