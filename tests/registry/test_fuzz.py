"""Generated schemas and their records, sound and damaged, under caps on time and memory."""

import base64
import json
import random

import pytest
from fastavro.utils import generate_one
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from stream_nb.serde.decoder import Decoder
from stream_nb.serde.registry.deserializer import RegistryDeserializer
from stream_nb.serde.registry.schemas import Schema
from stream_nb.settings import resolve
from tests.caps import capped_share
from tests.fuzzing import mutated_bytes, mutated_json
from tests.registry.reading import batch, frame
from tests.registry.server import record
from tests.registry.test_avro import any_type, decimal, fixed, written
from tests.serde.test_fuzz import JSON_FIELDS, check, json_record

FIELDS = {"feature_field": ["f0.f1", "f1.*.f0"], "copy_field": ["f2"]}
SCALARS = {
    Field.TYPE_STRING: ["", "é"],
    Field.TYPE_BYTES: [b"", b"\xff"],
    Field.TYPE_BOOL: [False, True],
    Field.TYPE_SINT64: [0, -(2**63)],
    Field.TYPE_FIXED32: [0, 7],
    Field.TYPE_DOUBLE: [0.0, -0.0, float("nan")],
    Field.TYPE_ENUM: [0, 1],
}


class OneSchema:
    """Stands for a registry that has the same schema under every id."""

    address = "http://localhost"

    def __init__(self, schema):
        self._schema = schema

    def schema(self, schema_id, topic, compiled=False):
        return self._schema

    def referenced(self, schema, compiled=False):
        return {}


def decoder(schema, fields):
    return Decoder(resolve(fields), deserializer=RegistryDeserializer(OneSchema(schema), 8))


def check_damaged(pick, reader, sound):
    damaged = [frame(1, mutated_bytes(pick, sound)) for _ in range(20)]
    last = pick.choice([frame(1, sound), damaged[0]])
    check(reader, [*damaged, None, last])


def avro_records(pick, folder):
    random.seed(pick.random())  # fastavro's generator draws from this.
    fields = {f"f{i}": any_type(pick, 2) for i in range(4)}
    logical = [
        decimal(pick.randint(-1, 40), pick.randint(-1, 2)),
        fixed(16) | {"logicalType": "uuid"},
    ]
    tail = pick.choice([0, 1])
    schema = record("Root", text="string", **fields)
    sound = written(schema, generate_one(schema))
    sound += [written("bytes", pick.randbytes(pick.randrange(20))), pick.randbytes(16)][tail]
    schema["fields"].append({"name": "last", "type": logical[tail]})
    stated = FIELDS | {"copy_field": ["f2", "last"]}
    if pick.random() < 0.3:
        schema = mutated_json(pick, schema)
    else:
        assert decoder(Schema(json.dumps(schema)), {}).decode(batch(frame(1, sound))).errors == {}
    check_damaged(pick, decoder(Schema(json.dumps(schema)), stated), sound)


def any_proto_file(pick):
    """Three types of message, which may hold each other. Each starts with a text."""
    file = FileDescriptorProto(name="generated.proto", syntax=pick.choice(["proto2", "proto3"]))
    symbols = [{"name": pick.choice(["UNSET", "ham"]), "number": 0}, {"name": "spam", "number": 1}]
    file.enum_type.add(name="Label", value=symbols)
    for index in range(3):
        message = file.message_type.add(name=f"M{index}")
        message.field.add(name="text", number=1, type=Field.TYPE_STRING, label=Field.LABEL_OPTIONAL)
        for i in range(pick.randint(1, 5)):
            field = message.field.add(name=f"f{i}", number=i + 2, **any_proto_type(pick))
            field.label = pick.choice([Field.LABEL_OPTIONAL, Field.LABEL_REPEATED])
            if pick.random() < 0.2:
                entry = message.nested_type.add(name=f"F{i}Entry", options={"map_entry": True})
                entry.field.add(name="key", number=1, type=Field.TYPE_STRING, label=1)
                entry.field.add(name="value", number=2, label=1, **any_proto_type(pick))
                field.type = Field.TYPE_MESSAGE
                field.type_name = f".{message.name}.{entry.name}"
                field.label = Field.LABEL_REPEATED
    return file


def any_proto_type(pick):
    if pick.random() < 0.3:
        return {"type": Field.TYPE_MESSAGE, "type_name": f".M{pick.randrange(3)}"}
    kind = pick.choice(list(SCALARS))
    return {"type": kind, "type_name": ".Label" if kind == Field.TYPE_ENUM else None}


def any_proto_value(pick, field, depth):
    if not field.message_type:
        return pick.choice(SCALARS[field.type])
    return any_proto_message(pick, field.message_type, depth - 1)


def any_proto_message(pick, descriptor, depth):
    values = {"text": "a"}
    for field in descriptor.fields[1:] if depth else ():
        if pick.random() < 0.3:
            continue
        if field.message_type and field.message_type.GetOptions().map_entry:
            of_values = field.message_type.fields_by_name["value"]
            values[field.name] = {key: any_proto_value(pick, of_values, depth) for key in "ab"}
        elif field.default_value == []:
            values[field.name] = [any_proto_value(pick, field, depth) for _ in range(2)]
        else:
            values[field.name] = any_proto_value(pick, field, depth)
    return GetMessageClass(descriptor)(**values)


def protobuf_records(pick, folder):
    file = any_proto_file(pick)
    pool = DescriptorPool()
    pool.Add(file)
    sound = b"\0" + any_proto_message(pick, pool.FindMessageTypeByName("M0"), 3).SerializeToString()
    compiled = file.SerializeToString()
    is_sound = pick.random() < 0.7
    text = base64.b64encode(compiled if is_sound else mutated_bytes(pick, compiled)).decode()
    reader = decoder(Schema(text, "PROTOBUF"), FIELDS)
    if is_sound:
        assert reader.deserializer.parse(frame(1, sound))["text"] == "a"
    check_damaged(pick, reader, sound)


def json_schema_records(pick, folder):
    reader = decoder(Schema("{}", "JSON"), JSON_FIELDS)
    frames = [frame(1), frame(2), b""]
    check(reader, [pick.choice(frames) + json_record(pick) for _ in range(pick.randint(1, 6))])


@pytest.mark.parametrize("case", [avro_records, protobuf_records, json_schema_records])
def test_each_record_is_read_or_refused_by_itself(case, tmp_path):
    assert 0.1 < capped_share(case, 60, tmp_path) < 0.9
