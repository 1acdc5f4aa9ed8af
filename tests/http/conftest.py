import pytest

from tests.browser import SCREENS, chromium, watched
from tests.http.servers import LESSONS, in_process


@pytest.fixture
def server(tmp_path):
    """It has learned `LESSONS`."""
    with in_process(tmp_path) as server:
        assert server.http.post("/learn", json=LESSONS).status_code == 200
        yield server


@pytest.fixture
def doubter(tmp_path):
    """A server that has learned `LESSONS`, and is sure of nothing."""
    with in_process(tmp_path, unsure_below=1, variant="multinomial") as server:
        server.learn(*LESSONS)
        yield server


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched(browser, SCREENS["laptop"]) as page:
        yield page


@pytest.fixture(params=SCREENS)
def screen(browser, request):
    """A page of each size in turn."""
    with watched(browser, SCREENS[request.param]) as page:
        yield page
