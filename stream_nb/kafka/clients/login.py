"""A SASL login, made from the settings: a user and a password, or a source of tokens."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.tokens import MskTokens, OidcTokens, TokenSource
from stream_nb.settings import ClusterSettings, flag
from stream_nb.settings.addresses import check_url

_MSK_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")
_ONLY_WITH = {
    "sasl_token_url": "oauthbearer",
    "sasl_scope": "oauthbearer",
    "sasl_extension": "oauthbearer",
    "aws_region": "aws-msk-iam",
}


@dataclass(frozen=True, slots=True)
class Login:
    """What a client needs to log in. The default is no login at all."""

    mechanism: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    tokens: TokenSource | None = None
    extensions: dict[str, str] = field(default_factory=dict)

    @property
    def reveals_secret(self) -> bool:
        """Whether someone who overhears it could log in too. SCRAM sends only a proof."""
        return self.mechanism in ("PLAIN", "OAUTHBEARER")

    @property
    def awaits_token(self) -> bool:
        """Whether the token is overdue for renewal. A failed login is then no final refusal."""
        return bool(self.tokens and self.tokens.problem)

    def note_failure(self) -> None:
        """A broker has refused this login, so its token is not to be offered again."""
        if self.tokens:
            self.tokens.renew_soon()


def login_of(settings: ClusterSettings) -> Login:
    """Check the login's settings. No token is fetched yet."""
    for name, sasl in _ONLY_WITH.items():
        if getattr(settings, name) and settings.sasl != sasl:
            raise SettingsError(f"{flag(name)} needs --sasl {sasl}")
    user = settings.sasl_user
    password = settings.secret("sasl_password")
    if settings.sasl == "aws-msk-iam":
        if user or password:
            raise SettingsError("--sasl aws-msk-iam takes no user and no password")
        return Login("OAUTHBEARER", tokens=_msk_tokens(settings))
    if not (settings.sasl or user or password):
        return Login()
    if not (settings.sasl and user and password):
        raise SettingsError(
            "a login needs all of --sasl, --sasl-user, "
            "and a password from --sasl-password-file or STREAM_NB_SASL_PASSWORD"
        )
    if settings.sasl == "oauthbearer":
        tokens = _oidc_tokens(settings, user, password)
        return Login("OAUTHBEARER", tokens=tokens, extensions=settings.sasl_extension)
    return Login(settings.sasl.upper(), user, password)


def _oidc_tokens(settings: ClusterSettings, client_id: str, secret: str) -> OidcTokens:
    if not (url := settings.sasl_token_url):
        raise SettingsError("--sasl oauthbearer needs --sasl-token-url")
    check_url("--sasl-token-url", url, keeps_secret=settings.tls is not False)
    for name, value in settings.sasl_extension.items():
        if not re.fullmatch("[A-Za-z]+", name) or name == "auth" or not value.isprintable():
            raise SettingsError(
                f"--sasl-extension {name}: a name is letters other than 'auth', a value plain text"
            )
    return OidcTokens(url, client_id, secret, settings.sasl_scope, settings.tls_ca)


def _msk_tokens(settings: ClusterSettings) -> MskTokens:
    if not find_spec("aws_msk_iam_sasl_signer"):
        raise SettingsError("--sasl aws-msk-iam needs AWS's signer: install stream-nb[aws]")
    in_address = _MSK_REGION.search(settings.bootstrap or "")
    region = (
        settings.aws_region
        or (in_address and in_address[1])
        or os.environ.get("AWS_REGION")
        or os.environ.get("AWS_DEFAULT_REGION")
    )
    if not region:
        raise SettingsError("--sasl aws-msk-iam needs the cluster's region: give --aws-region")
    return MskTokens(region)
