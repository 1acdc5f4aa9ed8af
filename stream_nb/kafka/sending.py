"""Putting messages on a cluster: a file's on a topic, or single ones straight to an app."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import xxhash

from stream_nb.errors import Problem, Reason, SettingsError, StreamNBError
from stream_nb.kafka import relay
from stream_nb.kafka.clients import (
    MAX_VALUE_BYTES,
    Admin,
    Client,
    Headers,
    Producer,
    Refused,
    connect,
)
from stream_nb.kafka.learn_record import LearnRecord
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.wire import size_beside_value
from stream_nb.messages import NOBODY, Messages, Records, Rejection, text_of
from stream_nb.serde import paths
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import ClusterSettings, InputSettings, ReadingConfig

_FRAMING = 1000  # What a batch adds to its one record, with room to spare.
_SEND_SECONDS = 10


class Outgoing(NamedTuple):
    """A batch of a file's records as columns for a producer, and those that cannot be sent."""

    keys: list[bytes | None]
    values: list[bytes]
    headers: list[Headers | None] | None
    rejections: list[Rejection]


def room_in(admin: Admin, topic: str) -> int:
    """The most bytes that a record, or a batch, may have in a topic."""
    try:
        return min(admin.max_record_bytes(topic), MAX_VALUE_BYTES)
    except Refused:  # Writing takes no permission to read a topic's configs.
        return MAX_VALUE_BYTES


class FileEncoder:
    """Makes a topic's records of a file's. `detected` is how the file reads.

    JSON goes as it is. If the user named its fields it gains the standard ones, so that an app
    can read it with those names or without. Mail, and text that was stated to be text, goes as it
    is too, with its label in a header. A table's rows and other lines of text become JSON.
    """

    def __init__(self, config: ReadingConfig, detected: InputSettings, room: int) -> None:
        stated = config.input
        self._decoder = Decoder(replace(config, input=detected), replies_to_each=True)
        self._room = room
        self._label_header = stated.label_header or "label"
        self._stays_raw = detected.holds_mail or stated.format == "text"
        names_fields = stated.text_field or stated.label_field or stated.id_field
        self._gains_standard_names = bool(detected.format == "text" or names_fields)

    def encode(self, records: Records) -> Outgoing:
        """Encode one batch, parsing each record at most once."""
        problems = dict(records.problems)
        headers: list[Headers | None] = [None] * len(records.offsets)
        ids: Sequence[Any]
        if self._stays_raw:
            values = [value or b"" for value in records.values]
            messages = self._decoder.decode(records)
            ids = messages.ids if self._decoder.id_field in self._decoder.field_names else ()
            headers = [self._header(label) for label in messages.labels]
        elif self._gains_standard_names:
            ids, values = self._with_standard_names(records, problems)
        elif records.columns is not None:
            rows = self._rows(records.columns, len(records.offsets))
            ids = [row.get(self._decoder.id_field) for row in rows]
            values = [*map(msgspec.json.encode, rows)]
        else:
            values = [value or b"" for value in records.values]
            names = (self._decoder.id_field,)
            [ids] = self._decoder.deserializer.columns(values, names, {}).values()
        keys = [_key(id) for id in ids] or [None] * len(values)
        for i, value in enumerate(values):
            if len(value) + size_beside_value(keys[i], headers[i]) > self._room - _FRAMING:
                problems.setdefault(i, _too_large(self._room))
        sent = [i for i in range(len(values)) if i not in problems]
        return Outgoing(
            [keys[i] for i in sent],
            [values[i] for i in sent],
            [headers[i] for i in sent] if self._stays_raw else None,
            records.rejections(problems),
        )

    def _header(self, label: str | None) -> Headers | None:
        return [(self._label_header, label.encode())] if label else None

    def _rows(self, columns: Mapping[str, Sequence[Any]], count: int) -> list[Mapping[str, Any]]:
        """The cells of a table that make its messages: feature fields and tenants too."""
        rows: list[Any] = [{} for _ in range(count)]
        for name in paths.top_level_keys(self._decoder.field_names):
            for row, cell in zip(rows, columns.get(name, ()), strict=False):
                if cell is not paths.ABSENT:
                    row[name] = cell
        return rows

    def _with_standard_names(
        self, records: Records, problems: dict[int, Problem]
    ) -> tuple[list[str | int], list[bytes]]:
        decoder = self._decoder
        documents: Sequence[Mapping[str, Any]] = [{}] * len(records.offsets)
        if records.columns is not None:
            documents = self._rows(records.columns, len(records.offsets))
        elif not decoder.deserializer.is_raw:
            documents = decoder.deserializer.documents(records.values, problems)
            records = replace(records, columns=paths.columns(documents, decoder.field_names))
        messages = decoder.decode(replace(records, problems=problems))
        problems |= messages.errors
        values = []
        columns = documents, messages.ids, messages.texts, messages.labels
        for document, id, content, label in zip(*columns, strict=True):
            text = {} if content is None else {"text": text_of(content)}
            values.append(msgspec.json.encode({**document, "id": id, **text, "label": label}))
        return messages.ids, values


