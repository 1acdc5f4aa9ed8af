"""From fetched records to the engine's, and from its outcome to records on the output topics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stream_nb.errors import Problem, Reason
from stream_nb.kafka.clients import MAX_VALUE_BYTES, Fetched, Headers
from stream_nb.kafka.topology.app import Topology
from stream_nb.kafka.transaction import OutboundRecords
from stream_nb.kafka.wire import size_beside_value
from stream_nb.messages import Records, Rejection, class_key
from stream_nb.runtime import Outcome
from stream_nb.settings import AppSettings

_FRAMING = 500  # What a batch adds to its one record, with room to spare.


class OutputRouter:
    """Chooses each answer's topic and partition, and keeps every record within the size limit.

    A key and the headers get a quarter of a record's room, and the value gets the rest.
    """

    def __init__(self, topology: Topology, settings: AppSettings) -> None:
        self._topology = topology
        self._errors = topology.app.topic("errors")
        self._routes = {class_key(label): topic for label, topic in settings.route.items()}
        self._copied = set(settings.copy_header)
        written = {topology.output, self._errors, *self._routes.values()}
        self.batch_bytes = min(MAX_VALUE_BYTES, *map(topology.app.admin.max_record_bytes, written))
        """The largest batch that every topic takes."""
        self._key_bytes = self.batch_bytes // 4
        self._answer_bytes = self.batch_bytes - self._key_bytes - _FRAMING

    def records(self, fetched: Fetched) -> Records:
        """Make the engine's records. A message is refused if no answer could carry its key."""
        records = Records(
            fetched.values,
            fetched.offsets,
            fetched.partition,
            str(fetched.partition),
            fetched.timestamps,
            keys=fetched.keys,
            headers=fetched.headers,
            topic=fetched.topic,
        )
        inputs = self._topology.inputs
        if fetched.topic != inputs[0]:
            records.source = f"{fetched.topic}:{fetched.partition}"
        if fetched.topic not in inputs:
            records.origin = f"{fetched.topic}: "
            return records
        if len(inputs) > 1:
            records.task = self._topology.numbers[fetched.topic, fetched.partition]
        if self._copied or max(map(len, filter(None, fetched.keys)), default=0) > self._key_bytes:
            words = f"the key and copied headers are over the limit of {self._key_bytes} bytes"
            rows = zip(fetched.keys, self._copied_headers(records), fetched.values, strict=True)
            for i, (key, headers, value) in enumerate(rows):
                if size_beside_value(key, headers) > self._key_bytes and value is not None:
                    records.problems[i] = Problem(Reason.TOO_LARGE, words)
        return records

    def answers(self, records: Records, outcome: Outcome) -> Iterator[OutboundRecords]:
        """Yield a batch's answers by topic, and error records for those that are too large."""
        values = outcome.answers
        keys = records.keys or ()
        room = self._answer_bytes
        all_fit = max(map(len, values), default=0) <= room
        if all_fit and not self._routes and not self._copied and len(values) == len(keys):
            output = self._topology.output
            yield OutboundRecords(output, self._partition_in(output, records), keys, values)
            return
        answered = outcome.answered.tolist()
        by_topic = defaultdict[str, list[int]](list)
        for i, topic in enumerate(self._topics(outcome)):
            by_topic[topic if all_fit or len(values[i]) <= room else self._errors].append(i)
        if too_large := by_topic.pop(self._errors, None):
            words = f"the answer is over the limit of {room} bytes; any label was learned"
            problems = {answered[i]: Problem(Reason.ANSWER_TOO_LARGE, words) for i in too_large}
            yield self.errors(outcome.partition, records.rejections(problems))
        headers = self._copied_headers(records)
        for topic, chosen in by_topic.items():
            yield OutboundRecords(
                topic,
                self._partition_in(topic, records),
                [keys[answered[i]] for i in chosen],
                [values[i] for i in chosen],
                [headers[answered[i]] for i in chosen] if self._copied else None,
            )

    def errors(self, partition: int, rejections: Sequence[Rejection]) -> OutboundRecords:
        """Make error records, each with the key and the headers of the record that it is about."""
        keys, values, headers = zip(*map(self._error_record, rejections), strict=True)
        return OutboundRecords(self._errors, partition, keys, values, headers)

    def _error_record(self, rejection: Rejection) -> tuple[bytes | None, bytes, Headers | None]:
        size = size_beside_value(rejection.key, rejection.headers)
        if size > self._key_bytes:
            # With no room for its value either, it is marked as truncated, and is never replayed.
            return None, rejection.encode(0), None
        value = rejection.encode(self.batch_bytes - _FRAMING - size)
        return rejection.key, value, rejection.headers

    def _topics(self, outcome: Outcome) -> list[str]:
        verdicts = outcome.verdicts.tolist()
        output = self._topology.output
        by_label = {
            label: self._routes.get(class_key(label), output) for label in set(verdicts) - {None}
        }
        for_unsure = self._routes.get("unsure")
        return [
            for_unsure if is_unsure and for_unsure else by_label.get(label, output)
            for label, is_unsure in zip(verdicts, outcome.unsure.tolist(), strict=True)
        ]

    def _partition_in(self, topic: str, records: Records) -> int | None:
        """An answer keeps its partition if it can, and so whichever partitioner chose that."""
        topics = self._topology.topics
        has_as_many = topics[topic].partitions == topics[str(records.topic)].partitions
        return records.partition if has_as_many else None

    def _copied_headers(self, records: Records) -> list[Headers | None]:
        if not self._copied or not records.headers:
            return [None] * len(records.values)
        return [[h for h in headers or () if h[0] in self._copied] for headers in records.headers]
