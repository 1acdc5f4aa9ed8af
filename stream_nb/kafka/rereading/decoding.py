"""Decoding a record as it was first decoded, whatever the settings and the registry say now."""

from stream_nb.kafka.clients import MAX_VALUE_BYTES
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.checkpoint import Decoding
from stream_nb.serde.decoder import Decoder
from stream_nb.serde.formats import saved_schemas_deserializer
from stream_nb.settings import InputSettings, ReadingConfig

_MOST_SCHEMA_BYTES = MAX_VALUE_BYTES // 3  # Quoting it in a record can double it.


class Decoders:
    """Makes a decoder for each way in which the app has read its input.

    A record in a registry's framing needs its schema. So the app's manifest gets a copy of each,
    and a late label never waits for a registry.
    """

    def __init__(self, app: App, config: ReadingConfig, present: Decoder) -> None:
        """`present` is the decoder that reads the input now."""
        self._app = app
        self._model = config.model
        self._deserializer = present.deserializer
        self.present = Decoding(
            config.input.format, config.input.text_field, present.deserializer.registry_address
        )
        self._saved: dict[str, dict[str, str]] = {}
        self._decoders: dict[Decoding, Decoder] = {}

    def load_schemas(self) -> None:
        """Read the copies that any worker has saved."""
        self._saved = self._app.existing_manifest().schemas
        self._decoders = {}

    def save_schemas(self) -> bool:
        """Save the schemas that the input has needed so far. Returns whether they all fit."""
        address = self.present.registry
        if address is None:
            return True
        saved = self._saved.setdefault(address, {})
        for request, schema in self._deserializer.fetched_schemas().items():
            if saved.get(request) == schema:
                continue
            if len(schema.encode()) > _MOST_SCHEMA_BYTES:
                return False
            self._app.add_schema(address, request, schema)
            saved[request] = schema
        return True

    def decoder(self, decoding: Decoding) -> Decoder:
        """The decoder for one way of reading."""
        if decoding not in self._decoders:
            deserializer = None
            if decoding.registry:
                saved = self._saved.setdefault(decoding.registry, {})
                deserializer = saved_schemas_deserializer(decoding.registry, saved)
            settings = InputSettings(format=decoding.format, text_field=decoding.text_field)
            config = ReadingConfig(settings, self._model)
            self._decoders[decoding] = Decoder(config, deserializer=deserializer)
        return self._decoders[decoding]
