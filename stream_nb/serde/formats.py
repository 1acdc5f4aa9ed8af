"""Which deserializer reads which format."""

from importlib.util import find_spec

from stream_nb.errors import SettingsError
from stream_nb.serde.deserializer import Deserializer
from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.raw import RawDeserializer
from stream_nb.settings import Format, RegistrySettings


def deserializer_for(record_format: Format | None) -> Deserializer:
    """Make a format's deserializer. That of mail is slow to import, so it is imported only here."""
    if record_format == "text":
        return RawDeserializer()
    if record_format == "email":
        from stream_nb.serde.mail import MailDeserializer

        return MailDeserializer()
    return JsonDeserializer()


def registry_deserializer(
    settings: RegistrySettings, session_timeout: float, *, allows_clear: bool
) -> Deserializer:
    """Make the deserializer of records whose schemas are in a registry. It needs an extra."""
    if not all(map(find_spec, ("fastavro", "grpc_tools", "httpx"))):
        raise SettingsError("--schema-registry needs an extra: install stream-nb[registry]")
    from stream_nb.serde.registry.client import RegistryClient
    from stream_nb.serde.registry.deserializer import RegistryDeserializer

    registry = RegistryClient(settings, allows_clear=allows_clear)
    return RegistryDeserializer(registry, session_timeout)
