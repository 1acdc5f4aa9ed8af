"""Which deserializer reads which format."""

from importlib.util import find_spec
from threading import TIMEOUT_MAX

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
    _require_extra()
    from stream_nb.serde.registry.client import RegistryClient
    from stream_nb.serde.registry.deserializer import PATIENCE_SECONDS, RegistryDeserializer

    registry = RegistryClient(settings, allows_clear=allows_clear)
    return RegistryDeserializer(registry, min(PATIENCE_SECONDS, session_timeout))


def saved_schemas_deserializer(address: str, answers: dict[str, str]) -> Deserializer:
    """Make a deserializer from a registry's earlier answers. It never asks that registry."""
    _require_extra()
    from stream_nb.serde.registry.deserializer import RegistryDeserializer
    from stream_nb.serde.registry.schemas import SchemaSource

    return RegistryDeserializer(SchemaSource(address, answers), TIMEOUT_MAX)


def _require_extra() -> None:
    if not all(map(find_spec, ("fastavro", "grpc_tools", "httpx"))):
        raise SettingsError("a schema registry needs an extra: install stream-nb[registry]")
