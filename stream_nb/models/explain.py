"""Why a message got its label, in the message's own words."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from stream_nb.models.counting.model import CountingModel
from stream_nb.models.decision import Decider
from stream_nb.text import Tokenizer


class Explanation(NamedTuple):
    """`log_odds` is log(P(label) / P(runner_up)), and equals `base` plus all of `words`."""

    label: Hashable
    runner_up: Hashable
    log_odds: float
    base: float
    """What a message with no known word would get."""
    words: dict[str, float]
    """Strongest first. A positive number speaks for `label`; a word never seen is left out."""

    def as_json(self, limit: int = 10) -> dict[str, Any]:
        """The strongest words, and as `rest` the sum of the others."""
        ranked = list(self.words.items())
        rest = math.fsum(weight for _, weight in ranked[limit:])
        return {**self._asdict(), "words": dict(ranked[:limit]), "rest": rest}


def explain(
    model: CountingModel, tokenizer: Tokenizer, text: str | bytes, decider: Decider | None = None
) -> Explanation:
    """Explain the decider's label, or else the likeliest, against the likeliest other class."""
    classes, hashes = model.classes, tokenizer.scan_one(text).copy()
    if len(classes) < 2:
        return Explanation(classes[0] if classes else None, None, 0.0, 0.0, {})
    repeats = Counter(hashes.tolist())
    base, evidence = model.explain(np.fromiter(repeats, np.uint64, len(repeats)))
    evidence *= np.fromiter(repeats.values(), np.float64, len(repeats))[:, None]
    logits = base + evidence.sum(axis=0)

    proba = np.array([model.predict_one(hashes)])
    said = decider.decide(classes, proba)[0][0] if decider and decider.weighs_costs else -1
    first = said if said >= 0 else proba.argmax()
    second = next(column for column in np.argsort(-logits, kind="stable") if column != first)

    spelling, words = tokenizer.spell(text), defaultdict[str, float](float)
    weights = evidence[:, first] - evidence[:, second]
    for key, weight in zip(repeats, weights.tolist(), strict=True):
        if weight:
            words[spelling[key]] += weight
    return Explanation(
        label=classes[first],
        runner_up=classes[second],
        log_odds=float(logits[first] - logits[second]),
        base=float(base[first] - base[second]),
        words=dict(sorted(words.items(), key=lambda item: -abs(item[1]))),
    )
