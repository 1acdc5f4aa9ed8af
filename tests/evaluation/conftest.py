import random

import pytest


@pytest.fixture
def generate():
    """Generated (text, label) pairs whose classes overlap, so that a model makes mistakes."""

    def generate(count=400, labels=("ham", "ham", "spam"), seed=0):
        rng, classes = random.Random(seed), sorted(set(labels))
        pairs = []
        for label in rng.choices(labels, k=count):
            words = (round(rng.gauss(4 * classes.index(label), 4)) % 26 for _ in range(4))
            pairs.append((" ".join(chr(97 + word) * 3 for word in words), label))
        return pairs

    return generate
