"""An app on a cluster: the names of its topics, and the reading and writing of its manifest."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import groupby
from operator import itemgetter
from typing import ParamSpec, Self, TypeVar

import msgspec

from stream_nb.errors import StateError
from stream_nb.kafka.clients import (
    Admin,
    AssignedConsumer,
    Client,
    Fetched,
    Generation,
    OutOfRange,
    Place,
    Producer,
    Topic,
    Unavailable,
)
from stream_nb.kafka.clients.base import Edge
from stream_nb.kafka.topology.checkpoint import feedback_key
from stream_nb.kafka.topology.foreign import ForeignRecords
from stream_nb.kafka.topology.manifest import (
    AMENDMENT,
    InputPartition,
    Manifest,
    not_an_app,
    read_manifest,
)

ROLES = ("config", "snapshots", "journal", "recent", "relay", "errors")
"""The topics that belong to an app are called `<app>-<role>`."""

_WRITE_SECONDS = 30
_EVICTION_SECONDS = 3  # What a broker may need, beyond the session timeout, to drop a member.
_READINGS = 10

P = ParamSpec("P")
T = TypeVar("T")


def despite_trimming(read: Callable[P, T]) -> Callable[P, T]:
    """Make a function that only reads an app's topics begin again if a worker trims them under it.

    A worker needs no such thing, since it starts again after any failure.
    """

    @wraps(read)
    def patient(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_READINGS - 1):
            with suppress(OutOfRange):
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return patient


def describe_places(places: Iterable[Place]) -> str:
    """Name some partitions, topic by topic.

    >>> describe_places([("mail", 1), ("chat", 0), ("mail", 0)])
    'partitions [0] of chat and [0, 1] of mail'
    """
    by_topic = groupby(sorted(places), itemgetter(0))
    parts = [f"{[partition for _, partition in run]} of {topic}" for topic, run in by_topic]
    return f"partitions {' and '.join(parts)}" if parts else "no partition"


@dataclass(frozen=True)
class App:
    """An app's name, and the way to its cluster. The app need not exist yet."""

    name: str
    client: Client
    admin: Admin
    foreign: ForeignRecords = field(default_factory=ForeignRecords)

    @classmethod
    @contextmanager
    def open(cls, client: Client, name: str) -> Iterator[Self]:
        """Reach an app through an admin connection of its own, which is for one thread."""
        with client.admin() as admin:
            app = cls(name, client, admin)
            yield app
            app.foreign.report()

    def named(self, name: str) -> "App":
        """Another app on the same cluster, reached through the same connection."""
        return App(name, self.client, self.admin, self.foreign)

    def topic(self, role: str) -> str:
        """The name of one of the app's own topics."""
        return f"{self.name}-{role}"

    def consumer(self, *, seeks: bool = False) -> AssignedConsumer:
        """A new consumer, which is no member of the app's group. See `assigned_consumer`."""
        return self.client.assigned_consumer(self.name, seeks=seeks)

    def read_through(
        self,
        role: str,
        partition: int,
        start: int,
        end: int,
        keep_alive: Callable[[], None] = lambda: None,
    ) -> Iterator[Fetched]:
        """Yield the app's own committed records in a partition, from `start` until `end`."""
        if start >= end:
            return
        with self.consumer() as consumer:
            consumer.follow(self.topic(role), partition, start)
            while consumer.position(self.topic(role), partition) < end:
                for fetched in consumer.poll(1000, 0.05):
                    yield from self.foreign.skip(role, fetched)
                keep_alive()

    def manifest(self) -> Manifest | None:
        """Read the manifest as it stands. None means that the app has not been created."""
        topic = self.topic("config")
        if not self.admin.describe([topic]):
            return None
        if self.admin.offsets(topic, 1, "start")[0]:
            if not self.admin.describe([self.topic("journal")]):
                raise not_an_app(self.name)
            raise self.broken(f"the first record of {topic} was deleted")
        [end] = self.admin.offsets(topic, 1, "end")
        if not end:
            return None
        records = {
            offset: (key, value or b"")
            for fetched in self.read_through("config", 0, 0, end)
            for offset, key, value in zip(
                fetched.offsets, fetched.keys, fetched.values, strict=True
            )
        }
        if 0 not in records:
            raise not_an_app(self.name)
        amendments = (value for key, value in records.values() if key == AMENDMENT)
        return read_manifest(self.name, records[0][1], amendments)

    def existing_manifest(self) -> Manifest:
        """Read the manifest of an app that must exist."""
        if manifest := self.manifest():
            return manifest
        raise StateError(f"the cluster has no app called {self.name}")

    def offer(self, draft: Manifest) -> Manifest:
        """Offer the manifest of a new app. Workers may race, so this returns the one that won."""
        with self.client.producer(None, timeout=_WRITE_SECONDS) as producer:
            producer.send(self.topic("config"), 0, msgspec.json.encode(draft))
            producer.flush()
        return self.existing_manifest()

    def amend(self, manifest: Manifest, **fields: object) -> Manifest:
        """Store those of the fields that differ from the manifest's, and return the result."""
        changed = {name: new for name, new in fields.items() if new != getattr(manifest, name)}
        if changed:
            self._write_amendment(**changed)
        return msgspec.structs.replace(manifest, **changed)

    def add_schema(self, address: str, request: str, schema: str) -> None:
        """Store what a registry has answered to a request, beside what others have stored."""
        self._write_amendment(schemas={address: {request: schema}})

    def add_partitions(self, added: list[InputPartition], topic_ids: dict[str, str]) -> Manifest:
        """Number more partitions, and return the manifest. Another worker's may have come first."""
        self._write_amendment(partitions=added, topic_ids=topic_ids)
        return self.existing_manifest()

    def _write_amendment(self, **fields: object) -> None:
        with self.client.producer(None, timeout=_WRITE_SECONDS) as producer:
            self.send_amendment(producer, **fields)
            producer.flush()

    def send_amendment(self, producer: Producer, **fields: object) -> None:
        """Queue new values for some of the manifest's fields."""
        producer.send(self.topic("config"), 0, msgspec.json.encode(fields), AMENDMENT)

    def check_topics(self, manifest: Manifest, names: Iterable[str]) -> None:
        """Refuse to go on if one of these topics is not the one that the app's offsets are of."""
        topics = self.admin.describe(names)
        for name in names:
            if name not in topics:
                raise self.broken(f"the topic {name} was deleted")
            if topics[name].id != manifest.topic_ids[name]:
                raise self.broken(f"the topic {name} was deleted and created again")

    def check_not_replaced(self, manifest: Manifest) -> None:
        """Refuse to answer messages that have become another app's to answer."""
        if successor := manifest.replaced_by:
            raise StateError(
                f"the app {self.name} was replaced by {successor}, so this worker must not answer. "
                f"To go back, stop the workers of {successor} and give --replace {successor}"
            )

    def check_no_handover(self, joined: Manifest, manifest: Manifest) -> None:
        """Stop a worker whose app was replaced, or has replaced another, since it `joined`."""
        self.check_not_replaced(manifest)
        if manifest.handover != joined.handover:
            raise StateError(
                f"the app {self.name} has taken over from {manifest.follows} since this worker "
                "started. Start it again, with the --output that is now live"
            )

    def check_stopped(self, session_timeout: float) -> None:
        """Refuse to go on while a worker runs.

        One that has just stopped stays in the group until its session times out, so this waits.
        """
        deadline = time.monotonic() + session_timeout + _EVICTION_SECONDS
        while members := self.admin.members(self.name):
            if time.monotonic() > deadline:
                workers = ", ".join(f"{member.name} on {member.host}" for member in members)
                raise StateError(
                    f"the app {self.name} has a worker running ({workers}): stop it first"
                )
            time.sleep(0.2)

    def broken(self, cause: str) -> StateError:
        """The error for an app that has lost something which it cannot do without."""
        return StateError(
            f"{cause}, so the app {self.name} cannot go on exactly. To keep its model, start a "
            "new --app with a new --state, and --model set to the old state folder"
        )


