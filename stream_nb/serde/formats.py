"""Which deserializer reads which format."""

from importlib.util import find_spec

from stream_nb.errors import SettingsError
from stream_nb.serde.deserializer import Deserializer
from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.raw import RawDeserializer
from stream_nb.settings import Config


def deserializer_for(config: Config) -> Deserializer:
    """Make the deserializer that the settings call for. The slow ones are imported only then."""
    if config.input.format == "text":
        return RawDeserializer()
    if config.input.format == "email":
        from stream_nb.serde.mail import MailDeserializer

        return MailDeserializer()
    if config.registry.schema_registry:
        if not all(map(find_spec, ("fastavro", "grpc_tools", "httpx"))):
            raise SettingsError("--schema-registry needs an extra: install stream-nb[registry]")
        from stream_nb.serde.registry.client import RegistryClient
        from stream_nb.serde.registry.deserializer import RegistryDeserializer

        registry = RegistryClient(config.registry, allows_clear=config.cluster.tls is False)
        return RegistryDeserializer(registry, config.app.session_timeout)
    return JsonDeserializer()
