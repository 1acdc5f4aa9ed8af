"""Secured clusters: one Apache Kafka with a listener for each way in, and ACLs."""

import json
import logging
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
import rich.pretty
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients import Refused, connect
from stream_nb.settings import ClusterSettings
from tests.kafka.broker import Cluster
from tests.kafka.test_clients import (
    Kafka,
    column,
    poll_until_it_raises,
    send_and_flush,
    settle,
    take,
    until,
)

PASSWORD = "generated-s3cret"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "BARE": "SASL_PLAINTEXT"}
MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """Generated files: `ca` signs `broker` and `client`, and no one signs `stranger`."""
    folder = tmp_path_factory.mktemp("pem")

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for who, options in {
        "ca": "-addext keyUsage=keyCertSign",
        "stranger": "",
        "broker": f"{signed} -addext subjectAltName=IP:127.0.0.1",
        "client": signed,
    }.items():
        openssl(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 "
            f"-subj /CN={who} -keyout {who}.key -out {who}.crt {options}"
        )
    openssl(f"pkey -in client.key -aes256 -passout pass:{PASSWORD} -out locked.key")
    both = (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    (folder / "broker.pem").write_text(both)
    (folder / "password").write_text(PASSWORD + "\n")
    return {file.name: str(file) for file in folder.iterdir()}


@pytest.fixture(scope="module")
def secured(java, pem):
    """Everyone may do anything, except the user `app`, who starts with no permission."""
    users = f'user_root="{PASSWORD}" user_app="{PASSWORD}"'
    plain = f"{MODULES}.plain.PlainLoginModule required {users};"
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem["broker.pem"],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem["ca.crt"],
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.bare.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.bare.plain.sasl.jaas.config": plain,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root;User:CN=client",
    }
    with Cluster(1, properties, listeners=LISTENERS) as cluster:
        admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            change = UserScramCredentialUpsertion("root", info, PASSWORD.encode())
            admin.alter_user_scram_credentials([change])["root"].result()
        del admin
        yield cluster


@pytest.fixture
def enter(secured, pem, client, name):
    """Connect to a listener. A setting's value may name one of the generated files."""
    with ExitStack() as stack:

        def enter(listener, **settings):
            settings = {key: pem.get(value, value) for key, value in settings.items()}
            return Kafka(stack, secured.address(listener), client, name, **settings)

        yield enter


def login(sasl, user="root", password=PASSWORD, **more):
    return {"sasl": sasl, "sasl_user": user, "sasl_password": password, **more}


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
    topic, writer = kafka.topic(), kafka.writer("-w")
    writer.begin()
    writer.send(topic, 0, b"private words")
    writer.commit()
    assert column(take(kafka.reader((topic, 0, 0)), 1)) == [b"private words"]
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
        with kafka.reader("readers") as reader:
            reader.follow(name, 0, 0)
            poll_until_it_raises(reader)

    for attempt in (describe, read, lambda: kafka.writer(name, timeout=5)):
        with pytest.raises(Refused, match=remedy) as raised:
            attempt()
        assert "wr0ng" not in str(raised.value)


def test_a_certificate_for_another_host_is_refused(secured, pem, client, name):
    address = secured.address("TLS").replace("127.0.0.1", "localhost")
    with ExitStack() as stack, pytest.raises(Refused, match="not trusted"):
        Kafka(stack, address, client, name, tls_ca=pem["ca.crt"]).admin.describe([name])


def grant(cluster, *rules):
    """Allow the user `app` operations on resources. A name that ends in * is a prefix."""
    bindings = [
        AclBinding(
            kind,
            name.removesuffix("*"),
            "PREFIXED" if name.endswith("*") else "LITERAL",
            "User:app",
            "*",
            operation,
            "ALLOW",
        )
        for kind, name, operations in rules
        for operation in operations.split()
    ]
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    for future in admin.create_acls(bindings).values():
        future.result()
    last = AclBindingFilter(*[getattr(bindings[-1], field) for field in ACL_FIELDS])
    until(lambda: admin.describe_acls(last).result())


ACL_FIELDS = [
    "restype",
    "name",
    "resource_pattern_type",
    "principal",
    "host",
    "operation",
    "permission_type",
]


def test_each_missing_permission_is_refused(secured, enter, name):
    topic = enter("CLIENT").topic()
    kafka = enter("BARE", **login("plain", "app"))

    def refused(resource, attempt):
        with pytest.raises(Refused, match=f"no permission for {resource}.*docs/security.md"):
            attempt()

    def write_in_a_transaction():
        writer = kafka.writer("-w")
        writer.begin()
        send_and_flush(writer, topic, [b"a"])

    refused("a topic", lambda: kafka.admin.describe([topic]))
    refused("a topic", lambda: poll_until_it_raises(kafka.reader((topic, 0, 0))))
    refused("the transactional id", lambda: kafka.writer("-w"))
    grant(secured, ("TOPIC", f"{name}*", "DESCRIBE"), ("TRANSACTIONAL_ID", f"{name}-*", "WRITE"))
    refused("a topic", lambda: kafka.topic(1, "-new"))
    refused("a topic", lambda: kafka.admin.grow(topic, 2))
    refused("a topic", lambda: kafka.admin.trim(topic, {0: 0}))
    refused("a topic", lambda: kafka.admin.max_record_bytes(topic))
    refused("a topic", lambda: poll_until_it_raises(kafka.reader((topic, 0, 0))))
    refused("a topic", write_in_a_transaction)
    refused("the group", lambda: poll_until_it_raises(kafka.member()))
    onlooker = kafka.member()
    refused("the group", lambda: until(lambda: onlooker.committed([0])))


def documented_acls(app, output, *sources):
    return [
        *[("TOPIC", source, "READ") for source in sources],
        ("TOPIC", output, "WRITE DESCRIBE_CONFIGS"),
        ("TOPIC", f"{app}-*", "CREATE READ WRITE ALTER DELETE DESCRIBE_CONFIGS"),
        ("GROUP", app, "READ"),
        ("TRANSACTIONAL_ID", f"{app}-*", "WRITE"),
    ]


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
    member, writer = kafka.member(), kafka.writer("-w")
    [generation] = settle(member, partitions=1)
    member.resume(0, 0)
    values = column(take(member, 1))
    writer.begin()
    for topic in (output, journal):
        send_and_flush(writer, topic, values)
    writer.send_offsets({(source, 0): (1, "note")}, generation)
    writer.commit()
    assert until(lambda: member.committed([0])) == {0: (1, "note")}
    assert column(take(kafka.reader((journal, 0, 0)), 1)) == [b"a"]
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
    assert len(column(take(root.reader((output, 0, 0)), 2))) == 2
    assert len(column(take(root.reader((f"{name}-errors", 0, 0)), 1))) == 1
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
        connect(settings).reader("readers")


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
