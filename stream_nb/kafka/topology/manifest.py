"""The manifest: what all the workers of an app share, as kept on `<app>-config`."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from stream_nb.errors import StateError
from stream_nb.kafka.clients import Place, Topic
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.state import migrations
from stream_nb.state.packet import NONSENSE
from stream_nb.text import RECIPE

AMENDMENT = b"amend"
"""The key of a later record, whose JSON object replaces fields of the manifest. It only adds to
`schemas`, `topic_ids` and `partitions`, so that workers who race agree on those."""
_OPENING = re.compile(rb'\{"id":\d+,"model":')


class InputPartition(NamedTuple):
    """A partition that an app reads, and the offset at which it began."""

    topic: str
    partition: int
    start: int = 0


class Manifest(msgspec.Struct, frozen=True):
    """The first record of `<app>-config`. Whoever writes that has created the app."""

    id: int
    """Random. It tells this app from an earlier one of the same name."""
    model: ModelSettings
    """These include the feature recipe that the app began with."""
    seeded: bool
    """Whether the app began with a `--model`."""
    input: str
    """The first of its input topics."""
    feedback: str | None
    topic_ids: dict[str, str]
    """The ids of the topics in which the app keeps offsets."""
    starts: list[PartitionCheckpoint]
    """Where each of the partitions that the app was created with began."""
    partitions: list[InputPartition] = []
    """Those of all its inputs, as they came. The index of each is its number in the app: the
    partition of `<app>-journal`, `-recent`, `-relay` and `-errors` that goes with it."""
    decisions: DecisionSettings = msgspec.field(default_factory=DecisionSettings)
    replaces: int | None = None
    """The id of the app that this one has taken over from."""
    answered_before: list[int] = []
    """For each input partition, the offset up to which that app has answered."""
    replayed_before: list[int] = []
    """For each partition of `<app>-errors`, the offset up to which it has been replayed."""
    seed_digest: str | None = None
    """The digest of the `--model` that the app began with. Formats 1 and 2 did not store it."""
    output: str | None = None
    """The output topic of the worker that joined last."""
    created: list[str] = []
    """The ids of those of its own topics that did not exist before the app."""
    follows: str | None = None
    """The name of the app that this one takes over from. It may be set before `replaces` is."""
    replaced_by: str | None = None
    """The name of the app that has taken over from this one."""
    schemas: dict[str, dict[str, str]] = {}
    """By a registry's address and a request to it, the schemas that kept messages are read by."""
    version: int = migrations.FORMAT_VERSION

    @property
    def inputs(self) -> list[str]:
        """All its input topics."""
        return list(dict.fromkeys(partition.topic for partition in self.partitions))

    @property
    def places(self) -> list[Place]:
        """The topic and partition that each of the app's numbers stands for."""
        return [(topic, partition) for topic, partition, _ in self.partitions]

    def unnumbered(self, topics: Mapping[str, Topic]) -> list[Place]:
        """Those partitions of some topics that have no number in the app yet."""
        numbered = set(self.places)
        return [place for place in places_of(topics) if place not in numbered]

    def start_of(self, number: int) -> PartitionCheckpoint:
        """Where a partition stands until it writes its first journal entry."""
        if number < len(self.starts):
            return copy.deepcopy(self.starts[number])
        is_numbered = number < len(self.partitions)
        return PartitionCheckpoint(input=self.partitions[number].start if is_numbered else 0)

    @property
    def handover(self) -> tuple[str | None, int | None, list[int]]:
        """All that changes when the app takes over from another."""
        return self.follows, self.replaces, self.answered_before


def places_of(topics: Mapping[str, Topic]) -> list[Place]:
    """List the partitions of some topics."""
    return [(name, p) for name, topic in topics.items() for p in range(topic.partitions)]


def is_config_record(key: bytes | None, value: bytes | None) -> bool:
    """Whether a record is an amendment, or opens as the manifests of all versions do."""
    return key == AMENDMENT or bool(_OPENING.match(value or b""))


def read_manifest(app: str, first: bytes, amendments: Iterable[bytes]) -> Manifest:
    """Make today's manifest from a first record of any version so far, and its amendments."""
    try:
        fields = _decode_object(first)
        if fields["version"] > migrations.FORMAT_VERSION:
            raise _too_new(app)
        migrations.upgrade_manifest(fields)
        check_recipe(app, fields["model"]["recipe"])
        schemas = defaultdict[str, dict[str, str]](dict)
        starts: dict[Place, int] = {}
        # Formats 1 and 2 have one input, and do not list its partitions.
        of_one_input = [
            (fields["input"], p, start["input"]) for p, start in enumerate(fields["starts"])
        ]
        _add_partitions(starts, fields.get("partitions", of_one_input))
        for amendment in map(_decode_object, amendments):
            _add_partitions(starts, amendment.pop("partitions", ()))
            fields["topic_ids"] = amendment.pop("topic_ids", {}) | fields["topic_ids"]
            for address, added in amendment.pop("schemas", {}).items():
                schemas[address] |= added
            fields |= amendment
        fields["schemas"] = dict(schemas)
        fields["partitions"] = [(*place, start) for place, start in starts.items()]
        return msgspec.convert(fields, Manifest)
    except (*NONSENSE, msgspec.DecodeError):
        raise not_an_app(app) from None


def _add_partitions(starts: dict[Place, int], added: Iterable[tuple[str, int, int]]) -> None:
    for topic, partition, start in added:
        starts.setdefault((topic, partition), start)


def not_an_app(app: str) -> StateError:
    """The error for a topic `<app>-config` from which no manifest can be read."""
    return StateError(f"{app}-config is not a stream-nb app's, or is damaged: use another --app")


def check_recipe(app: str, recipe: int) -> None:
    """Stop before adding to counts that were hashed by a recipe which this version lacks."""
    if recipe > RECIPE:
        raise _too_new(app)


def _too_new(app: str) -> StateError:
    return StateError(f"the app {app} needs a newer stream-nb: upgrade it")


_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
