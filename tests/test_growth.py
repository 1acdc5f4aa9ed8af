"""The benchmarks' long streams. Every sample is generated."""

import random

import pytest

from benchmarks.corpus import Corpus
from benchmarks.growth import grown
from stream_nb import TextClassifier


def tokens_of(corpus):
    model = TextClassifier("multinomial")
    model.learn_many(corpus.texts, corpus.labels)
    return model.tokens


def unspaced():
    pick = random.Random(0)
    ideographs = [chr(0x4E00 + i) for i in range(500)]
    texts = ["".join(pick.choices(ideographs, k=20)) for _ in range(1000)]
    return Corpus("unspaced", texts, ["ham", "spam"] * 500)


@pytest.mark.parametrize("corpus", [Corpus.generate(1000), unspaced()], ids=lambda own: own.name)
def test_a_grown_stream_has_new_tokens_in_texts_like_the_corpus(corpus):
    stream = grown(corpus, 8 * len(corpus))
    assert all(map(str.startswith, stream.texts, corpus.texts))
    assert len(set(stream.texts)) == len(stream)
    assert stream.mean_bytes == pytest.approx(corpus.mean_bytes, rel=0.1)
    assert tokens_of(stream) > 2 * tokens_of(corpus)
