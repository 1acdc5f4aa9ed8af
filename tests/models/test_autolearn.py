"""The step that learns a verdict on trust, its guards, and taking it back."""

import numpy as np
import pytest

from stream_nb.estimators.documents import MessageReader
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import AUTOLEARN, FIELDS, PREDICT, UNLEARN, VARIANTS
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import make_steps
from stream_nb.models.counting.tuning import TRUSTED
from stream_nb.models.decision import Decider
from stream_nb.settings import DecisionSettings
from stream_nb.text import Tokenizer
from tests.fuzzing import resealed
from tests.streams import Stream, wordy

TEXTS = [message["text"] for message in wordy(200, seed=1)] + ["", "w1 w2"]
DECISIONS = [{}, {"threshold": {"spam": 200}}, {"loss": {"ham": {"spam": 200}}}]


def trained(labels=200, **settings):
    return Stream(**settings).feed(*wordy(labels)).model


def autolearn(model, texts=TEXTS, **decisions):
    """Returns the tokens, the steps, the labels, and each verdict with its probability."""
    decider = Decider(DecisionSettings(**decisions))
    tokens = Tokenizer(model.settings).scan(texts)
    steps, labels = make_steps([None] * len(texts), PREDICT)
    steps["action"] |= AUTOLEARN
    (scores,) = model.run(tokens, steps, labels, decider=decider)
    winners, _ = decider.decide(scores.classes, scores.proba)
    told = [(scores.classes[c], row[c]) for c, row in zip(winners, scores.proba, strict=True)]
    return tokens, steps, labels, told


@pytest.mark.parametrize("variant", VARIANTS)
def test_verdicts_are_counted_apart_and_taken_back_exactly(variant):
    model = trained(variant=variant)
    digest = model.digest()
    class_counts = model.class_counts
    tokens, steps, labels, _ = autolearn(model)
    assert model.class_counts == class_counts
    assert sum(model.autolearned.values()) == np.count_nonzero(steps["label"]) > 150
    assert model.digest() != digest
    steps["action"] = UNLEARN | AUTOLEARN
    steps["receipt"] = steps["receipt"].astype(np.float32)
    model.run(tokens, steps, labels)
    assert (model.digest(), model.autolearned) == (digest, dict.fromkeys(class_counts, 0))


def test_a_step_takes_back_an_earlier_one_whether_or_not_that_learned():
    model = trained()
    digest = model.digest()
    steps, labels = make_steps([None] * len(TEXTS), PREDICT)
    steps["action"] |= AUTOLEARN
    undoing = steps.copy()
    undoing["action"] = UNLEARN | AUTOLEARN
    undoing["undoes"] = np.arange(len(steps))
    both = np.concatenate([steps, undoing])
    model.run(Tokenizer(model.settings).scan(TEXTS), both, labels)
    assert 0 < np.count_nonzero(both["label"]) < len(both)
    assert model.digest() == digest


@pytest.mark.parametrize("decisions", DECISIONS)
def test_only_the_verdict_that_was_told_is_learned_and_only_if_it_is_probable(decisions):
    _, steps, labels, told = autolearn(trained(variant="multinomial"), **decisions)
    learned = [labels[place] for place in steps["label"]]
    assert learned == [verdict if probability >= TRUSTED else None for verdict, probability in told]
    assert any(probability < 0.2 for _, probability in told) == bool(decisions)


@pytest.mark.parametrize("decisions", DECISIONS)
def test_adaptive_learns_no_other_verdict_than_a_probable_one_that_was_told(decisions):
    """It also declines some of those. The twin checks which."""
    _, steps, labels, told = autolearn(trained(), **decisions)
    learned = np.flatnonzero(steps["label"])
    assert len(learned) > 100
    assert [labels[steps["label"][i]] for i in learned] == [told[i][0] for i in learned]
    assert min(told[i][1] for i in learned) >= TRUSTED


@pytest.mark.parametrize("variant", ["adaptive", "multinomial"])
def test_a_handful_of_labels_cannot_steer_a_flood_of_verdicts(variant):
    model = trained(labels=8, variant=variant)
    autolearn(model, [message["text"] for message in wordy(3000)])
    assert model.autolearned == {label: n * n for label, n in model.class_counts.items()}


def test_a_verdict_counts_no_field():
    model = trained(feature_field=["id"])
    before = model.table.counts[model.table.tags == FIELDS]
    rows = [{"text": text, "id": ["m1", "never seen"]} for text in TEXTS]
    autolearn(model, MessageReader(model.settings, ()).read_all(rows))
    assert sum(model.autolearned.values()) > 100
    assert len(before) > 100
    assert np.array_equal(model.table.counts[model.table.tags == FIELDS], before)


def test_the_counts_go_through_a_snapshot_the_journal_and_a_merge():
    writer = trained()
    reader = CountingModel.from_state(writer.state())
    writer.track_changes()
    autolearn(writer)
    for change in changes.from_packet(resealed(changes.to_packet(writer.take_changes()))):
        reader.apply(change)
    restored = CountingModel.from_state(resealed(writer.state()))
    for copy in (reader, restored):
        assert (copy.digest(), copy.autolearned) == (writer.digest(), writer.autolearned)
    restored.merge(writer)
    assert restored.autolearned == {label: 2 * n for label, n in writer.autolearned.items()}
