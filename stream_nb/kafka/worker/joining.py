"""Before a worker reads anything: find its app or create it, and see that the topics are right."""

import logging
import secrets

import msgspec

from stream_nb.errors import SettingsError, StateError
from stream_nb.kafka.clients import Topic
from stream_nb.kafka.recovery import published
from stream_nb.kafka.recovery.model_store import read_app
from stream_nb.kafka.topology.app import ROLES, App, Topology
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint, SnapshotHeader, feedback_key
from stream_nb.kafka.topology.manifest import Manifest
from stream_nb.kafka.topology.provisioning import create_topic, provision
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.stored import differences
from stream_nb.models.loading import stored_decisions, stored_settings
from stream_nb.settings import Config
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


def join(app: App, config: Config, seed: Packet | None) -> Topology:
    """Join the app, or create it with `seed` as its model. Settings are checked first."""
    input = config.stream.input
    output = config.stream.output
    assert input
    assert output
    manifest = app.manifest()
    if manifest:
        _check_settings(app, manifest, config)
    elif config.app.replace:
        raise SettingsError(
            f"--replace is for an app that has run beside the other, and {app.name} is new. "
            f"To begin where that one stands, give --start {config.app.replace}"
        )
    predecessor = None if manifest else _named_by_start(app, config)
    feedback = _feedback_topic(config, predecessor.manifest() if predecessor else manifest)
    written = {output, *config.app.route.values()}
    topics = _check_topics(app, [input, *filter(None, [feedback])], written)
    partitions = topics[input].partitions

    if manifest:
        provision(app, partitions, config.state)
    else:
        starts = _starts(app, config, predecessor, topics, feedback)
        manifest = _create(app, config, seed, feedback, starts)
        _check_settings(app, manifest, config)
    for name in written - topics.keys():
        create_topic(app.admin, name, partitions, {})

    stated = config.with_stored(manifest.model, manifest.decisions)
    model = msgspec.structs.replace(manifest.model, classes=stated.model.classes)
    manifest = app.amend(manifest, model=model, decisions=stated.decisions, feedback=feedback)
    if config.app.replace:
        manifest = _replace(app, manifest, config)
    # The input stays as it was first seen, so that a partition added since counts as a change.
    topics |= app.admin.describe([*written, *map(app.topic, ROLES)])
    return Topology(app, manifest, output, topics)


def _check_settings(app: App, manifest: Manifest, config: Config) -> None:
    """Refuse to join an app that is not the one the settings describe."""
    by_name = differences(manifest.model, config.with_stored(manifest.model).model)
    by_name.pop("classes", None)  # They only refuse labels, so they may change.
    conflicts = list(by_name.values())
    if config.stream.input != manifest.input:
        conflicts.append(f"input is {manifest.input!r} there, and {config.stream.input!r} here")
    if config.model_file.model and not manifest.seeded:
        conflicts.append("it began without a --model")
    if conflicts:
        raise SettingsError(
            f"the app {app.name} has other settings: {'; '.join(conflicts)}. "
            "Match them, or start a new --app with a new --state"
        )
    app.check_topics(manifest, manifest.topic_ids)


def _feedback_topic(config: Config, inherited: Manifest | None) -> str | None:
    """A worker that names no feedback topic reads the app's. An empty name means none."""
    if "feedback" in config.stated or not inherited:
        return config.app.feedback or None
    return inherited.feedback


def _check_topics(app: App, read: list[str], written: set[str]) -> dict[str, Topic]:
    """Describe the user's topics. Those that are read must exist."""
    names = [*read, *written, *map(app.topic, ROLES)]
    if len(set(names)) < len(names):
        raise SettingsError(
            "the input, the feedback, the output and the app's own topics must differ"
        )
    topics = app.admin.describe([*read, *written])
    for name in read:
        if name not in topics:
            raise StateError(f"the topic {name} does not exist: create it, or check its name")
    return topics


def _named_by_start(app: App, config: Config) -> App | None:
    """The app that `--start` names, if it names one."""
    if config.app.start in ("beginning", "end"):
        return None
    other = App(config.app.start, app.client, app.admin)
    if not other.manifest():
        raise SettingsError(
            f"--start takes beginning, end or an app, and there is no app called {other.name}"
        )
    return other


