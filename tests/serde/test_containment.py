"""No record's fault or size falls on its neighbours."""

import pickle

import orjson
import pytest

from stream_nb.errors import Reason, RegistryUnavailable, SettingsError
from stream_nb.messages import Records
from stream_nb.serde import columns, mail
from stream_nb.serde.decoder import Decoder
from stream_nb.serde.deserializer import Deserializer
from stream_nb.settings import resolve
from tests.caps import caps, isolated
from tests.serde.test_decoder import decode, reasons

FIELDS = {"tenant_field": "user", "copy_field": "n", "feature_field": "n"}


def mixed(count):
    """Messages, late labels, tombstones and malformed records, in turn."""
    kinds = [{"text": "a", "user": "u"}, {"label": "ham"}, None, b"{"]
    chosen = (kinds[n % 4] for n in range(count))
    return [k | {"id": n, "n": n} if isinstance(k, dict) else k for n, k in enumerate(chosen)]


def rows(messages):
    late = [index in messages.late for index in range(len(messages.ids))]
    errors = map(messages.errors.get, range(len(late)))
    copies = map(orjson.dumps, messages.copies)
    parts = messages.ids, messages.texts, messages.labels, messages.tenants, copies, late, errors
    return list(zip(*parts, strict=True))


@pytest.mark.parametrize("fault", [KeyError("\ud800"), MemoryError(), RecursionError(), OSError()])
@pytest.mark.parametrize("poisoned", [{0}, {99}, {4, 5, 48}, set(range(1, 100))], ids=range(4))
def test_whatever_a_record_raises_makes_one_error(monkeypatch, fault, poisoned):
    documents = mixed(100)
    expected = rows(decode(*documents, **FIELDS))
    sound = columns.labels

    def labels(column, problems):
        if "poison" in column:
            raise fault
        return sound(column, problems)

    monkeypatch.setattr(columns, "labels", labels)
    for index in poisoned:
        documents[index] = {"text": "a", "label": "poison"}
        problem = Reason.OTHER, f"the record could not be read: {fault!a}"
        expected[index] = f"0:{index}", None, None, None, b"null", False, problem
    assert rows(decode(*documents, **FIELDS)) == expected


def test_a_fault_in_reading_a_header_of_one_mail_spoils_no_other(monkeypatch):
    monkeypatch.setattr(mail, "header_value", lambda value, name: {b"a": "1", b"c": "3"}[value])
    messages = decode(b"a", b"b", b"c", format="email", id_field="message-id")
    assert (messages.ids, reasons(messages)) == (["1", "0:1", "3"], {1: Reason.OTHER})


class Failing(Deserializer):
    def __init__(self, fault):
        self._fault = fault

    def parse(self, value):
        raise self._fault


@pytest.mark.parametrize("fault", [RegistryUnavailable, SettingsError, ImportError])
def test_a_fault_of_the_stream_rejects_no_record(fault):
    with pytest.raises(fault):
        Decoder(resolve({}).reading, deserializer=Failing(fault)).decode(
            Records([b"a", b"b"], [0, 1])
        )


def test_a_batch_that_is_read_in_parts_means_the_same(monkeypatch):
    whole = rows(decode(*mixed(100), **FIELDS))
    monkeypatch.setattr("stream_nb.serde.decoder.MAX_PART_BYTES", 60)
    assert rows(decode(*mixed(100), **FIELDS)) == whole


@pytest.mark.parametrize("format", ["json", "text", "email"])
def test_a_decoder_can_be_sent_to_another_process(format):
    decoder = Decoder(resolve({"format": format}).reading)
    records = Records([b'{"text": "a"}'], [0])
    assert pickle.loads(pickle.dumps(decoder)).decode(records) == decoder.decode(records)


def objects(count):
    return b"[" + b"{}," * count + b"{}]"


def capped_json_reasons():
    vast = objects(10_000_000)
    cases = {
        "named": [b'{"text": "a", "n": %b}' % vast],
        "not named": [b'{"text": "a", "other": %b}' % vast],
        "no object": [vast],
        "cut short": [b'{"text": "a", "n": %b' % vast],
        "in a string": [orjson.dumps({"text": '\\"[{,\\' * 1_000_000})],
        "many": [b'{"text": "a", "n": %b}' % objects(100_000)] * 60,
    }
    found = {}
    for name, values in cases.items():
        with caps(seconds=3, megabytes=200):
            found[name] = list(reasons(decode(*values, feature_field="n.0.a")).values())
    return found


def test_json_is_refused_before_it_unpacks_to_too_much():
    assert isolated(capped_json_reasons) == {
        "named": [Reason.TOO_LARGE],
        "not named": [],
        "no object": [Reason.MALFORMED],
        "cut short": [Reason.MALFORMED],
        "in a string": [],
        "many": [],
    }
