"""Reading `<app>-errors`, and putting the records that it is about back on their topics."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import msgspec

from stream_nb.errors import Reason
from stream_nb.kafka import relay, wire
from stream_nb.kafka.clients import Fetched, Headers, Producer
from stream_nb.kafka.error_value import ErrorValue, decode_error_value
from stream_nb.kafka.sending import room_in
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.manifest import Manifest
from stream_nb.state.packet import NONSENSE

_TRANSACTION_SECONDS = 60
_TRANSACTION_BYTES = 8 << 20


@dataclass(frozen=True)
class ErrorRecord:
    """An error record, with the key and the headers of the record that was rejected."""

    content: ErrorValue
    key: bytes | None
    headers: Headers | None
    is_replayed: bool
    is_topic_read: bool
    """Whether the app reads the topic that it names. No other topic is ever written to."""

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be replayed faithfully, if it cannot."""
        if self.content.reason == Reason.ANSWER_TOO_LARGE:
            return "its label has been learned already"
        if self.content.truncated:
            return "it was too large to keep whole"
        if not self.is_topic_read:
            return "the app does not read its topic"
        return None

    def as_json(self) -> bytes:
        """One line for `stream-nb errors`. Like the value, the key and headers are in base64."""
        beside = {"key": self.key, "headers": self.headers or [], "replayed": self.is_replayed}
        return msgspec.json.encode(msgspec.to_builtins(self.content) | beside)


def read_errors(app: App) -> Iterator[ErrorRecord]:
    """Yield all the committed error records that the topic still holds."""
    manifest = app.existing_manifest()
    for fetched in _polls(app, ()):
        yield from _parse(app, manifest, fetched)


def replay(app: App) -> Counter[str | None]:
    """Put each record that has not been replayed back where it came from.

    How far that has come is stored in the same transaction, so none is ever replayed twice.
    Returns how many records met each obstacle, and under None, how many were replayed.
    """
    manifest = app.existing_manifest()
    app.admin.check_coordinators()
    sources = filter(None, (*manifest.inputs, manifest.feedback))
    room = min(room_in(app.admin, topic) for topic in sources)
    counts = Counter[str | None]()
    with app.client.producer(
        app.topic("replay"), timeout=_TRANSACTION_SECONDS, batch_bytes=room
    ) as producer:
        manifest = app.existing_manifest()  # Again, now that any other replay has been fenced.
        replayed = dict(enumerate(manifest.replayed_before))
        for fetched in _polls(app, manifest.replayed_before):
            for part in _in_transactions(fetched):
                records = list(_parse(app, manifest, part))
                replayed[part.partition] = part.offsets[-1] + 1
                producer.begin()
                for record in records:
                    if not record.obstacle:
                        _put_back(producer, record)
                offsets = [replayed.get(p, 0) for p in range(max(replayed) + 1)]
                app.send_amendment(producer, replayed_before=offsets)
                producer.commit()
                counts.update(record.obstacle for record in records)
    return counts


def _polls(app: App, positions: Sequence[int]) -> Iterator[Fetched]:
    """Read each partition from its position up to where it ends now.

    A replayed record may be rejected again at once. Its new error record is beyond that end.
    """
    topic = app.topic("errors")
    if not (described := app.admin.describe([topic])):
        return
    starts = app.admin.offsets(topic, described[topic].partitions, "start")
    ends = app.admin.offsets(topic, described[topic].partitions, "stable")
    edges = zip_longest(starts, positions[: len(starts)], ends, fillvalue=0)
    for partition, (start, position, end) in enumerate(edges):
        for fetched in app.read_through("errors", partition, max(start, position), end):
            if count := bisect_left(fetched.offsets, end):
                yield fetched.part(slice(count))


def _in_transactions(fetched: Fetched) -> Iterator[Fetched]:
    count = _TRANSACTION_BYTES // max(len(value or b" ") for value in fetched.values) + 1
    return (fetched.part(slice(at, at + count)) for at in range(0, len(fetched.values), count))


def _parse(app: App, manifest: Manifest, fetched: Fetched) -> Iterator[ErrorRecord]:
    replayed_before = dict(enumerate(manifest.replayed_before)).get(fetched.partition, 0)
    topics_read = (*manifest.inputs, manifest.feedback, app.topic("relay"))
    columns = fetched.offsets, fetched.keys, fetched.values, fetched.headers
    for offset, key, value, headers in zip(*columns, strict=True):
        try:
            content = decode_error_value(value or b"")
        except (*NONSENSE, msgspec.DecodeError) as error:
            raise wire.damaged(fetched, offset, error) from None
        if content.topic is None:  # In format 1, the words start with any topic but the input.
            named, _, _ = content.error.partition(": ")
            content.topic = manifest.input if " " in named else named
            key = relay.LEARN if content.topic == app.topic("relay") else key
        content.reason = content.reason or Reason.OTHER
        is_topic_read = content.topic in topics_read
        yield ErrorRecord(content, key, headers, offset < replayed_before, is_topic_read)


def _put_back(producer: Producer, record: ErrorRecord) -> None:
    """It keeps its timestamp, so that an old label does not replace one that came after it."""
    content = record.content
    producer.send_many(
        str(content.topic),
        content.partition,
        [record.key],
        [content.value],
        [record.headers],
        [content.timestamp or 0],
    )
