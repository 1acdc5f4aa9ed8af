"""The checked way into a cluster: addresses, certificates, a login and other properties."""

import re
import ssl
from dataclasses import dataclass, field
from typing import Self

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.base import Refused
from stream_nb.kafka.clients.login import Login, login_of
from stream_nb.settings import ClusterSettings
from stream_nb.settings.addresses import is_this_machine

_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>\d{1,5}))?")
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
    """All that either client needs to reach a cluster."""

    bootstrap: str
    protocol: str
    ca: str | None
    cert: str | None
    key: str | None
    key_password: str | None = field(repr=False)
    login: Login
    local_only: bool
    """Whether the login would travel in the clear, though the user never said that it may."""
    properties: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, settings: ClusterSettings) -> Self:
        """Check the settings and the files that they name. Nothing is sent."""
        addresses = _addresses(settings.bootstrap)
        login = login_of(settings)
        tls = _uses_tls(settings)
        properties = {name.replace("_", ".") for name in settings.client_property}
        tls_is_stated = tls or settings.tls is False or "security.protocol" in properties
        access = cls(
            bootstrap=",".join(address[0] for address in addresses),
            protocol=("SASL_" if login.mechanism else "") + ("SSL" if tls else "PLAINTEXT"),
            ca=settings.tls_ca,
            cert=settings.tls_cert,
            key=settings.tls_key or settings.tls_cert,
            key_password=settings.secret("tls_key_password"),
            login=login,
            local_only=login.reveals_secret and not tls_is_stated,
            properties=settings.client_property,
        )
        for address in addresses:
            if refusal := access.refusal_for(address["host"]):
                raise SettingsError(str(refusal))
        access._check_certificates()
        access._check_properties()
        return access

    def refusal_for(self, host: str) -> Refused | None:
        """Why the login must not go to a host, be it in --bootstrap or named by a broker."""
        if not self.local_only or is_this_machine(host):
            return None
        return Refused(
            f"the login would go to {host} in the clear: "
            "give --tls, or --no-tls if you trust the network"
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


def _uses_tls(settings: ClusterSettings) -> bool:
    if settings.tls or settings.tls_ca or settings.tls_cert:
        return True
    return settings.tls is None and settings.sasl == "aws-msk-iam"  # MSK offers it only with TLS.


def _addresses(bootstrap: str | None) -> list[re.Match[str]]:
    addresses = []
    for address in (bootstrap or "").split(","):
        match = _ADDRESS.fullmatch(address.strip())
        if not match or int(match["port"] or 0) > 65535:
            raise SettingsError("name the Kafka brokers with --bootstrap HOST:PORT[,HOST:PORT...]")
        addresses.append(match)
    return addresses
