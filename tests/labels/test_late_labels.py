import tempfile
from pathlib import Path

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.labels import LabelStore, blocks, store
from stream_nb.messages import Records
from stream_nb.settings import StateSettings
from tests import streams
from tests.streams import Stream, wordy

DAY = 86_400_000
NOW = store.now_ms()
WARM = list(wordy(30))
MESSAGE = {"id": 7, "text": "claim your prize w1"}


def label(name, id="7"):
    return {"id": id, "label": name}


@pytest.fixture
def stream(tmp_path):
    return Stream(LabelStore(tmp_path, 0, StateSettings()))


def final_labels(records):
    """The rules, one record at a time."""
    messages, newest, waiting = [], {}, {}
    for record in records:
        id = record["id"]
        if "text" in record:
            if id not in newest or newest[id]["text"] != record["text"]:
                newest[id] = {"text": record["text"], "label": waiting.pop(id, None)}
                messages.append(newest[id])
            newest[id]["label"] = record.get("label", newest[id]["label"])
        elif id in newest:
            newest[id]["label"] = record["label"]
        else:
            waiting[id] = record["label"]
    return messages


@given(streams.records, streams.variants, st.integers(1, 9))
def test_the_counters_are_those_of_the_final_labels_in_any_batching(records, variant, size):
    with tempfile.TemporaryDirectory() as folder:
        whole, pieces = (
            Stream(LabelStore(Path(folder, name), 0, StateSettings()), variant=variant)
            for name in "ab"
        )
        whole.feed(*records)
        pieces.feed_in_batches(records, size)
    assert pieces.answers == whole.answers
    assert sorted(pieces.mistakes) == sorted(whole.mistakes)
    assert pieces.model.digest() == whole.model.digest()
    direct = Stream(variant=variant).feed(*final_labels(records)).model
    assert (whole.model.class_counts, whole.model.tokens) == (direct.class_counts, direct.tokens)
    assert variant == "adaptive" or whole.model.digest() == direct.digest()


@pytest.mark.parametrize("size", [1, 5])
def test_labelled_relabelled_and_unlearned_is_as_if_never_seen(stream, size):
    before = stream.feed(*WARM).model.digest()
    stream.feed_in_batches([MESSAGE, *map(label, ["spam", "ham", "HAM"])], size)
    assert stream.model.digest() != before
    assert stream.feed(label(None), label(None)).model.digest() == before
    assert (len(stream.answers), stream.errors) == (31, [])


def test_the_later_timestamp_wins_whatever_the_order(stream):
    stream.feed(MESSAGE, label("spam"), timestamps=[NOW - 9, NOW - 1])
    assert stream.feed(label("ham"), timestamps=[NOW - 5]).model.class_counts == {"spam": 1}


def test_a_late_label_counts_as_a_mistake_if_the_verdict_was_another(stream):
    stream.feed(*WARM, {"id": 1, "text": "spam1 spam2"}, {"id": 2, "text": "spam1 spam2"})
    stream.mistakes.clear()
    assert stream.feed(label("spam", 1), label("ham", 2), label("spam", 2)).mistakes == [
        False,
        True,
    ]


def test_a_label_past_the_window_waits_and_then_expires(stream):
    stream.feed(MESSAGE, label("spam"), timestamps=[NOW - 20 * DAY, NOW - 10 * DAY])
    own = stream.ledger
    assert (stream.model.classes, own.waiting, own.overdue(own.clock)) == ((), 1, [])
    stream.feed({"text": "later"}, timestamps=[NOW])
    (error,) = own.expire(own.overdue(own.clock))
    assert (error.offset, error.value) == (1, b'{"id":"7","label":"spam"}')
    assert "expired" in error.error
    assert (own.waiting, own.give_up()) == (0, [])


def test_a_timestamp_from_the_future_expires_nothing(stream):
    stream.feed(label("spam"), {"text": "x"}, timestamps=[NOW, NOW + 999 * DAY])
    assert stream.ledger.overdue(stream.ledger.clock) == []


def test_the_oldest_labels_are_given_up_when_too_many_wait(stream, monkeypatch):
    monkeypatch.setattr(store, "MAX_WAITING", 3)
    stream.feed(*(label("spam", i) for i in range(5)))
    assert [error.offset for error in stream.ledger.expire()] == [0, 1]


def test_text_is_erased_once_the_window_has_passed(stream, tmp_path, monkeypatch):
    stream.feed(MESSAGE)
    for days, files in ((6.9, 1), (7.1, 0)):
        monkeypatch.setattr(store, "now_ms", lambda days=days: NOW + int(days * DAY))
        stream.ledger.expire()
        stream.ledger.erase()
        assert len(list(tmp_path.iterdir())) == files


def test_the_window_bounds_the_room_on_disk(tmp_path):
    stream = Stream(LabelStore(tmp_path, 0, StateSettings(window_gb=1e-4)))
    for start in range(0, 5000, 20):
        stream.feed(*({"id": i, "text": f"message number {i}"} for i in range(start, start + 20)))
        stream.ledger.expire()
        stream.ledger.erase()
    assert 80_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
    assert stream.feed(label("old", 0), label("new", 4000)).model.class_counts == {"new": 1}


