"""Logins with a token, from an OIDC provider or signed for MSK, on Apache Kafka."""

import itertools
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients import Refused, Unavailable, connect
from stream_nb.kafka.clients.access import Access
from stream_nb.kafka.clients.failures import Code, failure
from stream_nb.settings import ClusterSettings
from tests.kafka.clients.helpers import BOTH, Kafka, column, numbered, settle, take
from tests.kafka.clients.issuer import CLIENT_SECRET, Issuer
from tests.kafka.harness import App
from tests.kafka.using import clients

SHORT_LIFE = 16
"""Seconds. librdkafka needs a tenth of a token's life to be over a second."""


@pytest.fixture(autouse=True)
def fake_aws(monkeypatch, tmp_path):
    """Generated credentials, and no way for AWS's library to look for any others."""
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(variable, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "GENERATED")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "generated")


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def oidc(stack, secured, issuer, name):
    """Log in with the issuer's tokens."""

    def enter(client, **settings):
        login = {"sasl": "oauthbearer", "sasl_user": "root", "sasl_password": CLIENT_SECRET}
        login |= {"sasl_token_url": issuer.url} | settings
        return Kafka(stack, secured.address("OIDC"), client, f"{name}-oidc-{client}", **login)

    return enter


@pytest.fixture
def iam(stack, secured, pem, name):
    """Log in as to MSK."""

    def enter(client, region="eu-west-1"):
        login = {"sasl": "aws-msk-iam", "aws_region": region, "tls_ca": pem["ca.crt"]}
        return Kafka(stack, secured.address("IAM"), client, f"{name}-iam-{client}", **login)

    return enter


def work_for(seconds, kafka):
    """Keep one group member and one producer at work. The broker drops a session that expires."""
    topic = kafka.topic()
    member = kafka.member()
    producer = kafka.producer("-w")
    [generation] = settle(member, partitions=1)
    member.resume(topic, 0, 0)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        producer.begin()
        producer.send(topic, 0, b"a")
        producer.send_offsets({(topic, 0): (0, "")}, generation)
        producer.commit()
        assert column(take(member, 1)) == [b"a"]
        time.sleep(0.2)
    assert kafka.admin.describe([topic])


@pytest.mark.slow
def test_tokens_are_shared_and_renewed_and_never_logged(oidc, iam, issuer, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "kafka")
    issuer.lifetime = SHORT_LIFE
    monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", SHORT_LIFE)
    started = time.monotonic()
    asked = {"sasl_scope": "kafka write", "sasl_extension": {"logicalCluster": "lkc-1"}}
    logins = [oidc(client, **asked) for client in BOTH] + [iam(client) for client in BOTH]
    with ThreadPoolExecutor(len(logins)) as pool:
        list(pool.map(partial(work_for, SHORT_LIFE), logins))
    half_lives = (time.monotonic() - started) // (SHORT_LIFE / 2)
    assert 2 <= len(issuer.tokens) / len(BOTH) <= 1 + half_lives
    assert issuer.forms[0] == {"grant_type": ["client_credentials"], "scope": ["kafka write"]}
    assert not [secret for secret in (CLIENT_SECRET, *issuer.tokens) if secret in caplog.text]


@pytest.mark.slow
def test_an_issuer_that_is_down_for_longer_than_a_token_lives_is_waited_for(oidc, issuer, client):
    issuer.lifetime = 4
    kafka = oidc(client)
    topic = kafka.topic()
    consumer = kafka.consumer((topic, 0, 0))
    issuer.status = 503
    deadline = time.monotonic() + 3 * issuer.lifetime
    while time.monotonic() < deadline:
        with suppress(Unavailable):  # Refused would end a worker.
            consumer.poll(1, 0.1)
    with pytest.raises(Unavailable, match=r"token endpoint .* does not answer \(HTTP 503"):
        kafka.client.admin()
    issuer.status = 200
    time.sleep(1)
    kafka.fill(topic, {0: numbered(3)})
    assert column(take(kafka.consumer((topic, 0, 0)), 3)) == numbered(3)


@pytest.fixture
def logged_in(secured, issuer, client, name, tmp_path, monkeypatch):
    """An app whose workers log in with the issuer's tokens."""
    monkeypatch.setenv("STREAM_NB_SASL_PASSWORD", CLIENT_SECRET)
    login = ["--sasl", "oauthbearer", "--sasl-user", "root", "--sasl-token-url", issuer.url]
    with App(secured, client, name, tmp_path, options=login) as app:
        app.bootstrap = secured.address("OIDC")
        yield app


def answer_until(condition, app, worker):
    """Have a worker answer one message after another, the last of them after `condition` holds."""
    for sent in itertools.count(1):
        is_last = condition()
        app.send([{"id": f"m{sent}", "text": "win a prize", "label": "spam"}])
        app.wait(lambda count=sent: len(app.answers()) == count, "an answer", [worker])
        if is_last:
            return
        time.sleep(0.5)


