"""The payload of a JSON Schema record."""

from stream_nb.serde.json import JsonDeserializer


class JsonSchemaDeserializer(JsonDeserializer):
    """Reads the payload as plain JSON, which names its own fields.

    It is not validated against its schema. That is the producer's job, and a schema's patterns
    could take any time on a hostile record. The fields that are used get the usual checks.
    """
