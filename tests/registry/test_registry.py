"""Reaching a registry: outages, unknown schemas and logins. And JSON Schema."""

import base64
import ssl
import threading

import pytest

from stream_nb.errors import Reason, RegistryUnavailable, SettingsError
from stream_nb.serde import formats
from stream_nb.serde.registry import deserializer
from stream_nb.settings import resolve
from tests.kafka.clients.secured import pem  # noqa: F401
from tests.registry.reading import batch, decode, decoder, frame, retried
from tests.registry.scripted import JSON_SCHEMA, UNKNOWN, Scripted
from tests.registry.server import Gateway

HELLO = frame(1, b'{"text": "hello"}')


def test_json_schema_records_are_read(registry, name):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Message"}
    write = registry.json_schema(name, schema)
    good = write({"id": "a", "body": {"text": "héllo"}, "label": "ham"})
    messages = decode(registry.url, [good, good[:-1]], text_field="body.text")
    assert (messages.ids[0], messages.texts[0], messages.labels[0]) == ("a", "héllo", "ham")
    assert messages.errors[1].reason == Reason.MALFORMED


def test_a_registry_that_is_down_rejects_nothing_and_known_schemas_go_on(registry, name):
    value = registry.avro(name)({"id": "a", "text": "hello"})
    with Gateway(registry) as gateway:
        reader = decoder(gateway.url)
        gateway.is_open = False
        with pytest.raises(RegistryUnavailable, match=f"{gateway.url} does not answer"):
            reader.decode(batch(value))
        for gateway.is_open in (True, False):
            assert list(reader.decode(batch(value)).texts) == ["hello"]


def test_a_second_address_is_tried_when_the_first_fails(registry, name):
    value = registry.avro(name)({"id": "a", "text": "hello"})
    with Gateway(registry) as gateway:
        gateway.is_open = False
        reader = decoder(f"{gateway.url}, {registry.url}/")
        with pytest.raises(RegistryUnavailable):
            reader.decode(batch(value))
        assert list(reader.decode(batch(value)).texts) == ["hello"]


def test_an_unknown_id_is_an_error_but_a_wrong_path_is_not(registry, name):
    good = registry.avro(name)({"id": "a", "text": "hello"})
    messages = decode(registry.url, [frame(999_999, b"x"), good, frame(2**32 - 1), b"\0\0"])
    assert list(messages.texts) == [None, "hello", None, None]
    assert messages.errors[0].words == "the registry does not have the schema 999999"
    with pytest.raises(RegistryUnavailable, match="check the address"):
        decode(registry.url + "/wrong", [good])


@pytest.mark.parametrize(
    "answer", [(500, {}), (429, {}), (404, "<html>"), (404, {"error_code": 404}), (200, "<html>")]
)
def test_no_other_answer_makes_an_error_of_a_record(scripted, answer):
    scripted.answer = answer
    with pytest.raises(RegistryUnavailable):
        decode(scripted.url, [HELLO])


def test_an_id_that_is_registered_after_a_miss_is_read(scripted):
    reader = decoder(scripted.url)
    scripted.answer = UNKNOWN
    assert list(reader.decode(batch(frame(1, b"early"))).errors) == [0]
    scripted.answer = JSON_SCHEMA
    assert list(reader.decode(batch(HELLO)).texts) == ["hello"]


def test_many_unknown_ids_get_through_in_several_tries_with_one_request_each(scripted, monkeypatch):
    monkeypatch.setattr(deserializer, "PATIENCE_SECONDS", 0.01)
    scripted.answer = UNKNOWN
    messages, tries = retried(decoder(scripted.url), batch(*map(frame, range(1, 101))))
    assert tries > 1
    assert len(messages.errors) == len(scripted.logins) == 100


def test_a_login_is_sent_and_never_shown(scripted, tmp_path):
    (tmp_path / "password").write_text("s3cr@t\n")
    in_file = {
        "schema_registry_user": "key",
        "schema_registry_password_file": str(tmp_path / "password"),
    }
    in_url = scripted.url.replace("//", "//key:s3cr%40t@")
    decode(scripted.url, [HELLO], **in_file)
    scripted.answer = 401, {}
    with pytest.raises(SettingsError, match="--schema-registry-user") as raised:
        decode(in_url, [HELLO])
    assert scripted.logins == [f"Basic {base64.b64encode(b'key:s3cr@t').decode()}"] * 2
    assert "s3cr" not in f"{raised.value} {resolve({'schema_registry': in_url})}"


def test_a_private_authority_must_be_named(pem):  # noqa: F811
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem["broker.pem"])
    with Scripted() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = server.url.replace("http", "https")
        with pytest.raises(SettingsError, match=r"not trusted.*--schema-registry-ca"):
            decode(url, [HELLO])
        assert list(decode(url, [HELLO], schema_registry_ca=pem["ca.crt"]).texts) == ["hello"]
        server.shutdown()


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("127.0.0.1:1", {}, "starts with https://"),
        ("http://key:s3cret@127.1:1", {}, "in the clear"),
        ("http://key:s3/cret@127.0.0.1:1", {}, "cannot hold a login"),
        (
            "http://127.0.0.1:1",
            {"schema_registry_user": "key"},
            "STREAM_NB_SCHEMA_REGISTRY_PASSWORD",
        ),
        ("https://127.0.0.1:1", {"schema_registry_ca": "absent.pem"}, "--schema-registry-ca"),
    ],
)
def test_bad_settings_are_refused_at_once(url, settings, message):
    with pytest.raises(SettingsError, match=message) as raised:
        decoder(url, **settings)
    assert "cret" not in str(raised.value)


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    with pytest.raises(SettingsError, match=r"stream-nb\[registry\]"):
        decoder("http://127.0.0.1:1")
