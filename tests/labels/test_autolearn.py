"""Verdicts that are learned on trust, and the real labels that replace them."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import SettingsError
from stream_nb.labels import LabelStore
from stream_nb.labels.store import now_ms
from stream_nb.messages import Records
from stream_nb.models.counting.arrays import LEARN
from stream_nb.settings import resolve
from tests import streams
from tests.streams import Stream, late, lines, wordy

WORDS = [("prize a b", "spam"), ("lunch c d", "ham")]
WARM = list(wordy(60))
MESSAGE = {"id": 7, "text": "spam1 spam2 spam3 ham1 prize"}  # With a word of ham, it is no copy.


def on_trust(stream):
    return {label: count for label, count in stream.model.autolearned.items() if count}


@pytest.fixture
def stream(make_stream):
    return make_stream(autolearn=True).feed(*WARM)


def test_a_verdict_is_learned_once_and_counted_apart(stream):
    real = stream.model.class_counts
    stream.feed(MESSAGE, MESSAGE)
    assert stream.outcome.autolearned.tolist() == [True, False]
    assert (stream.outcome.learned, len(stream.outcome.mistakes)) == (0, 0)
    assert (on_trust(stream.feed(MESSAGE)), stream.model.class_counts) == ({"spam": 1}, real)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("label", ["ham", "spam", None])
@pytest.mark.parametrize("order", ["after", "before", "with it again"])
def test_a_real_label_replaces_it_whatever_the_timestamps(make_stream, label, order, size):
    stream, direct = (
        make_stream(name, variant="multinomial", autolearn=name == "a") for name in "ab"
    )
    direct.feed(*WARM, MESSAGE | {"label": label})
    records = {
        "after": [MESSAGE, late(label), MESSAGE],
        "before": [late(label), MESSAGE, MESSAGE],
        "with it again": [MESSAGE, MESSAGE | {"label": label} if label else late(None), MESSAGE],
    }[order]
    timestamps = [now_ms() - 60_000 * ("label" in record) for record in records]
    stream.feed(*WARM)
    for i in range(0, 3, size):
        stream.feed(*records[i : i + size], timestamps=timestamps[i : i + size])
    assert (on_trust(stream), stream.model.digest()) == ({}, direct.model.digest())


def test_a_complaint_still_judges_the_verdict(stream):
    verdicts, wrong, is_late, _ = stream.feed(MESSAGE).feed(late("ham")).outcome.first_labels
    assert (verdicts.tolist(), wrong.tolist(), is_late.tolist()) == (["spam"], [True], [True])


def test_a_run_without_it_takes_back_what_an_earlier_one_learned(stream, tmp_path):
    before = stream.model.digest()
    stream.feed(MESSAGE)
    stream.task.store = LabelStore(tmp_path / "store", stream.store.end, resolve().state)
    assert stream.feed(MESSAGE | {"id": 8}, late(None)).model.digest() == before


def test_a_text_that_is_not_answered_is_not_learned(stream):
    stream.task.handle(Records(lines([MESSAGE]).splitlines(), [0]), LEARN)
    assert on_trust(stream) == {}


def test_it_needs_a_window():
    with pytest.raises(SettingsError, match="has to keep messages"):
        resolve({"autolearn": True, "window_days": 0})


@given(streams.records, streams.variants, st.integers(1, 9), st.booleans())
def test_neither_batching_nor_explaining_changes_it(records, variant, size, explain):
    warm = [{"text": f"{word} {label}", "label": label} for word, label in WORDS * 4]
    settings = resolve({"autolearn": True}).state
    with tempfile.TemporaryDirectory() as folder:
        whole = Stream(LabelStore(Path(folder, "a"), 0, settings), variant=variant, explain=explain)
        pieces = Stream(LabelStore(Path(folder, "b"), 0, settings), variant=variant)
        whole.feed(*warm, *records)
        pieces.feed_in_batches(warm + records, size)
        assert [a["proba"] for a in pieces.answers] == [a["proba"] for a in whole.answers]
        assert (pieces.model.digest(), on_trust(pieces)) == (whole.model.digest(), on_trust(whole))
        for stream in (whole, pieces):
            stream.feed(*(late(None, record["id"]) for record in records))
    assert pieces.model.digest() == whole.model.digest()


@pytest.mark.parametrize(
    ("label", "stated", "hints"), [("ham", {}, 1), ("spam", {}, 0), ("ham", {"autolearn": True}, 0)]
)
def test_a_stream_of_complaints_gets_one_hint(make_stream, caplog, label, stated, hints):
    stream = make_stream(**stated).feed(*WARM)
    stream.feed(*(MESSAGE | {"id": i} for i in range(100)))
    stream.feed_in_batches([late(label, i) for i in range(100)], 1)
    assert caplog.text.count("--autolearn") == hints
