"""Taking partitions over: bring the model and the ledgers to where their last owner committed."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from stream_nb.errors import StateError
from stream_nb.kafka.clients import AssignedConsumer, Generation, GroupConsumer, Unavailable
from stream_nb.kafka.clients.base import Edge
from stream_nb.kafka.partition import Partition, TaskContext
from stream_nb.kafka.recovery.recent import Recent, discard
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import AppSettings, StateSettings

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """The group has changed again, or the worker was asked to stop."""


@dataclass(frozen=True)
class PartitionRecovery:
    tools: TaskContext
    member: GroupConsumer
    reader: AssignedConsumer
    folder: StateFolder
    state: StateSettings
    settings: AppSettings
    generation: Generation
    stopping: Callable[[], bool]

    def run(self, held: dict[int, Recent]) -> dict[int, Partition]:
        """`held` has the ledgers that are open already, and is brought up to date."""
        layout = self.tools.layout
        # Read first, so that what a later owner trims while this one stalls is not taken for a gap.
        topics = filter(None, (layout.input, layout.app.topic("relay"), layout.feedback))
        starts = {topic: self._offsets(topic, "start") for topic in topics}
        self._catch_up_model()
        if self.state.window_days:
            self._catch_up_ledgers(held)
        for folder in self.folder.subfolder("recent").iterdir():
            if int(folder.name) not in held.keys() & self.generation.partitions:
                self.folder.wait()
                held.pop(int(folder.name), None)
                discard(folder)
        self._resume(starts)
        return {p: Partition(p, self.tools, held.get(p)) for p in self.generation.partitions}

    def _keep_alive(self) -> None:
        self.member.poll(1, 0)
        now = self.member.generation()
        if now is None or now.serial != self.generation.serial or self.stopping():
            raise Interrupted

    def _catch_up_model(self) -> None:
        """The offsets' metadata says which entry is the last. The journal's end cannot: an open
        transaction may hide committed entries behind it."""
        replica, mine = self.tools.replica, self.generation.partitions
        overdue = time.monotonic() + 4 * self.settings.session_timeout
        while (committed := self.member.committed(mine)) is None:
            self._keep_alive()
            if time.monotonic() > overdue:
                raise Unavailable(
                    f"a transaction holds the offsets of partitions {list(mine)}. If that lasts, "
                    "the broker has left it hanging: see docs/guarantees.md"
                )
        marks = {p: committed[p][1] for p in committed if committed[p][1].startswith("entry ")}
        entries = {p: int(mark.removeprefix("entry ")) for p, mark in marks.items()}
        # Where the offsets are gone, wait until every transaction so far has ended.
        ends = self._offsets(replica.topic, "end")
        while any(
            replica.bookmarks[p].entry < entries[p]
            if p in entries
            else self.reader.position(replica.topic, p) < ends[p]
            for p in mine
        ):
            for fetched in self.reader.poll(1000, 0.05):
                replica.fold(fetched)
            self._keep_alive()
        for p in mine:
            if p not in entries and (replica.bookmarks[p].entry or p in committed):
                log.warning(
                    "The group's offset for partition %d has expired or was reset. Going on from "
                    "offset %d, as the journal says. To read from elsewhere, start a new --app.",
                    p,
                    replica.bookmarks[p].input,
                )

    def _catch_up_ledgers(self, held: dict[int, Recent]) -> None:
        layout, folder = self.tools.layout, self.folder.subfolder("recent")
        starts, ends = (
            self._offsets(layout.app.topic("recent"), edge) for edge in ("start", "end")
        )
        for p in self.generation.partitions:
            if p not in held:
                held[p] = Recent(layout.app, p, folder / str(p), self.state, layout.partitions)
            end = self.tools.replica.bookmarks[p].ledger
            held[p].catch_up(end, (starts[p], ends[p]), self._keep_alive)

    def _resume(self, starts: dict[str, list[int]]) -> None:
        layout, replica = self.tools.layout, self.tools.replica
        relay = layout.app.topic("relay")
        ends = {topic: self._offsets(topic, "end") for topic in starts}

        def checked(topic: str, partition: int, offset: int | None) -> int:
            start, end = starts[topic][partition], ends[topic][partition]
            if offset is None or start <= offset <= end:
                return start if offset is None else offset
            lost = f"offsets {offset} to {start - 1} were deleted before they were read"
            gap = lost if offset < start else f"it has shrunk from {offset} to {end}"
            if not self.settings.skip_gaps:
                raise StateError(f"partition {partition} of {topic}: {gap}. --skip-gaps goes on")
            log.warning("Skipping a gap in partition %d of %s: %s.", partition, topic, gap)
            return min(max(offset, start), end)

        self._keep_alive()
        for p in self.generation.partitions:
            bookmark = replica.bookmarks[p]
            self.reader.drop(replica.topic, p)  # Its own entries are in the model already.
            self.reader.follow(relay, p, checked(relay, p, bookmark.relay))
            for own, key in layout.feedback_of(p).items():
                topic = str(layout.feedback)
                self.reader.follow(topic, own, checked(topic, own, bookmark.feedback.get(key)))
            self.member.resume(p, checked(layout.input, p, bookmark.input))

    def _offsets(self, topic: str, edge: Edge) -> list[int]:
        layout = self.tools.layout
        return layout.app.admin.offsets(topic, layout.topics[topic].partitions, edge)
