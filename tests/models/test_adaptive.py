"""The compiled adaptive model against its slow twin."""

import numpy as np
import pytest

from stream_nb import TextClassifier
from stream_nb.estimators.documents import MessageReader
from stream_nb.models.counting import lesson
from stream_nb.models.counting.arrays import AUTOLEARN, LEARN, PREDICT
from stream_nb.models.counting.steps import make_steps
from stream_nb.text import Tokenizer
from tests.models.twin.message import Message
from tests.models.twin.model import Twin
from tests.models.twin.traffic import Traffic
from tests.streams import wordy

BRANCHES = {
    *("stage 0", "stage 1", "stage 3", "stage 4"),
    *("words alone", "shapes alone", "layer not needed", "enough words"),
    *("only class", "young blend", "one-sided blend", "marginal class"),
    *("tempered", "familiar stretch"),
    *("passage decides", "passage yields", "passage vouched for", "passage under a fitted margin"),
    *("copy", "doubt", "corroborated under doubt"),
    *("allowance spent", "repeated dissent", "seconded dissent"),
    *("lone dissent out of turn", "dissent for a young class"),
    *("trusted", "not trusted: improbable", "not trusted: not shared", "not trusted: too many"),
    *("not trusted: unfamiliar", "not trusted: a copy"),
    *("latest label undone", "earlier label unlearned", "copy unlearned", "verdict unlearned"),
}


def run_kernel(events, keywords):
    """Take the events as one batch. Returns the tokens, the steps, and each step's answer."""
    fields = {"feature_fields": ["sender"], "tenant_field": "user", "embedding_field": "vector"}
    model = TextClassifier(**fields, **keywords)
    contents = MessageReader(model.settings, ()).read_all([event.message for event in events])
    tokens = Tokenizer(model.settings).scan(contents)
    steps, labels = make_steps([event.label for event in events], PREDICT)
    steps["action"] = [event.action for event in events]
    steps["undoes"] = [event.undoes for event in events]
    scored = model.model.counters.run(tokens, steps, labels)
    return tokens, steps, [answer for scores in scored for answer in scores.proba]


def compare(traffic, **keywords):
    """Check each answer, familiarity and lesson of a stream, and return the branches reached."""
    events = traffic.events
    tokens, steps, answers = run_kernel(events, keywords)
    twin = Twin(**keywords)
    taught = {}
    for i, event in enumerate(events):
        message = Message.of(tokens.part(i, i + 1))
        if event.undoes in taught:
            take_back = twin.unlearn_verdict if event.action & AUTOLEARN else twin.unlearn
            take_back(message, *taught[event.undoes])
        if not event.action & PREDICT:
            continue
        scored = twin.score(message)
        assert answers[i] == pytest.approx(scored.answer, abs=1e-9), (i, event)
        assert steps["familiarity"][i] == pytest.approx(scored.familiarity, abs=1e-9), (i, event)
        if event.action & LEARN:
            taught[i] = (event.label, twin.learn(scored, event.label))
        elif event.action & AUTOLEARN and (verdict := twin.learn_on_trust(scored)):
            taught[i] = verdict
        assert steps["receipt"][i] == (taught[i][1].as_number() if i in taught else 0), (i, event)
    assert np.count_nonzero(steps["label"][steps["undoes"] < 0]) == len(taught)
    return twin.reached


def test_the_kernels_agree_with_the_twin_on_every_branch():
    reached = compare(Traffic(["ham", "spam"], is_sorted=True))
    several = Traffic(["ham", "spam", "bill", "tour"], is_sorted=False)
    reached |= compare(several, alpha=0.5, priors={"spam": 0.1})
    assert reached == BRANCHES


def test_the_kernels_agree_with_the_twin_on_signs():
    traffic = Traffic(["ham", "spam", "bill"], is_sorted=False)
    random = np.random.default_rng(0)
    for event in traffic.events[::3]:
        if event.undoes < 0:
            initials = [event.message["text"].count(initial) for initial in "hsb"]
            event.message["vector"] = (initials + random.normal(size=3)).tolist()
    of_young = {"signs for a young class", "sure of a young class"}
    assert compare(traffic) >= {"stage 2", "signs not needed", *of_young}


def test_fixed_priors_take_the_place_of_the_streams_own():
    messages = list(wordy(600, classes=["ham"] * 4 + ["spam"]))
    texts = [message["text"] for message in messages]
    labels = [message["label"] for message in messages]
    odds = []
    for model in (TextClassifier(), TextClassifier(priors={"ham": 0.1, "spam": 0.9})):
        weights = list(map(model.learn_one, texts, labels))
        proba = model.predict_proba_one("w1 w2")
        odds.append(proba["spam"] / proba["ham"])
    copy = lesson.COPY / lesson.UNIT
    counted = [label for label, weight in zip(labels, weights, strict=True) if weight != copy]
    assert odds[1] / odds[0] == pytest.approx(9 * counted.count("ham") / counted.count("spam"))
