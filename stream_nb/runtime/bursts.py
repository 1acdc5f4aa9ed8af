"""Bursts of complaints about one template: a campaign that was missed, or reports that are false.

A burst holds a sketch of its template and the id of one such message, but no text. So it may go
into the journal, which an erasure cannot reach.
"""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec
from msgspec.structs import replace

from stream_nb.labels.verdicts import Complaint
from stream_nb.messages import Document, class_key, text_of
from stream_nb.text.near_copies import Sketch, excerpt, nearest, sketch

_LISTED = 5
_FEWEST_LISTED = 3
_QUIET = timedelta(hours=1)
"""A burst has ended once it has had no complaint for so long."""
_TEMPLATES = 256
_MOST_AT_ONCE = 200
_MOST_A_SECOND = 25
"""A complaint takes up to 0.4 ms, so this many take at most 1% of a core."""


class Burst(msgspec.Struct, frozen=True):
    """Complaints that give one label to near-copies of one text."""

    id: str
    """That of the message of the latest complaint."""
    tenant: str | None
    label: str
    complaints: int
    since: datetime
    latest: datetime
    sketch: Sketch


class Bursts:
    """Groups a stream's complaints by template, in bounded time and memory.

    Past `_MOST_A_SECOND` it passes complaints over, so a count is the least that there have been.
    """

    def __init__(self, earlier: Iterable[Burst] = ()) -> None:
        self._bursts: list[Burst] = []
        for burst in earlier:
            self._merge(burst)
        self._allowance = float(_MOST_AT_ONCE)
        self._allowed_at = time.monotonic()

    def add(self, complaints: Iterable[Complaint]) -> None:
        """Count the complaints of a batch."""
        clock = time.monotonic()
        earned = (clock - self._allowed_at) * _MOST_A_SECOND
        self._allowance = min(self._allowance + earned, _MOST_AT_ONCE)
        self._allowed_at = clock
        for id, label, content in islice(complaints, int(self._allowance)):
            self._allowance -= 1
            now = datetime.now(UTC)
            tenant = content.tenant if isinstance(content, Document) else None
            self._merge(Burst(id, tenant, label, 1, now, now, sketch(excerpt(text_of(content)))))

    def leaders(self, fewest: int = _FEWEST_LISTED) -> list[Burst]:
        """The largest bursts that have not ended, and have at least so many complaints."""
        large = [burst for burst in self._bursts if burst.complaints >= fewest]
        cutoff = datetime.now(UTC) - _QUIET
        lasting = [burst for burst in large if burst.latest > cutoff]
        return sorted(lasting, key=_rank, reverse=True)[:_LISTED]

    def _merge(self, new: Burst) -> None:
        cutoff = datetime.now(UTC) - _QUIET
        if new.latest <= cutoff:
            return
        bursts = [burst for burst in self._bursts if burst.latest > cutoff]
        label = class_key(new.label)
        alike = [i for i, burst in enumerate(bursts) if class_key(burst.label) == label]
        found = nearest(new.sketch, [bursts[i].sketch for i in alike])
        if found is not None:
            new = _joined(bursts.pop(alike[found]), new)
        elif len(bursts) >= _TEMPLATES:
            bursts.remove(min(bursts, key=_rank))
        self._bursts = [*bursts, new]


def _joined(one: Burst, other: Burst) -> Burst:
    newer = max(other, one, key=lambda burst: burst.latest)
    complaints = one.complaints + other.complaints
    return replace(newer, complaints=complaints, since=min(one.since, other.since))


def _rank(burst: Burst) -> tuple[int, datetime]:
    return burst.complaints, burst.latest
