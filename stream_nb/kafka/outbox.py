"""From fetched records to the engine's, and from its outcome to records on the output topics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stream_nb.engine import Outcome
from stream_nb.kafka.clients import MAX_VALUE_BYTES, Fetched, Headers
from stream_nb.kafka.joining import Layout
from stream_nb.kafka.transaction import Parcel
from stream_nb.messages import Records, Rejection, class_key
from stream_nb.settings import AppSettings, Given, InputSettings

MAX_KEY_BYTES = 256 << 10
"""Of a key, and again of the copied headers, so that an answer always fits a record."""


class Outbox:
    def __init__(self, layout: Layout, given: Given) -> None:
        settings = AppSettings.pick(given)
        self._layout, self._errors = layout, layout.app.topic("errors")
        self._routes = {class_key(label): topic for label, topic in settings.route.items()}
        self._copied, self._label_header = (
            set(settings.copy_header),
            InputSettings.pick(given).label_header,
        )
        self._error_bytes = (
            min(layout.app.admin.max_record_bytes(self._errors), MAX_VALUE_BYTES) - 500
        )

    @property
    def needs_headers(self) -> bool:
        return bool(self._copied or self._label_header)

    def records(self, fetched: Fetched, source: str) -> Records:
        records = Records(
            fetched.values, fetched.offsets, fetched.partition, source, fetched.timestamps
        )
        if self._label_header and fetched.headers:
            records.labels = [dict(own or ()).get(self._label_header) for own in fetched.headers]
        if max(map(len, filter(None, fetched.keys)), default=0) > MAX_KEY_BYTES or self._copied:
            for i, (key, headers) in enumerate(
                zip(fetched.keys, self._headers(fetched), strict=True)
            ):
                copied = sum(len(name) + len(value or b"") + 10 for name, value in headers or ())
                if max(len(key or b""), copied) > MAX_KEY_BYTES and fetched.values[i] is not None:
                    records.problems[i] = (
                        f"the key or headers are over the limit of {MAX_KEY_BYTES} bytes"
                    )
        return records

    def answers(self, fetched: Fetched, outcome: Outcome) -> Iterator[Parcel]:
        values, keys = outcome.answers.split(b"\n")[:-1], fetched.keys
        if not self._routes and not self._copied and len(values) == len(keys):
            yield Parcel(*self._place(self._layout.output, fetched.partition), keys, values)
            return
        by_topic, answered = defaultdict[str, list[int]](list), outcome.answered.tolist()
        for i, topic in enumerate(self._topics(outcome)):
            by_topic[topic].append(i)
        headers = self._headers(fetched)
        for topic, chosen in by_topic.items():
            yield Parcel(
                *self._place(topic, fetched.partition),
                [keys[answered[i]] for i in chosen],
                [values[i] for i in chosen],
                [headers[answered[i]] for i in chosen] if self._copied else None,
            )

    def errors(self, partition: int, rejections: Sequence[Rejection]) -> Parcel:
        values = [rejection.encode(self._error_bytes) for rejection in rejections]
        return Parcel(self._errors, partition, [None] * len(values), values)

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
