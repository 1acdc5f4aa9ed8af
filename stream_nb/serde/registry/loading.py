"""From a schema's id to its reader, on a thread, so that a worker never waits for long."""

import threading
import time
from concurrent.futures import Future, wait

from stream_nb.errors import InputError, Reason, RegistryUnavailable
from stream_nb.serde.deserializer import Deserializer
from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.registry.schemas import RequestFailed, Schema, SchemaSource


class Loader:
    """Fetches and compiles schemas, each on a thread that ends by itself.

    Once its calls have waited `patience` seconds in all, one raises RegistryUnavailable, so that a
    worker gets back to its group and its signals. The loading goes on, and the next call takes it
    up.
    """

    def __init__(self, registry: SchemaSource, patience: float) -> None:
        self._registry = registry
        self._patience = patience
        self._waited = 0.0
        self._loading: dict[tuple[int, str | None], Future[Deserializer]] = {}

    def load(self, schema_id: int, topic: str | None) -> Deserializer:
        """Return the reader of a schema, or raise RegistryUnavailable if it is not there yet."""
        started = time.monotonic()
        key = schema_id, topic
        if key not in self._loading:
            self._loading[key] = self._start(schema_id, topic)
        left = self._patience - self._waited
        try:
            if left <= 0 or not wait([self._loading[key]], left).done:
                raise RegistryUnavailable(f"the schema {schema_id} is still being fetched")
            self._waited += time.monotonic() - started
            return self._loading.pop(key).result()
        except RegistryUnavailable:
            self._waited = 0.0
            raise

    def _start(self, schema_id: int, topic: str | None) -> Future[Deserializer]:
        """Start to load a schema, on a daemon thread, since an executor's would hold up an exit."""
        future = Future[Deserializer]()
        thread = threading.Thread(
            None, self._run, "schema", (future, schema_id, topic), daemon=True
        )
        try:
            thread.start()
        except RuntimeError as error:  # That says nothing against the schema.
            raise RegistryUnavailable(f"no schema can be fetched: {error}") from None
        return future

    def _run(self, future: Future[Deserializer], schema_id: int, topic: str | None) -> None:
        try:
            future.set_result(self._reader(schema_id, topic))
        except RecursionError:
            future.set_exception(InputError("the schema is nested too deep", Reason.TOO_LARGE))
        except Exception as error:
            future.set_exception(error)

    def _reader(self, schema_id: int, topic: str | None) -> Deserializer:
        schema = self._registry.schema(schema_id, topic)
        if schema.type == "JSON":
            # Validating is the producer's job: a schema's patterns could take any time on a record.
            return JsonDeserializer()
        if schema.type in (None, "AVRO"):
            from stream_nb.serde.registry.avro import AvroDeserializer

            return AvroDeserializer(schema, self._registry.referenced(schema))
        if schema.type == "PROTOBUF":
            return self._protobuf_reader(schema, schema_id, topic)
        words = f"the schema {schema_id} is {schema.type}, not Avro, Protobuf or JSON Schema"
        raise InputError(words, Reason.MALFORMED)

    def _protobuf_reader(self, text: Schema, schema_id: int, topic: str | None) -> Deserializer:
        """Build a reader from a schema's text. If protoc refuses that, ask for it compiled."""
        from stream_nb.serde.registry.protobuf import ProtobufDeserializer

        referenced = self._registry.referenced(text)
        try:
            return ProtobufDeserializer(text, referenced)
        except InputError as invalid:
            try:
                compiled = self._registry.schema(schema_id, topic, compiled=True)
                referenced = self._registry.referenced(compiled, compiled=True)
            except RequestFailed:
                raise invalid from None
        return ProtobufDeserializer(compiled, referenced)
