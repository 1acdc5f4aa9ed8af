"""Before a worker reads anything: find its app or create it, and see that the topics are right."""

import logging
import secrets

import msgspec

from stream_nb.errors import SettingsError, StateError
from stream_nb.kafka.clients import Place, Topic, Unavailable
from stream_nb.kafka.recovery import published
from stream_nb.kafka.topology.app import ROLES, App, Topology
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint, SnapshotHeader
from stream_nb.kafka.topology.manifest import InputPartition, Manifest, places_of
from stream_nb.kafka.topology.ownership import check_unused, existing_topics
from stream_nb.kafka.topology.provisioning import create_topic, provision
from stream_nb.kafka.worker.replacing import check_replaceable, replace
from stream_nb.kafka.worker.starts import first_checkpoints, with_all_partitions
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.stored import differences
from stream_nb.settings import Config
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


def join(app: App, config: Config, seed: Packet | None) -> tuple[Topology, Config]:
    """Join the app, or create it with `seed` as its model. Settings are checked first.

    The settings that it returns have the app's stored ones, where the user stated none.
    """
    output = config.stream.output
    assert output
    manifest = app.manifest()
    if manifest:
        _check_seed(app, manifest, seed)
        joined = _joined_settings(app, manifest, config)
    elif config.app.replace:
        raise SettingsError(
            f"--replace is for an app that has run beside the other, and {app.name} is new. "
            f"To begin where that one stands, give --start {config.app.replace}"
        )
    predecessor = None if manifest else _named_by_start(app, config)
    feedback = _feedback_topic(config, predecessor.manifest() if predecessor else manifest)
    written = {output, *config.app.route.values()}
    names = dict.fromkeys([*(manifest.inputs if manifest else ()), *config.stream.input])
    topics = _check_topics(app, [*names, *filter(None, [feedback])], written)
    inputs = {name: topics[name] for name in names}

    if manifest:
        manifest = with_all_partitions(app, manifest, inputs, config.app.start)
        provision(app, len(manifest.partitions), config.state)
    else:
        starts = first_checkpoints(app, config, predecessor, inputs, feedback)
        follows = None
        if predecessor and predecessor.existing_manifest().output == output:
            check_replaceable(app, predecessor, config.app.session_timeout)
            follows = predecessor.name
        manifest = _create(app, config, seed, feedback, starts, follows)
        _check_seed(app, manifest, seed)
        joined = _joined_settings(app, manifest, config)
    if set(manifest.places) != set(places_of(inputs)):
        raise Unavailable("another worker has just given the app other inputs or partitions")
    for name in written - topics.keys():
        create_topic(app.admin, name, max(topic.partitions for topic in inputs.values()), {})

    if replaced := config.app.replace or (manifest.replaces is None and manifest.follows):
        manifest = replace(app, manifest, app.named(replaced), config.app.session_timeout)
    app.check_not_replaced(manifest)
    model = msgspec.structs.replace(manifest.model, classes=joined.model.classes)
    manifest = app.amend(
        manifest, model=model, decisions=joined.decisions, feedback=feedback, output=output
    )
    # The inputs stay as they were first seen, so that a partition added since counts as a change.
    topics |= app.admin.describe([*written, *map(app.topic, ROLES)])
    return Topology(app, manifest, output, topics), joined


def _check_seed(app: App, manifest: Manifest, seed: Packet | None) -> None:
    """Refuse a `--model` that the app did not begin with, since it would have no effect."""
    if seed is None or (manifest.seeded and _may_have_begun_with(app, manifest, seed)):
        return
    began = "with another --model" if manifest.seeded else "without a --model"
    raise SettingsError(
        f"the app {app.name} began {began}, and keeps its own model. To go on with that, leave "
        f"--model out. To swap it, use `stream-nb swap-model`, or stop the workers and start a "
        f"new --app with a new --state, this --model and --start {app.name}"
    )


def _may_have_begun_with(app: App, manifest: Manifest, seed: Packet) -> bool:
    """An app that has stored no digest can tell only while its first snapshot is on Kafka."""
    if manifest.seed_digest:
        return _digest(seed) == manifest.seed_digest
    newest = published.newest(app, manifest.id)
    if newest and newest.state.header(SnapshotHeader).checkpoints is None:
        return _digest(seed) == _digest(newest.state)
    log.warning(
        "--model has no effect: the app %s keeps its own model, and has no record of the one that "
        "it began with. To swap it, use `stream-nb swap-model`.",
        app.name,
    )
    return True


def _digest(state: Packet) -> str:
    return CountingModel.from_state(state).digest()


def _joined_settings(app: App, manifest: Manifest, config: Config) -> Config:
    """Lay the app's stored settings under the stated ones. Refuse an app that they contradict."""
    joined = config.with_stored(manifest.model, manifest.decisions)
    by_name = differences(manifest.model, joined.model)
    by_name.pop("classes", None)  # They only refuse labels, so they may change.
    conflicts = list(by_name.values())
    if set(manifest.inputs).isdisjoint(config.stream.input):
        there, here = (", ".join(map(repr, one)) for one in (manifest.inputs, config.stream.input))
        conflicts.append(f"input is {there} there, and {here} here")
    if conflicts:
        raise SettingsError(
            f"the app {app.name} has other settings: {'; '.join(conflicts)}. "
            "Match them, or start a new --app with a new --state"
        )
    app.check_topics(manifest, manifest.topic_ids)
    return joined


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
            "the inputs, the feedback, the output and the app's own topics must differ"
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
    other = app.named(config.app.start)
    if not other.manifest():
        raise SettingsError(
            f"--start takes beginning, end or an app, and there is no app called {other.name}"
        )
    return other


def _create(
    app: App,
    config: Config,
    seed: Packet | None,
    feedback: str | None,
    starts: dict[Place, PartitionCheckpoint],
    follows: str | None,
) -> Manifest:
    """Make the topics, publish the seed, and offer a manifest. Another worker's may win."""
    model = CountingModel.from_state(seed, config.model) if seed else CountingModel(config.model)
    earlier = existing_topics(app)
    check_unused(app, earlier)
    provision(app, len(starts), config.state)
    inputs = config.stream.input
    with_offsets = [*inputs, *map(app.topic, ("journal", "snapshots", "recent", "relay"))]
    draft = Manifest(
        id=secrets.randbits(62),
        model=model.settings,
        seeded=seed is not None,
        input=inputs[0],
        feedback=feedback,
        topic_ids={name: topic.id for name, topic in app.admin.describe(with_offsets).items()},
        starts=list(starts.values()),
        partitions=[InputPartition(*place, start.input) for place, start in starts.items()],
        decisions=config.decisions,
        seed_digest=_digest(seed) if seed else None,
        output=config.stream.output,
        created=[topic.id for role, topic in existing_topics(app).items() if role not in earlier],
        follows=follows,
    )
    if seed:
        published.publish(app, model.state().with_header(SnapshotHeader(draft.id)))
    return app.offer(draft)
