"""The words that speak most for each class. A model holds only hashes, so texts spell them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from stream_nb.messages import Content, text_of
from stream_nb.models.adapters import TextModel
from stream_nb.models.counting.arrays import PLAIN

_MOST_SPELLINGS = 1_000_000
_WORD = re.compile(r"(subject: )?(?!\d+$)[^\s!-/:-@](\S*[^\s!-/:-@])?")
"""A word of a text or a mail's subject: no number, no punctuation, and no pair that has some."""


def top_words(
    model: TextModel, contents: Iterable[Content], count: int
) -> dict[Hashable, dict[str, float]]:
    """For each class, its `count` most telling words, each with its log odds.

    The odds say how much commoner the word is in that class than in all the others, by the model's
    counts. A word tells little if it is seldom there, so its rank is its log odds times the
    logarithm of its count in the class.
    """
    table = model.counters.table
    spelled = _spellings(model, contents)
    rows = np.flatnonzero(np.isin(table.keys.view(np.uint64), np.fromiter(spelled, np.uint64)))
    words = [spelled[feature] for feature in table.keys.view(np.uint64)[rows].tolist()]
    counts = table.pooled(table.counts[rows, PLAIN])
    in_all = counts.sum(axis=1)
    is_of_their_group = np.isin(table.tags, table.tags[rows])
    totals = table.pooled(table.counts[:, PLAIN].sum(axis=0, where=is_of_their_group[:, None]))

    top: dict[Hashable, dict[str, float]] = {label: {} for label in model.classes}
    for label, in_class, total in zip(model.classes, counts.T, totals, strict=True):
        if 0 < total < totals.sum():
            share = total / totals.sum()  # One more occurrence is dealt out by these shares.
            odds = np.log((in_class / share + 1) / ((in_all - in_class) / (1 - share) + 1))
            best = np.argsort(-odds * np.log1p(in_class), kind="stable")[:count]
            top[label] = {words[i]: round(float(odds[i]), 2) for i in best if odds[i] > 0}
    return top


def _spellings(model: TextModel, contents: Iterable[Content]) -> dict[int, str]:
    """The commonest spelling of each word's feature, by its hash."""
    texts = Counter[tuple[int, str]]()
    for content in contents:
        spelled = model.tokenizer.spell(text_of(content)).items()
        texts.update(pair for pair in spelled if _WORD.fullmatch(pair[1]))
        if len(texts) > _MOST_SPELLINGS:
            texts = Counter(dict(texts.most_common(_MOST_SPELLINGS // 2)))
    # A word can be several features, as when it opens a text. The commonest is the word itself.
    spellings: dict[int, str] = {}
    taken = set()
    for (feature, word), _ in texts.most_common():
        if feature not in spellings and word.casefold() not in taken:
            spellings[feature] = word
        taken.add(word.casefold())
    return spellings
