"""How many records to poll, so that a transaction of large ones ends before its timeout."""

from collections.abc import Sequence

from stream_nb.kafka.clients import Fetched

_BATCH_BYTES = 32 << 20
_GROWTH, _SAMPLED = 8, 64


class Pace:
    """Clients limit a fetch by its compressed size, which says little. So the last poll's sizes
    set the next one's limit. A sudden run of large records may still fail one transaction."""

    def __init__(self, *, after_failure: bool) -> None:
        self.limit = 1 if after_failure else _BATCH_BYTES

    def note(self, polled: Sequence[Fetched]) -> None:
        runs = (fetched.values for fetched in polled)
        if sample := [value for run in runs for value in run[:: len(run) // _SAMPLED + 1]]:
            size = sum(map(len, filter(None, sample))) // len(sample) + 1
            self.limit = min(_GROWTH * self.limit, _BATCH_BYTES // size + 1)
