"""What the log says where a stream would otherwise go wrong in silence."""

from stream_nb.runtime import notices
from tests.streams import Stream, wordy

ON_KAFKA = {"bootstrap": "localhost:1", "app": "mail"}
AVRO = b"\0\0\0\0\1\2a"


def test_rejecting_every_record_is_warned_of_now_and_then(caplog, monkeypatch):
    stream = Stream(**ON_KAFKA).feed(AVRO, AVRO).feed(AVRO)
    [warning] = caplog.messages
    assert "2 of the last 2 records" in warning
    assert "mail-errors" in warning
    assert "--schema-registry" in warning
    monkeypatch.setattr(notices, "REPEAT_EVERY", 0)
    stream.feed(AVRO, AVRO)
    assert "3 of the last 3 records" in caplog.messages[1]


def test_a_few_bad_records_are_not_warned_of(caplog):
    stream = Stream(**ON_KAFKA).feed(*wordy(20), AVRO)
    assert (len(stream.errors), caplog.messages) == (1, [])


def test_a_route_or_a_threshold_for_no_class_is_named_once(caplog):
    routes = {"junk": "q", "SPAM": "s", "unsure": "u"}
    Stream(route=routes, threshold={"spma": 9}).feed(*wordy(20)).feed(*wordy(20))
    threshold, route = caplog.messages
    assert "'spma'" in threshold
    assert "'junk'" in route
    assert "--route" in route
