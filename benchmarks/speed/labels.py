"""What a late label costs, and what other workers' labels cost."""

from collections.abc import Iterator
from functools import partial

import orjson

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import STREAM_NB, Bench, beside, execute, header, seconds
from benchmarks.speed.kafka import worker
from benchmarks.speed.scale import batches, process
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.state.packet import pack, unpack


def late(bench: Bench) -> None:
    """Late labels on Kafka, on their message's partition and on another."""
    stream = bench.stream(bench.corpora[0], 200_000, megabytes=100)
    ways = {"On the message's own partition": 1, "On another of 12 partitions": 12}
    rows = ((way, bench.median(_late_rate, bench, stream, n)) for way, n in ways.items())
    table(f"Late labels on Kafka, {stream.name}", ["Where they arrive", "Labels/s"], rows)


def fold(bench: Bench) -> None:
    """Replaying what another worker learned, against learning it."""
    table("Folding the journal in", header("Messages/s", "Against"), _fold_rows(bench))


def _late_rate(bench: Bench, stream: Corpus, partitions: int) -> float:
    """By how much longer a worker runs when the labels are waiting than when nothing is."""
    broker = bench.broker
    state = bench.path()
    with broker.topic(bench.name(), partitions) as source, broker.topic(bench.name()) as sink:
        command = worker(bench, source, sink, state, "--until-end")
        broker.fill(source, stream.records(labelled=0))
        execute(command)
        overhead = seconds(execute, command)
        labels = ({"id": f"m{i}", "label": label} for i, label in enumerate(stream.labels))
        broker.fill(source, map(orjson.dumps, labels), first=1)
        took = seconds(execute, command) - overhead
    counts = orjson.loads(execute([*STREAM_NB, "inspect", state, "--json"]))["class_counts"]
    if sum(counts.values()) != len(stream):
        raise RuntimeError(f"{len(stream)} labels were sent, but these were learned: {counts}")
    return len(stream) / took


def _fold_rows(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora:
        stream = bench.stream(corpus, 50_000, megabytes=20)
        _learn(corpus.sized(100), 100, [])
        for size in (100, 10_000):
            journal: list[bytes] = []
            learning, folding = bench.medians(
                partial(_learn, stream, size, journal), partial(_fold, journal)
            )
            what = f"{corpus.name}, {size:,} messages a transaction"
            yield beside(what, len(stream) / folding, "learning them", len(stream) / learning)


def _learn(stream: Corpus, size: int, journal: list[bytes]) -> float:
    """Fill the journal, and return the seconds that the engine took, apart from that."""
    engine = Engine(CountingModel(ModelSettings()), DecisionSettings())
    took = 0.0
    engine.model.track_changes()
    journal.clear()
    for records in batches(list(stream.records()), size):
        took += seconds(process, engine, records)
        journal.append(b"".join(pack(changes.to_packet(engine.model.take_changes()))))
    return took


def _fold(journal: list[bytes]) -> float:
    model = CountingModel(ModelSettings())
    model.track_changes()

    def replay() -> None:
        for entry in journal:
            for change in changes.from_packet(unpack(entry)):
                model.apply(change)

    return seconds(replay)
