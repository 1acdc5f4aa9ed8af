"""The compiled adaptive model against the formulas of docs/models.md, written slowly."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from stream_nb import TextClassifier
from stream_nb.models.counting import adaptive, blend, views
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from tests.streams import wordy


def pieces(text):
    """The three groups of pieces of a short ASCII text."""
    opening, lead = (f" {' '.join(part.split())} " for part in (text[:200], text))
    cased = re.sub(r"\d", "0", lead)
    shape = re.sub(r"(.)\1+", r"\1\1", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cased)))
    readings = ((opening.lower(), 4), (cased, 3), (shape, 4))
    return [{read[i : i + n] for i in range(len(read) - n + 1)} for read, n in readings]


def in_64ths(amount):
    return min(int(64 * amount + 0.5), 63) / 64


class Stage:
    def __init__(self, stage, classes):
        self.places = slice(*blend.FIRST_VIEW[stage : stage + 2])
        self.gain = blend.FIRST_GAINS[self.places].copy()
        self.bias = np.zeros(classes)
        self.slope = np.zeros(classes)
        self.squares = {
            "gain": np.ones(len(self.gain)),
            "bias": np.ones(classes),
            "slope": np.ones(classes),
        }

    def apply(self, rows, size):
        self.views = np.array(rows)
        classes = self.views.shape[1]
        self.blended = self.gain @ self.views + self.bias[:classes] + self.slope[:classes] * size
        return self.blended

    def correct(self, y, boost, pace, size, variety):
        error = softmax(self.blended + boost)
        chance = error[y]
        error[y] -= 1
        error *= pace * chance / (chance + blend.LABEL_NOISE / (len(error) - 1))
        rates = (1 + blend.VARIETY_HASTE * variety) * blend.GAIN_RATES[self.places]
        self.gain *= np.exp(-rates * self.step("gain", self.gain * (self.views @ error)))
        self.bias[: len(error)] -= (
            blend.BIAS_RATE * (variety if self.places.start else 1) * self.step("bias", error)
        )
        self.slope[: len(error)] -= blend.SLOPE_RATE * self.step("slope", error * size)
        return chance

    def step(self, name, gradient):
        self.squares[name][: len(gradient)] += gradient**2
        return gradient / np.sqrt(self.squares[name][: len(gradient)])


class Twin:
    """The stages of words and of pieces. Classes are numbered as they come."""

    def __init__(self, classes):
        self.width = classes
        self.counts = [{} for _ in range(4)]
        self.stages = [Stage(0, classes), Stage(1, classes)]
        self.history = []
        self.sizes = []
        self.mixed = self.returns = self.run = self.surprise = 0
        self.seen = Counter()

    def views_of(self, group, features):
        counts = self.counts[group]
        n = self.classes
        known = np.array([counts[f][:, :n] for f in features if f in counts]).reshape(-1, 2, n)
        alpha = views.PLAIN_ALPHA[group]
        beta = views.WEIGHTED_ALPHA[group] / n
        doubt = views.DOUBT[group] * (1 + views.VARIETY_CAUTION * self.variety)
        mass = sum(counts.values())[:, :n] + [[alpha * len(counts) + 1], [1]]
        scale = mass.mean(axis=1, keepdims=True) / mass
        p = (known[:, 0] + alpha) * scale[0]
        x = known[:, 1] * scale[1] ** 0.75
        total = p.sum(axis=1, keepdims=True)
        purity = (n * (p**2).sum(1) - p.sum(1) ** 2) / ((n - 1) * (p.sum(1) + doubt) ** 2)
        ballot = x * np.minimum(1, views.FULL_BALLOT * n * p / total) + beta + views.INERTIA * total
        by_length = (max(len(known), 1) + views.EXTRA_LENGTH[group]) ** -0.5
        by_purity = (1 + 4 * purity.sum()) ** -0.5
        rows = [
            np.log(p).sum(0) * by_length,
            np.log(x + beta).sum(0) * by_length,
            (purity / ballot.sum(1)) @ ballot * by_purity,
            purity @ (p / (total + doubt)) * by_purity * self.variety,
        ]
        return [row - row.mean() for row in rows]

    def predict(self, groups):
        self.classes = len(set(self.history))
        self.variety = 1 - 2 / max(2, sum(n >= 3 for n in Counter(self.history).values()))
        known = [len(set(group) & self.counts[g].keys()) for g, group in enumerate(groups)]
        self.size = np.log1p(known[0]) - (np.mean(self.sizes) if self.sizes else 0)
        trust = min(1, 4 * self.mixed / len(self.history), self.returns / blend.RETURNS) ** 2
        gains = adaptive.YOUNG_GAINS if len(self.history) <= 32 else adaptive.ONE_SIDED_GAINS
        rows = self.views_of(0, groups[0])
        blended = self.stages[0].apply(rows, self.size)
        fallback = gains[0] * rows[0]
        self.answers = [softmax(trust * blended + (1 - trust) * fallback)]
        if self.answers[0].max() < adaptive.SURE and known[1] + known[2]:
            rows = [row for g in (1, 2, 3) for row in self.views_of(g, groups[g])]
            blended = self.stages[1].apply([blended, *rows], self.size)
            fallback = fallback + gains[1:4] @ rows[::4]
            self.answers.append(softmax(trust * blended + (1 - trust) * fallback))
        self.seen[f"{len(self.answers)} stages"] += 1
        return self.answers[-1]

    def weigh(self, y):
        """Correct the blend, and return what the plain and the weighted counters gain."""
        answer = self.answers[-1]
        self.surprise += ((answer[y] < answer.max()) - (1 - answer.max()) - self.surprise) / 8
        pace = np.clip((0.5 - self.surprise) / 0.25, 0, 1)
        boost = np.eye(self.classes)[self.history[-1]] * self.run / 32
        size = self.size if self.sizes else 0
        for stage in self.stages[: len(self.answers)]:
            chance = stage.correct(y, boost, pace, size, self.variety)
        length = np.clip(np.exp(2 * (0.8 - self.size)), 1 / 16, 1) if len(self.sizes) >= 16 else 1
        self.sizes.append(self.size + (np.mean(self.sizes) if self.sizes else 0))
        credence = max(chance / (chance + 0.04 / (self.classes - 1)), 0.02)
        self.seen.update(["slowed"] * bool(pace < 1) + ["long"] * bool(length < 1))
        return 1 - in_64ths((1 - chance) * (1 - length)), in_64ths((1 - chance) * credence * length)

    def learn(self, groups, y):
        if y not in self.history:
            amounts, with_pieces = (1, 63 / 64), True
        elif len(set(self.history)) == 1:
            amounts, with_pieces = (1, 0), len(self.history) < 32
        else:
            amounts, with_pieces = self.weigh(y), self.answers[0][y] < adaptive.SURE
        last = self.history[-1] if self.history else None
        self.returns += y != last and y in self.history
        self.run = self.run + 1 if y == last else 1
        self.mixed += self.run <= 32
        self.history.append(y)
        for counts, features in zip(self.counts, groups[: 4 if with_pieces else 1], strict=False):
            for feature in features:
                counts.setdefault(feature, np.zeros((2, self.width)))[:, y] += amounts


@pytest.mark.parametrize("classes", ["ab", "abcde"])
def test_the_kernel_follows_the_formulas(classes):
    messages = list(wordy(300, classes=classes))
    messages[100:200] = sorted(messages[100:200], key=lambda message: message["label"])
    texts = [message["text"] for message in messages]
    labels = [message["label"] for message in messages]
    labels[260:275] = [classes[classes.index(label) - 1] for label in labels[260:275]]
    texts[250] = " ".join(texts[:8]).title()[:300]
    model = TextClassifier()
    proba = model.predict_then_learn(texts, labels)
    twin = Twin(len(classes))
    tokenizer = Tokenizer(ModelSettings())
    for text, label, row in zip(texts, labels, proba, strict=True):
        tokens = tokenizer.scan([text])
        words = tokens.hashes[: tokens.bounds[1]].tolist()
        lead = tokens.leads[: tokens.lead_bounds[1]].tobytes().decode("utf-32-le")
        if len(set(twin.history)) > 1:
            expected = twin.predict([words, *pieces(lead)])
            assert row[: len(expected)] == pytest.approx(expected, abs=1e-9)
        counted = words[: tokens.counted[0]] if len(tokens.counted) else words
        twin.learn([counted, *pieces(lead)], model.classes.index(label))
    assert set(twin.seen) == {"1 stages", "2 stages", "slowed", "long"}


def test_fixed_priors_take_the_place_of_the_streams_own():
    messages = list(wordy(600, classes=["ham"] * 4 + ["spam"]))
    texts = [message["text"] for message in messages]
    labels = [message["label"] for message in messages]
    odds = []
    for model in (TextClassifier(), TextClassifier(priors={"ham": 0.1, "spam": 0.9})):
        model.learn_many(texts, labels)
        proba = model.predict_proba_one("w1 w2")
        odds.append(proba["spam"] / proba["ham"])
    assert odds[1] / odds[0] == pytest.approx(9 * labels.count("ham") / labels.count("spam"))
