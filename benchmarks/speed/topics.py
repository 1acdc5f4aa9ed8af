"""From topic to topic, with what real topics have: tenants, schemas and few labels."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial

import orjson

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import Bench, Command, beside, header
from benchmarks.speed.kafka import pipeline, topic_rate, worker
from tests.registry.server import Registry

_ARCHIVE = 1000
"""With --autolearn, so many messages come with their labels, and the rest without."""


def features(bench: Bench) -> None:
    for corpus in bench.corpora:
        stream = bench.stream(corpus, 600_000, megabytes=200)
        with ExitStack() as topics:
            measure = partial(_measure, bench, topics, len(stream))
            plain, few, many, fields, trusting = bench.medians(
                measure(stream.records()),
                measure(_with_senders(stream, 10), "--tenant-field=sender"),
                measure(_with_senders(stream, 100_000), "--tenant-field=sender"),
                measure(_with_senders(stream, 1000), "--feature-field=sender"),
                measure(_seldom_labelled(stream), "--autolearn"),
            )
        rows = [
            beside("10 tenants", few, "No tenants", plain),
            beside("100,000 tenants", many, "10 tenants", few),
            beside("A feature field", fields, "No field", plain),
            beside("--autolearn", trusting, "Every message labelled", plain),
        ]
        table(f"Topic to topic, {corpus.name}", header("Messages/s", "Against"), rows)


def avro(bench: Bench) -> None:
    with Registry() as registry:
        rows = [_avro_row(bench, registry, corpus) for corpus in bench.corpora]
    table("Topic to topic on Avro", header("Messages/s"), rows)


def _avro_row(bench: Bench, registry: Registry, corpus: Corpus) -> Row:
    stream = bench.stream(corpus, 600_000, megabytes=200)
    with bench.broker.topic(bench.name(), bench.partitions) as source:
        serialize = registry.avro(source)
        bench.broker.fill(source, map(serialize, map(orjson.loads, stream.records())))

        def peer(sink: str) -> Command:
            loop = pipeline(bench, "vw", source, sink, stream.classes)
            return ["env", f"SCHEMA_REGISTRY={registry.url}", *loop]

        ours, theirs = bench.medians(
            _worker_rate(bench, source, len(stream), f"--schema-registry={registry.url}"),
            partial(topic_rate, bench, peer, len(stream)),
        )
    return beside(corpus.name, ours, "VW, with Confluent's deserializer", theirs)


def _measure(
    bench: Bench, topics: ExitStack, messages: int, records: Iterable[bytes], *flags: str
) -> Callable[[], float]:
    """Fill a topic, and return a function that measures a worker on it."""
    source = topics.enter_context(bench.broker.topic(bench.name(), bench.partitions))
    bench.broker.fill(source, records)
    return _worker_rate(bench, source, messages, *flags)


def _worker_rate(bench: Bench, source: str, messages: int, *flags: str) -> Callable[[], float]:
    def command(sink: str) -> Command:
        return worker(bench, source, sink, bench.scratch / sink, *flags)

    return partial(topic_rate, bench, command, messages)


def _with_senders(stream: Corpus, senders: int) -> Iterator[bytes]:
    pick = random.Random(0)
    for record in stream.records():
        yield b'%b,"sender":"s%d"}' % (record[:-1], pick.randrange(senders))


def _seldom_labelled(stream: Corpus) -> Iterator[bytes]:
    pairs = zip(stream.records(), stream.records(labelled=0), strict=True)
    for number, (labelled, unlabelled) in enumerate(pairs):
        yield labelled if number < _ARCHIVE else unlabelled