@pytest.mark.parametrize("damage", ["none", "index", "tail"])
def test_a_ledger_opens_as_it_was_at_a_position(tmp_path, damage):
    settings = StateSettings(window_gb=1e-3)
    stream = Stream(LabelStore(tmp_path, 0, settings)).feed(label("early", "later"))
    stream.feed_in_batches([{"id": i, "text": f"number {i}"} for i in range(4000)], 100)
    stream.ledger.syncer()()
    end = stream.ledger.end
    stream.feed({"id": "uncommitted", "text": "x"})
    if damage == "index":
        min(tmp_path.glob("*.index")).write_bytes(b"junk")
    if damage == "tail":
        with max(tmp_path.glob("*.log")).open("ab") as file:
            file.write(b"\xff" * 99)
    again = Stream(LabelStore(tmp_path, end, settings))
    again.feed(
        label("a", 0), label("a", 3999), label("b", "uncommitted"), {"id": "later", "text": ""}
    )
    assert again.model.class_counts == {"a": 2, "early": 1}


def test_a_copy_restored_from_the_blocks_can_unlearn(stream, tmp_path):
    before = stream.feed(*WARM).model.digest()
    stream.feed(MESSAGE | {"label": "spam"})
    copy, end = LabelStore(tmp_path / "copy", 0, StateSettings()), 0
    for block in stream.ledger.take_blocks():
        copy.restore(block, end := end + len(block))
    stream.ledger = copy
    assert stream.feed(label(None)).model.digest() == before


def test_a_label_is_relayed_to_the_partition_with_its_message(stream, tmp_path):
    other = Stream(LabelStore(tmp_path / "other", 0, StateSettings())).feed(MESSAGE)
    stream.feed(label("spam"), label("ham", "nobody"))
    claims = other.ledger.claims(stream.ledger.questions())
    for _ in range(2):
        other.engine.grant(stream.ledger.release(claims[:, 0].tolist()), other.ledger)
    assert (other.model.class_counts, stream.ledger.waiting) == ({"spam": 1}, 1)


def test_raw_mail_is_unlearned_byte_for_byte(tmp_path):
    stream = Stream(LabelStore(tmp_path, 0, StateSettings()), format="email", mail=True)
    stream.feed(b"Content-Type: text/plain; charset=koi8-r\n\n" + "приз".encode("koi8-r"))
    stream.decoder = Stream().decoder
    assert stream.feed(label("spam", "0:0")).model.tokens > 0
    assert stream.feed(label(None, "0:0")).model.tokens == 0


def test_the_hashes_of_ids_are_a_stored_format():
    assert blocks.id_keys(["m1", 7, "7", "é\n"]).tolist() == [
        1203859406304086212,
        -2232347736718149605,
        -2232347736718149605,
        5207006192847371406,
    ]


@given(st.lists(st.integers(0, 20) | st.integers(-(2**63), 2**63 - 1), max_size=30))
def test_any_bytes_are_indexed_within_bounds(numbers):
    data = np.array([(2 << 32) + 80, *numbers], np.int64)
    end, entries, _, _ = blocks.survey(data, 0)
    tags, places, waiting = (
        np.zeros(64, np.uint16),
        np.zeros(64, np.uint32),
        np.zeros(entries, np.uint32),
    )
    assert blocks.index(data[:end], 0, tags, places, waiting) <= entries <= len(data) // 4


@given(streams.records, st.integers(1, 9))
def test_preparing_ahead_changes_nothing(records, size):
    priors = {"ham": 0.5, "spam": 0.5}  # So that phish is refused after it was tokenised.
    values = Records([*map(orjson.dumps, records)], range(len(records)))
    with tempfile.TemporaryDirectory() as folder:
        plain, ahead = (
            Stream(LabelStore(Path(folder, name), 0, StateSettings()), priors=priors)
            for name in "ab"
        )
        batches = [ahead.prepare(values.sliced(i, i + size)) for i in range(0, len(records), size)]
        answers = b"".join(ahead.engine.process(batch).answers for batch in batches)
        assert [*map(orjson.loads, answers.splitlines())] == plain.feed(*records).answers
    assert ahead.model.digest() == plain.model.digest()


@pytest.mark.parametrize("count", [1, 15, 16, 65_535, 65_536])
def test_the_ledger_gives_back_texts_and_mails_of_every_size(count):
    sizes = [0, 1, 31, 32, 255, 256, 65_535, 65_536]
    texts = [piece * size for size in sizes for piece in ("x", "é", b"\xff")]
    texts = (texts + ["short"] * count)[:count]
    data = blocks.pack(blocks.bodies_of(texts), [None], written=0)
    entries = [blocks.read(data, 2 + 4 * i) for i in range(count)]
    assert [e.body if e.kind == blocks.RAW_MAIL else e.body.decode() for e in entries] == texts