@dataclass(frozen=True)
class Topology:
    """An app as one worker found it on joining: its manifest, and every topic that it uses."""

    app: App
    manifest: Manifest
    output: str
    topics: dict[str, Topic]

    @classmethod
    def seen_from_outside(cls, app: App, *roles: str) -> Self:
        """An existing app with only its inputs and the topics of these roles, for a command."""
        manifest = app.existing_manifest()
        names = [*manifest.inputs, *map(app.topic, roles)]
        app.check_topics(manifest, names)
        return cls(app, manifest, "", app.admin.describe(names))

    @cached_property
    def inputs(self) -> list[str]:
        """The input topics."""
        return self.manifest.inputs

    @cached_property
    def places(self) -> list[Place]:
        """The partitions of the inputs. Everywhere else, each goes by its index here.

        Any that the manifest does not list yet come last, as a worker of format 1 or 2 has them.
        """
        inputs = {name: self.topics[name] for name in self.inputs}
        return self.manifest.places + self.manifest.unnumbered(inputs)

    @cached_property
    def numbers(self) -> dict[Place, int]:
        """The index of each of `places`."""
        return {place: number for number, place in enumerate(self.places)}

    @property
    def feedback(self) -> str | None:
        """The feedback topic, if there is one."""
        return self.manifest.feedback

    @property
    def partitions(self) -> int:
        """How many partitions the inputs have."""
        return len(self.places)

    def assigned(self, generation: Generation) -> list[int]:
        """The numbers of a member's partitions. One that has none yet ends the session."""
        for topic, _ in set(generation.places) - self.numbers.keys():
            raise Unavailable(f"{topic} has new partitions")
        return sorted(self.numbers[place] for place in generation.places)

    def check_current(self) -> None:
        """Read the manifest again, and end the session if the app is no longer as it was joined."""
        manifest = self.app.existing_manifest()
        self.app.check_no_handover(self.manifest, manifest)
        if manifest.partitions != self.manifest.partitions:
            raise Unavailable("the app has gained an input or a partition")

    def feedback_reader(self, feedback_partition: int) -> int:
        """The input partition whose owner reads a feedback partition.

        Only the app's first partitions do, so that adding more moves no feedback partition.
        """
        return feedback_partition % len(self.manifest.starts)

    def feedback_of(self, partition: int) -> dict[int, str]:
        """The feedback partitions that an input partition's owner reads, with their keys."""
        if self.feedback is None:
            return {}
        topic = self.topics[self.feedback]
        numbers = (p for p in range(topic.partitions) if self.feedback_reader(p) == partition)
        return {number: feedback_key(topic, number) for number in numbers}

    def offsets(self, topic: str, edge: Edge) -> list[int]:
        """Ask the cluster for the first, last or last stable offset of each partition."""
        return self.app.admin.offsets(topic, self.topics[topic].partitions, edge)

    def input_offsets(self, edge: Edge) -> list[int]:
        """Do as `offsets` does, for the partitions of all the inputs, by their numbers."""
        by_topic = {topic: self.offsets(topic, edge) for topic in self.inputs}
        return [by_topic[topic][partition] for topic, partition in self.places]
