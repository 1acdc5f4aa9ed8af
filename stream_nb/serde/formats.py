"""Which deserializer reads which format."""

from stream_nb.serde.deserializer import Deserializer
from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.mail import MailDeserializer
from stream_nb.serde.raw import RawDeserializer
from stream_nb.settings import Config

_BY_FORMAT: dict[str, type[Deserializer]] = {"text": RawDeserializer, "email": MailDeserializer}


def deserializer_for(config: Config) -> Deserializer:
    """Make the deserializer that the settings call for. JSON is the default."""
    if deserializer := _BY_FORMAT.get(config.input.format or "json"):
        return deserializer()
    if config.registry.schema_registry:
        from stream_nb.serde.registry.client import RegistryClient
        from stream_nb.serde.registry.deserializer import RegistryDeserializer

        registry = RegistryClient(config.registry, allows_clear=config.cluster.tls is False)
        return RegistryDeserializer(registry)
    return JsonDeserializer()
