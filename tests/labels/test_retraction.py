"""Taking labels back wholesale, and a message's history."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stream_nb.labels.retraction import Retraction
from stream_nb.runtime import commands
from stream_nb.runtime.replica import Replica
from tests import streams
from tests.streams import late, wordy

FIELDS = {"reporter_field": "by", "trusted_field": "trusted"}
MESSAGE = {"id": "7", "text": "win a prize"}
OTHER = {"text": "lunch at noon", "label": "ham"}

labels = st.fixed_dictionaries(
    {"id": st.integers(0, 2), "label": streams.labels | st.none()},
    optional={"by": st.sampled_from(["eve", "ann"]), "trusted": st.sampled_from([0, 0, 1])},
)


def replica(stream):
    return Replica(stream.engine, [stream.store])


def carry_out(stream, command, model=None):
    while command:
        command = commands.carry_on(stream.task, command, lambda _: model)


def retract(stream, **filters):
    """Returns how many labels it said that it would take back."""
    command = Retraction(**filters)
    count = replica(stream).count_affected(command)
    carry_out(stream, command)
    assert replica(stream).count_affected(command) == 0
    return count


def feed(stream, timed, size):
    for start in range(0, len(timed), size):
        documents, stamps = zip(*timed[start : start + size], strict=True)
        stream.feed(*documents, timestamps=stamps)
    return stream


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.lists(st.tuples(labels, st.booleans(), st.integers(1, 9)), max_size=14),
    st.lists(labels, max_size=3),
    st.integers(1, 8),
)
def test_a_retraction_leaves_the_counters_of_a_run_without_those_labels(
    make_stream, script, afterwards, size
):
    """A label comes late, or with its message, which may then be a repeat."""
    sent = set()
    timed = []
    for label, with_text, time in script:
        text = {"text": f"words of {label['id']}"} if with_text or label["id"] not in sent else {}
        if label["label"] or not text:
            timed.append((label | text, time))
            sent.add(label["id"])
    without = [
        (
            {"id": record["id"], "text": record["text"]} if record.get("by") == "eve" else record,
            time,
        )
        for record, time in timed
        if record.get("by") != "eve" or "text" in record
    ]
    stream = feed(make_stream("all", variant="multinomial", **FIELDS), timed, size)
    clean = feed(make_stream("clean", variant="multinomial", **FIELDS), without, size)
    assert retract(stream, reporter="eve") == sum(r.get("by") == "eve" for r, _ in timed)
    assert stream.model.digest() == clean.model.digest()
    for each in stream, clean:
        feed(each, [(label, 5) for label in afterwards], size)
    assert stream.model.digest() == clean.model.digest()


@pytest.mark.parametrize("flood", [30, 300, 3000])
@pytest.mark.parametrize("stated", [{}, {"autolearn": True}, {"tenant_field": "user"}])
def test_adaptive_counts_each_earlier_label_and_verdict_as_it_first_did(
    make_stream, monkeypatch, stated, flood
):
    monkeypatch.setattr(commands, "_MESSAGES_AT_ONCE", 1000)
    pick = random.Random(0)
    messages = [message | {"user": f"u{pick.randrange(5)}"} for message in wordy(4000)]
    for message in messages[300:]:
        message |= pick.choice([{}, {"label": None}, {"by": "ann"}, {"trusted": True}])
    stream = make_stream(**FIELDS, **stated).feed_in_batches(messages, 500)
    before = stream.model.digest(), stream.model.class_counts, stream.model.autolearned
    ids = [f"m{pick.randrange(4000)}" for _ in range(flood)]
    stream.feed_in_batches(
        [late(pick.choice(["spam", "junk", None]), id, by="eve") for id in ids], 700
    )
    assert stream.model.digest() != before[0]
    assert retract(stream, reporter="eve") == flood
    assert (stream.model.digest(), stream.model.class_counts, stream.model.autolearned) == before


def test_the_options_must_all_match(make_stream):
    stream = make_stream(tenant_field="user", **FIELDS)
    rows = [(user, by, time) for user in "ab" for by in ("eve", "ann") for time in (1000, 2000)]
    stream.feed(*({"id": f"{by}{time}", "text": "win", "user": user} for user, by, time in rows))
    timed = [(late("spam", f"{by}{time}", user=user, by=by), time) for user, by, time in rows]
    feed(stream, timed, 3)
    assert retract(stream, reporter="eve", tenant="a", since=1001) == 1
    assert retract(stream, tenant="a", until=2000) == 2
    assert retract(stream, since=2000, until=2001) == 3
    assert retract(stream, reporter="nobody") == retract(stream, tenant="c") == 0
    assert stream.model.class_counts == {"spam": 2}
    assert replica(stream).show("ann1000", "b").label == "spam"


def test_a_label_that_waits_is_retracted_too(make_stream):
    stream = make_stream(**FIELDS).feed(late("spam", by="eve"), late("ham", "8", by="ann"))
    assert retract(stream, reporter="eve") == 1
    stream.feed(MESSAGE, MESSAGE | {"id": "8"})
    assert (stream.model.class_counts, stream.errors) == ({"ham": 1}, [])


def test_a_reporter_who_only_agreed_takes_over_from_one_who_is_retracted(make_stream):
    stream = make_stream(**FIELDS).feed(OTHER, MESSAGE, late("spam", by="eve"))
    stream.feed(late("spam", by="ann"))
    assert replica(stream).show("7", None).reporter == "eve"
    assert retract(stream, reporter="eve") == 1
    assert replica(stream).show("7", None).reporter == "ann"
    assert retract(stream, reporter="ann") == 1
    assert stream.model.digest() == make_stream("clean").feed(OTHER).model.digest()


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_trusted_label_that_was_taken_back_stays_taken_back(make_stream, size):
    moderator = {"by": "mod", "trusted": True}
    records = [MESSAGE, late("spam", **moderator), late(None, **moderator), late("ham", by="eve")]
    stream = make_stream(**FIELDS).feed(OTHER).feed_in_batches(records, size)
    shown = replica(stream).show("7", None)
    story = [(given.label, given.trusted) for given in shown.labels]
    assert story == [("spam", True), (None, True), ("ham", False)]
    assert (shown.label, shown.reporter, stream.model.class_counts) == ("ham", "eve", {"ham": 2})
    assert retract(stream, reporter="eve") == 1
    assert replica(stream).show("7", None).label is None
    assert stream.model.digest() == make_stream("clean").feed(OTHER).model.digest()


def test_a_message_is_shown_with_its_verdict_its_labels_and_an_explanation(make_stream):
    stream = make_stream(**FIELDS).feed(OTHER, {"text": "a prize", "label": "spam"})
    stream.feed(MESSAGE | {"label": "spam"}, timestamps=[1000])
    stream.feed(
        late("ham", by="mod", trusted=True), late("spam", by="eve"), timestamps=[2000, 3000]
    )
    shown = replica(stream).show("7", None)
    assert (shown.verdict, shown.text) == ("spam", "win a prize")
    assert (shown.label, shown.reporter, shown.trusted) == ("ham", "mod", True)
    story = [(given.label, given.reporter, given.time.timestamp()) for given in shown.labels]
    assert story == [("spam", None, 1), ("ham", "mod", 2), ("spam", "eve", 3)]
    assert shown.explanation == stream.engine.explain("win a prize").as_json(20)
    assert replica(stream).show("8", None) is None
    stream.feed(MESSAGE | {"text": "another text"})
    assert replica(stream).show("7", None).labels == []
