"""An embedding as tokens, against logistic regression on the same embedding.

    python -m benchmarks.accuracy.embedding CORPUS... --embedding MODEL --cache FOLDER

A corpus of many classes is embedded once, and both sides get those vectors: stream-nb takes them
through `embedding_field`, which counts what `embedding` would. A corpus of two classes is taken
for spam, and is run with and without `embedding`.
"""

import argparse
import random
from collections.abc import Iterable, Iterator, Sequence
from operator import eq
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from benchmarks import markdown
from benchmarks.accuracy import figures
from benchmarks.corpus import Corpus
from benchmarks.markdown import Cell, Row
from benchmarks.peers import vectors as regression
from stream_nb import TextClassifier
from stream_nb.jit.types import Floats
from stream_nb.text.tokenizer import MAX_EMBEDDED_CHARACTERS

FEW = (5, 20)
"""Labels a class."""
TESTED = 1500
"""So many of a corpus's last messages test a model that has learned a few of the others."""


def embed(corpus: Corpus, name: str, cache: Path) -> Floats:
    """Return a corpus's vectors, which the folder `cache` keeps for the next run."""
    model = TextClassifier(embedding=name)
    texts = [text.lstrip()[:MAX_EMBEDDED_CHARACTERS] for text in corpus.texts]
    key = xxh3_64_hexdigest(repr([model.settings.embedding_digest, texts]).encode())
    path = cache / f"{corpus.name}-{key}.npy"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, list(map(model.model.counters.embedder().vector, texts)))
    return np.asarray(np.load(path))


def every_label(corpus: Corpus, vectors: Floats) -> Row:
    """Error %, when each message is predicted and then learned."""
    model = TextClassifier(embedding_field="vector")
    proba = model.predict_then_learn(_messages(corpus, vectors), corpus.labels)
    ours = figures.of_scores(corpus, proba)["error_pct"]
    row: list[Cell] = [corpus.name, figures.ours(corpus)["error_pct"], ours]
    for given in (vectors, regression.centred(vectors)):
        theirs, rate = min((_peer_error(corpus, given, rate), rate) for rate in regression.RATES)
        row += [f"{markdown.show(theirs)} ({rate})", theirs / ours]
    return row


def few_labels(corpus: Corpus, vectors: Floats, each: int, seed: int) -> list[float]:
    """% right by words, with the embedding, and by the peer, from `each` labels a class."""
    taught = _sample(corpus.labels[:-TESTED], each, seed)
    labels = [corpus.labels[i] for i in taught]
    messages = _messages(corpus, vectors)
    answers = []
    for field in (None, "vector"):
        model = TextClassifier(text_fields=["text"], embedding_field=field)
        model.learn_many([messages[i] for i in taught], labels)
        answers.append(model.predict_many(messages[-TESTED:]))
    answers.append(list(regression.in_batch(vectors[taught], labels, vectors[-TESTED:])))
    return [100 * fmean(map(eq, said, corpus.labels[-TESTED:])) for said in answers]


def spam(corpus: Corpus, name: str, *, mail: bool) -> Row:
    """The number of errors without the embedding and with it, and the log loss likewise."""
    runs = [figures.ours(corpus, mail=mail, embedding=each) for each in (None, name)]
    errors = (f"{run['error_pct'] * len(corpus) / 100:.0f}" for run in runs)
    return corpus.name, *errors, *(run["log_loss"] for run in runs)


def _peer_error(corpus: Corpus, vectors: Floats, rate: float) -> float:
    proba = np.array(list(regression.online(corpus, vectors, rate)))
    return figures.of_scores(corpus, proba)["error_pct"]


def _messages(corpus: Corpus, vectors: Floats) -> list[dict[str, Any]]:
    pairs = zip(corpus.texts, vectors, strict=True)
    return [{"text": text, "vector": vector} for text, vector in pairs]


def _sample(labels: Sequence[str], each: int, seed: int) -> list[int]:
    """Draw `each` places of every label, in a random order."""
    chance = random.Random(seed)
    by_label: dict[str, list[int]] = {}
    for i in chance.sample(range(len(labels)), len(labels)):
        by_label.setdefault(labels[i], []).append(i)
    places = [i for own in by_label.values() for i in own[:each]]
    return chance.sample(places, len(places))


def _few_rows(embedded: Iterable[tuple[Corpus, Floats]], seeds: int) -> Iterator[Row]:
    for corpus, vectors in embedded:
        for each in FEW:
            runs = [few_labels(corpus, vectors, each, seed) for seed in range(seeds)]
            words, ours, theirs = map(fmean, zip(*runs, strict=True))
            yield corpus.name, f"{each}", words, ours, theirs, f"{ours - theirs:+.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--embedding", required=True, metavar="MODEL")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the vectors")
    parser.add_argument("--mail", action="append", default=[], help="a corpus of raw mail")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    corpora = list(map(Corpus.read, options.corpora))

    if topics := [corpus for corpus in corpora if len(corpus.classes) > 2]:
        embedded = [(corpus, embed(corpus, options.embedding, options.cache)) for corpus in topics]
        markdown.table(
            "Every label, in one pass: error %",
            [
                "Corpus",
                "Words",
                "Embedding",
                "Peer (rate)",
                "Times lower",
                "Centred",
                "Times lower",
            ],
            (every_label(*pair) for pair in embedded),
        )
        markdown.table(
            "Few labels: % right",
            ["Corpus", "Labels a class", "Words", "With the embedding", "Peer", "Lead"],
            _few_rows(embedded, options.seeds),
        )
    if filtered := [corpus for corpus in corpora if len(corpus.classes) == 2]:
        markdown.table(
            "Spam",
            ["Corpus", "Errors by words", "With the embedding", "Log loss", "With the embedding"],
            (spam(one, options.embedding, mail=one.name in options.mail) for one in filtered),
        )


if __name__ == "__main__":
    main()
