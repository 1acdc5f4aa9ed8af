"""Whole commands, from the start of the process to its end."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.peers import vw
from benchmarks.speed.bench import STREAM_NB, Bench, Command, beside, execute, header, seconds

_RIVER_EVALUATION = """
import sys, orjson
from river import evaluate, feature_extraction, metrics, naive_bayes

rows = map(orjson.loads, open(sys.argv[1], "rb"))
model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
pairs = ((row["text"], row["label"]) for row in rows)
print(evaluate.progressive_val_score(pairs, model, metrics.Accuracy()))
"""


def start(bench: Bench) -> None:
    model, lessons = bench.path(".snb"), bench.corpora[0].write(bench.path(".jsonl"))
    execute([*STREAM_NB, "train", lessons, "--model", model])
    predict = [*STREAM_NB, "predict", "--model", model, "claim your prize"]

    def cold() -> float:
        return seconds(execute, predict, env=os.environ | {"NUMBA_CACHE_DIR": str(bench.path())})

    rows = [
        ("--help", bench.median(seconds, execute, [*STREAM_NB, "--help"])),
        ("predict, one text", bench.median(seconds, execute, predict)),
        ("predict, with no kernel compiled yet", bench.median(cold)),
    ]
    table("Starting up", ["Command", "Seconds"], rows)


def files(bench: Bench) -> None:
    for corpus in bench.corpora:
        stream = bench.stream(corpus, 1_000_000, megabytes=100)
        title = f"Whole commands on {len(stream):,} messages of {corpus.name}"
        table(title, header("Messages/s"), _file_rows(bench, stream))


def evaluate(bench: Bench) -> None:
    table("evaluate, as a whole command", header("Messages/s"), _evaluation_rows(bench))


def file_to_file(bench: Bench, path: Path, *flags: str) -> Command:
    places = ("--input", path, "--output", bench.path(".jsonl"), "--state", bench.path())
    return [*STREAM_NB, "run", *places, *flags]


def _file_rows(bench: Bench, stream: Corpus) -> Iterator[Row]:
    path, prepared = stream.write(bench.path(".jsonl")), _prepare_for_vw(stream, bench.path(".vw"))
    vw_command = [sys.executable, "-m", "vowpalwabbit", *vw.options(stream.classes), "--ngram=2"]

    def through_pipes() -> None:
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            command = [*STREAM_NB, "run", "--input=-", "--output=-"]
            execute(command, stdin=cat.stdout, text=False)

    work = {
        "VW": lambda: execute([*vw_command, "-d", prepared, "-p", bench.path()]),
        "run, file to file": lambda: execute(file_to_file(bench, path)),
        "run, pipe to pipe": through_pipes,
        "train": lambda: execute([*STREAM_NB, "train", path, "--model", bench.path(".snb")]),
    }
    theirs, *ours = bench.medians(*(partial(seconds, one) for one in work.values()))
    for name, took in zip(list(work)[1:], ours, strict=True):
        yield beside(name, len(stream) / took, "VW --ngram 2", len(stream) / theirs)


def _prepare_for_vw(stream: Corpus, path: Path) -> Path:
    labels = vw.labels(stream.classes)
    words = {text: vw.words(text) for text in set(stream.texts)}
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{labels[label]} | {words[text]}\n" for text, label in stream)
    return path


def _evaluation_rows(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora:
        stream = corpus.sized(bench.scaled(len(corpus)))
        path = stream.write(bench.path(".jsonl"))
        ours, theirs = bench.medians(
            partial(seconds, execute, [*STREAM_NB, "evaluate", path, "--json"]),
            partial(seconds, execute, [sys.executable, "-c", _RIVER_EVALUATION, path]),
        )
        peer = "river's progressive_val_score"
        yield beside(corpus.name, len(stream) / ours, peer, len(stream) / theirs)
