"""The Python API against river's, and `Stream` against `run`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from river import feature_extraction, naive_bayes

import stream_nb
from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.peers.river import bayes_pipeline
from benchmarks.speed.bench import TEXT_VARIANTS, Bench, beside, execute, header, rate, seconds
from benchmarks.speed.commands import file_to_file
from stream_nb import TextClassifier

Examples = Sequence[tuple[Any, Any]]

_PASSES = 5
"""One pass over a small corpus takes milliseconds, so a measure is the median of several."""
_STREAM_BATCH = 1000


def batch(bench: Bench) -> None:
    columns = [*header("Messages/s"), "Our MB/s"]
    table("predict_then_learn: a fresh model, one pass", columns, _batch_rows(bench))


def one_by_one(bench: Bench) -> None:
    rows = (
        _call_for_call(bench, corpus.name, list(corpus), TextClassifier(), bayes_pipeline())
        for corpus in bench.corpora
    )
    table("predict_proba_one, then learn_one", header("Messages/s"), rows)


def estimators(bench: Bench) -> None:
    corpus, random = bench.corpora[0].sized(5000), np.random.default_rng(0)
    words = feature_extraction.BagOfWords()
    counts = [(dict(words.transform_one(text)), label) for text, label in corpus]
    classes = random.integers(3, size=20_000)
    points = random.normal(classes[:, None], 2, (len(classes), 10))
    inputs = {
        "MultinomialNB": counts,
        "BernoulliNB": counts,
        "ComplementNB": counts,
        "GaussianNB": _as_dicts(points, classes),
        "CategoricalNB": _as_dicts(points.round().astype(int).astype(str), classes),
    }
    rows = (
        _call_for_call(bench, name, own, getattr(stream_nb, name)(), getattr(naive_bayes, name)())
        for name, own in inputs.items()
    )
    table("Feature dicts: predict_proba_one, then learn_one", header("Messages/s"), rows)


def stream(bench: Bench) -> None:
    columns = ["What", "Messages/s", "run", "Ratio", "run, less its start-up", "Ratio"]
    table(
        f"Stream in batches of {_STREAM_BATCH:,}, and run on a file", columns, _stream_rows(bench)
    )


def one_pass(corpus: Corpus, variant: Any = "adaptive") -> float:
    """Messages a second of `predict_then_learn`."""
    models = (TextClassifier(variant) for _ in range(_PASSES))
    passes = [seconds(model.predict_then_learn, corpus.texts, corpus.labels) for model in models]
    return len(corpus) / float(np.median(passes))


def _batch_rows(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora:
        theirs, *ours = bench.medians(
            partial(_call_rate, bench, bayes_pipeline(), list(corpus)),
            *(partial(one_pass, corpus, variant) for variant in TEXT_VARIANTS),
        )
        for variant, own in zip(TEXT_VARIANTS, ours, strict=True):
            row = beside(f"{corpus.name}, {variant}", own, "river multinomial", theirs)
            yield *row, own * corpus.mean_bytes / 1e6


def _stream_rows(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora:
        messages = bench.stream(corpus, 1_000_000, megabytes=100)
        as_bytes = list(messages.records())
        as_dicts = list(map(orjson.loads, as_bytes))
        _through_stream(bench, as_dicts[:100])  # Loads what a first call would.
        start_up, whole, *ours = bench.medians(
            partial(_through_run, bench, corpus.sized(1).write(bench.path(".jsonl"))),
            partial(_through_run, bench, messages.write(bench.path(".jsonl"))),
            partial(_through_stream, bench, as_bytes),
            partial(_through_stream, bench, as_dicts),
        )
        count = len(messages)
        work = whole - start_up
        for form, took in zip(("bytes", "dicts"), ours, strict=True):
            what = f"{corpus.name}, {corpus.mean_bytes:,.0f} bytes a text, as {form}"
            yield what, count / took, count / whole, whole / took, count / work, work / took


def _through_run(bench: Bench, path: Path) -> float:
    return seconds(execute, file_to_file(bench, path))


def _through_stream(bench: Bench, records: Sequence[Any]) -> float:
    """The seconds from opening a new folder to closing it. Each batch waits for the disk."""

    def feed() -> None:
        with stream_nb.Stream(bench.path()) as stream:
            for start in range(0, len(records), _STREAM_BATCH):
                stream.process(records[start : start + _STREAM_BATCH], position=start)

    return seconds(feed)


def _call_for_call(bench: Bench, what: str, examples: Examples, *models: Any) -> Row:
    ours, theirs = bench.medians(*(partial(_call_rate, bench, model, examples) for model in models))
    return beside(what, ours, "river", theirs)


def _call_rate(bench: Bench, prototype: Any, examples: Examples) -> float:
    for _ in _calls(prototype.clone(), examples[:50]):  # Loads what a first call would.
        pass
    return rate(_calls(prototype.clone(), examples), bench.size)


def _calls(model: Any, examples: Iterable[tuple[Any, Any]]) -> Iterator[object]:
    for x, y in examples:
        yield model.predict_proba_one(x)
        model.learn_one(x, y)


def _as_dicts(rows: Any, classes: Any) -> Examples:
    names = [f"x{i}" for i in range(rows.shape[1])]
    dicts = (dict(zip(names, row, strict=True)) for row in rows.tolist())
    return list(zip(dicts, classes.tolist(), strict=True))
