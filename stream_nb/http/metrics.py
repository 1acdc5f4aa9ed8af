"""Prometheus metrics. No label of a metric is ever a user's text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_nb.messages import Rejection

_PREFIX = "stream_nb_"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

# The first phrase in an error decides. A user's label is only ever quoted after one.
_PHRASES = {
    "class_refused": r"(?:^|: )label ['\"]",
    "label_expired": r"label expired",
    "malformed": r"not valid JSON|not UTF-8|must be a JSON object",
    "too_large": r"is over|are over",
    "no_text": r"has neither|has no text",
    "bad_field": r"must be|label is empty|label without|control character|nested too",
}
_REASON = re.compile("|".join(f"(?P<{name}>{phrase})" for name, phrase in _PHRASES.items()))
REASONS = (*_PHRASES, "other")


class Readings(NamedTuple):
    messages: int
    http_predictions: int
    labels: int
    judged: int
    mistakes: int
    evictions: int
    drifts: int
    ready: bool
    lag: int
    rolling_error: float | None
    tokens: int
    classes: int
    snapshot_age_seconds: float | None


_COUNTERS = {
    "messages": "Messages that the stream has taken.",
    "http_predictions": "Messages scored by /predict and /explain.",
    "labels": "Labels learned, late ones and relabels included.",
    "judged": "Verdicts that have met their message's first label.",
    "mistakes": "Judged verdicts that were wrong.",
    "evictions": "Tokens dropped to hold the cap.",
    "drifts": "Rises in the error that were too large for chance.",
}
_GAUGES = {
    "ready": "1 if the model is up to date and the input is being answered.",
    "lag": "Records in this worker's partitions that it has not read.",
    "rolling_error": "The share of the latest judged verdicts that were wrong.",
    "tokens": "The size of the vocabulary.",
    "classes": "Classes learned.",
    "snapshot_age_seconds": "The time since the last snapshot.",
}


def reason_for(error: str) -> str:
    found = _REASON.search(error)
    return str(found.lastgroup) if found else "other"


class Metrics(Collector):
    """Most values are read only when Prometheus asks."""

    def __init__(self, read: Callable[[], Readings]) -> None:
        self._read = read
        registry = self.registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self.batch_seconds, self.commit_seconds = (
            Histogram(f"{_PREFIX}{step}_seconds", about, registry=registry, buckets=_SECONDS)
            for step, about in (
                ("batch", "Time to process a batch."),
                ("commit", "Time to commit."),
            )
        )
        self.refusals = Counter(
            f"{_PREFIX}http_refusals", "Requests turned away whole.", ["status"], registry=registry
        )
        errors = Counter(
            f"{_PREFIX}errors", "Records that could not be used.", ["reason"], registry=registry
        )
        self._errors = {reason: errors.labels(reason) for reason in REASONS}

    def count_errors(self, rejections: list[Rejection]) -> None:
        for rejection in rejections:
            self._errors[reason_for(rejection.error)].inc()

    def collect(self) -> Iterator[Metric]:
        readings = self._read()._asdict()
        for name, about in _COUNTERS.items():
            yield CounterMetricFamily(_PREFIX + name, about, readings[name])
        for name, about in _GAUGES.items():  # One that is None has no sample.
            yield GaugeMetricFamily(_PREFIX + name, about, readings[name])
