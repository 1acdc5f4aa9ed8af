"""Putting messages on a cluster: a file's on a topic, or single ones straight to an app."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import compress
from typing import NamedTuple

import msgspec
import xxhash

from stream_nb.errors import StreamNBError
from stream_nb.kafka import relay
from stream_nb.kafka.clients import MAX_VALUE_BYTES, Admin, Client, Headers, Producer, Refused
from stream_nb.kafka.topology.app import App
from stream_nb.messages import Messages, Records, Rejection
from stream_nb.serde import fields
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import InputSettings


class Outgoing(NamedTuple):
    keys: list[bytes | None]
    values: list[bytes]
    headers: list[Headers | None] | None
    rejections: list[Rejection]


def room_in(admin: Admin, topic: str) -> int:
    """The most that a record, or a batch, may take there."""
    try:
        return min(admin.max_record_bytes(topic), MAX_VALUE_BYTES)
    except Refused:  # Writing takes no permission to read a topic's configs.
        return MAX_VALUE_BYTES


def as_records(
    records: Records, found: InputSettings, stated: InputSettings, room: int
) -> Outgoing:
    """A file's records, for a topic. `found` is how the file reads, `stated` what the user said.

    JSON goes as it is. If the user named its fields it gains the standard ones, so that an app
    can read it with those names or without. Mail, and text that was stated to be text, goes as it
    is too, with its label in a header.
    """
    decoder = Decoder(found)
    messages, errors = decoder.decode(records), dict(records.problems)
    values = [value or b"" for value in records.values]
    (ids,) = fields.columns((decoder.id_field,), messages.json, {})
    keys = [None if id is None else str(id).encode() for id in ids]
    headers: list[Headers | None] | None = None
    if found.format == "email" or stated.format == "text":
        name = stated.label_header or "label"
        headers = [[(name, label.encode())] if label else None for label in messages.labels]
    elif found.format == "text" or stated.text_field or stated.label_field or stated.id_field:
        errors, keys = messages.errors, [str(id).encode() for id in messages.ids]
        documents = fields.documents(messages.json, errors)
        pairs = zip(documents, _standard(messages), strict=True)
        values = [msgspec.json.encode(own | standard) for own, standard in pairs]
    for i, (key, value) in enumerate(zip(keys, values, strict=True)):
        if len(key or b"") + len(value) > room - 1000:
            errors.setdefault(i, f"the message is over Kafka's limit of {room} bytes")
    if errors:
        kept = [i not in errors for i in range(len(values))]
        keys, values = [*compress(keys, kept)], [*compress(values, kept)]
        headers = headers and [*compress(headers, kept)]
    return Outgoing(keys, values, headers, records.rejections(errors))


def standard_json(messages: Messages) -> list[bytes]:
    """Each message or late label, under the standard field names."""
    return [*map(msgspec.json.encode, _standard(messages))]


def _standard(messages: Messages) -> list[dict[str, object]]:
    return [
        {"id": id, "label": label} if text is None else {"id": id, "text": text, "label": label}
        for id, text, label in zip(messages.ids, messages.texts, messages.labels, strict=True)
    ]


class LabelSender:
    """Hands labels to an app through its relay topic, so that exactly one worker learns each."""

    def __init__(self, client: Client, app: str) -> None:
        self._client, self._app = client, app
        self._lock, self._open = threading.Lock(), ExitStack()
        self._link: tuple[Producer, str, int] | None = None

    def send(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        """Return once Kafka has all of the (id, JSON) records."""
        with self._lock:
            try:
                writer, topic, partitions = self._link = self._link or self._connect()
                for key, value in records:  # One id keeps to one partition, and so to its order.
                    writer.send(topic, xxhash.xxh32_intdigest(key) % partitions, value, relay.LEARN)
                writer.flush()
            except StreamNBError:
                self.close()
                raise

    def close(self) -> None:
        self._link = None
        self._open.close()

    def _connect(self) -> tuple[Producer, str, int]:
        with self._client.admin() as admin:
            app = App(self._app, self._client, admin)
            partitions = len(app.existing_manifest().starts)
        writer = self._open.enter_context(self._client.writer(None, timeout=10))
        return writer, app.topic("relay"), partitions
