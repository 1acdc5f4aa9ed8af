import uuid
import warnings

import pytest

from tests.kafka.broker import Cluster, missing_tools
from tests.kafka.clients.secured import documented_acls, grant, login_options, pem, secured  # noqa: F401
from tests.kafka.harness import App
from tests.kafka.using import SHORT_SESSIONS


@pytest.fixture(scope="session")
def java():
    """Ask for this before starting a cluster of your own."""
    if missing := missing_tools():
        reason = f"THE KAFKA TESTS DID NOT RUN: install Java 17 and Maven (no {missing[0]} found)"
        warnings.warn(reason, stacklevel=1)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def broker(java):
    """One node that all tests share, so none may stop it."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(params=["librdkafka", "kafka-python"])
def client(request):
    """Each client's name, as `--client` takes it."""
    return request.param


@pytest.fixture
def name():
    """A name that no other test uses, for topics, groups and apps."""
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.fixture
def restricted(secured, pem, client, name, tmp_path):  # noqa: F811
    """An app whose workers and commands log in as a user with no more than the documented ACLs."""
    with App(secured, client, name, tmp_path, 2) as app:
        # These lie outside the prefix `<app>-`, which an app may do anything to.
        app.input, app.output, app.feedback = (f"{name}.{role}" for role in ("in", "out", "clicks"))
        for topic in (app.input, app.output, app.feedback):
            app.create(topic, 2)
        grant(secured, *documented_acls(name, app.output, app.input, app.feedback))
        app.login = [*login_options(secured, pem), "--app", name]
        app.options = [*app.login, "--feedback", app.feedback, *SHORT_SESSIONS]
        yield app


@pytest.fixture(scope="session")
def registry(java):
    """One schema registry that all tests share. A `Gateway` to it can be closed."""
    from tests.registry.server import Registry  # Confluent's serializers are slow to import.

    with Registry() as server:
        yield server
