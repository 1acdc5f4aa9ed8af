"""What a label does to a message, whatever the order, the batching and the clocks."""

import json
import tempfile
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import Reason
from stream_nb.labels import LabelStore
from stream_nb.labels.bodies import fingerprint_of
from stream_nb.labels.store import now_ms
from stream_nb.messages import Records
from stream_nb.models.counting.arrays import LEARN
from stream_nb.settings import resolve
from tests import streams
from tests.streams import Stream, late, wordy

DAY = 86_400_000
WARM = list(wordy(30))
MESSAGE = {"id": 7, "text": "claim your prize w1"}
WRONG_CLOCKS = {
    "5 s ahead": lambda now: now + 5000,
    "years ahead": lambda now: now + 999 * DAY,
    "in microseconds": lambda now: now * 1000,
    "in nanoseconds": lambda now: now * 10**6,
    "in seconds": lambda now: now // 1000,
    "8 days behind": lambda now: now - 8 * DAY,
    "zero": lambda now: 0,
    "missing": lambda now: -1,
}


def two_streams(folder, **stated):
    settings = resolve(stated).state
    return (Stream(LabelStore(Path(folder, name), 0, settings), **stated) for name in "ab")


def final_labels(records):
    """The rules, one record at a time: each message, with the label that it ends with."""
    messages = []
    newest = {}  # By tenant and id.
    newest_of_id = {}
    waiting = {}
    for record in records:
        key = record.get("user"), record["id"]
        if "text" in record:
            if key not in newest or newest[key]["text"] != record["text"]:
                newest[key] = {"text": record["text"], "user": key[0], "label": None}
                messages.append(newest[key])
            message = newest_of_id[record["id"]] = newest[key]
            for waited in [k for k in waiting if k in (key, (None, record["id"]))]:
                message["label"] = waiting.pop(waited)
            message["label"] = record.get("label", message["label"])
        elif message := newest.get(key) if key[0] else newest_of_id.get(record["id"]):
            message["label"] = record["label"]
        else:
            waiting.pop(key, None)
            waiting[key] = record["label"]
    return messages


@given(streams.records, streams.variants, st.integers(1, 9))
def test_the_counters_are_those_of_the_final_labels_in_any_batching(records, variant, size):
    with tempfile.TemporaryDirectory() as folder:
        whole, pieces = two_streams(folder, variant=variant)
        whole.feed(*records)
        pieces.feed_in_batches(records, size)
    assert pieces.answers == whole.answers
    assert sorted(pieces.mistakes) == sorted(whole.mistakes)
    assert pieces.model.digest() == whole.model.digest()
    assert pieces.store.waiting == whole.store.waiting
    direct = Stream(variant=variant).feed(*final_labels(records)).model
    assert whole.model.class_counts == direct.class_counts
    assert variant == "adaptive" or whole.model.digest() == direct.digest()


@given(streams.records, st.randoms(use_true_random=False), st.integers(1, 9))
def test_so_they_are_with_tenants_who_use_the_same_ids(records, random, size):
    records = [record | {"user": random.choice([None, "ann", "bob"])} for record in records]
    stated = {"tenant_field": "user"}
    with tempfile.TemporaryDirectory() as folder:
        whole, pieces = two_streams(folder, **stated)
        whole.feed(*records)
        pieces.feed_in_batches(records, size)
        waiting = pieces.store.waiting
        pieces.store.recall_waits()
    assert pieces.answers == whole.answers
    assert waiting == pieces.store.waiting == whole.store.waiting
    direct = Stream(**stated).feed(*final_labels(records)).model
    assert pieces.model.digest() == whole.model.digest()
    assert whole.model.class_counts == direct.class_counts


