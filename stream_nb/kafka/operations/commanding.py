"""Looking at an app's window, and giving it commands, whether or not a worker runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from stream_nb.errors import StateError
from stream_nb.kafka import relay
from stream_nb.kafka.recovery import published
from stream_nb.kafka.recovery.label_cache import LabelCache
from stream_nb.kafka.recovery.model_store import read_app
from stream_nb.kafka.rereading.decoding import Decoders
from stream_nb.kafka.rereading.input_log import Rereading
from stream_nb.kafka.topology.app import App, Topology, despite_trimming
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine
from stream_nb.runtime.commands import Command, Swap
from stream_nb.runtime.replica import Replica
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import ReadingConfig, StateSettings
from stream_nb.state.packet import Packet

_TIMEOUT = 30
_LARGEST_SWAP = 256 << 20
_FOR_EVER_MS = 1000 * 365 * 86_400_000


@contextmanager
def open_replica(app: App) -> Iterator[Replica]:
    """Read an app's model and its whole window, which goes into a temporary folder."""
    model_store = read_app(app)
    topology = Topology.seen_from_outside(app, "recent")
    manifest = topology.manifest
    settings = StateSettings()
    config = ReadingConfig(model=manifest.model)
    decoders = Decoders(app, config, Decoder(config))
    decoders.load_schemas()
    with (
        TemporaryDirectory(prefix="stream-nb-") as folder,
        closing(Rereading(topology, decoders, settings, _TIMEOUT)) as rereading,
        Engine(model_store.model, manifest.decisions) as engine,
    ):
        stores = []
        for p, checkpoint in enumerate(model_store.checkpoints[: topology.partitions]):
            cache = LabelCache(topology, p, Path(folder, str(p)), settings)
            _catch_up(topology, p, cache, checkpoint)
            cache.store.input_log = rereading.log_of(p, checkpoint, cache.store)
            stores.append(cache.store)
        yield Replica(engine, stores)


@despite_trimming
def _catch_up(
    topology: Topology, number: int, cache: LabelCache, checkpoint: PartitionCheckpoint
) -> None:
    recent = topology.app.topic("recent")
    start = topology.offsets(recent, "start")[number]
    end = topology.offsets(recent, "end")[number]
    cache.catch_up(checkpoint, range(start, end), lambda: None)


def lasting_copies(app: App) -> list[str]:
    """Where the text of an erased message may stay on the cluster, and until when."""
    manifest = app.existing_manifest()
    own = " and ".join(filter(None, [*manifest.inputs, manifest.feedback]))
    places = [f"in {own}, until you or the retention there delete it"]
    for role in "recent", "errors":
        settings = app.admin.settings(app.topic(role))
        retention = int(settings["retention.ms"])
        span = retention + int(settings["segment.ms"])
        end = "for good"
        if retention >= 0 and span < _FOR_EVER_MS:
            end = f"until {datetime.now(UTC) + timedelta(milliseconds=span):%Y-%m-%dT%H:%MZ}"
        places.append(f"in {app.topic(role)}, if it was written there, {end}")
    relay_topic = app.topic("relay")
    return [
        *places,
        f"in {relay_topic}, if it came by HTTP, until Kafka next frees a segment there",
    ]


def model_of(app: App) -> CountingModel:
    """Read an app's model, without its window."""
    return read_app(app).model


def give(app: App, command: Command, model: Packet | None = None) -> None:
    """Send a command, with the `model` of a swap. A worker carries it out, or the next to start.

    A swap is for partition 0, and any other command for every partition.
    """
    topic = app.topic("relay")
    partitions = app.admin.describe([topic])[topic].partitions
    if isinstance(command, Swap):
        assert model
        if sum(array.nbytes for array in model.arrays.values()) > _LARGEST_SWAP:
            raise StateError(
                f"a swap has to fit one transaction, and this model is over {_LARGEST_SWAP >> 20} "
                f"MiB. Start a new --app with this --model and --start {app.name} instead"
            )
        published.upload(app, command, model)
        partitions = 1
    with app.client.producer(None, timeout=_TIMEOUT) as producer:
        for partition in range(partitions):
            producer.send(topic, partition, msgspec.json.encode(command), relay.COMMAND)
        producer.flush()
