"""What the tests of the registry's formats share."""

from stream_nb.messages import Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import resolve


def decoder(url, feedback=False, **settings):
    return Decoder(resolve({"schema_registry": url, **settings}), feedback=feedback)


def decode(url, values, **settings):
    return decoder(url, **settings).decode(Records(values, range(len(values))))


def frame(schema_id, payload=b""):
    return b"\0" + schema_id.to_bytes(4) + payload
