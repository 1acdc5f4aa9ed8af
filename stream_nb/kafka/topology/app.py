"""An app on a cluster: its topics, and the manifest that all its workers share."""

import logging
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from stream_nb.errors import SettingsError, StateError
from stream_nb.kafka.clients import Admin, AssignedConsumer, Client, Fetched, Topic
from stream_nb.labels.log import SEGMENTS
from stream_nb.models.counting.stored import differences
from stream_nb.settings import Given, ModelSettings, StateSettings
from stream_nb.state.packet import FORMAT_VERSION

log = logging.getLogger(__name__)

ROLES = ("config", "snapshots", "journal", "recent", "relay", "errors")


class PartitionCheckpoint(msgspec.Struct):
    """Where an input partition stands. Each of its transactions writes one to the journal."""

    entry: int = 0
    """How many transactions the partition has had."""
    input: int = 0
    relay: int = 0
    feedback: dict[str, int] = {}
    """By `feedback_key`."""
    ledger: int = 0
    clock: int = 0
    messages: int = 0
    waiting: int = 0
    swept: int = 0
    """The other partitions' `messages` when they were last asked about all the waiting labels."""
    journal: int = 0
    """The offset after the entry, which is known only once it has been written,"""
    journal_bytes: int = 0
    """and the size of all entries up to there."""


class Manifest(msgspec.Struct, frozen=True):
    """The first record of `<app>-config`. Whoever writes that has created the app."""

    id: int
    model: ModelSettings
    seeded: bool
    input: str
    feedback: str | None
    topic_ids: dict[str, str]
    starts: list[PartitionCheckpoint]
    version: int = FORMAT_VERSION


def feedback_key(topic: Topic, partition: int) -> str:
    return f"{topic.id}:{partition}"


@dataclass(frozen=True)
class App:
    name: str
    client: Client
    admin: Admin

    def topic(self, role: str) -> str:
        return f"{self.name}-{role}"

    def reader(self) -> AssignedConsumer:
        return self.client.reader(self.name)

    def read_through(
        self,
        role: str,
        partition: int,
        start: int,
        end: int,
        keep_alive: Callable[[], None] = lambda: None,
    ) -> Iterator[Fetched]:
        """The committed records of a partition, from `start` until `end` is reached."""
        if start >= end:
            return
        with self.reader() as reader:
            reader.follow(self.topic(role), partition, start)
            while reader.position(self.topic(role), partition) < end:
                yield from reader.poll(1000, 0.05)
                keep_alive()

    def manifest(self) -> Manifest | None:
        topic = self.topic("config")
        if not self.admin.describe([topic]):
            return None
        start, end = (self.admin.offsets(topic, 1, edge)[0] for edge in ("start", "end"))
        if start:
            raise self.broken(f"the first record of {topic} was deleted")
        for fetched in self.read_through("config", 0, 0, end):
            try:
                manifest = msgspec.json.decode(fetched.values[0] or b"", type=Manifest)
            except msgspec.DecodeError:
                raise StateError(f"{topic} is not a stream-nb app's: use another --app") from None
            if manifest.version > FORMAT_VERSION:
                raise StateError(f"the app {self.name} needs a newer stream-nb: upgrade it")
            return manifest
        return None

    def existing_manifest(self) -> Manifest:
        if manifest := self.manifest():
            return manifest
        raise StateError(f"the cluster has no app called {self.name}")

    def draft(
        self,
        model: ModelSettings,
        seeded: bool,
        input: str,
        feedback: str | None,
        starts: list[PartitionCheckpoint],
    ) -> Manifest:
        roles = ("journal", "snapshots", "recent", "relay")
        topics = self.admin.describe([input, *map(self.topic, roles)])
        ids = {name: topic.id for name, topic in topics.items()}
        return Manifest(secrets.randbits(62), model, seeded, input, feedback, ids, starts)

    def found(self, draft: Manifest) -> Manifest:
        """Offer a manifest, and return the one that won."""
        used = any(self.admin.offsets(self.topic("journal"), len(draft.starts), "end"))
        if used and not self.manifest():
            raise self.broken(f"{self.topic('config')} was deleted")
        with self.client.writer(None, timeout=30) as writer:
            writer.send(self.topic("config"), 0, msgspec.json.encode(draft))
            writer.flush()
        return self.existing_manifest()

    def provision(self, partitions: int, state: StateSettings) -> None:
        """Create the app's own topics, or grow them to match the input."""
        window = max(int(state.window_days * 86_400_000), 60_000)
        room = int(state.window_gb * 1e9 / partitions)
        for_ever = {"retention.ms": -1, "retention.bytes": -1, "segment.bytes": 64 << 20}
        windowed = {"retention.ms": window, "segment.ms": window // SEGMENTS, "retention.bytes": -1}
        sized = {
            "retention.bytes": room,
            "segment.bytes": min(max(room // SEGMENTS, 4 << 20), 1 << 30),
        }
        plans: dict[str, tuple[int, dict[str, Any]]] = {
            "config": (1, for_ever),
            "snapshots": (1, for_ever),
            "journal": (partitions, for_ever),
            "recent": (partitions, windowed | sized),
            "relay": (partitions, windowed | {"segment.bytes": 64 << 20}),
            "errors": (partitions, windowed | sized if state.window_days else {}),
        }
        found = self.admin.describe(map(self.topic, plans))
        for role, (count, config) in plans.items():
            config = {**config, "cleanup.policy": "delete", "max.message.bytes": 2 << 20}
            wanted = {name: str(value) for name, value in config.items()}
            if (topic := self.topic(role)) not in found:
                self.admin.create(topic, count, wanted)
                continue
            if found[topic].partitions < count:
                self.admin.grow(topic, count)
            if role != "errors":  # Whoever reads those may keep them as they like.
                self._compare_retention(topic, wanted)

    def _compare_retention(self, topic: str, wanted: dict[str, str]) -> None:
        """The window may have changed since a topic was made, or someone else may have made it."""
        names = ("retention.ms", "retention.bytes")
        if wrong := [name for name in names if self.admin.setting(topic, name) != wanted[name]]:
            log.warning(
                "The topic %s keeps more or less than the app needs. Give it %s, with "
                "kafka-configs.sh --alter.",
                topic,
                ",".join(f"{name}={wanted[name]}" for name in wrong),
            )

    def check(self, manifest: Manifest, input: str, given: Given) -> None:
        """Refuse to join an app that is not the one the settings describe."""
        found = list(differences(manifest.model, given).values())
        if input != manifest.input:
            found.append(f"input is {manifest.input!r} there, and {input!r} here")
        if given.get("model") and not manifest.seeded:
            found.append("it began without a --model")
        if found:
            raise SettingsError(
                f"the app {self.name} has other settings: {'; '.join(found)}. "
                "Match them, or start a new --app with a new --state"
            )
        self.check_topics(manifest, list(manifest.topic_ids))

    def check_topics(self, manifest: Manifest, names: list[str]) -> None:
        topics = self.admin.describe(names)
        for name in names:
            if name not in topics:
                raise self.broken(f"the topic {name} was deleted")
            if topics[name].id != manifest.topic_ids[name]:
                raise self.broken(f"the topic {name} was deleted and created again")

    def broken(self, cause: str) -> StateError:
        return StateError(
            f"{cause}, so the app {self.name} cannot go on exactly. To keep its model, start a "
            "new --app with a new --state, and --model set to the old state folder"
        )
