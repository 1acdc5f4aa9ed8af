"""Where an app begins to read: when it is new, and when it gains an input or a partition."""

import logging
from collections.abc import Mapping

from stream_nb.kafka.clients import Place, Topic
from stream_nb.kafka.recovery.model_store import read_app
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint, feedback_key
from stream_nb.kafka.topology.manifest import InputPartition, Manifest
from stream_nb.kafka.worker.replacing import check_shares_input
from stream_nb.settings import Config

log = logging.getLogger(__name__)


def first_checkpoints(
    app: App,
    config: Config,
    predecessor: App | None,
    inputs: Mapping[str, Topic],
    feedback: str | None,
) -> dict[Place, PartitionCheckpoint]:
    """Where each partition of a new app begins. `predecessor` is the app that `--start` names."""
    offsets = _first_offsets(app, inputs, config.app.start)
    feedback_offsets: dict[str, int] = {}
    if config.app.start == "end" and feedback:
        topic = app.admin.describe([feedback])[feedback]
        ends = app.admin.offsets(feedback, topic.partitions, "stable")
        feedback_offsets = {feedback_key(topic, p): end for p, end in enumerate(ends)}
    elif predecessor:
        check_shares_input(predecessor, _ids(inputs), "--start")
        store = read_app(predecessor)
        offsets |= {place: at for place, at in store.answered_before().items() if place in offsets}
        for checkpoint in store.checkpoints:
            feedback_offsets |= checkpoint.feedback
        if feedback_offsets and not feedback and "feedback" not in config.stated:
            log.warning(
                "The app %s once read a feedback topic, but did not store its name. To go on "
                "reading it, give --feedback.",
                predecessor.name,
            )
    starts = [PartitionCheckpoint(input=offset) for offset in offsets.values()]
    for key, offset in feedback_offsets.items():
        starts[int(key.rpartition(":")[2]) % len(starts)].feedback[key] = offset
    return dict(zip(offsets, starts, strict=True))


def with_all_partitions(
    app: App, manifest: Manifest, inputs: Mapping[str, Topic], start: str
) -> Manifest:
    """Give a number to each partition of the inputs that has none, and return the manifest.

    A new input begins where `start` says. A new partition of an old one is read whole.
    """
    if not (unnumbered := manifest.unnumbered(inputs)):
        return manifest
    gained = {name: topic for name, topic in inputs.items() if name not in manifest.inputs}
    offsets = _first_offsets(app, gained, start)
    for name in gained:
        edge = "end" if start == "end" else "beginning"
        log.info("The app %s reads %s too from now on, from its %s.", app.name, name, edge)
    added = [InputPartition(*place, offsets.get(place, 0)) for place in unnumbered]
    return app.add_partitions(added, manifest.topic_ids | _ids(gained))


def _first_offsets(app: App, topics: Mapping[str, Topic], start: str) -> dict[Place, int]:
    offsets: dict[Place, int] = {}
    for name, topic in topics.items():
        edges = app.admin.offsets(name, topic.partitions, "stable" if start == "end" else "start")
        offsets |= {(name, p): offset for p, offset in enumerate(edges)}
    return offsets


def _ids(topics: Mapping[str, Topic]) -> dict[str, str]:
    return {name: topic.id for name, topic in topics.items()}
