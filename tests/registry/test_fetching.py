"""Which schema is asked for, and what happens while the registry is slow to give it."""

import base64
import pickle
import threading

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from stream_nb.errors import Reason, RegistryUnavailable
from stream_nb.serde.registry import client, deserializer, loading
from tests.registry.reading import batch, decode, decoder, frame, retried
from tests.registry.scripted import UNKNOWN, avro, protobuf, serving
from tests.registry.server import record

HELLO = frame(1, b'{"text": "hello"}')
TEXT_FIRST = record("A", text="string", label="string")
LABEL_FIRST = record("B", label="string", text="string")


def with_references(count):
    references = [{"name": f"R{i}", "subject": f"r{i}", "version": 1} for i in range(count)]

    def answer(path, query):
        if path.startswith("/schemas"):
            return avro(record("Root", text="string"), references=references)
        return avro(record(path.split("/")[2].upper(), text="string"))

    return answer


def test_a_slow_registry_is_asked_for_each_reference_once(scripted, monkeypatch):
    monkeypatch.setattr(deserializer, "PATIENCE_SECONDS", 0.05)
    sound = with_references(40)
    resumed = threading.Event()

    def answer(path, query):
        if "/r20/" in path and not resumed.is_set():
            resumed.wait()
            return 503, {}
        return sound(path, query)

    scripted.answer = answer
    reader = decoder(scripted.url)
    records = batch(frame(1, b"\4hi"))
    while len(scripted.paths) < 22:
        with pytest.raises(RegistryUnavailable, match="still being fetched"):
            reader.decode(records)
    resumed.set()
    messages, _ = retried(reader, records)
    assert messages.texts == ["hi"]
    assert (len(scripted.paths), len(set(scripted.paths))) == (42, 41)


@pytest.mark.parametrize("part", ["head", "body"])
def test_a_registry_that_drips_is_left_for_the_next(scripted, monkeypatch, part):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 0.5)
    with serving() as dripping:
        dripping.drip = part
        reader = decoder(f"{dripping.url},{scripted.url}")
        with pytest.raises(RegistryUnavailable, match="no whole answer"):
            reader.decode(batch(HELLO))
        assert retried(reader, batch(HELLO))[0].texts == ["hello"]


def test_a_pickled_decoder_has_what_was_fetched(scripted):
    scripted.answer = avro(TEXT_FIRST)
    reader = decoder(scripted.url)
    records = batch(frame(1, b"\2a\2b"), topic="mail")
    reader.decode(records)
    assert pickle.loads(pickle.dumps(reader)).decode(records).texts == ["a"]
    assert len(scripted.paths) == 1


def test_two_contexts_may_use_the_same_id(scripted):
    schemas = {"mail-value": TEXT_FIRST, "chat-value": LABEL_FIRST}
    scripted.answer = lambda path, query: avro(schemas[query["subject"]])
    reader = decoder(scripted.url)
    value = frame(1, b"\2a\2b")
    assert reader.decode(batch(value, topic="mail")).texts == ["a"]
    assert reader.decode(batch(value, topic="chat")).texts == ["b"]


def test_a_schema_under_another_subject_is_found_by_its_id(scripted):
    scripted.answer = lambda path, query: UNKNOWN if "subject" in query else avro(TEXT_FIRST)
    assert decoder(scripted.url).decode(batch(frame(1, b"\2a\2b"), topic="mail")).texts == ["a"]


def test_a_reference_is_in_the_context_of_its_referrer(scripted):
    references = [{"name": "A", "subject": "part", "version": 1}]
    answers = {
        "/schemas/ids/1": avro("A", references=references, subject=":.eu:mail-value"),
        "/subjects/:.eu:part/versions/1": avro(TEXT_FIRST),
        "/subjects/part/versions/1": avro(LABEL_FIRST | {"name": "A"}),
    }
    scripted.answer = lambda path, query: answers[path]
    assert decoder(scripted.url).decode(batch(frame(1, b"\2a\2b"), topic="mail")).texts == ["a"]


UNKNOWN_OPTION = protobuf('syntax = "proto3"; message M { string text = 1 [(house.rule) = 1]; }')


def test_text_that_protoc_refuses_is_fetched_compiled(scripted):
    field = {"name": "text", "number": 1, "type": "TYPE_STRING", "label": "LABEL_OPTIONAL"}
    file = FileDescriptorProto(syntax="proto3", message_type=[{"name": "M", "field": [field]}])
    compiled = protobuf(base64.b64encode(file.SerializeToString()).decode())
    scripted.answer = lambda path, query: compiled if "format" in query else UNKNOWN_OPTION
    assert retried(decoder(scripted.url), batch(frame(1, b"\0\x0a\2hi")))[0].texts == ["hi"]


def test_a_schema_that_the_registry_cannot_compile_either_holds_up_no_record(scripted):
    scripted.answer = lambda path, query: (500, {}) if "format" in query else UNKNOWN_OPTION
    messages, _ = retried(decoder(scripted.url), batch(frame(1, b"\0"), b'{"text": "hi"}'))
    assert messages.texts == [None, "hi"]
    assert "house.rule" in messages.errors[0].words


def test_any_failure_to_load_a_schema_rejects_only_its_records(scripted, monkeypatch):
    monkeypatch.setattr(loading, "JsonDeserializer", lambda: 1 / 0)
    messages = decode(scripted.url, [HELLO, b'{"text": "hi"}', HELLO])
    assert messages.texts == [None, "hi", None]
    assert [problem.reason for problem in messages.errors.values()] == [Reason.OTHER] * 2
    assert len(scripted.paths) == 1
