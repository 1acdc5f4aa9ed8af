"""Avro as Confluent's serializer writes it, and the kernel beside fastavro on any schema."""

import io
import json
import random
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema as Registered
from confluent_kafka.schema_registry import SchemaReference
from fastavro.utils import generate_one

from stream_nb.errors import InputError, Reason
from stream_nb.serde.registry.avro import AvroDeserializer
from stream_nb.serde.registry.schemas import Schema
from tests.fuzzing import mutated_bytes
from tests.registry.reading import decode, decoder, frame
from tests.registry.scripted import avro
from tests.registry.server import MESSAGE, record

LABEL = {"type": "enum", "name": "Label", "symbols": ["ham", "spam"]}
CHAIN = record("Chain", next=["null", "Chain"])


def array(items):
    return {"type": "array", "items": items}


def reader(schema):
    return AvroDeserializer(Schema(json.dumps(schema)), {})


def written(schema, value):
    fastavro.schemaless_writer(out := io.BytesIO(), schema, value)
    return out.getvalue()


def test_a_schema_evolves_in_mid_batch_beside_json_and_a_tombstone(registry, name):
    old = registry.avro(name)
    new = registry.avro(
        name, record("Message", lang="string", label=["null", LABEL], text="bytes", id="long")
    )
    messages = decode(
        registry.url,
        [
            old({"id": "a", "text": "héllo", "label": "ham"}),
            new({"lang": "en", "label": "spam", "text": "wïn".encode(), "id": -7}),
            None,
            b'{"id": "j", "text": "plain"}',
            old({"id": "a", "label": "spam"}),
            new({"lang": "en", "label": None, "text": b"again", "id": 2**40}),
        ],
    )
    assert list(messages.texts) == ["héllo", "wïn", None, "plain", None, "again"]
    assert list(messages.labels) == ["ham", "spam", None, None, "spam", None]
    assert [messages.ids[i] for i in (0, 1, 3, 4, 5)] == ["a", -7, "j", "a", 2**40]
    assert (messages.late, messages.errors) == ([4], {})


def test_references_unions_and_lists_are_named_as_in_json(registry, name):
    def register(subject, schema, *references):
        registry.client.register_schema(
            subject, Registered(json.dumps(schema), "AVRO", list(references))
        )
        return SchemaReference(schema["name"], subject, 1)

    part = register(f"{name}/part", record("mail.Part", text="string"))
    body = register(f"{name}-body", record("mail.Body", parts=array("mail.Part")), part)
    write = registry.avro(
        name, record("Mail", body=["null", "mail.Body"], subject="mail.Part"), [body, part]
    )
    value = write({"subject": {"text": "hi"}, "body": {"parts": [{"text": "a"}, {"text": "b"}]}})
    fields = ["subject.text", "body.parts.*.text", "body.parts.1.text"]
    assert list(decode(registry.url, [value], text_field=fields).texts) == ["hi\na\nb\nb"]


def test_logical_types_are_numbers(registry, name):
    money = {"logicalType": "decimal", "precision": 9, "scale": 2}
    schema = record(
        "Order",
        price={"type": "bytes", **money},
        refund={"type": "fixed", "name": "Money", "size": 16, **money},
        at={"type": "long", "logicalType": "timestamp-millis"},
    )
    order = {
        "price": Decimal("1234.56"),
        "refund": Decimal("-0.07"),
        "at": datetime.fromtimestamp(5, UTC),
    }
    read = decoder(registry.url).deserializer.parse(registry.avro(name, schema)(order))
    assert read == {"price": 1234.56, "refund": -0.07, "at": 5000}


def test_a_raw_mail_keeps_its_bytes(registry, name):
    mail = b"Subject: caf\xe9\n\nhello"
    value = registry.avro(name, record("Mail", text="bytes"))({"text": mail})
    assert list(decode(registry.url, [value], mail=True).texts) == [mail]


