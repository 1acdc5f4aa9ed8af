"""river's own naive Bayes, behind the batch call that an experiment makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.jit.types import Floats


class RiverBaseline:
    """`BagOfWords | MultinomialNB` for texts, and `GaussianNB` on the numbers among features."""

    def __init__(self, *, features: bool) -> None:
        from river import compose, feature_extraction, naive_bayes

        self.classes: list[str] = []
        self.name = "river GaussianNB" if features else "river MultinomialNB"
        self.model: Any = (
            compose.SelectType(int, float) | naive_bayes.GaussianNB()
            if features
            else feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
        )

    def predict_then_learn(self, xs: Sequence[Any], labels: Sequence[str | None]) -> Floats:
        self.classes = [c for c in dict.fromkeys([*self.classes, *labels]) if c is not None]
        proba = np.zeros((len(xs), len(self.classes)))
        for row, x, label in zip(proba, xs, labels, strict=True):
            x = x.decode(errors="replace") if isinstance(x, bytes) else x
            found = self.model.predict_proba_one(x)
            row[:] = [found.get(name, 0.0) for name in self.classes]
            if label is not None:
                self.model.learn_one(x, label)
        return np.nan_to_num(proba)
