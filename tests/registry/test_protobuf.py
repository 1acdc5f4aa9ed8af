"""Protobuf as Confluent's serializer writes it, and from schemas that are registered as text."""

import base64
import importlib
import random
import subprocess
import sys
from contextlib import suppress

import pytest
from confluent_kafka.schema_registry import Schema as Registered
from confluent_kafka.schema_registry import SchemaReference

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Document
from stream_nb.serde.registry.protobuf import ProtobufDeserializer
from stream_nb.serde.registry.schemas import Schema
from tests.fuzzing import mutated_bytes
from tests.registry.reading import batch, decode, decoder, frame, retried
from tests.registry.scripted import protobuf

PART = """
syntax = "proto3";
package generated;
message Part { string text = 1; repeated Part inner = 2; }
"""
MAIL = """
syntax = "proto3";
package generated;
import "generated_part.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";

message Mail {
  enum Label { LABEL_UNSPECIFIED = 0; ham = 1; spam = 2; }
  string id = 1;
  string text = 2;
  Label label = 3;
  repeated Part parts = 4;
  map<string, int64> counts = 5;
  google.protobuf.Timestamp sent_at = 6;
  google.protobuf.StringValue sender = 7;
  oneof source { bytes raw = 8; int32 queue = 9; }
  bool is_reply = 10;
}
message Desk {
  message Note { string text = 1; }
  message Click { int64 id = 1; optional string label = 2; }
}
"""


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """The module that protoc makes of MAIL."""
    folder = tmp_path_factory.mktemp("protos")
    sources = {"generated_part.proto": PART, "generated_mail.proto": MAIL}
    for file, text in sources.items():
        (folder / file).write_text(text)
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", *sources]
    subprocess.run(command, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("generated_mail_pb2")


@pytest.fixture(scope="module")
def offline():
    return ProtobufDeserializer(Schema(MAIL), {"generated_part.proto": Schema(PART)})


def full_mail(classes):
    return classes.Mail(
        id="m1",
        text="wïn",
        label="spam",
        parts=[{"text": "a"}, {"text": "b"}],
        counts={"links": 2**40},
        sent_at={"seconds": 5},
        sender={"value": "x@example.org"},
        raw=b"\xff",
    )


def test_every_kind_of_field_reads_as_in_json(registry, name, classes):
    value = registry.protobuf(name, classes.Mail)(full_mail(classes))
    assert decoder(registry.url).deserializer.parse(value) == {
        "id": "m1",
        "text": "wïn",
        "label": "spam",
        "parts": [{"text": "a", "inner": []}, {"text": "b", "inner": []}],
        "counts": {"links": 2**40},
        "sent_at": "1970-01-01T00:00:05Z",
        "sender": "x@example.org",
        "raw": b"\xff",
        "queue": None,
        "is_reply": False,
    }
    fields = ["text", "parts.*.text"]
    assert list(decode(registry.url, [value], text_field=fields).texts) == ["wïn\na\nb"]


def test_unset_fields_teach_nothing_and_a_nested_type_is_found(registry, name, classes):
    mail = registry.protobuf(name, classes.Mail)
    click = registry.protobuf(name, classes.Desk.Click)
    values = [
        mail(classes.Mail(id="a", text="hello")),
        mail(classes.Mail(id="a", label="ham")),
        click(classes.Desk.Click(id=7, label="spam")),
        click(classes.Desk.Click(id=7)),
        mail(classes.Mail(id="b")),
        mail(classes.Mail(id="c", text="hello"))[:-2],
    ]
    messages = decode(registry.url, values)
    assert list(messages.labels[:4]) == [None, "ham", "spam", None]
    assert (messages.texts[0], messages.ids[2], messages.late) == ("hello", 7, [1, 2, 3])
    reasons = {index: problem.reason for index, problem in messages.errors.items()}
    assert reasons == {4: Reason.NO_TEXT, 5: Reason.MALFORMED}


def test_a_schema_that_the_registry_holds_as_text(registry, name, classes):
    registry.client.register_schema(f"{name}-part", Registered(PART, "PROTOBUF"))
    part = SchemaReference("generated_part.proto", f"{name}-part", 1)
    schema_id = registry.client.register_schema(name, Registered(MAIL, "PROTOBUF", [part]))
    value = frame(schema_id, b"\0" + full_mail(classes).SerializeToString())
    assert list(decode(registry.url, [value], text_field="parts.1.text").texts) == ["b"]


def test_files_that_serializers_never_register_are_known():
    text = """
        syntax = "proto3";
        import "confluent/meta.proto";
        import "confluent/type/decimal.proto";
        import "google/type/date.proto";
        message Order {
          string text = 1 [(confluent.field_meta).tags = "PII"];
          confluent.type.Decimal price = 2;
          google.type.Date day = 3;
        }
    """
    read = ProtobufDeserializer(Schema(text), {}).parse(b"\0\x0a\2hi\x1a\2\x18\x09")
    assert read == {"text": "hi", "price": None, "day": {"year": 0, "month": 0, "day": 9}}


@pytest.mark.parametrize(
    "text",
    [
        "message {",
        'syntax = "proto3"; import "absent.proto";',
        base64.b64encode(b"\xff" * 9).decode(),
    ],
)
def test_an_invalid_schema_is_an_input_error(text):
    with pytest.raises(InputError, match="Protobuf schema is not valid"):
        ProtobufDeserializer(Schema(text), {})


def nested_parts(depth):
    inner = b""
    for tag in [b"\x12"] * depth + [b"\x22"]:
        size = len(inner)
        inner = tag + bytes([size & 0x7F | 0x80, size >> 7]) + inner
    return b"\0" + inner


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", Reason.MALFORMED),
        (b"\2\x10", Reason.MALFORMED),
        (b"\2\1", Reason.MALFORMED),
        (b"\xff" * 1000, Reason.MALFORMED),
        (nested_parts(3000), Reason.MALFORMED),
        (b"\0" + b"\x22\0" * 40_000, Reason.TOO_LARGE),
    ],
    ids=range(6),
)
def test_a_hostile_record_is_refused(offline, payload, reason):
    with pytest.raises(InputError) as raised:
        offline.parse(payload)
    assert raised.value.reason == reason