def _key(id: object) -> bytes | None:
    return None if id is None or id is paths.ABSENT else str(id).encode()


def _too_large(room: int) -> Problem:
    return Problem(Reason.TOO_LARGE, f"the message is over Kafka's limit of {room} bytes")


class LabelSender:
    """Hands labels to an app through its relay topic, so that exactly one worker learns each.

    It is safe to share between threads, and connects again after a failure.
    """

    def __init__(self, client: Client, app: str) -> None:
        self._client = client
        self._app = app
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._link: tuple[Producer, str, int] | None = None

    def send_messages(self, messages: Messages, partition: int | None = None) -> None:
        """Send all that are no errors, and return once Kafka has them.

        One that is too large for Kafka is rejected, in `messages`. Name a `partition` to reach the
        message that is kept there, where others may have its id too.
        """
        records = []
        tenants = messages.tenants or [None] * len(messages.ids)
        authors = messages.authors or [NOBODY] * len(messages.ids)
        rows = zip(messages.ids, messages.texts, messages.labels, tenants, authors, strict=True)
        for i, row in enumerate(rows):
            record = LearnRecord.of(*row)
            record.only_for = messages.only_for.get(i, msgspec.UNSET)
            value = msgspec.json.encode(record)
            if len(value) > MAX_VALUE_BYTES - _FRAMING:
                messages.reject(i, _too_large(MAX_VALUE_BYTES))
            if i not in messages.errors:
                records.append((str(messages.ids[i]).encode(), value))
        self.send(records, partition=partition)

    def send(
        self,
        records: Sequence[tuple[bytes, bytes]],
        kind: bytes = relay.LEARN,
        partition: int | None = None,
    ) -> None:
        """Send (id, value) pairs. Those of one id keep to one partition, and so to their order."""
        with self._lock:
            try:
                producer, topic, partitions = self._link = self._link or self._connect()
                for id, value in records:
                    by_id = xxhash.xxh32_intdigest(id) % partitions
                    producer.send(topic, by_id if partition is None else partition, value, kind)
                producer.flush()
            except StreamNBError:
                self.close()
                raise

    def close(self) -> None:
        """Let go of the connection."""
        self._link = None
        self._resources.close()

    def _connect(self) -> tuple[Producer, str, int]:
        with App.open(self._client, self._app) as app:
            partitions = len(app.existing_manifest().starts)
        producer = self._client.producer(None, timeout=_SEND_SECONDS)
        return self._resources.enter_context(producer), app.topic("relay"), partitions


def forget_tenant(cluster: ClusterSettings, name: str, tenant: str) -> None:
    """Have an app start a tenant's layer afresh. A running worker does it, or the next to start."""
    client = connect(cluster)
    with App.open(client, name) as app:
        if not app.existing_manifest().model.tenant_field:
            raise SettingsError(f"the app {app.name} has no tenants: it has no --tenant-field")
    with closing(LabelSender(client, app.name)) as sender:
        sender.send([(tenant.encode(), tenant.encode())], relay.FORGET)
