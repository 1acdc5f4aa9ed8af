"""The settings that reach a schema registry."""

from typing import Annotated, Any

from stream_nb.settings.base import Settings, about


class RegistrySettings(Settings, frozen=True):
    """Where the registry is, and how to log in. Its repr shows no secret."""

    schema_registry: Annotated[
        str | None,
        about("Read Avro, Protobuf and JSON Schema records by this registry's schemas.", "URL"),
    ] = None
    schema_registry_user: Annotated[str | None, about("The registry's user or key.", "NAME")] = None
    schema_registry_password: Annotated[str | None, about("Its password.", secret=True)] = None
    schema_registry_password_file: Annotated[
        str | None, about("A file with the registry's password.", "FILE")
    ] = None
    schema_registry_ca: Annotated[
        str | None, about("The authorities to trust for the registry.", "FILE")
    ] = None

    def __repr__(self) -> str:
        return "RegistrySettings(...)"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return []
