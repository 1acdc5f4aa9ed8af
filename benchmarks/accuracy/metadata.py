"""Tenants and feature fields, generated over corpora that have neither."""

import random
from collections.abc import Callable, Iterator, Sequence
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.accuracy.reports import called_spam, split
from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from stream_nb import TextClassifier

Field = Callable[[random.Random, str], Any]
"""Draws a field's value for a message that has this label."""

FIELDS: dict[str, Field] = {
    "Agrees with the label 90% of the time": lambda chance, y: (
        (y == "spam") == (chance.random() < 0.9)
    ),
    "One of 10 values, at random": lambda chance, _: f"v{chance.randrange(10)}",
    "One of 500 values, at random": lambda chance, _: f"v{chance.randrange(500)}",
    "New in every message": lambda chance, _: f"v{chance.getrandbits(64)}",
}


def error_pct(messages: Sequence[Any], labels: Sequence[str], **keywords: Any) -> float:
    """Predict every message, then learn it, from an empty model."""
    model = TextClassifier(**keywords)
    proba = model.predict_then_learn(messages, labels)
    said = np.array(model.classes)[proba.argmax(axis=1)]
    return float(100 * np.mean((said != labels) | (proba.max(axis=1) == 0)))


def with_field(corpus: Corpus, field: Field, seed: int) -> float:
    """The error % when each message has a feature field."""
    chance = random.Random(seed)
    messages = [{"text": text, "field": field(chance, label)} for text, label in corpus]
    return error_pct(messages, corpus.labels, feature_fields=["field"])


def tenant_stream(corpus: Corpus, tenants: int, seed: int) -> tuple[list[int], list[str]]:
    """Each message's tenant, drawn at random, and the label that this tenant gives it.

    On `reuters_r8`, `earn` is spam to all the tenants, and `acq` to 30% of them. On any other
    corpus they agree.
    """
    chance = random.Random(seed)
    owners = [chance.randrange(tenants) for _ in corpus]
    if corpus.name != "reuters_r8":
        return owners, corpus.labels
    return owners, [
        "spam" if topic == "earn" or (topic == "acq" and owner < 0.3 * tenants) else "ham"
        for topic, owner in zip(corpus.labels, owners, strict=True)
    ]


def layered(corpus: Corpus, tenants: int, seed: int) -> float:
    """The error % on a stream of tenants, of a model with a layer for each."""
    owners, labels = tenant_stream(corpus, tenants, seed)
    return error_pct(_owned(corpus.texts, owners), labels, tenant_field="tenant")


def unlayered(corpus: Corpus, tenants: int, seed: int) -> float:
    """The error % on a stream with tenants, of a model that is not told the tenants."""
    return error_pct(corpus.texts, tenant_stream(corpus, tenants, seed)[1])


def spoiled(corpus: Corpus, seed: int) -> dict[str, float]:
    """Train 10 tenants, of whom one then reports 500 hams as spam: the % of ham called spam."""
    taught, ham, _ = split(corpus, seed)
    chance = random.Random(seed)
    model = TextClassifier(tenant_field="tenant")
    owners = [chance.randrange(10) for _ in taught]
    model.learn_many(_owned(taught.texts, owners), taught.labels)
    reported, unseen = ham[:500], ham[500:]
    of_others = _owned(unseen, [chance.randrange(1, 10) for _ in unseen])
    before = called_spam(model, of_others)
    model.learn_many(_owned(reported, [0] * 500), ["spam"] * 500)
    return {
        "The others', before": before,
        "The others', after": called_spam(model, of_others),
        "Its own, after": called_spam(model, _owned(unseen, [0] * len(unseen))),
    }


def report(corpora: Sequence[Corpus], seeds: int) -> None:
    """Print the tables, for those of the corpora that they were defined on."""
    named = {corpus.name: corpus for corpus in corpora}
    if corpus := named.get("youtube_spam"):
        table("Error % with a feature field", ["Field", corpus.name], _field_rows(corpus, seeds))
    streams = [("reuters_r8", 10), ("reuters_r8", 100), ("enron1", 100)]
    rows: list[Row] = [
        [
            name,
            str(n),
            *(mean(run(named[name], n, s) for s in range(seeds)) for run in (unlayered, layered)),
        ]
        for name, n in streams
        if name in named
    ]
    if rows:
        table("Error % with tenants", ["Corpus", "Tenants", "One model", "With layers"], rows)
    if corpus := named.get("enron1"):
        spoilings = [spoiled(corpus, seed) for seed in range(seeds)]
        shares = ([whose, mean(run[whose] for run in spoilings)] for whose in spoilings[0])
        table("One tenant reports 500 hams as spam", ["Unseen ham", "Called spam, %"], shares)


def _field_rows(corpus: Corpus, seeds: int) -> Iterator[Row]:
    yield "None", error_pct(corpus.texts, corpus.labels)
    for name, field in FIELDS.items():
        yield name, mean(with_field(corpus, field, seed) for seed in range(seeds))


def _owned(texts: Sequence[str], owners: Sequence[int]) -> list[dict[str, str]]:
    return [{"text": text, "tenant": f"u{n}"} for text, n in zip(texts, owners, strict=True)]
