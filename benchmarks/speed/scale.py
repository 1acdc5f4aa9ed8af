"""Large vocabularies, long streams and many classes."""

import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, cycle, product, repeat
from statistics import median
from typing import Any
from zlib import crc32

import numpy as np
import orjson

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import TEXT_VARIANTS, Bench, beside, execute, header, rate
from benchmarks.speed.commands import file_to_file
from stream_nb import TextClassifier
from stream_nb.local.app import LocalApp
from stream_nb.messages import Records
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine, StreamTask
from stream_nb.settings import resolve

# A child's peak memory starts at its parent's, so a small process has to come between.
_TIME_AND_PEAK = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - started, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""
_BATCH = 1000
_SHARES = (0.0, 0.01, 1.0)
_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz", np.uint8)


def snapshot(bench: Bench) -> None:
    model = _knowing(bench.scaled(5_000_000), "adaptive")
    row = f"{model.tokens:,} tokens", bench.median(_longest_stall, bench, model)
    table("While snapshots are taken", ["Model", "Longest batch of 100, ms"], [row])


def growth(bench: Bench) -> None:
    figures, rows = [], list[Row]()
    for messages in (bench.scaled(100_000), 10 * bench.scaled(100_000)):
        path = ever_new(messages).write(bench.path(".jsonl"))
        runs = []
        for _ in range(bench.repeats):
            command = file_to_file(bench, path, "--max-tokens=200000")
            runs.append(
                map(float, execute([sys.executable, "-c", _TIME_AND_PEAK, *command]).split())
            )
        figures.append([median(own) for own in zip(*runs, strict=True)])
        rows.append((f"{messages:,}", *figures[-1]))
    rows.append(("Ratio", *(long / short for short, long in zip(*figures, strict=True))))
    title = "File to file, an ever-growing vocabulary under --max-tokens 200000"
    table(title, ["Messages", "Seconds", "Peak MB"], rows)


def matrix(bench: Bench) -> None:
    columns = ["Model", *(f"{share:.0%} labelled" for share in _SHARES)]
    for corpus in bench.corpora:
        rows = (
            _matrix_row(bench, corpus, *model) for model in product(TEXT_VARIANTS, (2, 20, 200))
        )
        table(f"Messages a second through the engine, {corpus.name}", columns, rows)


def vocabulary(bench: Bench) -> None:
    many = bench.scaled(1_000_000)
    title = f"Predicting and learning five words, with {many:,} words known"
    table(title, header("Messages/s", "Against"), _vocabulary_rows(bench, many))


def batches(values: Sequence[bytes], size: int) -> list[Records]:
    whole = Records(values, range(len(values)))
    return [whole.sliced(start, start + size) for start in range(0, len(values), size)]


def process(engine: Engine, records: Records) -> None:
    StreamTask(engine).handle(records)


def _longest_stall(bench: Bench, model: TextClassifier) -> float:
    """Over two snapshots, in a stream whose words are known, so that the table does not grow."""
    values = [orjson.dumps({"text": x, "label": y}) for x, y in _distinct_words(2000, 20)]
    stream = (Records(values, range(at, at + len(values))) for at in count(0, len(values)))
    config = resolve({"state": str(bench.path()), "snapshot_every": 1})
    with LocalApp(config, model.state()) as app:

        def submit(records: Records) -> None:
            app.submit(app.task.prepare(records))

        app.engine.warm_up()
        submit(next(stream))
        longest, written = 0.0, {app.monitor.snapshot_at}
        while len(written) < 3:
            started = time.perf_counter()
            time.sleep(0.001)
            submit(next(stream))
            longest = max(longest, time.perf_counter() - started)
            written.add(app.monitor.snapshot_at)
    return 1000 * longest


def _matrix_row(bench: Bench, corpus: Corpus, variant: Any, classes: int) -> Row:
    """The model has learned the texts once, each as a class drawn at random."""
    texts = bench.stream(corpus, 5000, megabytes=2).texts
    stream = Corpus(corpus.name, texts, [f"c{crc32(text.encode()) % classes}" for text in texts])
    config = resolve({"variant": variant})
    engine = Engine(CountingModel(config.model), config.decisions)
    size = min(_BATCH, len(stream))
    for records in batches(list(stream.records()), size):
        process(engine, records)

    def measure(share: float) -> float:
        whole = batches(list(stream.records(share)), size)[: len(stream) // size]
        return size * rate(map(partial(process, engine), cycle(whole)), 0.15 * bench.size)

    rates = bench.medians(*(partial(measure, share) for share in _SHARES))
    return [f"{variant}, {classes} classes", *rates]


def _vocabulary_rows(bench: Bench, many: int) -> Iterator[Row]:
    text = _distinct_words(5, 5).texts[0]

    def measure(model: TextClassifier) -> float:
        steps = ((model.predict_proba_one(x), model.learn_one(x, "ham")) for x in repeat(text))
        return rate(steps, 0.2 * bench.size)

    for variant in TEXT_VARIANTS:
        large, small = bench.medians(
            *(partial(measure, _knowing(n, variant)) for n in (many, 1000))
        )
        yield beside(variant, large, "1,000 words known", small)


def _knowing(tokens: int, variant: Any) -> TextClassifier:
    model, words = TextClassifier(variant, ngrams=1), _distinct_words(tokens, 50)
    for start in range(0, len(words), 10):  # `adaptive` makes more than one token of a word.
        if model.tokens < tokens:
            model.learn_many(words.texts[start : start + 10], words.labels[start : start + 10])
    return model


def _distinct_words(words: int, a_message: int) -> Corpus:
    return _spelled(np.arange(words - words % a_message).reshape(-1, a_message))


def ever_new(messages: int) -> Corpus:
    """Words by Zipf's law, whose tail never stops bringing new ones."""
    return _spelled(np.random.default_rng(0).zipf(1.2, (messages, 14)))


def _spelled(numbers: Any) -> Corpus:
    """A message for each row, and a word of six letters for each number."""
    letters = np.full((*numbers.shape, 7), ord(" "), np.uint8)
    for place in range(6):
        letters[..., place] = _LETTERS[numbers // 26**place % 26]
    texts = [row.tobytes().decode() for row in letters]
    return Corpus("generated", texts, [("ham", "spam")[i % 2] for i in range(len(texts))])
