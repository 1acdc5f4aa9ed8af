"""The words that speak most for each class. A model holds only hashes, so texts spell them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from stream_nb.messages import Content, text_of
from stream_nb.models.adapters import TextModel
from stream_nb.models.counting.arrays import PREDICT

_WORD = re.compile(r"[^\s!-/:-@](\S*[^\s!-/:-@])?")
"""Leaves out punctuation, and pairs: of two words, or of a word and its punctuation."""
_MOST_COUNTED = 1_000_000
_MOST_SCORES = 5_000_000


def top_words(
    model: TextModel, contents: Iterable[Content], count: int
) -> dict[Hashable, dict[str, float]]:
    """For each class, its `count` most telling words, each with its log odds.

    A word's log odds are what it adds, as a message by itself, to its class against the class that
    gains next most. Words are ranked by that times the square root of the number of texts that have
    them, since a word tells little if it is seldom there.
    """
    if len(model.classes) < 2:
        return {label: {} for label in model.classes}
    frequencies = _frequencies(model, contents).most_common(_MOST_SCORES // len(model.classes))
    words = [word for word, _ in frequencies]
    proba = model.run_batch(["", *words], [None] * (len(words) + 1), PREDICT)
    logs = np.log(np.maximum(proba, np.finfo(float).tiny))
    gains = logs[1:] - logs[0]
    second, first = np.sort(gains, axis=1)[:, -2:].T
    odds = first - second
    favoured = gains.argmax(axis=1)
    top: dict[Hashable, dict[str, float]] = {label: {} for label in model.classes}
    for i in np.argsort(-odds * np.sqrt([n for _, n in frequencies]), kind="stable"):
        of_class = top[model.classes[favoured[i]]]
        if len(of_class) < count and (rounded := round(float(odds[i]), 2)):
            of_class[words[i]] = rounded
    return top


def _frequencies(model: TextModel, contents: Iterable[Content]) -> Counter[str]:
    """How many texts have each word. Spellings that are one feature go under the commonest."""
    spellings = Counter[tuple[int, str]]()
    for content in contents:
        spelled = model.tokenizer.spell(text_of(content)).items()
        spellings.update(pair for pair in spelled if _WORD.fullmatch(pair[1]))
        if len(spellings) > _MOST_COUNTED:
            spellings = Counter(dict(spellings.most_common(_MOST_COUNTED // 2)))
    commonest: dict[int, str] = {}
    by_feature = Counter[int]()
    for (feature, word), texts in spellings.most_common():
        commonest.setdefault(feature, word)
        by_feature[feature] += texts
    # A word may be several features, as when it opens a text. Its own is the commonest.
    words: dict[str, tuple[str, int]] = {}
    for feature, texts in by_feature.most_common():
        words.setdefault(commonest[feature].casefold(), (commonest[feature], texts))
    return Counter(dict(words.values()))
