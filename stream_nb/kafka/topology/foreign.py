"""Telling an app's own records from foreign ones, which another program wrote to its topics.

A record is the app's if it has the key or the opening that stream-nb gives to that topic's records.
Whether the rest is sound is for its reader to find, so damage is never taken for a foreign record.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

from stream_nb.kafka import relay, wire
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.error_value import is_error_value
from stream_nb.kafka.topology.manifest import is_config_record

log = logging.getLogger(__name__)

_IS_OWN: dict[str, Callable[[bytes | None, bytes | None], bool]] = {
    "config": is_config_record,
    "snapshots": wire.is_piece,
    "journal": wire.is_piece,
    "recent": wire.is_piece,
    "relay": lambda key, _: key in relay.KINDS,
    "errors": lambda _, value: is_error_value(value or b""),
}


class ForeignRecords:
    """Takes the foreign records out of what is read, and counts each once."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        """How many have been skipped, by topic."""
        self._reported = Counter[str]()
        self._last_counted: dict[tuple[str, int], int] = {}

    def skip(self, role: str, fetched: Fetched) -> Iterator[Fetched]:
        """Yield the runs of the app's own records, in a poll of its topic of that role."""
        for is_own, part in fetched.runs(map(_IS_OWN[role], fetched.keys, fetched.values)):
            if is_own:
                yield part
            else:
                self._count(part)

    def report(self) -> None:
        """Log the count of each topic in which more have been skipped since the last report."""
        for topic in self.counts - self._reported:
            count = self.counts[topic]
            records = f"{count:,} foreign record{'s' * (count != 1)}"
            log.warning("Skipped %s in %s, which only stream-nb should write to.", records, topic)
        self._reported = self.counts.copy()

    def _count(self, foreign: Fetched) -> None:
        place = foreign.topic, foreign.partition
        last = self._last_counted.get(place, -1)
        self.counts[foreign.topic] += sum(offset > last for offset in foreign.offsets)
        self._last_counted[place] = max(last, foreign.offsets[-1])
