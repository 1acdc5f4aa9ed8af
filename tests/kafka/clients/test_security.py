"""TLS, logins with a password, and ACLs, on a secured cluster."""

import json
import logging
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
import rich.pretty

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients import Refused, connect
from stream_nb.kafka.clients.access import Access
from stream_nb.settings import ClusterSettings
from tests.kafka.clients.helpers import (
    Kafka,
    column,
    poll_until_it_raises,
    send_and_flush,
    settle,
    take,
    until,
)
from tests.kafka.clients.secured import FAR_HOST, PASSWORD, documented_acls, grant, login


@pytest.fixture
def enter(secured, pem, client, name):
    """Connect to a listener. A setting's value may name one of the generated files."""
    with ExitStack() as stack:

        def enter(listener, **settings):
            settings = {key: pem.get(value, value) for key, value in settings.items()}
            return Kafka(stack, secured.address(listener), client, name, **settings)

        yield enter


TRUST = {"tls_ca": "ca.crt"}
MUTUAL = TRUST | {"tls_cert": "client.crt", "tls_key": "client.key"}
WAYS_IN = {
    "tls": ("TLS", TRUST),
    "mutual": ("MUTUAL", MUTUAL),
    "locked key": (
        "MUTUAL",
        MUTUAL | {"tls_key": "locked.key", "tls_key_password_file": "password"},
    ),
    "plain": ("LOGIN", TRUST | login("plain", password=None, sasl_password_file="password")),
    "scram-sha-256": ("LOGIN", TRUST | login("scram-sha-256")),
    "scram-sha-512": ("LOGIN", TRUST | login("scram-sha-512")),
    "plain without tls": ("BARE", login("plain")),
}
WRONG_WAYS = {
    "plain password": ("LOGIN", TRUST | login("plain", password="wr0ng"), "refused the login"),
    "scram password": (
        "LOGIN",
        TRUST | login("scram-sha-512", password="wr0ng"),
        "refused the login",
    ),
    "mechanism": ("BARE", login("scram-sha-256"), "--sasl"),
    "another authority": ("TLS", {"tls_ca": "stranger.crt"}, "not trusted.*--tls-ca"),
    "system authorities": ("TLS", {"tls": True}, "not trusted.*--tls-ca"),
    "no certificate": ("MUTUAL", TRUST, "--tls-cert"),
    "untrusted certificate": (
        "MUTUAL",
        TRUST | {"tls_cert": "stranger.crt", "tls_key": "stranger.key"},
        "--tls-cert",
    ),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_transaction_goes_through_and_no_secret_is_logged(enter, way, caplog):
    caplog.set_level(logging.DEBUG, "kafka")
    listener, settings = WAYS_IN[way]
    kafka = enter(listener, **settings)
    topic, producer = kafka.topic(), kafka.producer("-w")
    producer.begin()
    producer.send(topic, 0, b"private words")
    producer.commit()
    assert column(take(kafka.consumer((topic, 0, 0)), 1)) == [b"private words"]
    assert PASSWORD not in caplog.text
    assert "private words" not in caplog.text


@pytest.mark.parametrize("way", WRONG_WAYS)
def test_a_wrong_way_in_is_refused_with_its_remedy(secured, pem, client, name, way):
    listener, settings, remedy = WRONG_WAYS[way]
    settings = {key: pem.get(value, value) for key, value in settings.items()}
    kafka = connect(ClusterSettings(bootstrap=secured.address(listener), client=client, **settings))

    def describe():
        with kafka.admin() as admin:
            admin.describe([name])

    def read():
        with kafka.assigned_consumer("readers") as consumer:
            consumer.follow(name, 0, 0)
            poll_until_it_raises(consumer)

    for attempt in (describe, read, lambda: kafka.producer(name, timeout=5)):
        with pytest.raises(Refused, match=remedy) as raised:
            attempt()
        assert "wr0ng" not in str(raised.value)


def test_a_certificate_for_another_host_is_refused(secured, pem, client, name):
    address = secured.address("TLS").replace("127.0.0.1", "localhost")
    with ExitStack() as stack, pytest.raises(Refused, match="not trusted"):
        Kafka(stack, address, client, name, tls_ca=pem["ca.crt"]).admin.describe([name])


@pytest.mark.parametrize("bootstrap", [f"{FAR_HOST}:1", f"localhost:1,[::1]:1,{FAR_HOST}:1"])
def test_a_password_goes_to_another_machine_in_the_clear_only_if_the_user_says_so(bootstrap):
    with pytest.raises(SettingsError, match=f"{FAR_HOST} in the clear.*--tls.*--no-tls"):
        connect(ClusterSettings(bootstrap=bootstrap, **login("plain")))
    for settings, protocol in [
        (login("plain", tls=False), "SASL_PLAINTEXT"),
        (login("plain", tls=True), "SASL_SSL"),
        (login("scram-sha-256"), "SASL_PLAINTEXT"),
    ]:
        assert Access.of(ClusterSettings(bootstrap=bootstrap, **settings)).protocol == protocol


def test_nor_does_it_follow_a_local_broker_that_names_another_machine(enter, name):
    with pytest.raises(Refused, match=f"{FAR_HOST} in the clear"):
        enter("FAR", **login("plain")).topic()
    assert enter("FAR", **login("plain", tls=False)).topic() == name


def test_each_missing_permission_is_refused(secured, enter, name):
    topic = enter("CLIENT").topic()
    kafka = enter("BARE", **login("plain", "app"))

    def refused(resource, attempt):
        with pytest.raises(Refused, match=f"no permission for {resource}.*docs/security.md"):
            attempt()

    def write_in_a_transaction():
        producer = kafka.producer("-w")
        producer.begin()
        send_and_flush(producer, topic, [b"a"])

    refused("a topic", lambda: kafka.admin.describe([topic]))
    refused("a topic", lambda: poll_until_it_raises(kafka.consumer((topic, 0, 0))))
    refused("the transactional id", lambda: kafka.producer("-w"))
    grant(secured, ("TOPIC", f"{name}*", "DESCRIBE"), ("TRANSACTIONAL_ID", f"{name}-*", "WRITE"))
    refused("a topic", lambda: kafka.topic(1, "-new"))
    refused("a topic", lambda: kafka.admin.grow(topic, 2))
    refused("a topic", lambda: kafka.admin.trim(topic, {0: 0}))
    refused("a topic", lambda: kafka.admin.max_record_bytes(topic))
    refused("a topic", lambda: poll_until_it_raises(kafka.consumer((topic, 0, 0))))
    refused("a topic", write_in_a_transaction)
    refused("the group", lambda: poll_until_it_raises(kafka.member()))
    onlooker = kafka.member()
    refused("the group", lambda: until(lambda: onlooker.committed([(topic, 0)])))


def test_the_documented_acls_allow_every_call_that_a_worker_makes(secured, enter, name):
    root = enter("CLIENT")
    source, output = root.topic(), root.topic(1, ".out")
    root.fill(source, {0: [b"a"]})
    grant(secured, *documented_acls(name, output, source))
    kafka = enter("BARE", **login("plain", "app"))
    kafka.admin.create(output, 1, {})
    journal = kafka.topic(1, "-journal", retention_ms=-1)
    kafka.admin.grow(journal, 2)
    assert kafka.admin.max_record_bytes(output) == kafka.admin.max_record_bytes(journal)
    member, producer = kafka.member(), kafka.producer("-w")
    [generation] = settle(member, partitions=1)
    member.resume(source, 0, 0)
    values = column(take(member, 1))
    producer.begin()
    for topic in (output, journal):
        send_and_flush(producer, topic, values)
    producer.send_offsets({(source, 0): (1, "note")}, generation)
    producer.commit()
    assert until(lambda: member.committed([(source, 0)])) == {(source, 0): (1, "note")}
    assert column(take(kafka.consumer((journal, 0, 0)), 1)) == [b"a"]
    kafka.admin.trim(journal, {0: 1})
    assert kafka.admin.offsets(journal, 2, "start") == [1, 0]


def test_an_app_runs_with_just_the_documented_acls(secured, enter, pem, client, name, tmp_path):
    root = enter("CLIENT")
    source, output, feedback = root.topic(), root.topic(1, ".out"), root.topic(1, ".labels")
    root.fill(
        source, {0: [b'{"text": "win", "label": "spam"}', b'{"id": "m", "text": "hi"}', b"{"]}
    )
    root.fill(feedback, {0: [b'{"id": "m", "label": "ham"}']})
    grant(secured, *documented_acls(name, output, source, feedback))

    def stream_nb(*arguments):
        command = [sys.executable, "-m", "stream_nb", *arguments, "--app", name, "--client", client]
        command += ["--bootstrap", secured.address("LOGIN"), "--tls-ca", pem["ca.crt"]]
        command += ["--sasl", "plain", "--sasl-user", "app"]
        env = os.environ | {"STREAM_NB_SASL_PASSWORD": PASSWORD}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        assert PASSWORD not in done.stderr
        return done.stdout

    topics = ["--input", source, "--output", output, "--feedback", feedback]
    stream_nb("run", *topics, "--state", tmp_path, "--until-end")
    assert len(column(take(root.consumer((output, 0, 0)), 2))) == 2
    assert len(column(take(root.consumer((f"{name}-errors", 0, 0)), 1))) == 1
    assert json.loads(stream_nb("inspect", "--json"))["class_counts"] == {"spam": 1, "ham": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sasl": "plain", "sasl_user": "app"}, "STREAM_NB_SASL_PASSWORD"),
        ({"sasl_user": "app", "sasl_password": PASSWORD}, "all of --sasl,"),
        (login("plain", sasl_password_file="password"), "not both"),
        (
            login("plain", password=None, sasl_password_file="missing"),
            "--sasl-password-file missing",
        ),
        ({"tls_ca": "password"}, "--tls-ca"),
        ({"tls_key": "client.key"}, "needs --tls-cert"),
        (MUTUAL | {"tls_key": "stranger.key"}, "matching PEM files"),
        (MUTUAL | {"tls_key": "locked.key"}, "--tls-key-password-file"),
    ],
)
def test_bad_settings_are_refused_before_connecting(pem, settings, message):
    settings = {key: pem.get(value, value) for key, value in settings.items()}
    with pytest.raises(SettingsError, match=message) as raised:
        connect(ClusterSettings(bootstrap="127.0.0.1:1", **settings))
    assert PASSWORD not in str(raised.value)


