"""Debezium's change events, CloudEvents, and the framings that are not supported."""

import base64
from pathlib import Path

import orjson
import pytest

from stream_nb.errors import Reason, SettingsError
from stream_nb.labels import LabelStore
from stream_nb.messages import Document, Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import read_config, resolve
from tests.serde.test_decoder import decode, reasons
from tests.streams import Stream

CONFIGS = Path(__file__).parents[2] / "configs"
DEBEZIUM = read_config(CONFIGS / "debezium.toml")
CLOUDEVENTS = read_config(CONFIGS / "cloudevents.toml")
del CLOUDEVENTS["feedback"]  # That is the name of a topic, and `decode` has a switch so called.
LEFT_OUT = "__debezium_unavailable_value"


def change(op, **row):
    return {"payload": {"op": op, "after": {"id": 17, **row} if row else None}}


@pytest.mark.parametrize("body", [LEFT_OUT, base64.b64encode(LEFT_OUT.encode()).decode()])
def test_an_update_without_its_body_is_a_late_label(body):
    messages = decode(change("u", body=body, team="billing"), **DEBEZIUM)
    assert (messages.ids, messages.texts, messages.labels) == ([17], [None], ["billing"])
    assert (messages.late, messages.errors) == ([0], {})


def test_events_with_nothing_to_learn_are_passed_over():
    events = change("d"), change("t"), change("m"), change("u", body=LEFT_OUT, team=None)
    messages = decode(*events, change("c"), **DEBEZIUM)
    assert (messages.texts, messages.late) == ([None] * 5, [])
    assert reasons(messages) == {4: Reason.NO_TEXT}


def stream_of(stated, folder):
    return Stream(LabelStore(folder, 0, resolve({}).state), **stated)


def test_a_row_is_taught_by_an_update_and_stays_learned_when_deleted(tmp_path):
    stream = stream_of(DEBEZIUM, tmp_path / "changes")
    stream.feed(change("c", body="billed twice"), change("u", body=LEFT_OUT, team="billing"))
    stream.feed(change("d"), None, change("u", body=LEFT_OUT))
    assert (len(stream.answers), stream.errors) == (1, [])
    stream.feed(change("c", body="lost parcel", team="shipping"), change("c", body="billed twice"))
    assert stream.answers[-1]["label"] == "billing"


def test_a_request_gets_a_reply_even_for_a_delete():
    decoder = Decoder(resolve(DEBEZIUM).reading, replies_to_each=True)
    messages = decoder.decode(Records([orjson.dumps(change("d"))], [0]))
    assert reasons(messages) == {0: Reason.NO_TEXT}


def test_a_placeholder_is_never_evidence():
    names = {"id_field": "after.id", "label_field": "after.team", "feature_field": "after.tags"}
    events = (
        change("u", subject="Bill", body=LEFT_OUT, team="billing")["payload"],
        change("u", subject="Bill", body="Twice", tags=[LEFT_OUT], team=LEFT_OUT)["payload"],
    )
    messages = decode(*events, text_field=["after.subject", "after.body"], **names)
    assert messages.texts == [None, Document("Bill\nTwice")]
    assert (messages.labels, messages.late) == (["billing", None], [0])


def test_without_an_envelope_only_a_labelled_placeholder_is_taken_for_one():
    messages = decode({"id": 1, "text": LEFT_OUT, "label": "a"}, {"id": 2, "text": LEFT_OUT})
    assert (messages.texts, messages.late) == ([None, LEFT_OUT], [0])


def event(source, id, text="a"):
    return {"specversion": "1.0", "source": source, "id": id, "data": {"parts": [{"text": text}]}}


def test_an_event_is_named_by_its_source_and_its_id():
    events = event("/a", "e1"), event("/b", "e1"), event("/a b", "c"), event("/a", "b c")
    assert decode(*events, **CLOUDEVENTS).ids == ["/a e1", "/b e1", "/a%20b c", "/a b c"]


def test_a_label_reaches_the_event_of_its_own_source(tmp_path):
    stream = stream_of(CLOUDEVENTS, tmp_path / "reports")
    stream.feed(event("/a", "e1", "win a prize"), event("/b", "e1", "lunch"))
    stream.feed({"source": "/a", "id": "e1", "label": "spam"})
    stream.feed({"source": "/b", "id": "e1", "label": "ham"})
    stream.feed(event("/c", "e1", "win a prize"), event("/c", "e2", "lunch"))
    assert [answer["label"] for answer in stream.answers[2:]] == ["spam", "ham"]


def test_a_report_names_an_event_by_its_source_or_by_the_id_of_its_answer():
    names = {"source": "/a", "id": "e1"}, {"id": "/a e1"}, {"source": "/a", "id": "/a e1"}
    reports = [name | {"label": "spam"} for name in (*names, {"id": "e1"})]
    messages = decode(*reports, feedback=True, **CLOUDEVENTS)
    assert (messages.ids, messages.late) == (["/a e1"] * 3 + ["e1"], [0, 1, 2, 3])


def test_in_binary_mode_both_are_headers():
    stated = {"id_header": "ce_id", "source_header": "ce_source", "source_field": "source"}
    headers = [[("ce_id", b"e1"), ("ce_source", b"/a")]]
    assert decode({"text": "a"}, headers=headers, **stated).ids == ["/a e1"]
    report = {"source": "/b", "id": "e2", "label": "spam"}
    assert decode(report, headers=headers, feedback=True, **stated).ids == ["/b e2"]
    with pytest.raises(SettingsError, match="--id-header"):
        resolve({"source_header": "ce_source"})


GUID = bytes(range(16))


@pytest.mark.parametrize(
    ("value", "headers", "words"),
    [
        (b"\4hi", [("__value_schema_id", b"\1" + GUID)], "GUID in the header __value_schema_id"),
        (b"\0\0\0\0\4hi", [("__value_schema_id", b"\1" + GUID)], "GUID in the header"),
        (b"\4hi", [("apicurio.value.globalId", bytes(8))], "Apicurio"),
        (b"\1" + GUID + b"\4hi", None, "GUID before"),
        (b"\3\0" + GUID + b'{"text": "hi"}', None, "AWS Glue"),
        (b"\3\5" + GUID + b"x\x9c", None, "AWS Glue"),
    ],
)
def test_a_framing_that_is_not_supported_is_named(value, headers, words):
    messages = decode(value, {"text": "hi"}, headers=[headers] * 2)
    assert (reasons(messages), messages.texts) == ({0: Reason.MALFORMED}, [None, "hi"])
    assert words in messages.errors[0].words


def test_a_new_stream_may_start_with_any_number_of_deletes():
    stream = Stream(is_new=True, **DEBEZIUM)
    stream.feed(*[change("d")] * 200, change("c", body="billed twice"))
    assert (len(stream.answers), stream.errors) == (1, [])
