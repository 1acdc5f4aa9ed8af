"""`run` on the same messages in other shapes, and with other features on."""

import csv
import gzip
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import orjson

from benchmarks.corpus import Corpus
from benchmarks.markdown import table
from benchmarks.speed.bench import Bench, execute, seconds
from benchmarks.speed.commands import file_to_file

_LABEL_DELAY = 10_000


def shapes(bench: Bench) -> None:
    for corpus in bench.corpora:
        stream = bench.stream(corpus, 500_000, megabytes=60)
        cases = {name: partial(_run, bench, *case) for name, *case in _cases(bench, stream)}
        rates = [len(stream) / took for took in bench.medians(*cases.values())]
        rows = ((name, rate, rate / rates[0]) for name, rate in zip(cases, rates, strict=True))
        title = f"File to file, {len(stream):,} of {corpus.name}"
        table(title, ["What", "Messages/s", "Against JSON Lines"], rows)


def _run(bench: Bench, path: Path, flags: list[str]) -> float:
    return seconds(execute, file_to_file(bench, path, *flags))


def _cases(bench: Bench, stream: Corpus) -> Iterator[tuple[str, Path, list[str]]]:
    def written(lines: Iterable[bytes]) -> Path:
        (path := bench.path(".jsonl")).write_bytes(b"\n".join(lines))
        return path

    plain = written(stream.records())
    packed = bench.path(".gz")
    sheet = bench.path(".csv")
    packed.write_bytes(gzip.compress(plain.read_bytes(), 1))
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *stream])
    yield "JSON Lines", plain, []
    yield "gzip", packed, []
    yield "CSV", sheet, []
    seldom_labelled = written(stream.records(0.01))
    yield "1% labelled", seldom_labelled, []
    yield "1% labelled, --autolearn", seldom_labelled, ["--autolearn"]
    yield "Every label late", written(_labelled_late(stream)), []
    for flag in "--half-life=10000", "--copy-field=label", "--explain":
        yield flag, plain, [flag]


def _labelled_late(stream: Corpus) -> Iterator[bytes]:
    messages = list(stream.records(labelled=0))
    labels = [orjson.dumps({"id": f"m{i}", "label": own}) for i, own in enumerate(stream.labels)]
    for start in range(0, len(stream), _LABEL_DELAY):
        yield from messages[start : start + _LABEL_DELAY]
        yield from labels[start : start + _LABEL_DELAY]
