"""What the tests of the registry's formats share."""

from contextlib import suppress

from stream_nb.errors import RegistryUnavailable
from stream_nb.messages import Records
from stream_nb.runtime.wiring import topic_decoder
from stream_nb.settings import resolve


def decoder(url, feedback=False, **settings):
    return topic_decoder(resolve({"schema_registry": url, **settings}), feedback=feedback)


def batch(*values, topic=None):
    return Records(list(values), range(len(values)), topic=topic)


def decode(url, values, **settings):
    return decoder(url, **settings).decode(batch(*values))


def retried(reader, records):
    """Decode as a worker does. Returns the messages, and how many tries that took."""
    for tries in range(1, 2000):
        with suppress(RegistryUnavailable):
            return reader.decode(records), tries
    raise AssertionError("the schemas never came")


def frame(schema_id, payload=b""):
    return b"\0" + schema_id.to_bytes(4) + payload
