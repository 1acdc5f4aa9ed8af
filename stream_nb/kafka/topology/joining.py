"""Before a worker reads anything: find its app or create it, and see that the topics are right."""

from dataclasses import dataclass

from stream_nb.errors import SettingsError, StateError
from stream_nb.kafka.clients import Topic
from stream_nb.kafka.recovery import published
from stream_nb.kafka.recovery.model_store import read_app
from stream_nb.kafka.topology.app import ROLES, App, Manifest, PartitionCheckpoint, feedback_key
from stream_nb.models.counting.model import CountingModel
from stream_nb.settings import AppSettings, Given, StateSettings, StreamSettings
from stream_nb.state.packet import Packet


@dataclass(frozen=True)
class Topology:
    """The topics of a running app."""

    app: App
    manifest: Manifest
    output: str
    feedback: str | None
    topics: dict[str, Topic]

    @property
    def input(self) -> str:
        return self.manifest.input

    @property
    def partitions(self) -> int:
        return self.topics[self.input].partitions

    def feedback_of(self, partition: int) -> dict[int, str]:
        """The feedback partitions that an input partition's owner reads, with their keys."""
        readers = len(self.manifest.starts)  # Fixed, so that adding partitions moves none.
        if self.feedback is None or partition >= readers:
            return {}
        topic = self.topics[self.feedback]
        return {p: feedback_key(topic, p) for p in range(partition, topic.partitions, readers)}


def join(app: App, given: Given, seed: Packet | None) -> Topology:
    stream, settings = StreamSettings.pick(given), AppSettings.pick(given)
    assert stream.input
    assert stream.output
    if manifest := app.manifest():
        app.check(manifest, stream.input, given)
    feedback = settings.feedback or (manifest.feedback if manifest else None)
    read = [stream.input, *filter(None, [feedback])]
    written, own = {stream.output, *settings.route.values()}, [*map(app.topic, ROLES)]
    if len({*read, *written, *own}) < len(read) + len(written) + len(own):
        raise SettingsError(
            "the input, the feedback, the output and the app's own topics must differ"
        )
    topics = app.admin.describe([*read, *written])
    for name in read:
        if name not in topics:
            raise StateError(f"the topic {name} does not exist: create it, or check its name")

    partitions = topics[stream.input].partitions
    draft = None if manifest else _beginning(app, given, seed, topics)
    app.provision(partitions, StateSettings.pick(given))
    for name in written - topics.keys():
        app.admin.create(name, partitions, {})
    if draft:
        model, starts = draft
        offer = app.draft(model.settings, seed is not None, stream.input, feedback, starts)
        if seed:
            state = model.state()
            state.meta["app"] = offer.id
            published.publish(app, offer.id, state, [])
        manifest = app.found(offer)
        app.check(manifest, stream.input, given)
    assert manifest
    topics = app.admin.describe([*read, *written, *own]) | {stream.input: topics[stream.input]}
    return Topology(app, manifest, stream.output, feedback, topics)


def _beginning(
    app: App, given: Given, seed: Packet | None, topics: dict[str, Topic]
) -> tuple[CountingModel, list[PartitionCheckpoint]]:
    """A new app's model, and where each partition starts."""
    input, settings = given["input"], AppSettings.pick(given)
    model = CountingModel.begin(seed, given)
    partitions = topics[input].partitions
    inputs = app.admin.offsets(input, partitions, "stable" if settings.start == "end" else "start")
    feedback: dict[str, int] = {}
    if settings.start == "end" and settings.feedback:
        topic = topics[settings.feedback]
        ends = app.admin.offsets(settings.feedback, topic.partitions, "stable")
        feedback = {feedback_key(topic, partition): end for partition, end in enumerate(ends)}
    elif settings.start not in ("beginning", "end"):
        other = App(settings.start, app.client, app.admin)
        if not (manifest := other.manifest()):
            raise SettingsError(
                f"--start takes beginning, end or an app, and there is no app called {other.name}"
            )
        if manifest.topic_ids.get(input) != topics[input].id:
            raise SettingsError(f"--start {other.name}: that app did not read this topic {input}")
        bookmarks = read_app(other).bookmarks
        inputs[: len(bookmarks)] = [bookmark.input for bookmark in bookmarks]
        for bookmark in bookmarks:
            feedback |= bookmark.feedback
    starts = [PartitionCheckpoint(input=offset) for offset in inputs]
    for key, offset in feedback.items():
        starts[int(key.rpartition(":")[2]) % partitions].feedback[key] = offset
    return model, starts
