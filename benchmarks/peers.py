"""Other online classifiers. Each yields a message's probabilities, and then learns its label.

The probabilities follow `corpus.classes`.
"""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.corpus import Corpus

Scores = Iterator[Sequence[float]]
Peer = Callable[[Corpus], Scores]

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = rf"[{_CJK}]|[^\W{_CJK}]+"
_MARKS_APART, _MARKS_IN_RUNS = re.compile(rf"{_WORD}|[^\s|:]"), re.compile(rf"{_WORD}|[^\w\s|:]+")


def available(corpus: Corpus) -> dict[str, Peer]:
    peers: dict[str, Peer] = {
        "river_multinomial": river_multinomial,
        "vw_words": partial(vowpal_wabbit, ngram=1),
        "vw_bigrams": partial(vowpal_wabbit, ngram=2),
        "vw_bigrams_runs": partial(vowpal_wabbit, ngram=2, token=_MARKS_IN_RUNS),
    }
    if len(corpus.classes) == 2:
        peers["river_tfidf_pa"] = river_tfidf_pa
        if shutil.which("bogofilter"):
            peers["bogofilter"] = bogofilter
    return peers


def river_bayes() -> Any:
    from river import feature_extraction, naive_bayes

    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def river_multinomial(corpus: Corpus) -> Scores:
    model, classes = river_bayes(), corpus.classes
    for text, label in corpus:
        proba = model.predict_proba_one(text)
        yield [proba.get(name, 0.0) for name in classes]
        model.learn_one(text, label)


def river_tfidf_pa(corpus: Corpus) -> Scores:
    from river import feature_extraction, linear_model

    model: Any = feature_extraction.TFIDF() | linear_model.PAClassifier()
    second = corpus.classes[1]
    for text, label in corpus:
        proba = model.predict_proba_one(text)
        yield proba[False], proba[True]
        model.learn_one(text, label == second)


def vw_options(classes: Sequence[str]) -> list[str]:
    link = (
        ["--link=logistic"] if len(classes) == 2 else [f"--oaa={len(classes)}", "--probabilities"]
    )
    return ["--quiet", "--loss_function=logistic", *link]


def vw_labels(classes: Sequence[str]) -> dict[str, int]:
    numbers = (-1, 1) if len(classes) == 2 else range(1, len(classes) + 1)
    return dict(zip(classes, numbers, strict=True))


def vw_words(text: str, token: re.Pattern[str] = _MARKS_APART) -> str:
    """Words, CJK characters and punctuation, but for the two marks that VW's format reserves."""
    return " ".join(token.findall(text.lower()))


def vowpal_wabbit(corpus: Corpus, ngram: int, token: re.Pattern[str] = _MARKS_APART) -> Scores:
    from vowpalwabbit import Workspace  # type: ignore[import-untyped]

    labels = vw_labels(corpus.classes)
    model = Workspace(arg_list=[*vw_options(corpus.classes), "-b24", f"--ngram={ngram}"])
    try:
        for text, label in corpus:
            example = model.parse(f"{labels[label]} | {vw_words(text, token)}")
            model.learn(example)  # It predicts first, and leaves that in the example.
            proba = example.get_prediction()
            model.finish_example(example)
            yield (1 - proba, proba) if len(labels) == 2 else proba
    finally:
        model.finish()


def bogofilter(corpus: Corpus) -> Scores:
    """Its scores only rank: they are no probabilities. The rarer class is its spam."""
    classes = corpus.classes
    spam = min(classes, key=corpus.labels.count)
    with TemporaryDirectory() as folder:

        def call(flag: str, text: str) -> bytes:
            is_mail = re.match(r"From |[\w-]+: .*\n[\w\t -]+[: ]", text)
            mail = text if is_mail else f"Content-Type: text/plain; charset=utf-8\n\n{text}"
            command = ["bogofilter", "-C", "-d", folder, flag]
            return subprocess.run(command, input=mail.encode(), capture_output=True).stdout

        for text, label in corpus:
            score = float(call("-TT", text) or 0.5)  # It says nothing before its first lesson.
            yield [score if name == spam else 1 - score for name in classes]
            call("-s" if label == spam else "-n", text)
