import pytest

from tests.kafka.conftest import java, name, registry  # noqa: F401
from tests.registry.scripted import serving


@pytest.fixture
def scripted():
    with serving() as server:
        yield server
