"""How many records to poll, so that a transaction of large ones ends before its timeout."""

from statistics import fmean

from stream_nb.kafka.clients.base import Consumer, Fetched

_BATCH_BYTES = 32 << 20
_PART_BYTES, _OBJECT_BYTES = 3 << 20, 600  # The second is what Python adds to a record.
_GROWTH, _SAMPLED = 8, 64


class PollSizer:
    """Clients limit a fetch by its compressed size, which says little. So the last poll's sizes
    set the next one's limit. A sudden run of large records may still fail one transaction."""

    def __init__(self, *, after_failure: bool) -> None:
        self._limit = 1 if after_failure else _BATCH_BYTES

    def poll(self, consumer: Consumer, most: int, timeout: float) -> list[Fetched]:
        if polled := consumer.poll(min(most, self._limit), timeout):
            counts = [len(fetched.values) for fetched in polled]
            size = fmean(map(_mean_size, polled), counts)
            self._limit = min(_GROWTH * self._limit, int(_BATCH_BYTES / size) + 1)
        return polled


def in_parts(fetched: Fetched) -> list[Fetched]:
    """Parts that stay in the processor's cache from decoding to encoding."""
    count = _PART_BYTES // (_mean_size(fetched) + _OBJECT_BYTES) + 1
    return [fetched.part(slice(at, at + count)) for at in range(0, len(fetched.values), count)]


def _mean_size(fetched: Fetched) -> int:
    sample = fetched.values[:: len(fetched.values) // _SAMPLED + 1]
    return sum(map(len, filter(None, sample))) // len(sample) + 1