def test_the_deepest_record_that_protobuf_allows_is_read(offline):
    assert offline.parse(nested_parts(98))["parts"][0]["inner"]


def test_a_damaged_record_is_read_or_refused(offline, classes):
    sound = b"\0" + full_mail(classes).SerializeToString()
    accepted = 0
    for seed in range(1000):
        with suppress(InputError):
            offline.parse(bytes(mutated_bytes(random.Random(seed), sound)))
            accepted += 1
    assert 30 < accepted < 970


def test_a_map_key_that_is_not_utf8_is_one_error(scripted):
    scripted.answer = protobuf(
        'syntax = "proto2"; message M { optional string text = 1; map<string, string> tags = 2; }'
    )
    good = frame(1, b"\0\x0a\2hi\x12\6\x0a\1a\x12\1b")
    bad = good + b"\x12\6\x0a\1\xff\x12\1b"
    messages, _ = retried(decoder(scripted.url, feature_field="tags.a"), batch(good, bad, good))
    message = Document("hi", (("tags.a", "b"),))
    assert messages.texts == [message, None, message]
    assert messages.errors == {1: (Reason.MALFORMED, "a key of tags is not UTF-8")}


def test_a_field_may_have_the_name_of_any_attribute_of_a_message():
    names = ["DESCRIPTOR", "HasField", "ListFields", "FromString", "Extensions", "__class__"]
    fields = "".join(f"optional string {name} = {n};" for n, name in enumerate(names, 2))
    text = f'syntax = "proto3"; message M {{ M inner = 1; {fields} }}'
    body = b"".join(bytes([8 * n + 2]) + b"\1a" for n in range(2, len(names) + 2))
    read = ProtobufDeserializer(Schema(text), {}).parse(b"\0\x0a" + bytes([len(body)]) + 2 * body)
    values = dict.fromkeys(names, "a")
    assert read == {"inner": {"inner": None, **values}, **values}


def test_text_as_registries_and_kafka_connect_write_it_is_read():
    part = """
        syntax = "proto3";
        message Part {
          option map_entry = false;
          repeated .Part.TagsEntry tags = 1;
          message TagsEntry {
            option map_entry = true;
            string key = 1;
            string value = 2;
          }
        }
    """
    row = """
        syntax = "proto3";
        import "part.proto";
        message Row {
          option (confluent.message_meta) = { doc: "A row" };
          int32 size = 1 [(confluent.field_meta) = {
            params: [{ key: "connect.type", value: "int16" }]
          }];
          Part part = 2;
          confluent.type.Decimal price = 3;
        } // The end."""
    reader = ProtobufDeserializer(Schema(row), {"part.proto": Schema(part)})
    read = reader.parse(b"\0\x08\7\x12\x08\x0a\6\x0a\1a\x12\1b")
    assert read == {"size": 7, "part": {"tags": {"a": "b"}}, "price": None}
