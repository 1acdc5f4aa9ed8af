"""Making a stream's parts from a run's settings, so that no part has to know them all."""

from stream_nb.labels.complaints import ComplaintsNotice
from stream_nb.models import loading
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime.engine import Engine
from stream_nb.runtime.notices import Notices, RejectionNotice, UnknownClassNotice
from stream_nb.serde.decoder import Decoder
from stream_nb.serde.formats import registry_deserializer
from stream_nb.settings import Config
from stream_nb.state.packet import Packet


def with_saved_settings(config: Config, saved: Packet) -> Config:
    """Take from a saved model each of its settings and decisions that the user did not state."""
    return config.with_stored(loading.stored_settings(saved), loading.stored_decisions(saved))


def open_engine(model: CountingModel, config: Config) -> Engine:
    """Make the engine of a stream, which logs warnings and hints about it. Close it after use."""
    if model.settings.embedding:
        model.embedder()  # Any fault of it is to show now, and not at some later message.
    errors = config.stream.errors
    if config.cluster.bootstrap and config.app.app:
        errors = f"the topic {config.app.app}-errors"
    notices = Notices(
        RejectionNotice(errors),
        UnknownClassNotice(config.decisions, model.settings.classes, config.app.route),
        ComplaintsNotice(autolearns=config.state.autolearn),
    )
    return Engine(model, config.decisions, explains=config.output.explain, notices=notices)


def topic_decoder(config: Config, *, feedback: bool = False) -> Decoder:
    """Make the decoder of an input or a `feedback` topic, whose records may have schemas."""
    is_raw = config.input.format in ("text", "email") and not feedback
    deserializer = None
    if config.registry.schema_registry and not is_raw:
        deserializer = registry_deserializer(
            config.registry, config.app.session_timeout, allows_clear=config.cluster.tls is False
        )
    return Decoder(config.reading, feedback=feedback, deserializer=deserializer)
