"""Late labels for messages that an earlier model had counted."""

import pytest

from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime.commands import Swap
from tests.labels.test_retraction import FIELDS, carry_out, retract
from tests.streams import Stream, late, wordy

MESSAGE = {"id": "7", "text": "spam1 w1 w2"}


@pytest.fixture(params=["adaptive", "multinomial"])
def variant(request):
    return request.param


def retrained(variant, **stated):
    return Stream(variant=variant, **stated).feed(*wordy(200, 1, ("spam", "ham", "phish")))


@pytest.mark.parametrize("between", [[], [MESSAGE], [late("spam", by="overruled", trusted=0)]])
@pytest.mark.parametrize("label", ["spam", "ham"])
def test_a_label_is_learned_and_takes_out_nothing_that_the_new_model_lacked(
    make_stream, variant, label, between
):
    stream = make_stream(variant=variant, autolearn=True, **FIELDS)
    stream.feed(*wordy(50), MESSAGE | {"label": "spam", "trusted": 1}, MESSAGE | {"id": "8"})
    new = retrained(variant)
    untouched = new.model.digest()
    carry_out(stream, Swap(1), new.model.state())
    assert stream.feed(*between, late(None, "8"), late(None, "m3")).model.digest() == untouched
    stream.feed(late(label, trusted=1))
    assert stream.model.class_counts[label] == new.model.class_counts[label] + 1
    assert stream.feed(late(None, trusted=1)).model.digest() == untouched


def test_a_retraction_neither_takes_out_nor_puts_back_what_came_before(make_stream, variant):
    stream = make_stream(variant=variant, **FIELDS).feed(*wordy(50))
    stream.feed(*(late("junk", f"m{i}", by="eve") for i in range(20)))
    new = retrained(variant)
    carry_out(stream, Swap(1), new.model.state())
    stream.feed(*(late("junk", f"m{i}", by="eve") for i in range(10, 30)))
    assert stream.model.class_counts["junk"] == 20
    assert retract(stream, reporter="eve") == 40
    assert stream.model.digest() == new.model.digest()


@pytest.mark.parametrize("stated", [{}, {"half_life": 150}, {"tenant_field": "id"}])
def test_the_stream_and_its_journal_go_on_as_the_new_model_would(make_stream, stated):
    stream = make_stream(**stated)
    stream.model.track_changes()
    stream.feed(*wordy(80), late("spam", "awaited"))
    new = retrained("adaptive", **stated)
    carry_out(stream, Swap(1), new.model.state())
    more = [message | {"id": f"new {i}"} for i, message in enumerate(wordy(300, 2))]
    scores = [[a["proba"] for a in each.feed(*more).answers[-300:]] for each in (stream, new)]
    assert scores[0] == [pytest.approx(proba) for proba in scores[1]]
    carry_out(stream, Swap(1), retrained("adaptive", **stated).model.state())
    assert stream.model.digest() == new.model.digest()
    assert stream.store.waiting == 1
    reader = CountingModel(stream.model.settings)
    for change in changes.from_packet(changes.to_packet(stream.task.checkpoint().changes)):
        reader.apply(change)
    assert reader.digest() == new.model.digest()
