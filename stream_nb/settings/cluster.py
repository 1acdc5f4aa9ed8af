"""The settings that reach a Kafka cluster and log in to it."""

from typing import Annotated, Any, Literal

from stream_nb.settings.base import Settings, about


class ClusterSettings(Settings, frozen=True):
    """Where the brokers are, and how to get in. Its repr shows no secret."""

    bootstrap: Annotated[str | None, about("Kafka brokers, comma-separated.", "HOST:PORT")] = None
    client: Annotated[
        Literal["kafka-python", "librdkafka"] | None,
        about("The Kafka client: librdkafka, if it is installed."),
    ] = None
    tls: Annotated[
        bool | None,
        about(
            "Connect with TLS, as the other TLS settings imply. "
            "--no-tls lets a login cross a network in the clear."
        ),
    ] = None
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
        Literal["plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam"] | None,
        about("How to log in to Kafka."),
    ] = None
    sasl_user: Annotated[
        str | None, about("The user to log in as, or the OIDC client's id.", "NAME")
    ] = None
    sasl_password: Annotated[str | None, about("The user's password.", secret=True)] = None
    sasl_password_file: Annotated[
        str | None, about("A file with the user's password, or the OIDC client's secret.", "FILE")
    ] = None
    sasl_token_url: Annotated[
        str | None, about("The OIDC provider's token endpoint, for oauthbearer.", "URL")
    ] = None
    sasl_scope: Annotated[str | None, about("The scope to ask a token for.", "SCOPE")] = None
    sasl_extension: Annotated[
        dict[str, str], about("A SASL extension to send with the token.", "NAME=VALUE")
    ] = {}
    aws_region: Annotated[
        str | None, about("The MSK cluster's region, if its address does not say.", "REGION")
    ] = None
    client_property: Annotated[
        dict[str, str], about("Any other property of the Kafka client.", "NAME=VALUE")
    ] = {}

    def __repr__(self) -> str:
        return f"ClusterSettings(bootstrap={self.bootstrap!r}, client={self.client!r}, ...)"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("bootstrap", self.bootstrap), ("client", self.client)]
