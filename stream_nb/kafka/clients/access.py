"""The checked way into a cluster: addresses, certificates, credentials and other properties."""

import re
import ssl
from dataclasses import dataclass, field
from typing import Self

from stream_nb.errors import SettingsError
from stream_nb.settings import ClusterSettings

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>\d{1,5}))?")
# In both clients' spellings, with dots for kafka-python's underscores.
_RESERVED = re.compile(
    r"""(request\.required\.)?acks | enable\.idempotence | transactional\.id
    | (transaction|delivery|message|session)\.timeout\.ms | max\.poll\.interval\.ms
    | delivery\.report\.only\.error | partitioner | (key|value)\.(de)?serializer
    | isolation\.level | auto\.offset\.reset | enable\.auto\.(commit|offset\.store)
    | auto\.commit\.enable | enable\.partition\.eof | allow\.auto\.create\.topics
    | group\.(id|instance\.id|protocol(\.type)?) | partition\.assignment\.strategy
    | bootstrap\.servers | metadata\.broker\.list | api\.version | kafka\.client""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Access:
    bootstrap: str
    protocol: str
    ca: str | None
    cert: str | None
    key: str | None
    key_password: str | None = field(repr=False)
    mechanism: str | None
    user: str | None
    password: str | None = field(repr=False)
    properties: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, settings: ClusterSettings) -> Self:
        tls = settings.tls or settings.tls_ca or settings.tls_cert
        access = cls(
            bootstrap=_addresses(settings.bootstrap),
            protocol=("SASL_" if settings.sasl else "") + ("SSL" if tls else "PLAINTEXT"),
            ca=settings.tls_ca,
            cert=settings.tls_cert,
            key=settings.tls_key or settings.tls_cert,
            key_password=settings.secret("tls_key_password"),
            mechanism=settings.sasl.upper() if settings.sasl else None,
            user=settings.sasl_user,
            password=settings.secret("sasl_password"),
            properties=settings.client_property,
        )
        access._check_login()
        access._check_certificates()
        access._check_properties()
        return access

    def _check_login(self) -> None:
        login = (self.mechanism, self.user, self.password)
        if any(login) and not all(login):
            raise SettingsError(
                "a login needs all of --sasl, --sasl-user, "
                "and a password from --sasl-password-file or STREAM_NB_SASL_PASSWORD"
            )

    def _check_certificates(self) -> None:
        if self.key and not self.cert:
            raise SettingsError("--tls-key needs --tls-cert")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca:
                context.load_verify_locations(self.ca)
        except OSError as error:
            raise SettingsError(f"--tls-ca {self.ca} is no readable PEM file: {error}") from None
        try:
            if self.cert:
                # Without a password, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.cert, self.key, self.key_password or "")
        except OSError as error:
            raise SettingsError(
                f"cannot use --tls-cert {self.cert} with the key in {self.key}: check that they "
                f"are matching PEM files, and --tls-key-password-file ({error})"
            ) from None

    def _check_properties(self) -> None:
        for name in self.properties:
            if _RESERVED.fullmatch(name.replace("_", ".").removeprefix("topic.")):
                raise SettingsError(
                    f"--client-property {name} cannot be set: exactly-once delivery depends on it"
                )


def _addresses(bootstrap: str | None) -> str:
    addresses = [address.strip() for address in (bootstrap or "").split(",")]
    for address in addresses:
        match = _ADDRESS.fullmatch(address)
        if not match or int(match["port"] or 0) > 65535:
            raise SettingsError("name the Kafka brokers with --bootstrap HOST:PORT[,HOST:PORT...]")
    return ",".join(addresses)
