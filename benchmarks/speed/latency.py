"""How long an answer takes on Kafka: in a steady stream, and after a worker's death."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np
import orjson
import psutil  # type: ignore[import-untyped]
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.markdown import table
from benchmarks.speed.bench import Bench, Child, beside, header
from benchmarks.speed.kafka import pipeline, worker

_A_SECOND = 1000


def p99(bench: Bench) -> None:
    _p99(bench, "ceiling", 4000)  # Warms the broker up.
    ours, theirs = bench.medians(*(partial(_p99, bench, name) for name in ("default", "ceiling")))
    row = beside("p99 from send to committed answer", ours, "no model, transactional", theirs)
    table(f"Latency at {_A_SECOND:,} messages a second", header("ms"), [row])


def idle(bench: Bench) -> None:
    table("An idle worker", ["What", "% of a core"], [("default", bench.median(_idle, bench))])


def restart(bench: Bench) -> None:
    row = "From the restart to the first answer", bench.median(_restart, bench)
    table(f"After kill -9, {bench.scaled(100_000):,} messages in", ["What", "Seconds"], [row])


def takeover(bench: Bench) -> None:
    row = "From kill -9 to another worker's first answer", bench.median(_takeover, bench)
    table(f"With {bench.scaled(1_000_000):,} messages in the window", ["What", "Seconds"], [row])


class _Probe:
    """Sends to the first partition of the input, and reads the committed answers to come."""

    def __init__(self, bench: Bench, source: str, sink: str) -> None:
        self._source, config = source, bench.broker.config
        # With one request in flight, a slow broker gets larger batches rather than a queue.
        self._producer = Producer(config | {"linger.ms": 0, "max.in.flight": 1})
        reading = {"group.id": bench.name(), "isolation.level": "read_committed"}
        self._consumer = Consumer(config | reading | {"enable.auto.commit": False})
        self._consumer.assign([TopicPartition(sink, 0, bench.broker.count(sink))])

    def send(self, value: bytes) -> None:
        self._producer.produce(self._source, value, partition=0)

    def answered(self, wait: float) -> Iterator[str]:
        """The ids of the answers that are there, or come within `wait` seconds."""
        while record := self._consumer.poll(wait):
            yield orjson.loads(record.value() or b"")["id"]
            wait = 0

    def round_trip(self, child: Child) -> None:
        self.send(b'{"id": "probe", "text": "anyone there?"}')
        child.wait_for(lambda: "probe" in self.answered(0.02), every=0)

    def close(self) -> None:
        self._consumer.close()


def _p99(bench: Bench, name: str, messages: int = 8000) -> float:
    """The first quarter of the messages only warm things up."""
    values, broker = list(bench.corpora[0].sized(bench.scaled(messages)).records()), bench.broker
    sent, delays = list[float](), list[float]()
    with (
        broker.topic(bench.name()) as source,
        broker.topic(bench.name()) as sink,
        bench.running(pipeline(bench, name, source, sink)) as child,
        closing(_Probe(bench, source, sink)) as probe,
    ):
        probe.round_trip(child)
        started = time.perf_counter()

        def step() -> bool:
            while len(sent) < min((time.perf_counter() - started) * _A_SECOND, len(values)):
                sent.append(time.perf_counter())
                probe.send(values[len(sent) - 1])
            for id in probe.answered(0.001):
                delays.append(time.perf_counter() - sent[int(id[1:])])
            return len(delays) == len(values)

        child.wait_for(step, every=0)
    return 1000 * float(np.percentile(delays[len(delays) // 4 :], 99))


def _idle(bench: Bench) -> float:
    with (
        bench.broker.topic(bench.name()) as source,
        bench.broker.topic(bench.name()) as sink,
        bench.running(pipeline(bench, "default", source, sink)) as child,
        closing(_Probe(bench, source, sink)) as probe,
    ):
        probe.round_trip(child)
        time.sleep(2 * bench.size)
        return float(psutil.Process(child.process.pid).cpu_percent(5 * bench.size))


def _restart(bench: Bench) -> float:
    broker, stream = bench.broker, bench.corpora[0].sized(bench.scaled(100_000))
    with broker.topic(bench.name()) as source, broker.topic(bench.name()) as sink:
        broker.fill(source, stream.records())
        command = pipeline(bench, "default", source, sink)
        with bench.running(command) as child:
            child.wait_for(lambda: broker.count(sink) >= len(stream))
        with closing(_Probe(bench, source, sink)) as probe:
            started = time.perf_counter()
            with bench.running(command) as child:
                probe.round_trip(child)
                return time.perf_counter() - started


def _takeover(bench: Bench) -> float:
    """Two workers have a partition each, and the one that dies has had all the messages."""
    broker, stream = bench.broker, bench.corpora[0].sized(bench.scaled(1_000_000))
    with (
        broker.topic(bench.name(), 2) as source,
        broker.topic(bench.name()) as sink,
        bench.running(worker(bench, source, sink, bench.path())) as one,
        bench.running(worker(bench, source, sink, bench.path())) as other,
    ):
        one.wait_for(lambda: {_partitions_of(one), _partitions_of(other)} == {"0", "1"})
        dying, heir = sorted((one, other), key=_partitions_of)
        broker.fill(source, stream.records(), step=0)
        dying.wait_for(lambda: broker.count(sink) >= len(stream), every=0.2)
        with closing(_Probe(bench, source, sink)) as probe:
            dying.process.kill()
            started = time.perf_counter()
            dying.process.wait()
            probe.round_trip(heir)
            return time.perf_counter() - started


def _partitions_of(child: Child) -> str:
    return str(["", *re.findall(r"Answering partitions \[(.*?)\]", child.log.read_text())][-1])
