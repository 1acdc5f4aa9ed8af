"""The compiled adaptive model against the formulas of docs/models.md, written slowly."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.special import softmax

from stream_nb import TextClassifier
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from tests.streams import wordy


class Twin:
    def __init__(self, most):
        self.counts = defaultdict(lambda: np.zeros((2, most)))
        self.gain, self.bias, self.slope = np.array([0.3, 0.5, 4.0]), np.zeros(most), np.zeros(most)
        self.squares = {"gain": np.ones(3), "bias": np.ones(most), "slope": np.ones(most)}
        self.history, self.sizes, self.mixed, self.returns, self.run = [], [], 0, 0, 0

    def predict(self, tokens):
        k = self.k = len(set(self.history))
        known = np.array([self.counts[t][:, :k] for t in tokens if t in self.counts])
        known = known.reshape(-1, 2, k)
        mass = sum(self.counts.values())[:, :k] + [[0.1 * len(self.counts) + 1], [1]]
        scale = mass.mean(axis=1, keepdims=True) / mass
        p, x = (known[:, 0] + 0.1) * scale[0], known[:, 1] * scale[1] + 0.8 / k
        purity = (k * (p**2).sum(1) - p.sum(1) ** 2) / ((k - 1) * (p.sum(1) + 2) ** 2)
        vote = (purity / x.sum(1)) @ x
        views = np.array([np.log(p).sum(0), np.log(x).sum(0), vote])
        self.views = (views - views.mean(axis=1, keepdims=True)) / max(len(known), 1) ** 0.5
        self.size = np.log1p(len(known))
        self.excess = self.size - np.mean(self.sizes) if self.sizes else 0
        self.blend = self.gain @ self.views + self.bias[:k] + self.slope[:k] * self.excess
        trust = min(1, 4 * self.mixed / len(self.history), self.returns / 4) ** 2
        return softmax(trust * self.blend + (1 - trust) * self.views[0])

    def step(self, name, gradient):
        self.squares[name][: len(gradient)] += gradient**2
        return gradient / np.sqrt(self.squares[name][: len(gradient)])

    def learn(self, tokens, y):
        weight, last = float(y not in self.history), self.history[-1] if self.history else None
        if y in self.history and len(set(self.history)) > 1:
            self.blend[last] += self.run / 32
            error = softmax(self.blend) - np.eye(self.k)[y]
            weight = round(-64 * error[y]) / 64
            self.gain *= np.exp(-0.3 * self.step("gain", self.views @ error))
            self.bias[: self.k] -= 0.2 * self.step("bias", error)
            self.slope[: self.k] -= 0.3 * self.step("slope", error * self.excess)
            self.sizes.append(self.size)
        self.returns += y != last and y in self.history
        self.run = self.run + 1 if y == last else 1
        self.mixed += self.run <= 32
        self.history.append(y)
        for token in tokens:
            self.counts[token][:, y] += 1, weight


@pytest.mark.parametrize("classes", ["ab", "abcde"])
def test_the_kernel_follows_the_formulas(classes):
    messages = list(wordy(250, classes=classes))
    messages[100:200] = sorted(messages[100:200], key=lambda message: message["label"])
    texts, labels = [m["text"] for m in messages], [m["label"] for m in messages]
    model, twin, tokenizer = TextClassifier(), Twin(len(classes)), Tokenizer(ModelSettings())
    proba = model.predict_then_learn(texts, labels)
    for text, label, row in zip(texts, labels, proba, strict=True):
        tokens = tokenizer.scan_one(text).tolist()
        if len(set(twin.history)) > 1:
            expected = twin.predict(tokens)
            assert row[: len(expected)] == pytest.approx(expected, abs=1e-9)
        twin.learn(tokens, model.classes.index(label))


def test_fixed_priors_take_the_place_of_the_streams_own():
    messages = list(wordy(600, classes=["ham"] * 4 + ["spam"]))
    texts, labels = [m["text"] for m in messages], [m["label"] for m in messages]
    free, fixed = TextClassifier(), TextClassifier(priors={"ham": 0.1, "spam": 0.9})
    odds = []
    for model in (free, fixed):
        model.learn_many(texts, labels)
        proba = model.predict_proba_one("w1 w2")
        odds.append(proba["spam"] / proba["ham"])
    assert odds[1] / odds[0] == pytest.approx(9 * labels.count("ham") / labels.count("spam"))