def test_a_null_label_unlearns_on_the_feedback_topic(registry, name):
    value = registry.avro(name)({"id": "m1"})
    assert decode(registry.url, [value], feedback=True).late == [0]
    assert decode(registry.url, [value]).errors[0].reason == Reason.NO_TEXT


def test_each_bad_record_is_one_error(registry, name):
    good = registry.avro(name)({"id": "a", "text": "hello"})
    bad = {
        "ends too soon": good[:-3],
        "left over": good + b"\0",
        "out of range": good[:-1] + b"\x01",
        "not UTF-8": good.replace(b"hello", b"he\xffl\xfe"),
    }
    messages = decode(registry.url, [value for one in bad.values() for value in (one, good)])
    assert list(messages.texts) == [None, "hello"] * len(bad)
    for index, words in enumerate(bad):
        assert words in messages.errors[2 * index].words


def doubling(levels):
    """A schema whose only value takes no bytes, and has 2**levels nulls."""
    schema = record("R0", a="null")
    for level in range(1, levels):
        schema = record(f"R{level}", a=schema, b=f"R{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("schema", "payload", "reason"),
    [
        (record("R", a=array("null")), written("long", 2**62) + b"\0", Reason.TOO_LARGE),
        (record("R", a=array(record("E"))), written("long", 2**62) + b"\0", Reason.TOO_LARGE),
        (record("R", a=array("null")), written("long", -(2**63)) + b"\0\0", Reason.MALFORMED),
        (record("R", a="bytes"), written("long", 2**63 - 1), Reason.MALFORMED),
        (record("R", a="string"), written("long", -5), Reason.MALFORMED),
        (record("R", a="long"), b"\xff" * 100_000, Reason.MALFORMED),
        (CHAIN, b"\2" * 100_000 + b"\0", Reason.TOO_LARGE),
        (doubling(60), b"", Reason.TOO_LARGE),
        ("string", b"\2a", Reason.MALFORMED),
    ],
    ids=range(9),
)
def test_a_hostile_record_is_refused_in_little_memory(schema, payload, reason):
    deserializer = reader(schema)
    deserializer.columns([b""], ("a",), {})
    tracemalloc.start()
    with pytest.raises(InputError) as raised:
        deserializer.parse(payload)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert raised.value.reason == reason
    assert peak < (2 << 20) + 130 * len(payload)


def test_a_default_that_does_not_fit_its_field_is_no_obstacle():
    field = {"name": "text", "type": "string", "default": None}
    schema = {"type": "record", "name": "Old", "fields": [field]}
    assert reader(schema).parse(b"\4hi") == {"text": "hi"}


def test_blocks_that_state_their_size_are_read():
    blocks = written("long", -2) + written("long", 2) + b"\2\4" + b"\2\6" + b"\0"
    assert reader(record("R", a=array("int"))).parse(blocks) == {"a": [1, 2, 3]}


def test_a_batch_larger_than_the_buffer_keeps_its_order():
    texts = [f"{i} " * 300 for i in range(3000)]
    values = [written(MESSAGE, {"id": "a", "text": text, "label": None}) for text in texts]
    values[2500] = b""
    problems = {}
    column = reader(MESSAGE).columns(values, ("text",), problems)["text"]
    assert list(problems) == [2500]
    assert column[:2500] + column[2501:] == texts[:2500] + texts[2501:]


@pytest.mark.parametrize(
    "text", ["{", "7", '{"type": "record"}', '"Missing"', json.dumps(array(["null", 3]))]
)
def test_an_invalid_schema_is_an_input_error(text):
    with pytest.raises(InputError, match="Avro schema is not valid"):
        AvroDeserializer(Schema(text), {})


def any_type(pick, depth):
    name = f"T{pick.getrandbits(60)}"
    match pick.randrange(7 if depth else 3):
        case 0:
            return {"type": "enum", "name": name, "symbols": ["A", "B", "C"]}
        case 1:
            return {"type": "fixed", "name": name, "size": pick.randint(1, 4)}
        case 3:
            return array(any_type(pick, depth - 1))
        case 4:
            return {"type": "map", "values": any_type(pick, depth - 1)}
        case 5:
            return ["null", any_record(pick, depth - 1)]
        case 6:
            return any_record(pick, depth - 1)
    return pick.choice(["boolean", "int", "long", "float", "double", "string", "bytes"])


