"""Which fields of a record become its text, id, label, feature fields and tenant."""

import orjson
import pytest

from stream_nb.errors import Reason, SettingsError
from stream_nb.messages import Document, Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import resolve

PARTS = {"parts": [{"text": "a"}, {"image": "x"}, {"text": None}, {"text": "b"}]}


def decode(*documents, feedback=False, keys=None, headers=None, **stated):
    values = [orjson.dumps(d) if isinstance(d, dict) else d for d in documents]
    records = Records(values, range(len(values)), keys=keys, headers=headers)
    return Decoder(resolve(stated).reading, feedback=feedback).decode(records)


def reasons(messages):
    return {index: problem.reason for index, problem in messages.errors.items()}


@pytest.mark.parametrize(
    ("name", "document", "text"),
    [
        ("parts.0.text", PARTS, "a"),
        ("parts.*.text", PARTS, "a\nb"),
        ("parts.9.text", PARTS, None),
        ("parts.*.html", PARTS, None),
        ("lines.*", {"lines": ["a", "b"]}, "a\nb"),
        ("a.*.b.*", {"a": [{"b": ["x", "y"]}, {"b": ["z"]}]}, "x\ny\nz"),
        ("by.0", {"by": {"0": "a key"}}, "a key"),
        ("a.0", {"a.0": "flat", "a": ["nested"]}, "flat"),
    ],
)
def test_a_name_leads_into_lists(name, document, text):
    assert decode(document, text_field=name).texts == [text]


def test_any_field_may_be_in_a_list():
    document = {"text": "a", "ids": [7, 8], "tags": [{"name": "Spam"}]}
    messages = decode(document, id_field="ids.1", label_field="tags.*.name", copy_field="ids.*")
    assert (messages.ids, messages.labels) == ([8], ["Spam"])
    assert orjson.dumps(messages.copies) == b'[{"ids.*":[7,8]}]'


def test_the_id_comes_from_the_key_or_a_header_where_there_is_one():
    documents = [{"id": "own", "text": "a"}] * 2 + [{"text": "a"}] * 2
    keys = [b"k", None, None, b"\xff"]
    by_key = decode(*documents, keys=keys, id_from_key=True)
    by_header = decode(*documents, headers=[[("n", key)] for key in keys], id_header="n")
    for messages in (by_key, by_header):
        assert messages.ids[:3] == ["k", "own", "0:2"]
        assert reasons(messages) == {3: Reason.MALFORMED}
    assert decode(*documents, keys=keys).ids == ["own", "own", "0:2", "0:3"]
    with pytest.raises(SettingsError, match="either"):
        resolve({"id_header": "n", "id_from_key": True})


def test_feedback_names_its_message_itself_or_else_by_its_key():
    labels = {"id": "m1", "label": "ham"}, {"label": "ham"}
    messages = decode(*labels, keys=[b"user", b"m2"], id_from_key=True, feedback=True)
    assert (messages.ids, messages.late) == (["m1", "m2"], [0, 1])


@pytest.mark.parametrize("more", [{}, {"image": "a.png"}])
def test_a_null_text_with_a_null_label_is_an_error_and_unlearns_nothing(more):
    record = {"id": "i1", "text": None, "label": None, **more}
    messages = decode(record)
    assert (reasons(messages), messages.late) == ({0: Reason.NO_TEXT}, [])
    assert decode(record, feedback=True).late == [0]  # Nobody waits for an answer there.


def test_a_label_or_an_unlearning_needs_no_text_field():
    assert decode({"id": 1, "label": None}, {"id": 1, "text": None, "label": "a"}).late == [0, 1]


def test_feature_fields_and_the_tenant_go_with_the_text():
    messages = decode(
        {"text": "a", "from": "x", "n": [1, None, 2.5, True], "user": 7},
        {"text": "", "n": 3},
        {"id": 1, "label": "ham", "user": "u"},
        feature_field=["from", "n"],
        tenant_field="user",
    )
    assert messages.texts == [
        Document("a", (("from", "x"), ("n", 1), ("n", 2.5), ("n", True)), "7"),
        Document("", (("n", 3),)),
        None,
    ]
    assert (messages.tenants, messages.late) == (["7", None, "u"], [2])


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ({"text": "a", "n": {"x": 1}}, Reason.BAD_FIELD),
        ({"text": "a", "n": [[1]]}, Reason.BAD_FIELD),
        ({"text": "a", "n": [0] * 1001}, Reason.TOO_LARGE),
        ({"text": "a", "user": True}, Reason.BAD_FIELD),
        ({"text": "a", "user": "u" * 1025}, Reason.TOO_LARGE),
        ({"text": ["a"]}, Reason.BAD_FIELD),
        ({"body": "a"}, Reason.NO_TEXT),
        (b"{", Reason.MALFORMED),
    ],
)
def test_a_bad_record_has_a_code_and_spoils_no_other(value, reason):
    messages = decode(value, {"text": "b"}, feature_field="n", tenant_field="user")
    assert (reasons(messages), messages.texts) == ({0: reason}, [None, Document("b")])


def test_a_framed_record_names_the_flag_that_it_needs():
    assert "--schema-registry" in decode(b"\0\0\0\0\1\2a").errors[0].words


def test_the_fields_of_a_raw_mail_are_its_headers_but_none_is_its_label():
    mail = b"Message-ID:\n <1@example.org>\nLabel: ham\nId: 9\nDelivered-To: u7\n\nMessage-ID: <2>"
    stated = {"format": "email", "id_field": "message-id", "tenant_field": "delivered-to"}
    messages = decode(mail, b"Subject: none\n\nMessage-ID: <3>", **stated)
    assert messages.ids == ["<1@example.org>", "0:1"]
    assert (messages.texts[0], messages.labels) == (Document(mail, (), "u7"), [None, None])
    assert decode(mail, format="email").ids == ["0:0"]
    reports = {"id": "<1>", "label": "spam"}, {"message-id": "<2>", "label": "spam"}
    assert decode(*reports, feedback=True, **stated).ids == ["<1>", "<2>"]
