"""What the window costs on Kafka: its bytes, a takeover, and labels that come late."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain

import orjson

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import STREAM_NB, Bench, beside, execute, header, seconds
from benchmarks.speed.kafka import topic_rate, worker

_WAYS = {"Where each message is": (), "Each text": ("--keep-text",)}
_RANDOM_LABELS = 10_000
_SHARE_LABELLED = 0.01


def storage(bench: Bench) -> None:
    """The size of the app's own topics, and the time that a worker with an empty disk takes."""
    columns = ["Messages", "The window keeps", "Of the input's bytes", "Seconds to take over"]
    rows = chain.from_iterable(_storage_rows(bench, corpus) for corpus in bench.corpora)
    table("Unlabelled messages in the window", columns, rows)


def late(bench: Bench) -> None:
    """Labels that come after all their messages."""
    columns = ["Messages", "The window keeps", "Labels/s in order", "At random"]
    rows = chain.from_iterable(_late_rows(bench, corpus) for corpus in bench.corpora)
    table("Late labels on Kafka", columns, rows)


def mixed(bench: Bench) -> None:
    """Labels among the messages."""
    rows = chain.from_iterable(_mixed_rows(bench, corpus) for corpus in bench.corpora)
    table("Topic to topic, with late labels", header("Messages/s", "Against"), rows)


def _storage_rows(bench: Bench, corpus: Corpus) -> Iterator[Row]:
    stream = corpus.sized(bench.scaled(1_000_000))
    with _filled(bench, stream.records(labelled=0)) as source:
        for way, flags in (_WAYS | {"Nothing": ("--window-days=0",)}).items():
            with bench.broker.topic(bench.name(), bench.partitions) as sink:
                execute(worker(bench, source, sink, bench.path(), "--until-end", *flags))
                share = bench.broker.stored_bytes(f"{sink}-") / bench.broker.stored_bytes(source)
                took = bench.median(_takeover, bench, source, sink, flags)
            bench.sweep()
            yield f"{len(stream):,} of {corpus.name}", way, f"{share:.1%}", took


def _takeover(bench: Bench, source: str, sink: str, flags: Iterable[str]) -> float:
    """From the start of a worker with an empty disk until it is ready to answer."""
    bench.broker.await_empty_group(sink)
    command = worker(bench, source, sink, bench.path(), *flags)
    with bench.running(command) as child:
        return seconds(child.wait_for, lambda: "Answering" in child.log.read_text())


def _late_rows(bench: Bench, corpus: Corpus) -> Iterator[Row]:
    stream = bench.stream(corpus, 1_000_000, megabytes=300)
    in_order = range(len(stream) // 3)
    at_random = random.Random(0).sample(range(len(stream)), bench.scaled(_RANDOM_LABELS))
    for way, flags in _WAYS.items():
        measures = (partial(label_rate, bench, stream, ids, flags) for ids in (in_order, at_random))
        yield f"{len(stream):,} of {corpus.name}", way, *bench.medians(*measures)


def label_rate(
    bench: Bench, stream: Corpus, ids: Iterable[int], flags: Iterable[str] = (), partitions: int = 1
) -> float:
    """Labels a second, by how much longer a worker runs when they are waiting than otherwise."""
    state = bench.path()
    labels = [_label(stream, i) for i in ids]
    with (
        bench.broker.topic(bench.name(), partitions) as source,
        bench.broker.topic(bench.name()) as sink,
    ):
        bench.broker.fill(source, stream.records(labelled=0))
        command = worker(bench, source, sink, state, "--until-end", *flags)
        execute(command)
        overhead = seconds(execute, command)
        bench.broker.fill(source, labels, first=1)
        took = seconds(execute, command) - overhead
    counts = orjson.loads(execute([*STREAM_NB, "inspect", state, "--json"]))["class_counts"]
    if sum(counts.values()) != len(labels):
        raise RuntimeError(f"{len(labels)} labels were sent, but these were learned: {counts}")
    bench.sweep()
    return len(labels) / max(took, 0.01)


def _mixed_rows(bench: Bench, corpus: Corpus) -> Iterator[Row]:
    stream = bench.stream(corpus, 1_000_000, megabytes=300)
    with ExitStack() as topics:

        def measure(records: Iterable[bytes], *flags: str) -> partial[float]:
            source = topics.enter_context(_filled(bench, records))

            def command(sink: str) -> list[object]:
                return [*worker(bench, source, sink, bench.scratch / sink, *flags)]

            return partial(topic_rate, bench, command, len(stream))

        few, few_late, few_kept, every, every_late, every_kept = bench.medians(
            measure(stream.records(_SHARE_LABELLED)),
            measure(_with_random_labels(stream)),
            measure(_with_random_labels(stream), "--keep-text"),
            measure(stream.records()),
            measure(_with_every_label_late(stream)),
            measure(_with_every_label_late(stream), "--keep-text"),
        )
    name = corpus.name
    yield beside(f"{name}, 1% labelled, for any earlier message", few_late, "On time", few)
    yield beside("The same with --keep-text", few_kept, "On time", few)
    yield beside(f"{name}, every label late, in order", every_late, "On time", every)
    yield beside("The same with --keep-text", every_kept, "On time", every)


def _with_random_labels(stream: Corpus) -> Iterator[bytes]:
    pick = random.Random(0)
    for i, record in enumerate(stream.records(labelled=0)):
        yield record
        if pick.random() < _SHARE_LABELLED:
            yield _label(stream, pick.randint(0, i))


def _with_every_label_late(stream: Corpus) -> Iterator[bytes]:
    """Each label comes so long after its message that the two are never in one batch."""
    delay = len(stream) // 20
    for i, record in enumerate(stream.records(labelled=0)):
        yield record
        if i >= delay:
            yield _label(stream, i - delay)


def _label(stream: Corpus, i: int) -> bytes:
    return orjson.dumps({"id": f"m{i}", "label": stream.labels[i]})


@contextmanager
def _filled(bench: Bench, records: Iterable[bytes]) -> Iterator[str]:
    with bench.broker.topic(bench.name(), bench.partitions) as source:
        bench.broker.fill(source, records)
        yield source
