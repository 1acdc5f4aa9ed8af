"""From fetched records to the engine's, and from its outcome to records on the output topics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stream_nb.kafka.clients import MAX_VALUE_BYTES, Fetched, Headers
from stream_nb.kafka.topology.joining import Topology
from stream_nb.kafka.transaction import OutboundRecords
from stream_nb.messages import Records, Rejection, class_key
from stream_nb.runtime import Outcome
from stream_nb.settings import AppSettings, Given, InputSettings

_FRAMING = 500  # What a batch adds to its one record, with room to spare.


class OutputRouter:
    """A key and the copied headers get a quarter of a record's room, and the answer the rest."""

    def __init__(self, layout: Topology, given: Given) -> None:
        settings = AppSettings.pick(given)
        self._layout, self._errors = layout, layout.app.topic("errors")
        self._routes = {class_key(label): topic for label, topic in settings.route.items()}
        self._copied = set(settings.copy_header)
        self._label_header = InputSettings.pick(given).label_header
        written = {layout.output, self._errors, *self._routes.values()}
        self.batch_bytes = min(MAX_VALUE_BYTES, *map(layout.app.admin.max_record_bytes, written))
        self._key_bytes = self.batch_bytes // 4
        self._answer_bytes = self.batch_bytes - self._key_bytes - _FRAMING

    @property
    def needs_headers(self) -> bool:
        return bool(self._copied or self._label_header)

    def records(self, fetched: Fetched, source: str) -> Records:
        records = Records(
            fetched.values, fetched.offsets, fetched.partition, source, fetched.timestamps
        )
        if self._label_header and fetched.headers:
            records.labels = [dict(own or ()).get(self._label_header) for own in fetched.headers]
        if self._copied or max(map(len, filter(None, fetched.keys)), default=0) > self._key_bytes:
            problem = f"the key and copied headers are over the limit of {self._key_bytes} bytes"
            rows = zip(fetched.keys, self._headers(fetched), fetched.values, strict=True)
            for i, (key, headers, value) in enumerate(rows):
                size = sum(len(name.encode()) + len(own or b"") + 10 for name, own in headers or ())
                if size + len(key or b"") > self._key_bytes and value is not None:
                    records.problems[i] = problem
        return records

    def answers(
        self, fetched: Fetched, records: Records, outcome: Outcome
    ) -> Iterator[OutboundRecords]:
        values, keys = outcome.answers.split(b"\n")[:-1], fetched.keys
        room = self._answer_bytes
        fit = len(outcome.answers) <= room or max(map(len, values)) <= room
        if fit and not self._routes and not self._copied and len(values) == len(keys):
            yield OutboundRecords(
                *self._place(self._layout.output, fetched.partition), keys, values
            )
            return
        by_topic, answered = defaultdict[str, list[int]](list), outcome.answered.tolist()
        for i, topic in enumerate(self._topics(outcome)):
            by_topic[topic if fit or len(values[i]) <= room else self._errors].append(i)
        if unfit := by_topic.pop(self._errors, None):
            problem = f"the answer is over the limit of {room} bytes; any label was learned"
            rejections = records.rejections({answered[i]: problem for i in unfit})
            yield self.errors(fetched.partition, rejections)
        headers = self._headers(fetched)
        for topic, chosen in by_topic.items():
            yield OutboundRecords(
                *self._place(topic, fetched.partition),
                [keys[answered[i]] for i in chosen],
                [values[i] for i in chosen],
                [headers[answered[i]] for i in chosen] if self._copied else None,
            )

    def errors(self, partition: int, rejections: Sequence[Rejection]) -> OutboundRecords:
        values = [rejection.encode(self.batch_bytes - _FRAMING) for rejection in rejections]
        return OutboundRecords(self._errors, partition, [None] * len(values), values)

    def _topics(self, outcome: Outcome) -> list[str]:
        verdicts, output = outcome.verdicts.tolist(), self._layout.output
        topics = {
            label: self._routes.get(class_key(label), output) for label in set(verdicts) - {None}
        }
        doubtful = self._routes.get("unsure")
        pairs = zip(verdicts, outcome.unsure.tolist(), strict=True)
        return [
            doubtful if unsure and doubtful else topics.get(label, output)
            for label, unsure in pairs
        ]

    def _place(self, topic: str, partition: int) -> tuple[str, int | None]:
        """An answer keeps its partition if it can, and so whichever partitioner chose that."""
        alike = self._layout.topics[topic].partitions == self._layout.partitions
        return topic, partition if alike else None

    def _headers(self, fetched: Fetched) -> list[Headers | None]:
        if not self._copied or not fetched.headers:
            return [None] * len(fetched.keys)
        return [[h for h in own or () if h[0] in self._copied] for own in fetched.headers]
