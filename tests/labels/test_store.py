"""The label store: its window, its files, its copies, and labels between partitions."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import Reason
from stream_nb.labels import blocks, bodies, index, store
from stream_nb.labels.keys import id_keys, with_tenants
from stream_nb.labels.log import Log
from stream_nb.messages import Document
from tests.streams import late, wordy

DAY = 86_400_000
MESSAGE = {"id": 7, "text": "claim your prize w1"}


def numbered(first, count):
    return [{"id": i, "text": f"message number {i}"} for i in range(first, first + count)]


def fill(stream, count):
    for first in range(0, count, 20):
        stream.feed(*numbered(first, 20))
        stream.store.expire()
        stream.store.drop_expired()


@pytest.fixture
def days_later(monkeypatch):
    now = store.now_ms()
    return lambda days: monkeypatch.setattr(store, "now_ms", lambda: now + int(days * DAY))


def test_a_label_expires_a_window_after_it_came_restart_or_not(make_stream, days_later):
    beside = {"topic": "in", "keys": [b"k"], "headers": [[("trace", b"1")]]}
    end = make_stream().feed(late("spam"), **beside).store.end
    days_later(6.9)
    reopened = make_stream(end=end).store
    assert (reopened.expire(), reopened.waiting) == ([], 1)
    days_later(7.1)
    (error,) = reopened.expire()
    assert (error.reason, error.value) == (Reason.LABEL_EXPIRED, b'{"id":"7","label":"spam"}')
    assert (error.topic, error.key, error.headers) == ("in", b"k", [("trace", b"1")])
    assert (reopened.waiting, reopened.give_up()) == (0, [])


def test_the_oldest_labels_are_given_up_when_too_many_wait(stream, monkeypatch):
    monkeypatch.setattr(store, "MAX_WAITING", 3)
    stream.feed(*(late("spam", i) for i in range(5)))
    assert [error.offset for error in stream.store.expire()] == [0, 1]


def test_text_is_erased_once_the_window_has_passed(stream, tmp_path, days_later):
    stream.feed(MESSAGE)
    for days, files in ((6.9, 1), (7.1, 0)):
        days_later(days)
        stream.store.expire()
        stream.store.drop_expired()
        assert len(list((tmp_path / "store").iterdir())) == files


def test_the_window_bounds_the_room_on_disk_and_says_so_once(make_stream, tmp_path, caplog):
    stream = make_stream(window_gb=1e-4)
    fill(stream, 5000)
    assert 80_000 < sum(path.stat().st_size for path in (tmp_path / "store").iterdir()) <= 100_000
    assert stream.feed(late("old", 0), late("new", 4000)).model.class_counts == {"new": 1}
    assert caplog.text.count("Raise --window-gb") == 1


@pytest.mark.parametrize(
    ("others", "room"),
    [([0] * 11, 120_000), ([10_000] * 2 + [0] * 9, 100_000), ([10**6] * 11, 10_000)],
)
def test_a_partition_takes_the_room_that_the_others_leave(make_stream, others, room):
    stream = make_stream(window_gb=12e-5, shares=12)
    stream.store.share_room(others)
    fill(stream, 3000)
    assert 0.8 * room < stream.store.size <= room


@pytest.mark.parametrize("damage", ["none", "index", "tail"])
def test_a_store_opens_as_it_was_at_a_position(make_stream, tmp_path, damage):
    stream = make_stream(window_gb=1e-3).feed(late("early", "later"))
    stream.feed_in_batches(numbered(0, 4000), 100)
    stream.store.syncer()()
    end = stream.store.end
    stream.feed({"id": "uncommitted", "text": "x"})
    if damage == "index":
        min(tmp_path.rglob("*.index")).write_bytes(b"junk")
    if damage == "tail":
        with max(tmp_path.rglob("*.log")).open("ab") as file:
            file.write(b"\xff" * 99)
    again = make_stream(end=end, window_gb=1e-3)
    again.feed(late("a", 0), late("a", 3999), late("b", "uncommitted"), {"id": "later", "text": ""})
    assert again.model.class_counts == {"a": 2, "early": 1}


@pytest.mark.parametrize("is_open", [True, False], ids=["while running", "between runs"])
def test_no_changed_byte_has_another_text_or_label_unlearned(make_stream, tmp_path, is_open):
    first = make_stream(variant="multinomial").feed(*wordy(4))
    before = first.model.digest()
    start = first.store.end
    first.feed(MESSAGE | {"label": "spam"})
    learned = first.model.digest()
    state = first.model.state()
    (path,) = tmp_path.rglob("*.log")
    sound = path.read_bytes()
    refused = 0
    for at in range(start + 16, len(sound)):
        damaged = sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :]
        path.write_bytes(sound if is_open else damaged)
        stream = make_stream(end=len(sound), variant="multinomial")
        stream.model = stream.engine.model = first.model.from_state(state)
        with path.open("r+b") as file:
            file.write(damaged)
        stream.feed(late(None))
        is_refused = bool(stream.errors or stream.store.waiting)
        assert stream.model.digest() == (learned if is_refused else before)
        assert all("damaged" in error.error for error in stream.errors)
        assert not (is_open and stream.store.waiting)
        refused += is_refused
    assert refused >= blocks.ENTRY.itemsize + len("spam") + len(MESSAGE["text"])


def test_damage_is_reported_as_the_store_opens_and_spares_other_messages(
    make_stream, tmp_path, caplog
):
    end = make_stream().feed(*numbered(0, 3)).store.end
    (path,) = tmp_path.rglob("*.log")
    path.write_bytes(path.read_bytes().replace(b"number 1", b"number 9"))
    stream = make_stream(end=end).feed(*(late("spam", i) for i in range(3)))
    assert f"1 of the entries in {path} are damaged" in caplog.text
    assert (stream.model.class_counts, [e.offset for e in stream.errors]) == ({"spam": 2}, [1])
    assert stream.feed(*numbered(1, 1), late("spam", 1)).model.class_counts == {"spam": 3}


def test_a_copy_restored_from_the_blocks_can_unlearn(make_stream):
    stream = make_stream()
    before = stream.feed(*wordy(30)).model.digest()
    stream.feed(MESSAGE | {"label": "spam"})
    copy = make_stream("copy").store
    for block in stream.store.take_blocks():
        copy.restore(block, copy.end + len(block))
    stream.task.store = copy
    assert stream.feed(late(None)).model.digest() == before


@pytest.mark.parametrize("names", [{}, {"user": "ann"}], ids=["no tenant", "its tenant"])
def test_a_label_is_relayed_to_the_partition_with_its_message(make_stream, names):
    asker, other = (make_stream(name, tenant_field="user") for name in "ab")
    other.feed(MESSAGE | {"user": "ann"})
    asker.feed(late("spam", **names), late("ham", "nobody"), late("ham", user="bob"))
    claims = other.store.claims(asker.store.questions())
    for _ in range(2):
        other.task.grant(asker.store.release(claims[:, 0].tolist()))
    assert (other.model.class_counts, asker.store.waiting) == ({"spam": 1}, 2)


@pytest.mark.parametrize("names", [{}, {"user": "ann"}], ids=["no tenant", "its tenant"])
def test_a_remembered_question_is_answered_once_when_its_message_comes(make_stream, names):
    questions = make_stream("a", tenant_field="user").feed(late("spam", **names)).store.questions()
    first = make_stream("b").store
    assert len(first.claims(questions, remember=True)) == 0
    other = make_stream("b", first.end, tenant_field="user").feed(*numbered(0, 3))
    assert len(other.store.take_claims()) == 0
    other.feed(MESSAGE | {"user": "ann"}).feed(MESSAGE | {"user": "ann"})
    assert other.store.take_claims()[:, 0].tolist() == questions[:, 0].tolist()


def test_questions_are_chosen_by_position(stream):
    ends = [stream.feed(late("spam", i)).store.end for i in range(3)]
    assert stream.store.questions(since=ends[0], until=ends[1])[:, 0] == id_keys([1])


def test_keys_and_checksums_are_a_stored_format():
    keys = id_keys(["m1", 7, "7", "é\n"])
    assert keys.tolist() == [
        1203859406304086212,
        -2232347736718149605,
        -2232347736718149605,
        5207006192847371406,
    ]
    assert with_tenants(keys[:2], ["ann", None]).tolist() == [-2231177718894435963, keys[1]]
    entries, body = bodies.draft_of(["claim your prize"])
    entries["body_at"] = 2  # Where the releases put it.
    block = blocks.pack([blocks.Draft(entries, bytes(2) + body)], ["spam"], written=0)
    assert np.frombuffer(block, blocks.ENTRY, 1, 16)["checksum"] == 3397518234


@given(
    st.lists(st.text() | st.text('"\\\0\b\t\n\f\r\x1f\x7f/a') | st.integers(-(2**63), 2**63 - 1))
)
def test_a_key_is_the_hash_of_the_ids_spelling_in_json(ids):
    def key(id):
        state = 0x2545F4914F6CDD1D
        for byte in json.dumps(str(id), ensure_ascii=False)[1:-1].encode():
            state = (state ^ byte) * 0x9E3779B97F4A7C15 % 2**64
            state ^= state >> 32
        state = state * 0xD6E8FEB86659FD93 % 2**64
        return state ^ state >> 32

    assert id_keys(ids).view(np.uint64).tolist() == list(map(key, ids))


@given(st.lists(st.integers(0, 60) | st.integers(-(2**63), 2**63 - 1), min_size=13, max_size=30))
def test_any_bytes_are_indexed_and_read_within_bounds(numbers):
    data = blocks.octets(np.array([(2 << 32) + 112, *numbers], np.int64).tobytes())
    for width in (4, 5, blocks.WIDTH):
        end, count, _, _ = blocks.survey(blocks.words(data), 0, width)
        assert count >= 2
        table = np.zeros(64, np.uint16), np.zeros(64, np.uint32)
        whole = blocks.words(data[: 8 * end])
        assert index.add(whole, width, 0, *table, np.zeros(count, np.uint32)) <= count
        places = np.arange(len(numbers) + 2)
        blocks.read(data, width, places, places, np.zeros(len(places), blocks.ENTRY))


@pytest.mark.parametrize("count", [1, 15, 16, 65_535, 65_536])
def test_contents_of_every_kind_and_size_come_back(tmp_path, count):
    sizes = [0, 1, 31, 32, 255, 256, 65_535, 65_536]
    contents = [piece * size for size in sizes for piece in ("x", "é", b"\xff")]
    contents.insert(15, Document(b"\xff", (("size", 1), ("size", 1.0), ("new", True)), "ann"))
    contents = (contents + ["short"] * count)[:count]
    log = Log(tmp_path, 0, DAY, 10**9)
    log.append(blocks.pack([bodies.draft_of(contents)], ["é"], written=0))
    places = blocks.HEADER_WORDS + blocks.WIDTH * np.arange(count)
    entries = log.read(places)
    extract = log.read_bodies(places, entries)
    read = bodies.contents_of(entries["kind"], extract.bodies(np.arange(count)))
    assert (set(extract.labels()), repr(read)) == ({"é"}, repr(contents))
