"""Texts that are like nothing that the model has seen, and labels that come sorted."""

import base64
import math
import random
import string
import warnings
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from benchmarks.corpus import Corpus
from benchmarks.scenarios.ground import SURE, VARIANTS, Filter, Ground, Point
from stream_nb import TextClassifier

_MOST_TESTED = 200
_VOWELS = "aeiou"
_CONSONANTS = "".join(sorted(set(string.ascii_lowercase) - set(_VOWELS)))


def strange_texts(ground: Ground) -> Iterator[tuple[str, list[str]]]:
    """Each kind of stranger, by name. The made-up language swaps the letters of English ham."""
    chance = ground.chance("strangers")
    for other in ground.others:
        if _script(other) != _script(ground.corpus):
            yield f"ham of {other.name}", [text for text, y in other if y == "ham"][:_MOST_TESTED]
    if _script(ground.corpus) == "Latin":
        swapped = [*chance.sample(_VOWELS, 5), *chance.sample(_CONSONANTS, 21)]
        language = str.maketrans(_VOWELS + _CONSONANTS, "".join(swapped))
        ham = ground.unseen("ham")[:_MOST_TESTED]
        yield "a made-up language", [text.lower().translate(language) for text in ham]
    yield "encrypted", [_encrypted(chance) for _ in range(_MOST_TESTED)]
    yield "empty, or one emoji", ["", " ", *map(chr, range(0x1F980, 0x1F998))]


def unfamiliar(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Percent of strange texts that get a sure answer, from a model of so many labels."""
    for dose in doses:
        filters = [Filter.new(variant).take(ground.taught[:dose]) for variant in VARIANTS]
        for name, texts in strange_texts(ground):
            ours, textbook = (100 - each.unsure(texts) for each in filters)
            yield Point(name, dose, ours, textbook, 15.0)
        ours, textbook = (each.unsure([text for text, _ in ground.held]) for each in filters)
        yield Point("ordinary messages that are unsure", dose, ours, textbook, math.inf)


def new_subjects(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Percent of the texts of so many classes that were never taught, which are routed as sure."""
    for dose in doses:
        new = ground.chance("subjects").sample(ground.corpus.classes, dose)
        taught = [(text, label) for text, label in ground.taught if label not in new]
        texts = [text for text, label in ground.held if label in new]
        ours, textbook = (
            100 * float(np.mean(Filter.new(variant).take(taught).proba(texts).max(axis=1) >= SURE))
            for variant in VARIANTS
        )
        yield Point("held-out classes", dose, ours, textbook, math.inf)


def sorted_labels(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Points of error that `learn_many` loses in silence, with so many of each class in a row."""
    texts, truths = zip(*ground.held, strict=True)
    for dose in doses:
        rows = [
            (text, label) for label in ground.corpus.classes for text in ground.seen(label)[:dose]
        ]
        errors = {}
        for variant, is_sorted in product(VARIANTS, (True, False)):
            model = TextClassifier(variant)
            lessons = rows if is_sorted else ground.chance("sorted").sample(rows, len(rows))
            with warnings.catch_warnings(record=True, action="always") as warned:
                model.learn_many(*zip(*lessons, strict=True))
            wrong = 100 * np.mean(np.array(model.predict_many(texts)) != truths)
            errors[variant, is_sorted] = math.nan if warned else float(wrong)
        ours, textbook = (errors[name, True] - errors[name, False] for name in VARIANTS)
        yield Point("sorted by class", dose, ours, textbook, 3.0)


def _script(corpus: Corpus) -> str:
    letters = [ord(c) for text in corpus.texts[:200] for c in text[:200] if c.isalpha()]
    middle = sorted(letters)[len(letters) // 2]
    return "Latin" if middle < 0x370 else "Cyrillic" if middle < 0x530 else "Chinese"


def _encrypted(chance: random.Random) -> str:
    block = base64.encodebytes(chance.randbytes(chance.randrange(400, 3000))).decode()
    return f"-----BEGIN PGP MESSAGE-----\n\n{block}-----END PGP MESSAGE-----"
