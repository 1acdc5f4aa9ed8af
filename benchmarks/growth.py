"""Long streams from a short corpus, in which no message repeats another.

Repeating a corpus would flatter a model twice: its vocabulary would stop growing, and it could pass
over the near-copies. So each new message is spliced from thirds of three messages of one class, and
some of its words are replaced.

By Heaps' law, a text of n words has K·n^β distinct ones. Both numbers are fitted to the corpus, for
words and for pairs of words. Each pass over the corpus then replaces enough words by new ones, and
by other words of the same class, to go on along those two curves.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpus import Corpus

_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz", np.uint8)
_NEW_WORD_LENGTH = 6
_PARTS = 3
_GAP = re.compile(r"( |(?<=[\u3040-\u9fff])(?=[^ ]))")
"""What parts two words. Chinese and Japanese have no blanks, so each character counts as a word."""


def grown(corpus: Corpus, messages: int) -> Corpus:
    """Return the corpus, followed by as many new messages as make up `messages`."""
    texts = list(islice(_distinct(_passes(corpus)), messages))
    return Corpus(corpus.name, texts, corpus.sized(messages).labels)


def _distinct(texts: Iterator[str]) -> Iterator[str]:
    """Add new words to each text that has come before, until it differs."""
    random = np.random.default_rng(1)
    seen: set[str] = set()
    for text in texts:
        while text in seen:
            text += " " + _new_words(random, 1)[0]
        seen.add(text)
        yield text


def _passes(corpus: Corpus) -> Iterator[str]:
    yield from corpus.texts
    random = np.random.default_rng(0)
    split = [_GAP.split(text) for text in corpus.texts]
    lengths = np.array([len(pieces) // 2 + 1 for pieces in split])
    starts = lengths.cumsum() - lengths
    cuts = starts[:, None] + lengths[:, None] * np.arange(_PARTS + 1) // _PARTS
    words = np.array([word for pieces in split for word in pieces[::2]], object)
    gaps = np.array([gap for pieces in split for gap in (*pieces[1::2], "")], object)
    numbers = defaultdict[str, int](count().__next__)
    types = np.array([numbers[word] for word in words])
    pair_types = types[:-1] * len(numbers) + types[1:]
    labels = np.array(corpus.labels)
    messages_by_class = [np.flatnonzero(labels == label) for label in corpus.classes]
    places_by_class = [np.flatnonzero(labels.repeat(lengths) == label) for label in corpus.classes]
    word_rates = _novelty_by_pass(types)
    pair_rates = _novelty_by_pass(pair_types)
    seam_rate = (_PARTS - 1) / lengths.mean()
    for word_rate, pair_rate in zip(word_rates, pair_rates, strict=True):
        altered = words.copy()
        # Each word that is replaced makes two new pairs, and each seam makes one.
        swap_rate = (pair_rate - seam_rate) / 2 - word_rate
        for places in places_by_class:
            chosen = places[random.random(len(places)) < swap_rate]
            altered[chosen] = words[random.choice(places, len(chosen))]
        chosen = np.flatnonzero(random.random(len(words)) < word_rate)
        altered[chosen] = _new_words(random, len(chosen))
        yield from _spliced((altered + gaps).tolist(), cuts, messages_by_class, random)


def _spliced(
    words: list[str],
    cuts: NDArray[np.int64],
    messages_by_class: list[NDArray[np.int64]],
    random: np.random.Generator,
) -> Iterator[str]:
    """Deal the parts of each class's messages out afresh. `cuts` has each message's edges."""
    parts = []
    for part in range(_PARTS):
        donors = np.arange(len(cuts))
        for messages in messages_by_class:
            donors[messages] = random.permutation(messages)
        extents = cuts[donors, part : part + 2].tolist()
        parts.append(["".join(words[start:end]) for start, end in extents])
    return map("".join, zip(*parts, strict=True))


def _new_words(random: np.random.Generator, count: int) -> list[str]:
    letters = random.choice(_LETTERS, (count, _NEW_WORD_LENGTH))
    return list(letters.view(f"S{_NEW_WORD_LENGTH}").ravel().astype(str))


def _novelty_by_pass(types: NDArray[np.int64]) -> Iterator[float]:
    """Yield the share of items that should be new in the second pass, the third, and so on."""
    distinct = len(np.unique(types))
    exponent = math.log2(distinct / len(np.unique(types[: len(types) // 2])))
    for passes in count(1):
        yield distinct * ((passes + 1) ** exponent - passes**exponent) / len(types)