@given(streams.records, st.integers(1, 9))
def test_preparing_ahead_changes_nothing(records, size):
    priors = {"ham": 0.5, "spam": 0.5}  # So that phish is refused after it was tokenised.
    values = Records([*map(orjson.dumps, records)], range(len(records)))
    with tempfile.TemporaryDirectory() as folder:
        plain, ahead = two_streams(folder, priors=priors)
        batches = [ahead.prepare(values.sliced(i, i + size)) for i in range(0, len(records), size)]
        answers = b"".join(ahead.engine.process(batch).lines for batch in batches)
        assert [*map(orjson.loads, answers.splitlines())] == plain.feed(*records).answers
    assert ahead.model.digest() == plain.model.digest()


@pytest.mark.parametrize("size", [1, 5])
def test_labelled_relabelled_and_unlearned_is_as_if_never_seen(stream, size):
    before = stream.feed(*WARM).model.digest()
    stream.feed_in_batches([MESSAGE, *map(late, ["spam", "ham", "HAM"])], size)
    assert stream.model.digest() != before
    assert stream.feed(late(None), late(None)).model.digest() == before
    assert (len(stream.answers), stream.errors) == (31, [])


def test_the_later_timestamp_wins_whatever_the_order(stream):
    now = now_ms()
    stream.feed(MESSAGE, late("spam"), timestamps=[now - 9, now - 1])
    assert stream.feed(late("ham"), timestamps=[now - 5]).model.class_counts == {"spam": 1}
    stream.feed(late("spam", 8), late("ham", 8), timestamps=[now - 1, now - 5])
    assert stream.feed(MESSAGE | {"id": 8}).model.class_counts == {"spam": 2}


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("wrong", [0, 1, 2], ids=["message", "first label", "second label"])
@pytest.mark.parametrize("clock", WRONG_CLOCKS)
def test_no_label_is_lost_to_a_wrong_clock(stream, clock, wrong, size):
    records = [MESSAGE, late("spam"), late("ham")]
    timestamps = [now_ms() - 3 + i for i in range(3)]
    timestamps[wrong] = WRONG_CLOCKS[clock](timestamps[wrong])
    for i in range(0, 3, size):
        stream.feed(*records[i : i + size], timestamps=timestamps[i : i + size])
    assert (stream.model.class_counts, stream.errors) == ({"ham": 1}, [])


@pytest.mark.parametrize("clock", WRONG_CLOCKS)
def test_nor_is_a_label_that_waits(stream, clock):
    stream.feed(late("ham"), timestamps=[WRONG_CLOCKS[clock](now_ms())])
    stream.feed({"text": "today"}, timestamps=[now_ms()])
    assert stream.store.expire() == []
    assert stream.feed(MESSAGE, timestamps=[now_ms()]).model.class_counts == {"ham": 1}


@pytest.mark.parametrize("read_after", [0, 60_000])
@pytest.mark.parametrize("overtakes", [False, True])
def test_a_late_label_beats_that_of_a_message_stamped_ahead(stream, overtakes, read_after):
    sent = now_ms() - read_after
    arrivals = [
        (MESSAGE | {"label": "spam"}, {"timestamps": [sent + 5000]}),
        (late("ham"), {"timestamps": [sent], "origin": "clicks: "}),
    ]
    for record, columns in reversed(arrivals) if overtakes else arrivals:
        stream.feed(record, **columns)
    assert stream.model.class_counts == {"ham": 1}


def test_first_labels_say_which_verdict_they_met_and_whether_they_came_late(stream):
    spam = {"text": "spam1 spam2"}
    stream.feed(*WARM, spam | {"id": 1}, spam | {"id": 2})
    keys = stream.outcome.keys[-2:].tolist()
    stream.feed(spam | {"label": "ham"}, late("spam", 1), late("ham", 2), late("spam", 2))
    verdicts, wrong, is_late = (column.tolist() for column in stream.outcome.first_labels[:3])
    assert (verdicts, wrong, is_late) == (["spam"] * 3, [True, False, True], [False, True, True])
    assert set(stream.outcome.labelled.tolist()) == set(keys)


def test_a_late_label_that_cannot_be_a_class_is_an_error_and_changes_nothing(make_stream):
    stream = make_stream(priors={"ham": 0.5, "spam": 0.5}).feed(MESSAGE | {"label": "ham"})
    (error,) = stream.feed(late("phish")).errors
    assert (error.reason, error.offset) == (Reason.CLASS_REFUSED, 1)
    assert stream.model.class_counts == {"ham": 1}