@pytest.mark.slow
def test_a_worker_outlives_many_tokens(logged_in, issuer):
    issuer.lifetime = SHORT_LIFE
    worker = logged_in.start()
    answer_until(lambda: len(issuer.tokens) >= 4, logged_in, worker)
    logged_in.check(worker)
    assert "Starting again" not in worker.log


@pytest.mark.slow
def test_a_worker_outlives_a_change_of_its_principal(logged_in, issuer):
    issuer.lifetime = SHORT_LIFE
    issuer.principals = ["root", "ANONYMOUS", "CN=client"]
    worker = logged_in.start()
    answer_until(lambda: len(issuer.tokens) >= 4, logged_in, worker)
    logged_in.check(worker)
    assert "refused the login" not in worker.log


@clients("kafka-python")
def test_a_worker_outlives_credentials_that_expire_before_their_token(logged_in, issuer):
    issuer.lifetime = 8
    issuer.overstated = 3600
    worker = logged_in.start()
    logged_in.wait(lambda: issuer.tokens, "a token", [worker])
    issuer.lifetime = 600
    answer_until(lambda: len(issuer.tokens) >= 2, logged_in, worker)
    logged_in.check(worker)


@pytest.mark.slow
def test_a_worker_whose_login_stays_refused_stops(logged_in, issuer):
    issuer.lifetime = SHORT_LIFE
    worker = logged_in.start()
    logged_in.wait_for_log(worker, "Answering")
    issuer.age = 3600
    assert worker.wait() == 1
    assert "Kafka refused the login" in worker.log.splitlines()[-1]


def test_a_new_principal_is_no_refusal():
    words = "Cannot change principals during re-authentication from User.a: User.b"
    assert isinstance(failure(Code.LOGIN_FAILED, words), Unavailable)


def test_a_wrong_secret_or_a_token_that_the_broker_rejects_is_refused(oidc, issuer, client, name):
    with pytest.raises(Refused, match=r"refused the login.*HTTP 401, invalid_client") as raised:
        oidc(client, sasl_password="wr0ng")
    assert "wr0ng" not in str(raised.value)
    issuer.age = 3600
    with pytest.raises(Refused, match="Kafka refused the login"):
        oidc(client).admin.describe([name])


def test_the_wrong_region_or_no_aws_credentials_are_refused(iam, client, name, monkeypatch):
    with pytest.raises(Refused, match="Kafka refused the login"):
        iam(client, "us-east-1").admin.describe([name])
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(Refused, match=r"needs AWS credentials.*none were found"):
        iam(client)


def test_the_old_token_serves_while_the_issuer_is_down(issuer, monkeypatch, caplog):
    login = {"sasl": "oauthbearer", "sasl_user": "root", "sasl_password": CLIENT_SECRET}
    settings = ClusterSettings(bootstrap="127.0.0.1:1", sasl_token_url=issuer.url, **login)
    tokens = Access.of(settings).login.tokens
    first = tokens.token()
    issuer.status = 500
    monkeypatch.setattr(time, "time", lambda: first.expires - 10)
    assert tokens.token() == first
    assert "could not be renewed" in caplog.text
    monkeypatch.setattr(time, "time", lambda: first.expires)
    with pytest.raises(Unavailable, match="HTTP 500"):
        tokens.token()


def test_msk_implies_tls_and_takes_its_region_from_the_address(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", lambda region: (region, 1e15))
    for bootstrap, region in {
        "b-1.demo.abc123.c2.kafka.eu-west-1.amazonaws.com:9098": "eu-west-1",
        "boot-abc123.c1.kafka-serverless.ap-south-1.amazonaws.com:9098": "ap-south-1",
        "127.0.0.1:1": "us-east-1",
    }.items():
        access = Access.of(ClusterSettings(bootstrap=bootstrap, sasl="aws-msk-iam"))
        assert (access.protocol, access.login.tokens.token().value) == ("SASL_SSL", region)


OIDC = {"sasl": "oauthbearer", "sasl_user": "root", "sasl_password": CLIENT_SECRET}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (OIDC, "needs --sasl-token-url"),
        (OIDC | {"sasl_token_url": "file:///token"}, "starts with https://"),
        (OIDC | {"sasl_token_url": "https://me:pw@127.0.0.1/"}, "cannot hold a login"),
        (OIDC | {"sasl_token_url": "http://127.1/token"}, "in the clear"),
        (
            OIDC | {"sasl_token_url": "https://127.0.0.1/", "sasl_extension": {"a b": "c"}},
            "letters",
        ),
        ({"sasl_scope": "kafka"}, "--sasl-scope needs --sasl oauthbearer"),
        ({"sasl": "aws-msk-iam"}, "--aws-region"),
        ({"sasl": "aws-msk-iam", "sasl_user": "root"}, "takes no user"),
    ],
)
def test_bad_settings_are_refused_before_connecting(settings, message):
    with pytest.raises(SettingsError, match=message):
        connect(ClusterSettings(bootstrap="127.0.0.1:1", **settings))
