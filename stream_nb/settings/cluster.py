"""The settings that reach a Kafka cluster and log in to it."""

from typing import Annotated, Any, Literal

from stream_nb.settings.base import Settings, about


class ClusterSettings(Settings, frozen=True):
    bootstrap: Annotated[str | None, about("Kafka brokers, comma-separated.", "HOST:PORT")] = None
    client: Annotated[
        Literal["kafka-python", "librdkafka"] | None,
        about("The Kafka client: librdkafka, if it is installed."),
    ] = None
    tls: Annotated[bool, about("Connect with TLS. The other TLS settings imply it.")] = False
    tls_ca: Annotated[
        str | None, about("The authorities to trust, in place of the system's.", "FILE")
    ] = None
    tls_cert: Annotated[str | None, about("This client's certificate.", "FILE")] = None
    tls_key: Annotated[str | None, about("The certificate's private key.", "FILE")] = None
    tls_key_password: Annotated[str | None, about("The key's password.", secret=True)] = None
    tls_key_password_file: Annotated[
        str | None, about("A file with the key's password.", "FILE")
    ] = None
    sasl: Annotated[
        Literal["plain", "scram-sha-256", "scram-sha-512"] | None, about("How to log in to Kafka.")
    ] = None
    sasl_user: Annotated[str | None, about("The user to log in as.", "NAME")] = None
    sasl_password: Annotated[str | None, about("The user's password.", secret=True)] = None
    sasl_password_file: Annotated[str | None, about("A file with the user's password.", "FILE")] = (
        None
    )
    client_property: Annotated[
        dict[str, str], about("Any other property of the Kafka client.", "NAME=VALUE")
    ] = {}

    def __repr__(self) -> str:
        return f"ClusterSettings(bootstrap={self.bootstrap!r}, client={self.client!r}, ...)"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("bootstrap", self.bootstrap), ("client", self.client)]
