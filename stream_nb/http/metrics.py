"""Prometheus metrics. A class's name is the only thing of a user's that a metric's label holds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_nb.errors import Reason

_PREFIX = "stream_nb_"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class ClassReadings(NamedTuple):
    """The figures of one class. `CLASS_METRICS` says what each means."""

    name: str
    labels: int
    autolearned: int
    verdicts: int
    complaints: int
    verdict_share: float | None
    complaints_per_verdict: float | None


class Readings(NamedTuple):
    """All the figures at one moment. `COUNTERS` and `GAUGES` say what each means."""

    messages: int
    http_predictions: int
    labels: int
    judged: int
    mistakes: int
    unsure: int
    evictions: int
    drifts: int
    ready: bool
    lag: int
    waiting_labels: int
    rolling_error: float | None
    unsure_share: float | None
    tokens: int
    classes: int
    snapshot_age_seconds: float | None
    errors: dict[Reason, int]
    by_class: list[ClassReadings]


COUNTERS = {
    "messages": "Messages that the stream has taken.",
    "http_predictions": "Messages scored by /predict and /explain.",
    "labels": "Labels learned, late ones and relabels included.",
    "judged": "Verdicts that have met their message's first label.",
    "mistakes": "Judged verdicts that the label disputed.",
    "unsure": "Answers that were unsure.",
    "evictions": "Tokens dropped to hold the cap.",
    "drifts": "Rises in the error, or in a class's share of the verdicts, too large for chance.",
}
GAUGES = {
    "ready": "1 if the model is up to date and the input is being answered.",
    "lag": "Records in this worker's partitions that it has not read.",
    "waiting_labels": "Late labels that wait for their message.",
    "rolling_error": "The wrong share of the latest verdicts. Absent unless most get a label.",
    "unsure_share": "The share of recent answers that were unsure.",
    "tokens": "The size of the vocabulary.",
    "classes": "Classes learned.",
    "snapshot_age_seconds": "The time since the last snapshot.",
}
CLASS_METRICS: dict[str, tuple[str, type[CounterMetricFamily | GaugeMetricFamily], str]] = {
    "labels": ("model_labels", GaugeMetricFamily, "Real labels that the model holds."),
    "autolearned": ("model_autolearned", GaugeMetricFamily, "Verdicts that it holds on trust."),
    "verdicts": ("verdicts", CounterMetricFamily, "Verdicts given."),
    "complaints": ("complaints", CounterMetricFamily, "Verdicts that a first label disputed."),
    "verdict_share": ("verdict_share", GaugeMetricFamily, "The share of recent answers."),
    "complaints_per_verdict": (
        "complaints_per_verdict",
        GaugeMetricFamily,
        "Recent complaints, over recent verdicts.",
    ),
}


class Metrics(Collector):
    """The registry that /metrics shows. Most values are read only when Prometheus asks."""

    def __init__(self, read: Callable[[], Readings]) -> None:
        self._read = read
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.batch_seconds = self._histogram("batch_seconds", "Time to process a batch.")
        self.commit_seconds = self._histogram("commit_seconds", "Time to commit.")
        self.refusals = Counter(
            _PREFIX + "http_refusals",
            "Requests turned away whole.",
            ["status"],
            registry=self.registry,
        )

    def collect(self) -> Iterator[Metric]:
        """Yield the current readings. A figure that is None has no sample."""
        readings = self._read()
        for name, about in COUNTERS.items():
            yield CounterMetricFamily(_PREFIX + name, about, getattr(readings, name))
        for name, about in GAUGES.items():
            yield GaugeMetricFamily(_PREFIX + name, about, getattr(readings, name))
        errors = CounterMetricFamily(_PREFIX + "errors", "Unusable records.", labels=["reason"])
        for reason, count in readings.errors.items():
            errors.add_metric([reason], count)
        yield errors
        for figure, (name, kind, about) in CLASS_METRICS.items():
            family = kind(_PREFIX + name, about, labels=["class"])
            for of_class in readings.by_class:
                if (value := getattr(of_class, figure)) is not None:
                    family.add_metric([of_class.name], value)
            yield family

    def _histogram(self, name: str, about: str) -> Histogram:
        return Histogram(_PREFIX + name, about, registry=self.registry, buckets=_SECONDS)