def test_a_label_outside_the_classes_does_not_wait_for_its_message(make_stream):
    stream = make_stream(classes=["ham", "spam"]).feed(late("ham"), late("phish"), late(None, 8))
    assert [(error.reason, error.offset) for error in stream.errors] == [(Reason.CLASS_REFUSED, 1)]
    assert stream.feed(MESSAGE).model.class_counts == {"ham": 1}


def test_a_flood_of_late_labels_that_are_no_classes_is_refused_alike_in_any_batching(make_stream):
    messages = [{"id": i, "text": "hello"} for i in range(1100)]
    flood = [late(f"order-{i}", i) for i in range(1100)]
    both = [make_stream(str(size)).feed(*wordy(3000), *messages) for size in (50, 1100)]
    for stream, size in zip(both, (50, 1100), strict=True):
        stream.feed_in_batches(flood, size)
    assert both[0].errors == both[1].errors
    assert len(both[0].errors) + len(both[0].model.classes) - 2 == len(flood)
    assert len(both[0].model.classes) < 500


def test_raw_mail_is_unlearned_byte_for_byte(make_stream):
    stream = make_stream(format="email")
    stream.feed(b"Content-Type: text/plain; charset=koi8-r\n\n" + "приз".encode("koi8-r"))
    stream.decoder = Stream().decoder
    assert stream.feed(late("spam", "0:0")).model.tokens > 0
    assert stream.feed(late(None, "0:0")).model.tokens == 0


def test_feature_fields_are_kept_for_a_late_label(make_stream):
    fields = {"sender": "a@example.org", "size": 2**70, "tags": ["x", 1, 2.5, True]}
    at_once, later = (make_stream(name, feature_field=list(fields)) for name in "ab")
    at_once.feed({"text": "plain"}, json.dumps(MESSAGE | fields | {"label": "spam"}).encode())
    later.feed({"text": "plain"}, json.dumps(MESSAGE | fields).encode()).feed(late("spam"))
    assert later.model.digest() == at_once.model.digest()
    assert later.model.class_counts == {"spam": 1}
    assert later.feed(late(None)).model.tokens == 0


def test_a_tenant_cannot_label_the_message_of_another(make_stream):
    stream = make_stream(tenant_field="user").feed(MESSAGE | {"user": "ann"})
    stream.feed(late("spam", user="bob"))
    assert (stream.model.class_counts, stream.outcome.waiting) == ({}, [0])
    assert stream.feed(late("ham")).model.class_counts == {"ham": 1}
    assert stream.feed(MESSAGE | {"user": "bob"}).model.class_counts == {"ham": 1, "spam": 1}


@pytest.mark.parametrize(
    ("since", "beside", "is_learned"),
    [
        pytest.param([], [], True, id="nothing since"),
        pytest.param([MESSAGE], [], True, id="sent again"),
        pytest.param([MESSAGE | {"text": "lunch"}], [], False, id="another text"),
        pytest.param([MESSAGE | {"user": "u"}], [], False, id="a tenant's message"),
        pytest.param([], [MESSAGE | {"text": "lunch"}], False, id="in the same batch"),
    ],
)
def test_a_label_for_one_text_reaches_no_other(make_stream, since, beside, is_learned):
    stream = make_stream(tenant_field="user").feed(*WARM, MESSAGE)
    shown = fingerprint_of(stream.outcome.messages.texts[-1])
    stream.feed(*since)
    values = [*map(orjson.dumps, [*beside, late("phish")])]
    records = Records(values, range(len(values)))
    messages = stream.decoder.decode(records)
    messages.only_for = {len(beside): shown}
    outcome = stream.task.process(stream.task.prepare_decoded(records, messages, LEARN))
    assert ("phish" in stream.model.classes) == is_learned
    assert len(outcome.rejections) == (not is_learned)
    assert not stream.store.waiting
