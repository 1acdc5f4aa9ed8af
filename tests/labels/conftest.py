import pytest

from stream_nb.labels import LabelStore
from stream_nb.settings import resolve
from tests.streams import Stream


@pytest.fixture
def make_stream(tmp_path):
    """Makes streams that have a label store each, in the folder `name`."""

    def make(name="store", end=0, shares=1, **stated):
        return Stream(LabelStore(tmp_path / name, end, resolve(stated).state, shares), **stated)

    return make


@pytest.fixture
def stream(make_stream):
    return make_stream()
