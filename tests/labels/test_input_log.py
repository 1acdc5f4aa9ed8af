"""A label store that keeps where its messages are, and reads them again when a label comes."""

import itertools

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stream_nb.errors import Reason
from stream_nb.labels.bodies import fingerprint_of
from stream_nb.labels.keys import id_keys
from stream_nb.messages import Records
from tests import streams
from tests.streams import late


class Topic:
    """An input in memory. It holds the batches for which `holds` yields true."""

    def __init__(self, stream, holds=(True,)):
        self.values = {}
        self.reads = []
        self._stream = stream
        self._holds = itertools.cycle(holds)
        stream.store.input_log = self

    def will_hold(self, records):
        self.values |= dict(zip(records.offsets, records.values, strict=True))
        return next(self._holds)

    def read(self, offsets, positions):
        self.reads += offsets.tolist()
        values = [self.values.get(offset) for offset in offsets.tolist()]
        return self._stream.decoder.decode_again(Records(values, offsets))


def message(id="7", text="win a prize", **more):
    return {"id": id, "text": text, **more}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(streams.records, st.integers(1, 9), st.lists(st.booleans(), min_size=1), st.booleans())
def test_either_way_of_keeping_gives_the_same_results(make_stream, records, size, holds, autolearn):
    keeping = make_stream("texts", autolearn=autolearn).feed_in_batches(records, size)
    locating = make_stream("locations", autolearn=autolearn)
    Topic(locating, holds)
    locating.feed_in_batches(records, size)
    assert (locating.answers, locating.errors) == (keeping.answers, keeping.errors)
    assert locating.model.digest() == keeping.model.digest()


@pytest.mark.parametrize("length", [100, 10_000, 1_000_000])
def test_a_located_message_takes_64_bytes_and_none_of_its_text(stream, tmp_path, length):
    Topic(stream)
    stream.feed(*(message(i, "secret " + "x" * length) for i in range(10)))
    assert stream.store.size == 16 + 10 * 64 + 8
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "store").iterdir())


@pytest.mark.parametrize(
    ("stated", "fields"),
    [
        ({"tenant_field": "user", "feature_field": ["via"]}, {"user": "ann", "via": "sms"}),
        ({"mail": True}, {"text": "Subject: Hello\n\nWin a prize"}),
        ({"text_field": ["title", "text"]}, {"title": "Hé", "label": "ham"}),
    ],
)
def test_every_kind_of_message_is_read_again_and_unlearned_whole(make_stream, stated, fields):
    stream = make_stream(**stated)
    topic = Topic(stream)
    stream.feed(message() | fields).feed(late("spam"))
    assert (stream.model.class_counts, topic.reads) == ({"spam": 1}, [0])
    stream.feed(late(None))
    assert (stream.model.tokens, stream.errors) == (0, [])
    stream.engine.close()


@pytest.mark.parametrize("now", [None, b"{", orjson.dumps(message(text="another text"))])
def test_a_text_that_has_gone_or_changed_expires_only_its_own_label(stream, now):
    topic = Topic(stream)
    stream.feed(message("lost", label="ham"), message("held", "lunch at noon"))
    topic.values[0] = now
    stream.feed(late("spam", "lost"), message("new"), late("phish", "held"))
    assert [(error.reason, error.offset) for error in stream.errors] == [(Reason.LABEL_EXPIRED, 2)]
    assert stream.model.class_counts == {"ham": 1, "phish": 1}
    assert [answer["id"] for answer in stream.answers] == ["lost", "held", "new"]
    assert not stream.store.waiting


def test_a_text_is_fetched_only_if_a_label_changes_something(stream):
    topic = Topic(stream)
    stream.feed(message(label="ham"), message("own batch"), late("ham", "own batch"))
    topic.values.clear()
    stream.feed(late("HAM")).feed(message()).feed(message(label="spam"))
    assert (stream.model.class_counts, stream.errors) == ({"ham": 1, "spam": 1}, [])
    assert topic.reads == []


def test_a_located_message_has_the_fingerprint_of_its_text(stream):
    Topic(stream)
    stream.feed(message())
    assert stream.store.fingerprint(id_keys(["7"])[0]) == fingerprint_of("win a prize")
