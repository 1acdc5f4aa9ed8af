"""Taking partitions over: bring the model and the label stores to their last commit."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from stream_nb.errors import StateError
from stream_nb.kafka.clients import AssignedConsumer, Generation, GroupConsumer, Unavailable
from stream_nb.kafka.recovery.label_cache import LabelCache, discard
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.topology.app import Topology, describe_places
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import AppSettings, StateSettings

log = logging.getLogger(__name__)

ENTRY_NOTE = "entry "
"""An input offset's metadata is this, and the number of the journal entry that went with it."""


class Interrupted(Exception):
    """The group has changed again, or the worker was asked to stop."""


@dataclass(frozen=True)
class PartitionRecovery:
    """One takeover, of the partitions that `generation` assigns to this worker."""

    topology: Topology
    app_settings: AppSettings
    state_settings: StateSettings
    model_store: ModelStore
    folder: StateFolder
    member: GroupConsumer
    consumer: AssignedConsumer
    generation: Generation
    is_stopping: Callable[[], bool]

    @cached_property
    def _assigned(self) -> list[int]:
        return self.topology.assigned(self.generation)

    def run(self, caches: dict[int, LabelCache]) -> None:
        """Leave both consumers ready to deliver. `caches` is brought up to date, in place."""
        topology = self.topology
        topology.check_current()
        # Read first, so that what a later owner trims while this one stalls is not taken for a gap.
        topics = filter(None, (*topology.inputs, topology.app.topic("relay"), topology.feedback))
        starts = {topic: topology.offsets(topic, "start") for topic in topics}
        self._abort_dead_owners()
        self._catch_up_model()
        if self.state_settings.window_days:
            self._catch_up_label_stores(caches)
        for folder in self.folder.subfolder("recent").iterdir():
            if int(folder.name) not in caches.keys() & self._assigned:
                self.folder.wait()
                caches.pop(int(folder.name), None)
                discard(folder)
        self._resume(starts)

    def _keep_alive(self) -> None:
        """Stay in the group during a long wait, and give up if the assignment is out of date."""
        self.member.poll(1, 0)
        current = self.member.generation()
        if current is None or current.serial != self.generation.serial or self.is_stopping():
            raise Interrupted

    def _abort_dead_owners(self) -> None:
        """End any transaction that a worker left open in these partitions when it died or froze.

        A new producer with its name does that. It only saves waiting for the timeout: whether
        the transaction commits or aborts, the takeover goes on from what the journal then says.
        """
        app = self.topology.app
        store = self.model_store
        stable = self.topology.offsets(store.topic, "stable")
        ends = self.topology.offsets(store.topic, "end")
        blocked = [p for p in self._assigned if stable[p] < ends[p]]
        if not blocked:
            return
        self._replay_while(lambda p: self.consumer.position(store.topic, p) < stable[p])
        alive = {member.name for member in app.admin.members(app.name)}
        for owner in {store.checkpoints[p].owner for p in blocked} - alive - {""}:
            app.client.producer(owner, timeout=self.app_settings.session_timeout).close()

    def _replay_while(self, is_behind: Callable[[int], bool]) -> None:
        while any(map(is_behind, self._assigned)):
            for fetched in self.consumer.poll(1000, 0.05):
                self.model_store.replay(fetched)
            self._keep_alive()

    def _catch_up_model(self) -> None:
        """Replay the journal up to the last entry that each partition's last owner committed.

        The offsets' metadata names that entry. The journal's stable end cannot, since an open
        transaction may hide committed entries behind it. Where the metadata is no guide, this
        reads on until every transaction so far has ended.
        """
        store = self.model_store
        last_entries = self._last_entries()
        ends = self.topology.offsets(store.topic, "end")

        def is_behind(p: int) -> bool:
            last = last_entries.get(p)
            has_last = last is not None and store.checkpoints[p].entry >= last
            return not has_last and self.consumer.position(store.topic, p) < ends[p]

        self._replay_while(is_behind)
        for p in self._assigned:
            self._compare_with_group(p, last_entries)

    def _last_entries(self) -> dict[int, int | None]:
        """The entry that each committed offset names. None is an offset that a person has set."""
        places = self.generation.places
        deadline = time.monotonic() + 4 * self.app_settings.session_timeout
        while (committed := self.member.committed(places)) is None:
            self._keep_alive()
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"a transaction holds the offsets of {describe_places(places)}. If that "
                    "lasts, the broker has left it hanging: see docs/guarantees.md"
                )
        notes = {self.topology.numbers[place]: note for place, (_, note) in committed.items()}
        return {
            p: int(note.removeprefix(ENTRY_NOTE)) if note.startswith(ENTRY_NOTE) else None
            for p, note in notes.items()
        }

    def _compare_with_group(self, p: int, last_entries: dict[int, int | None]) -> None:
        """Say where the group's offset and the journal disagree. The journal is what counts."""
        app = self.topology.app
        checkpoint = self.model_store.checkpoints[p]
        last = last_entries.get(p)
        if last is None:
            if checkpoint.entry or p in last_entries:
                log.warning(
                    "The group's offset for partition %d has expired or was reset. Going on from "
                    "offset %d, as the journal says. To read from elsewhere, start a new --app.",
                    p,
                    checkpoint.input,
                )
        elif not checkpoint.entry:
            log.warning(
                "The group %s has an offset for partition %d from an earlier app of that name, "
                "whose topics were deleted. This app is a new one, and begins at offset %d.",
                app.name,
                p,
                checkpoint.input,
            )
        elif checkpoint.entry < last:
            raise app.broken(
                f"partition {p} of {self.model_store.topic} ends at entry {checkpoint.entry}, "
                f"though the group {app.name} has committed entry {last}"
            )

    def _catch_up_label_stores(self, caches: dict[int, LabelCache]) -> None:
        topic = self.topology.app.topic("recent")
        starts = self.topology.offsets(topic, "start")
        ends = self.topology.offsets(topic, "end")
        for p in self._assigned:
            if p not in caches:
                folder = self.folder.subfolder("recent") / str(p)
                caches[p] = LabelCache(self.topology, p, folder, self.state_settings)
            self.folder.wait()  # A snapshot that is being written may still use the cache's files.
            checkpoint = self.model_store.checkpoints[p]
            caches[p].catch_up(checkpoint, range(starts[p], ends[p]), self._keep_alive)

    def _resume(self, starts: dict[str, list[int]]) -> None:
        """Seek to the checkpoints, in the input, the relay and the feedback topic."""
        topology = self.topology
        relay = topology.app.topic("relay")
        feedback = str(topology.feedback)
        ends = {topic: topology.offsets(topic, "end") for topic in starts}

        def checked(topic: str, partition: int, offset: int | None) -> int:
            start = starts[topic][partition]
            end = ends[topic][partition]
            if offset is None or start <= offset <= end:
                return start if offset is None else offset
            lost = f"offsets {offset} to {start - 1} were deleted before they were read"
            gap = lost if offset < start else f"it has shrunk from {offset} to {end}"
            if not self.app_settings.skip_gaps:
                raise StateError(f"partition {partition} of {topic}: {gap}. --skip-gaps goes on")
            log.warning("Skipping a gap in partition %d of %s: %s.", partition, topic, gap)
            return min(max(offset, start), end)

        self._keep_alive()
        for p in self._assigned:
            checkpoint = self.model_store.checkpoints[p]
            self.consumer.drop(self.model_store.topic, p)  # Its own entries are in the model.
            self.consumer.follow(relay, p, checked(relay, p, checkpoint.relay))
            for number, key in topology.feedback_of(p).items():
                offset = checked(feedback, number, checkpoint.feedback.get(key))
                self.consumer.follow(feedback, number, offset)
            place = topology.places[p]
            self.member.resume(*place, checked(*place, checkpoint.input))
