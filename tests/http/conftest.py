import pytest

from tests.http.servers import LESSONS, in_process


@pytest.fixture
def server(tmp_path):
    """It has learned `LESSONS`."""
    with in_process(tmp_path) as server:
        assert server.http.post("/learn", json=LESSONS).status_code == 200
        yield server
