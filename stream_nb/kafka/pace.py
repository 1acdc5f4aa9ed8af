"""How many records to poll, so that a transaction of large ones ends before its timeout."""

from collections.abc import Sequence

from stream_nb.kafka.clients import Fetched

_BATCH_BYTES = 32 << 20
_PART_BYTES, _OBJECT_BYTES = 3 << 20, 600
_GROWTH, _SAMPLED = 8, 64


class Pace:
    """Clients limit a fetch by its compressed size, which says little. So the last poll's sizes
    set the next one's limit. A sudden run of large records may still fail one transaction."""

    def __init__(self, *, after_failure: bool) -> None:
        self.limit = 1 if after_failure else _BATCH_BYTES

    def note(self, polled: Sequence[Fetched]) -> None:
        if polled:
            size = _mean_size([value for fetched in polled for value in _sample(fetched)])
            self.limit = min(_GROWTH * self.limit, _BATCH_BYTES // size + 1)


def in_parts(fetched: Fetched) -> list[Fetched]:
    """Parts that stay in the processor's cache from decoding to encoding."""
    count = _PART_BYTES // (_mean_size(_sample(fetched)) + _OBJECT_BYTES) + 1
    return [fetched.part(slice(at, at + count)) for at in range(0, len(fetched.values), count)]


def _sample(fetched: Fetched) -> Sequence[bytes | None]:
    return fetched.values[:: len(fetched.values) // _SAMPLED + 1]


def _mean_size(values: Sequence[bytes | None]) -> int:
    return sum(map(len, filter(None, values))) // len(values) + 1
