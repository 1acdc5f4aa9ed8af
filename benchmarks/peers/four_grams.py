"""Online logistic regression on the distinct byte 4-grams of a message's start.

This is the design that Cormack entered in the spam track of TREC 2007.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchmarks.corpus import Corpus

RATES = (0.002, 0.01, 0.04, 0.15)
_BYTES_READ = 3500
_WEIGHTS = 1_000_081  # A prime, so that the remainder mixes all four bytes.


def run(corpus: Corpus, rate: float) -> Iterator[Sequence[float]]:
    columns = {label: column for column, label in enumerate(corpus.classes)}
    weights = np.zeros((_WEIGHTS + 1, len(columns)), np.float32)
    step = rate / 2 if len(columns) == 2 else rate  # Two columns each take half of one step.
    for text, label in corpus:
        rows = np.append(_four_grams(text), _WEIGHTS)  # The last row is the bias.
        logits = weights[rows].sum(axis=0, dtype=np.float64)
        odds = np.exp(logits - logits.max())
        proba = odds / odds.sum()
        yield proba.tolist()
        proba[columns[label]] -= 1
        weights[rows] -= step * proba


def _four_grams(text: str) -> NDArray[np.uint32]:
    data = np.frombuffer(text.encode()[:_BYTES_READ].ljust(4), np.uint8)
    grams = np.ascontiguousarray(sliding_window_view(data, 4)).view(">u4")
    return np.unique(grams % _WEIGHTS)
