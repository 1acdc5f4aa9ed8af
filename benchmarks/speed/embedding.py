"""A trained model with an embedding, against embedding every message and doing nothing else.

    python -m benchmarks.speed.embedding CORPUS.jsonl.gz --embedding MODEL

The model learns all but the last messages of the corpus, and is timed on those. It embeds only the
ones that its words leave in doubt. Every way of embedding may use all cores.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from benchmarks import markdown
from benchmarks.corpus import Corpus
from benchmarks.speed.bench import seconds
from stream_nb import TextClassifier
from stream_nb.settings.embedding import EmbeddingFiles, stored_files
from stream_nb.text.embedder import model_inputs

_BATCH = 32


def in_padded_batches(files: EmbeddingFiles) -> Callable[[Sequence[str]], None]:
    """Embed as Sentence Transformers does: sorted by length, and in batches."""
    tokenizer = Tokenizer.from_file(str(files.tokenizer))
    tokenizer.padding = None
    compiled = tokenizer.compile()
    session = onnxruntime.InferenceSession(files.graph, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def embed(texts: Sequence[str]) -> None:
        rows = sorted((compiled.encode(text).ids for text in texts), key=len)
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            session.run(None, model_inputs(ids, names))

    return embed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--embedding", required=True, metavar="MODEL")
    parser.add_argument("--messages", type=int, default=3000, help="how many are timed")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    corpus = Corpus.read(options.corpus)
    count = options.messages
    texts, labels = corpus.texts[-count:], corpus.labels[-count:]

    model = TextClassifier(embedding=options.embedding)
    model.learn_many(corpus.texts[:-count], corpus.labels[:-count])
    embedder = model.model.counters.embedder()
    batched = in_padded_batches(stored_files(options.embedding, model.settings.embedding_digest))

    def one_round() -> list[float]:
        learner = TextClassifier.from_state(model.state())
        return [
            seconds(model.predict_many, texts),
            seconds(learner.predict_then_learn, texts, labels),
            seconds(embedder.signs_of_all, texts),
            seconds(batched, texts),
        ]

    rounds = [one_round() for _ in range(options.repeats)]
    rates = [count / median(times) for times in zip(*rounds, strict=True)]
    names = [
        "predict_many",
        "predict_then_learn",
        "Embedding every message, each by itself",
        "Embedding every message, in padded batches",
    ]
    print(markdown.hardware())
    markdown.table(
        f"{corpus.name}, after {len(corpus) - count:,} labels",
        ["What", "Messages/s", "Times the quicker way to embed every message"],
        ((name, rate, rate / max(rates[2:])) for name, rate in zip(names, rates, strict=True)),
    )


if __name__ == "__main__":
    main()
