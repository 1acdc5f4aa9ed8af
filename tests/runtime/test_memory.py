"""A batch is freed as soon as it is done with: a command seldom runs the garbage collector."""

import gc

import pytest

from stream_nb.labels import LabelStore
from stream_nb.settings import StateSettings
from tests.streams import Stream, late

BROKEN_MAIL = "Content-Type: multipart/mixed\nSubject: =?x?q?prize?=\n\n<style>p{color:red}</style>"
PAGE = "Content-Type: text/html\n\n<style>p{display:none}</style><p>lunch</p>prize"


def records(number):
    return [
        {"id": f"a{number}", "text": BROKEN_MAIL, "label": "ham", "user": "u"},
        {"id": f"b{number}", "text": PAGE},
        late("spam", f"b{number}"),
        late("spam", f"never{number}"),
        {"text": ["not", {"a": "text"}], "label": [1]},
        b"{not JSON",
    ]


@pytest.mark.parametrize(
    "stated", [{}, {"mail": True}, {"explain": True}, {"tenant_field": "user"}], ids=str
)
def test_a_batch_leaves_no_cycles(tmp_path, stated):
    stream = Stream(LabelStore(tmp_path, 0, StateSettings()), **stated)
    stream.feed(*records(0)).feed(*records(1))
    gc.collect()
    gc.disable()
    try:
        stream.feed(*records(2)).feed(*records(3))
        assert gc.collect() == 0
    finally:
        gc.enable()
