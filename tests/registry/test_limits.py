"""A few bytes can stand for very many values. They are refused before anything builds them."""

import pytest

from stream_nb.errors import Reason
from tests.caps import caps, isolated
from tests.registry.reading import batch, decoder, frame, retried
from tests.registry.scripted import avro, protobuf, serving
from tests.registry.server import record
from tests.registry.test_avro import array, written

WIDE_FIELDS = "".join(f"optional string f{number} = {number};" for number in range(1, 201))
PROTOBUF = protobuf(f"""
    syntax = "proto2";
    import "google/protobuf/struct.proto";
    message Mail {{
      optional string text = 1;
      repeated Wide items = 2;
      repeated int64 numbers = 3;
      repeated group Group = 4 {{ {WIDE_FIELDS} }}
      optional Mail inner = 5;
      optional google.protobuf.ListValue anything = 6;
      extensions 7;
    }}
    message Wide {{ {WIDE_FIELDS} }}
    extend Mail {{ repeated Wide more = 7; }}
""")
AVRO = avro(record("Mail", text="string", items=array(record("Empty")), padding="bytes"))


def delimited(tag, body):
    return tag + written("long", -(len(body) + 1) // 2 if len(body) % 2 else len(body) // 2) + body


def protobuf_mail(body=b""):
    return b"\0\x0a\2hi" + body


def avro_mail(items=0, padding=0):
    block = written("long", items) if items else b""
    return b"\4hi" + block + b"\0" + written("bytes", bytes(padding))


CASES = {
    "wide messages": (PROTOBUF, lambda: protobuf_mail(b"\x12\0" * 480_000), None, 6),
    "30 MB of them": (PROTOBUF, lambda: protobuf_mail(b"\x12\0" * 15_000_000), None, 1),
    "nested": (PROTOBUF, lambda: protobuf_mail(delimited(b"\x2a", b"\x12\0" * 480_000)), None, 1),
    "groups": (PROTOBUF, lambda: protobuf_mail(b"\x23\x24" * 480_000), None, 1),
    "packed": (PROTOBUF, lambda: protobuf_mail(delimited(b"\x1a", bytes(30 << 20))), None, 1),
    "short": (PROTOBUF, lambda: protobuf_mail(b"\x12\0" * 600), "items", 300),
    "struct": (
        PROTOBUF,
        lambda: protobuf_mail(delimited(b"\x32", b"\x0a\0" * 150_000)),
        "anything",
        1,
    ),
    "empty records": (AVRO, lambda: avro_mail(6_000_000, 270_000), "items", 60),
}
HARMLESS = {
    "unknown to the parser": (PROTOBUF, lambda: protobuf_mail(b"\x3a\0" * 200_000), None, 1),
    "many messages": (PROTOBUF, lambda: protobuf_mail(b"\x12\0" * 490), "items.0.f1", 300),
    "not named": (AVRO, lambda: avro_mail(6_000_000, 270_000), None, 2),
    "many records": (AVRO, lambda: avro_mail(400_000, 20_000), "items.0.a", 30),
}


def capped_reasons(name):
    """Decode a case's records between two plain ones. In Avro, each has its own schema id."""
    answer, payload, field, count = (CASES | HARMLESS)[name]
    plain = protobuf_mail() if answer is PROTOBUF else avro_mail()
    ids = range(1, 2 if answer is PROTOBUF else count + 1)
    with serving() as registry:
        registry.answer = answer
        reader = decoder(registry.url, feature_field=[field] if field else [])
        retried(reader, batch(*(frame(schema_id, plain) for schema_id in ids)))
    values = [frame(ids[i % len(ids)], payload()) for i in range(count)]
    with caps(seconds=3, megabytes=200):
        messages = reader.decode(batch(frame(1, plain), *values, frame(1, plain)))
    assert None not in (messages.texts[0], messages.texts[-1])
    return [problem.reason for problem in messages.errors.values()]


def all_reasons():
    return {name: capped_reasons(name) for name in CASES | HARMLESS}


@pytest.fixture(scope="module")
def reasons():
    return isolated(all_reasons)


@pytest.mark.parametrize("name", CASES)
def test_records_past_a_limit_are_refused(reasons, name):
    assert reasons[name] == [Reason.TOO_LARGE] * CASES[name][-1]


@pytest.mark.parametrize("name", HARMLESS)
def test_records_within_the_limits_are_read_however_many_they_are(reasons, name):
    assert reasons[name] == []
