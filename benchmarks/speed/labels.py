"""What a late label costs, and what other workers' labels cost."""

from collections.abc import Iterator
from functools import partial

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import Bench, beside, header, seconds
from benchmarks.speed.scale import batches, process
from benchmarks.speed.window import label_rate
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.state.packet import pack, unpack


def relayed(bench: Bench) -> None:
    """Late labels that arrive on another of 12 partitions than their message did."""
    stream = bench.stream(bench.corpora[0], 200_000, megabytes=100)
    everyone = range(len(stream))
    rate = bench.median(partial(label_rate, bench, stream, everyone, partitions=12))
    table(f"Late labels on Kafka, {stream.name}", ["Where", "Labels/s"], [("Relayed", rate)])


def fold(bench: Bench) -> None:
    """Replaying what another worker learned, against learning it."""
    table("Folding the journal in", header("Messages/s", "Against"), _fold_rows(bench))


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
