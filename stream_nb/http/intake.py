"""From the bodies of requests to messages, and what stands in the reply for a bad one."""

import secrets
import threading
import time
from typing import Any, NamedTuple, TypeVar

import msgspec
import orjson

from stream_nb.http.guard import Refusal
from stream_nb.messages import Messages, Records
from stream_nb.runtime import Engine, Monitor
from stream_nb.serde.decoder import Decoder
from stream_nb.serde.json import JsonDeserializer
from stream_nb.settings import ReadingConfig

MAX_MESSAGES = 1000

T = TypeVar("T")

Values = list[bytes]
"""The messages of one request, each as JSON."""


class Failure(NamedTuple):
    """Stands in the place of a message that could not be used."""

    error: str

    def encode(self) -> bytes:
        return orjson.dumps({"error": self.error})


Replies = list[bytes | Failure]
"""A reply for each message, in order."""


class FieldNames(NamedTuple):
    """The names under which this server reads a message."""

    id: str
    texts: tuple[str, ...]
    label: str
    features: tuple[str, ...]
    tenant: str | None
    reporter: str | None
    trusted: str | None
    embedding: str | None


def fields_of(answer: bytes) -> dict[str, Any]:
    """Split an answer into its fields. Each stays JSON, since a copied field may be anything."""
    return msgspec.json.decode(answer, type=dict[str, msgspec.Raw])


def parse_body(body: bytes, kind: type[T]) -> T:
    """Read a body of JSON as some type, or refuse its request."""
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not valid JSON for this route: {error}") from None


def split_array(body: bytes) -> Values:
    """Cut a JSON array into its items, without parsing them."""
    items = parse_body(body, list[msgspec.Raw])
    if len(items) > MAX_MESSAGES:
        raise Refusal(413, f"the array has more than {MAX_MESSAGES:,} messages: split it")
    return list(map(bytes, items))


class Intake:
    """Decodes requests for the live model. They are JSON, whatever the stream's own format is.

    A message without an id is named by a number that never repeats, or it would relabel another.
    """

    def __init__(self, config: ReadingConfig, monitor: Monitor) -> None:
        self.config = config
        self._monitor = monitor
        self._decoder = _decoder_for(config)
        self._source = f"http-{secrets.token_hex(4)}"
        self._next_number = time.time_ns() // 1000
        self._lock = threading.Lock()

    @property
    def engine(self) -> Engine:
        """The live engine. Until there is one, requests are refused."""
        if not (engine := self._monitor.engine):
            reason = "the model is still loading"
            if self._monitor.awaits_input:
                reason = "the stream starts once the first line of its input has come"
            raise Refusal(503, f"{reason}: try again")
        return engine

    @property
    def field_names(self) -> FieldNames:
        decoder = self._current_decoder()
        model = self.config.model
        return FieldNames(
            decoder.id_field,
            decoder.text_fields,
            decoder.label_field,
            model.feature_field,
            model.tenant_field,
            self.config.input.reporter_field,
            self.config.input.trusted_field,
            model.embedding_field,
        )

    def decode(self, requests: list[Values]) -> tuple[Records, Messages]:
        """Decode the messages of several requests as one batch."""
        values = [value for request in requests for value in request]
        with self._lock:
            numbers = range(self._next_number, self._next_number + len(values))
            self._next_number = numbers.stop
        records = Records(values, numbers, source=self._source)
        return records, self._current_decoder().decode(records)

    def _current_decoder(self) -> Decoder:
        """A stored model names its own feature and tenant fields, so follow the live one."""
        with self._lock:
            engine = self._monitor.engine
            if engine and (live := engine.model.settings) is not self.config.model:
                self.config = ReadingConfig(self.config.input, live, self.config.output)
                self._decoder = _decoder_for(self.config)
            return self._decoder


def _decoder_for(config: ReadingConfig) -> Decoder:
    return Decoder(config, deserializer=JsonDeserializer(), replies_to_each=True)
