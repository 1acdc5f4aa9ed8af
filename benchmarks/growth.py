"""Long streams from a short corpus, whose vocabulary keeps growing as that of real text does.

Repeating a corpus would teach a model nothing new after the first pass, which makes it faster than
it is in service. By Heaps' law, a text of n words has K·n^β distinct ones. Both numbers are fitted
to the corpus, for words and for pairs of words. Each later pass then replaces enough words by new
ones, and by other words of the same class, to go on along those two curves.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpus import Corpus

_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz", np.uint8)
_NEW_WORD_LENGTH = 6
_GAP = re.compile(r"( |(?<=[\u3040-\u9fff])(?=[^ ]))")
"""What parts two words. Chinese and Japanese have no blanks, so each character counts as a word."""


def grown(corpus: Corpus, messages: int) -> Corpus:
    """Return the corpus, followed by as many altered passes over it as make up `messages`."""
    texts = list(islice(_passes(corpus), messages))
    return Corpus(corpus.name, texts, corpus.sized(messages).labels)


def _passes(corpus: Corpus) -> Iterator[str]:
    yield from corpus.texts
    random = np.random.default_rng(0)
    split = [_GAP.split(text) for text in corpus.texts]
    lengths = [len(pieces) // 2 + 1 for pieces in split]
    edges = np.cumsum([0, *lengths]).tolist()
    words = np.array([word for pieces in split for word in pieces[::2]], object)
    gaps = np.array([gap for pieces in split for gap in (*pieces[1::2], "")], object)
    numbers = defaultdict[str, int](count().__next__)
    types = np.array([numbers[word] for word in words])
    pair_types = types[:-1] * len(numbers) + types[1:]
    labels = np.repeat(corpus.labels, lengths)
    places_by_class = [np.flatnonzero(labels == label) for label in corpus.classes]
    word_rates = _novelty_by_pass(types)
    pair_rates = _novelty_by_pass(pair_types)
    for word_rate, pair_rate in zip(word_rates, pair_rates, strict=True):
        altered = words.copy()
        swap_rate = pair_rate / 2 - word_rate  # Each word that is replaced makes two pairs.
        for places in places_by_class:
            chosen = places[random.random(len(places)) < swap_rate]
            altered[chosen] = words[random.choice(places, len(chosen))]
        chosen = np.flatnonzero(random.random(len(words)) < word_rate)
        letters = random.choice(_LETTERS, (len(chosen), _NEW_WORD_LENGTH))
        altered[chosen] = letters.view(f"S{_NEW_WORD_LENGTH}").ravel().astype(str)
        flat = (altered + gaps).tolist()
        yield from ("".join(flat[start:end]) for start, end in pairwise(edges))


def _novelty_by_pass(types: NDArray[np.int64]) -> Iterator[float]:
    """Yield the share of items that should be new in the second pass, the third, and so on."""
    distinct = len(np.unique(types))
    exponent = math.log2(distinct / len(np.unique(types[: len(types) // 2])))
    for passes in count(1):
        yield distinct * ((passes + 1) ** exponent - passes**exponent) / len(types)
