"""A model that folds in another's changes becomes that model."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.labels import LabelStore
from stream_nb.models.counting import changes
from stream_nb.settings import StateSettings
from stream_nb.state.packet import pack, unpack
from tests import streams
from tests.streams import Stream, wordy


def entry(model):
    return unpack(b"".join(pack(changes.to_packet(model.take_changes()))))


def fold(model, packet):
    for change in changes.from_packet(packet):
        model.apply(change)


@given(
    streams.records,
    streams.variants,
    st.integers(1, 12),
    st.sampled_from([{}, {"max_tokens": 8}, {"half_life": 6}, {"max_tokens": 9, "half_life": 3}]),
)
def test_a_replay_answers_exactly_as_the_original(records, variant, size, limit):
    with tempfile.TemporaryDirectory() as folder:
        writer = Stream(LabelStore(Path(folder), 0, StateSettings()), variant=variant, **limit)
        reader = Stream(variant=variant, **limit)
        writer.model.track_changes()
        for start in range(0, len(records), size):
            fold(reader.model, entry(writer.feed(*records[start : start + size]).model))
        assert reader.model.digest() == writer.model.digest()
        writer.task.store = None
        reader.offset = writer.offset
        more = [{"text": "prize a b", "label": "spam"}, {"text": "c", "label": "ham"}] * 4
        assert reader.feed(*more).answers == writer.feed(*more).answers[-8:]


def test_workers_converge_in_whatever_order_they_fold():
    workers, journals = [Stream() for _ in range(3)], []
    for seed, worker in enumerate(workers):
        worker.model.track_changes()
        batches = (wordy(1500, 10 * seed + i, classes="abcd"[seed:]) for i in range(2))
        journals.append([entry(worker.feed(*batch).model) for batch in batches])
    for i, worker in enumerate(workers):
        for packet in (*journals[i - 1], *journals[i - 2]):
            fold(worker.model, packet)
    assert len({worker.model.digest() for worker in workers}) == 1
    assert sum(workers[0].model.class_counts.values()) == 9000
    assert workers[0].model.take_changes() == []


def test_a_count_too_large_for_32_bits_goes_through_the_journal():
    by_class = changes.ClassChanges(["a"], [1], [1.0], [0], 1, {})
    zero = np.array([0])
    change = changes.Change(by_class, np.array([7]), zero, zero, np.array([[3e9]]))
    (back,) = changes.from_packet(changes.to_packet([change]))
    assert back.amounts.tolist() == [[3e9]]