def any_record(pick, depth):
    fields = {f"f{i}": any_type(pick, depth) for i in range(pick.randint(1, 5))}
    return record(f"T{pick.getrandbits(60)}", **fields)


def test_what_the_kernel_accepts_is_what_fastavro_reads():
    accepted = 0
    for seed in range(150):
        pick = random.Random(seed)
        random.seed(seed)  # fastavro's generator draws from this.
        schema = any_record(pick, 2)
        deserializer = reader(schema)
        sound = written(schema, generate_one(schema))
        assert deserializer.parse(sound) == fastavro.schemaless_reader(io.BytesIO(sound), schema)
        for _ in range(10):
            damaged = bytes(mutated_bytes(pick, sound))
            with suppress(InputError):
                ours = deserializer.parse(damaged)
                assert repr(ours) == repr(fastavro.schemaless_reader(io.BytesIO(damaged), schema))
                accepted += 1
    assert 50 < accepted < 1400


def decimal(precision, scale, **beneath):
    return {
        "type": "bytes",
        "logicalType": "decimal",
        "precision": precision,
        "scale": scale,
    } | beneath


def fixed(size):
    return {"type": "fixed", "name": "Fixed", "size": size}


UUID = "123e4567-e89b-12d3-a456-426614174000"


@pytest.mark.parametrize(
    ("kind", "payload", "id"),
    [
        (decimal(9, 0), b"\2\x11", 17),
        (decimal(19, 0), b"\x10" + (2**53 + 1).to_bytes(8), 2**53 + 1),
        (decimal(38, 0, **fixed(16)), (-7).to_bytes(16, signed=True), -7),
        (decimal(38, 0, **fixed(16)), (10**37 + 1).to_bytes(16), str(10**37 + 1)),
        (["null", {"type": "bytes", "logicalType": "decimal", "precision": 4}], b"\2\2\7", 7),
        (fixed(16) | {"logicalType": "uuid"}, bytes.fromhex(UUID.replace("-", "")), UUID),
        ({"type": "string", "logicalType": "uuid"}, written("string", UUID), UUID),
    ],
)
def test_a_whole_decimal_or_a_uuid_is_an_id(scripted, kind, payload, id):
    scripted.answer = avro(record("Row", id=kind, text="string"))
    messages = decode(scripted.url, [frame(1, payload + b"\4hi")])
    assert (repr(messages.ids), messages.texts) == (repr([id]), ["hi"])


@pytest.mark.parametrize(
    ("kind", "payload", "value"),
    [
        (decimal(2, 5), b"\2a", b"a"),
        (decimal(5, -2), b"\2a", b"a"),
        (decimal(0, 0), b"\2a", b"a"),
        (decimal("9", "2"), b"\2a", b"a"),
        (decimal(10**30, 10**30), b"\2a", b"a"),
        ({"type": "bytes", "logicalType": "decimal"}, b"\2a", b"a"),
        (decimal(9, 0, **fixed(1)), b"a", b"a"),
        (decimal(9, 2, type="long"), b"\2", 1),
        (fixed(1) | {"logicalType": "uuid"}, b"a", b"a"),
        ({"type": "string", "logicalType": ["date"]}, b"\2a", "a"),
    ],
)
def test_an_invalid_logical_type_is_ignored(kind, payload, value):
    assert reader(record("Row", a=kind)).parse(payload) == {"a": value}


def test_an_endless_decimal_is_refused():
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        reader(record("Row", a=decimal(9, 0))).parse(written("bytes", b"\1" * 100_000))


def test_a_field_whose_name_is_no_string_is_no_obstacle():
    schema = record("Odd", text="string")
    schema["fields"].append({"name": [], "type": "null"})
    assert reader(schema).columns([b"\4hi"], ("text",), {}) == {"text": ["hi"]}
