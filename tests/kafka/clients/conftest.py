from contextlib import ExitStack

import pytest

from tests.kafka.clients.helpers import Kafka


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def kafka(stack, broker, client, name):
    return Kafka(stack, broker.bootstrap, client, name)