def test_secrets_stay_out_of_repr():
    secrets = {"tls_key_password": PASSWORD, "client_property": {"sasl.password": PASSWORD}}
    settings = ClusterSettings(bootstrap="127.0.0.1:1", **login("plain"), **secrets)
    assert (
        PASSWORD not in f"{settings} {rich.pretty.pretty_repr(settings)} {vars(connect(settings))}"
    )


@pytest.mark.parametrize(
    "name",
    ["acks", "request.required.acks", "isolation_level", "enable.auto.commit", "transactional.id"],
)
def test_a_property_that_would_break_the_promises_is_refused_by_name(name):
    with pytest.raises(SettingsError, match=f"{name} cannot be set"):
        connect(ClusterSettings(bootstrap="127.0.0.1:1", client_property={name: "0"}))


@pytest.mark.parametrize("name", ["no.such.thing", "fetch.min.bytes"])
def test_an_unknown_property_or_a_bad_value_is_refused(client, name):
    settings = ClusterSettings(bootstrap="127.0.0.1:1", client=client, client_property={name: "x"})
    with pytest.raises(SettingsError, match=name.replace(".", "[._]")):
        connect(settings).assigned_consumer("readers")


def test_properties_reach_the_client(secured, client, name):
    credentials = {
        "librdkafka": {"sasl.username": "root", "sasl.password": PASSWORD},
        "kafka-python": {"sasl_plain_username": "root", "sasl_plain_password": PASSWORD},
    }
    properties = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "linger.ms": "1",
    }
    with ExitStack() as stack:
        properties |= credentials[client]
        kafka = Kafka(stack, secured.address("BARE"), client, name, client_property=properties)
        kafka.fill(kafka.topic(), {0: [b"a"]})
        assert kafka.admin.offsets(name, 1, "end") == [1]