def _starts(
    app: App,
    config: Config,
    predecessor: App | None,
    topics: dict[str, Topic],
    feedback: str | None,
) -> list[PartitionCheckpoint]:
    """Where each partition of a new app begins."""
    input = str(config.stream.input)
    partitions = topics[input].partitions
    at_end = config.app.start == "end"
    offsets = app.admin.offsets(input, partitions, "stable" if at_end else "start")
    feedback_offsets: dict[str, int] = {}
    if at_end and feedback:
        ends = app.admin.offsets(feedback, topics[feedback].partitions, "stable")
        feedback_offsets = {feedback_key(topics[feedback], p): end for p, end in enumerate(ends)}
    elif predecessor:
        _check_same_input(predecessor, input, topics[input].id, "--start")
        store = read_app(predecessor)
        offsets[: len(store.checkpoints)] = store.answered_before()
        for checkpoint in store.checkpoints:
            feedback_offsets |= checkpoint.feedback
        if feedback_offsets and not feedback and "feedback" not in config.stated:
            log.warning(
                "The app %s once read a feedback topic, but did not store its name. To go on "
                "reading it, give --feedback.",
                predecessor.name,
            )
    starts = [PartitionCheckpoint(input=offset) for offset in offsets]
    for key, offset in feedback_offsets.items():
        starts[int(key.rpartition(":")[2]) % partitions].feedback[key] = offset
    return starts


def _create(
    app: App,
    config: Config,
    seed: Packet | None,
    feedback: str | None,
    starts: list[PartitionCheckpoint],
) -> Manifest:
    """Make the topics, publish the seed, and offer a manifest. Another worker's may win."""
    if seed:
        config = config.with_stored(stored_settings(seed), stored_decisions(seed))
    model = CountingModel.from_state(seed, config.model) if seed else CountingModel(config.model)
    provision(app, len(starts), config.state)
    input = str(config.stream.input)
    with_offsets = [input, *map(app.topic, ("journal", "snapshots", "recent", "relay"))]
    draft = Manifest(
        id=secrets.randbits(62),
        model=model.settings,
        seeded=seed is not None,
        input=input,
        feedback=feedback,
        topic_ids={name: topic.id for name, topic in app.admin.describe(with_offsets).items()},
        starts=starts,
        decisions=config.decisions,
    )
    if seed:
        published.publish(app, model.state().with_header(SnapshotHeader(draft.id)))
    return app.offer(draft)


def _replace(app: App, manifest: Manifest, config: Config) -> Manifest:
    """Note how far the app that `--replace` names has answered, unless that is noted already."""
    other = App(str(config.app.replace), app.client, app.admin)
    if other.name == app.name:
        raise SettingsError("--replace names the app that this one takes over from, not itself")
    if manifest.replaces is not None and not other.manifest():
        return manifest  # It has been deleted since.
    other_id = other.existing_manifest().id
    if manifest.replaces == other_id:
        return manifest
    _check_same_input(other, manifest.input, manifest.topic_ids[manifest.input], "--replace")
    try:
        answered = _handover_offsets(app, other, config.app.session_timeout)
    except StateError:
        manifest = app.existing_manifest()
        if manifest.replaces == other_id:  # A worker that started with this one was quicker.
            return manifest
        raise
    log.info("Replacing %s, which has answered up to the offsets %s.", other.name, answered)
    return app.amend(manifest, replaces=other_id, answered_before=answered)


def _handover_offsets(app: App, other: App, session_timeout: float) -> list[int]:
    """Where `other` stopped. `app` cannot answer again what it has read, so it must be behind."""
    other.check_stopped(session_timeout)
    app.check_stopped(session_timeout)
    answered = read_app(other).answered_before()
    read = [checkpoint.input for checkpoint in read_app(app).checkpoints]
    for partition, offset in enumerate(read):
        if offset > (answered[partition] if partition < len(answered) else 0):
            raise StateError(
                f"{app.name} has read further than {other.name} in partition {partition}, so "
                f"some messages would get no answer. Run {other.name} with --until-end first"
            )
    return answered


def _check_same_input(other: App, input: str, input_id: str, option: str) -> None:
    if other.existing_manifest().topic_ids.get(input) != input_id:
        raise SettingsError(f"{option} {other.name}: that app did not read this topic {input}")
