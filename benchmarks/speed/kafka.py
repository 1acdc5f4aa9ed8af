"""From topic to topic on Apache Kafka."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import STREAM_NB, Bench, Command, beside, header
from benchmarks.speed.loops import LOOPS
from stream_nb.models.counting.arrays import LEARN
from stream_nb.models.counting.model import CountingModel
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from tests.kafka.broker import free_ports

OURS = {
    "default": ([], ["vw", "river", "ceiling", "no-index"]),
    "multinomial": (["--variant=multinomial"], ["vw", "river"]),
    "keep-text": (["--keep-text"], ["default"]),
    "no-index": (["--window-days=0"], []),
    "watched": ([], ["default"]),
    "kafka-python": (["--client=kafka-python"], ["ceiling-kafka-python"]),
    "multinomial-kafka-python": (
        ["--client=kafka-python", "--variant=multinomial"],
        ["ceiling-kafka-python"],
    ),
}
"""Each pipeline's flags, and what it is compared with."""
PIPELINES = [*OURS, *LOOPS]

_SECONDS = 5.0
_COMMITS = 3
_PART = 10_000
_WATCHED = ("/status", "/metrics")


def throughput(bench: Bench) -> None:
    for corpus in bench.corpora:
        stream = bench.stream(corpus, 1_000_000, megabytes=300)
        title = (
            f"Topic to topic, {corpus.name}: {bench.partitions} partition(s), "
            f"{bench.labelled:.0%} labelled, {_share_counted(stream):.0%} of labels counted"
        )
        table(title, header("Messages/s"), _rows(bench, stream))


def worker(bench: Bench, source: str, app: str, state: Path, *flags: str) -> Command:
    """The command of a worker whose output topic has its app's name."""
    cluster = ("--bootstrap", bench.broker.bootstrap, "--app", app, "--state", state)
    return [*STREAM_NB, "run", *cluster, "--input", source, "--output", app, *flags]


def pipeline(
    bench: Bench, name: str, source: str, sink: str, classes: Sequence[str] = ()
) -> Command:
    if name in OURS:
        return worker(bench, source, sink, bench.scratch / sink, *OURS[name][0])
    program = (sys.executable, "-m", "benchmarks.speed.loops")
    return [*program, name, bench.broker.bootstrap, source, sink, *classes]


def _share_counted(stream: Corpus) -> float:
    """The share of a labelled stream that the default model counts. It passes over near-copies."""
    model = CountingModel(ModelSettings())
    tokenizer = Tokenizer(model.settings)
    for start in range(0, len(stream), _PART):
        part = slice(start, start + _PART)
        model.run_labels(tokenizer.scan(stream.texts[part]), stream.labels[part], LEARN)
    return int(model.table.head["clock"]) / len(stream)


def _rows(bench: Bench, stream: Corpus) -> Iterator[Row]:
    names = bench.pipelines or PIPELINES
    with bench.broker.topic(bench.name(), bench.partitions) as source:
        bench.broker.fill(source, stream.records(bench.labelled))
        _rate(bench, "ceiling", source, stream)  # Warms the broker up.
        measures = (partial(_rate, bench, name, source, stream) for name in names)
        rates = dict(zip(names, bench.medians(*measures), strict=True))
    compared = [
        (name, peer) for name in OURS for peer in OURS[name][1] if name in rates and peer in rates
    ]
    yield from (beside(name, rates[name], peer, rates[peer]) for name, peer in compared)
    for name in names:
        if not any(name in pair for pair in compared):
            yield name, rates[name], None, None, None


def _rate(bench: Bench, name: str, source: str, stream: Corpus) -> float:
    def command(sink: str) -> Command:
        return pipeline(bench, name, source, sink, stream.classes)

    return topic_rate(bench, command, len(stream), is_watched=name == "watched")


def topic_rate(
    bench: Bench, writing_to: Callable[[str], Command], messages: int, *, is_watched: bool = False
) -> float:
    """Run a pipeline for a few seconds and commits, or until it has answered everything.

    Answers come in bursts, so the rate is taken from the end of one to the end of another.
    """
    broker = bench.broker
    (port,) = free_ports(1)
    with broker.topic(bench.name(), bench.partitions) as sink:
        command = writing_to(sink)
        if is_watched:
            command = [*command, f"--http=127.0.0.1:{port}"]
        with bench.running(command) as child:
            child.wait_for(lambda: broker.count(sink))
            started = time.monotonic()
            looks = 0
            marks = [broker.ends(sink)]

            def done() -> bool:
                nonlocal looks
                elapsed = time.monotonic() - started
                if is_watched and elapsed >= looks:
                    looks += 1
                    _look(port)
                if (ends := broker.ends(sink)) != marks[-1]:
                    marks.append(ends)
                enough = elapsed > _SECONDS * max(bench.size, 1) and len(marks) > _COMMITS
                return enough or sum(ends) >= messages

            child.wait_for(done, every=0.1)
        shutil.rmtree(bench.scratch / sink, ignore_errors=True)
        # A tiny stream may be answered at one go: that is timed from its first record.
        return broker.rate(sink, marks[0] if len(marks) > 1 else [1], marks[-1])


def _look(port: int) -> None:
    """What an open dashboard and an eager Prometheus ask for, once a second."""
    for path in _WATCHED:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
            response.read()
