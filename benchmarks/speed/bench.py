"""What every speed benchmark is given, and the ways in which they measure."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.corpus import Corpus
from benchmarks.growth import grown
from benchmarks.markdown import Row
from benchmarks.speed.broker import Broker
from stream_nb.models.counting.arrays import VARIANTS
from tests.kafka.broker import Cluster, missing_tools

TEXT_VARIANTS = sorted(VARIANTS)
STREAM_NB = (sys.executable, "-m", "stream_nb")
Command = Sequence[object]

_PATIENCE = 300


class Unavailable(Exception):
    """A benchmark needs a program that is not installed."""


@dataclass
class Bench:
    corpora: list[Corpus]
    repeated: bool
    repeats: int
    size: float
    pipelines: Sequence[str]
    partitions: int
    labelled: float
    batch_bytes: int
    scratch: Path
    resources: ExitStack

    def __post_init__(self) -> None:
        self._numbers = count()

    @cached_property
    def broker(self) -> Broker:
        if missing := missing_tools():
            raise Unavailable(f"Kafka needs {' and '.join(missing)}")
        properties = {"log.segment.delete.delay.ms": 0, "auto.create.topics.enable": "false"}
        cluster = self.resources.enter_context(Cluster(1, properties, jvm=["-Xmx1g"]))
        return Broker(cluster.bootstrap, self.batch_bytes)

    def name(self) -> str:
        """One that is new, for a topic, an app or a file."""
        return f"bench{next(self._numbers)}"

    def path(self, suffix: str = "") -> Path:
        return self.scratch / (self.name() + suffix)

    def scaled(self, messages: int) -> int:
        return max(round(messages * self.size), 100)

    def stream(self, corpus: Corpus, messages: int, megabytes: int) -> Corpus:
        """Lengthen a corpus to whichever of the two sizes comes first. No message repeats."""
        length = self.scaled(min(messages, int(megabytes * 1e6 / corpus.mean_bytes)))
        return corpus.sized(length) if self.repeated else grown(corpus, length)

    def median(self, measure: Callable[..., float], *arguments: Any) -> float:
        return median(measure(*arguments) for _ in range(self.repeats))

    def medians(self, *measures: Callable[[], float]) -> list[float]:
        """The measures take turns, so that a slow spell of the machine falls on all of them."""
        rounds = [[measure() for measure in measures] for _ in range(self.repeats)]
        return [median(own) for own in zip(*rounds, strict=True)]

    def sweep(self) -> None:
        """Delete the files made so far, before writing them to disk can slow what comes next."""
        shutil.rmtree(self.scratch)
        self.scratch.mkdir()

    @contextmanager
    def running(self, command: Command) -> Iterator["Child"]:
        child = Child(command, self.path(".log"))
        with child.process:
            try:
                yield child
            finally:
                child.process.kill()


class Child:
    """A process in the background."""

    def __init__(self, command: Command, log: Path) -> None:
        self.log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file)

    def wait_for(self, condition: Callable[[], object], every: float = 0.02) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.process.args!r} stopped:\n{self.log.read_text()}")
            time.sleep(every)


def execute(command: Command, **keywords: Any) -> str:
    """Run a command to its end, and return its output."""
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **keywords}
    done = subprocess.run(list(map(str, command)), **keywords)
    if done.returncode:
        raise RuntimeError(f"{done.args} failed:\n{done.stderr}")
    return str(done.stdout)


def seconds(work: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def rate(steps: Iterable[object], limit: float) -> float:
    """Steps a second, until they end or `limit` seconds do. The first is left out as set-up."""
    steps = iter(steps)
    done = 0
    next(steps)
    started = time.perf_counter()
    for _ in steps:
        done += 1
        if time.perf_counter() - started > limit:
            break
    return done / (time.perf_counter() - started)


def beside(what: str, ours: float, peer: str, theirs: float) -> Row:
    return what, ours, peer, theirs, ours / theirs


def header(unit: str, peer: str = "Peer") -> list[str]:
    """For rows made by `beside`."""
    return ["What", unit, peer, unit, "Ratio"]
