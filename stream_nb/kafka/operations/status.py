"""How an app is doing, as far as the cluster can tell."""

from collections import Counter

import msgspec

from stream_nb.kafka.clients import Place
from stream_nb.kafka.operations.error_records import read_errors
from stream_nb.kafka.recovery.model_store import read_app
from stream_nb.kafka.topology.app import ROLES, App, Topology, despite_trimming
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint, feedback_key
from stream_nb.kafka.topology.ownership import existing_topics, own_records
from stream_nb.runtime.bursts import Burst, Bursts
from stream_nb.runtime.disputers import Disputes, leaders


class TopicSize(msgspec.Struct):
    """How much one of the app's topics holds."""

    records: int
    """The offsets that it spans, among which are the markers of transactions."""
    bytes: int | None
    """Of one replica. None if the cluster will not say."""


class Worker(msgspec.Struct):
    """A member of the app's group."""

    name: str
    host: str
    partitions: list[int]
    """By their numbers in the app."""


class Status(msgspec.Struct):
    """What `stream-nb status --json` prints."""

    app: str
    input: str
    """The first of the inputs."""
    partitions: list[Place]
    """The topic and partition that each of the app's numbers stands for."""
    feedback: str | None
    workers: list[Worker]
    lag: int
    lag_by_partition: list[int]
    feedback_lag: int
    class_counts: dict[str, int]
    waiting_labels: int
    disputes: Disputes
    bursts: list[Burst]
    errors: dict[str, int]
    """By reason, the error records that are kept and have not been replayed."""
    topics: dict[str, TopicSize]
    foreign_records: dict[str, int]
    """By topic, the records that another program wrote. `<app>-recent` is too large to search."""


@despite_trimming
def read_status(app: App) -> Status:
    """Read the journal and the error records, and ask the cluster for the rest."""
    store = read_app(app)
    topology = Topology.seen_from_outside(app)
    manifest = topology.manifest
    unread = topology.input_offsets("stable")
    for p, start in enumerate(topology.input_offsets("start")):
        position = store.checkpoints[p].input if p < store.partitions else start
        unread[p] = max(unread[p] - position, 0)
    reasons = Counter(str(one.content.reason) for one in read_errors(app) if not one.is_replayed)
    if relay := existing_topics(app).get("relay"):
        for _ in own_records(app, "relay", relay):
            pass  # Reading counts the foreign records.
    return Status(
        app=app.name,
        input=manifest.input,
        partitions=topology.places,
        feedback=manifest.feedback,
        workers=_workers(topology),
        lag=sum(unread),
        lag_by_partition=unread,
        feedback_lag=_feedback_lag(app, manifest.feedback, store.checkpoints),
        class_counts={str(label): count for label, count in store.model.class_counts.items()},
        waiting_labels=sum(checkpoint.waiting for checkpoint in store.checkpoints),
        disputes=leaders(store.model, (checkpoint.disputers for checkpoint in store.checkpoints)),
        bursts=Bursts(burst for at in store.checkpoints for burst in at.bursts).leaders(),
        errors=dict(reasons.most_common()),
        topics=_sizes(app),
        foreign_records=dict(app.foreign.counts),
    )


def _workers(topology: Topology) -> list[Worker]:
    workers = []
    for member in topology.app.admin.members(topology.app.name):
        numbers = [p for p, place in enumerate(topology.places) if place in member.places]
        workers.append(Worker(member.name, member.host, numbers))
    return workers


def _unread(app: App, topic: str, positions: dict[int, int]) -> list[int]:
    """How many offsets each partition of a topic has after its position, or else in all."""
    partitions = app.admin.describe([topic])[topic].partitions
    starts = app.admin.offsets(topic, partitions, "start")
    ends = app.admin.offsets(topic, partitions, "stable")
    return [max(ends[p] - positions.get(p, starts[p]), 0) for p in range(partitions)]


def _feedback_lag(app: App, name: str | None, checkpoints: list[PartitionCheckpoint]) -> int:
    if not name or not (topic := app.admin.describe([name]).get(name)):
        return 0
    offsets = {key: at for checkpoint in checkpoints for key, at in checkpoint.feedback.items()}
    keys = {p: feedback_key(topic, p) for p in range(topic.partitions)}
    return sum(_unread(app, name, {p: offsets[key] for p, key in keys.items() if key in offsets}))


def _sizes(app: App) -> dict[str, TopicSize]:
    topics = sorted(app.admin.describe(map(app.topic, ROLES)))
    stored_bytes = app.client.stored_bytes(topics)
    return {name: TopicSize(sum(_unread(app, name, {})), stored_bytes.get(name)) for name in topics}
