"""Where the tokens for Kafka's OAUTHBEARER login come from: an OIDC provider, or AWS IAM."""

import base64
import logging
import ssl
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.base import LoginRefused, Refused, Unavailable
from stream_nb.kafka.clients.failures import ANSWER_SECONDS
from stream_nb.settings.certificates import certificate_remedy

log = logging.getLogger(__name__)

_MAX_ANSWER_BYTES = 1 << 20
_RETRY_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Token:
    """A bearer token, and when it expires in seconds since the epoch."""

    value: str = field(repr=False)
    expires: float


class TokenSource(ABC):
    """Gives all of a client's connections one token, and renews it halfway through its life.

    While the issuer is down, the old token serves until it expires.
    """

    def __init__(self) -> None:
        self.problem: StreamNBError | None = None
        """Why the last renewal failed, if it did."""
        self._lock = threading.Lock()
        self._token = Token("", 0.0)
        self._renew_at = 0.0

    def token(self) -> Token:
        """A token that has not expired. Any thread may ask."""
        with self._lock:
            if time.time() >= self._renew_at:
                self._renew()
            if self.problem and time.time() >= self._token.expires:
                raise self.problem.with_traceback(None)
            return self._token

    def renew_soon(self) -> None:
        """Have the next login get a new token, since a broker may refuse one before it expires."""
        self._renew_at = 0.0

    def _renew(self) -> None:
        try:
            self._token = self._issue()
        except (Refused, Unavailable) as error:
            if self._token.value and not self.problem:
                log.warning("The login token could not be renewed: %s", error)
            self.problem = error
            self._renew_at = time.time() + _RETRY_SECONDS
        else:
            self.problem = None
            self._renew_at = (time.time() + self._token.expires) / 2

    @abstractmethod
    def _issue(self) -> Token:
        """Get a new token, or raise Refused or Unavailable."""


class _Grant(msgspec.Struct):
    """A token endpoint's answer, as RFC 6749 has it in section 5.1."""

    access_token: str
    expires_in: float = 300.0


class _Denial(msgspec.Struct):
    """A token endpoint's refusal. Its free text is left out, since that may repeat a secret."""

    error: str


class OidcTokens(TokenSource):
    """Tokens from an OpenID Connect provider, for a client's id and secret."""

    def __init__(
        self, url: str, client_id: str, secret: str, scope: str | None, ca: str | None
    ) -> None:
        super().__init__()
        self._url = url
        self._credentials = base64.b64encode(
            f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()
        )
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._ca = ca

    def _issue(self) -> Token:
        asked = time.time()
        try:
            grant = msgspec.json.decode(self._post(), type=_Grant, strict=False)
        except msgspec.DecodeError as error:
            raise Refused(f"{self._url} gave no token: check --sasl-token-url ({error})") from None
        return Token(grant.access_token, asked + grant.expires_in)

    def _post(self) -> bytes:
        request = Request(self._url, urlencode(self._form).encode(), {"Accept": "application/json"})
        request.add_unredirected_header("Authorization", f"Basic {self._credentials.decode()}")
        context = ssl.create_default_context()
        if self._ca:
            context.load_verify_locations(self._ca)
        try:
            with urlopen(request, timeout=ANSWER_SECONDS, context=context) as answer:
                return bytes(answer.read(_MAX_ANSWER_BYTES))
        except HTTPError as error:
            with error:
                raise self._failure(error) from None
        except (OSError, HTTPException) as error:
            if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                raise Refused(
                    f"the certificate of {self._url} is not trusted: "
                    f"{certificate_remedy(str(error), '--tls-ca')} ({error})"
                ) from None
            raise Unavailable(f"the token endpoint {self._url} does not answer ({error})") from None

    def _failure(self, error: HTTPError) -> Refused | Unavailable:
        detail = f"HTTP {error.code}"
        passing = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        if error.code in passing or error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return Unavailable(f"the token endpoint {self._url} does not answer ({detail})")
        with suppress(msgspec.DecodeError, OSError, HTTPException):
            detail += f", {msgspec.json.decode(error.read(_MAX_ANSWER_BYTES), type=_Denial).error}"
        return LoginRefused(
            f"the token endpoint {self._url} refused the login: check --sasl-token-url, "
            f"--sasl-user, the password and --sasl-scope ({detail})"
        )


class MskTokens(TokenSource):
    """Tokens for Amazon MSK: requests signed with the credentials that AWS's tools would use."""

    def __init__(self, region: str) -> None:
        super().__init__()
        self._region = region
        self._has_signed = False

    def _issue(self) -> Token:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            value, expires_ms = MSKAuthTokenProvider.generate_auth_token(self._region)
        # With no credentials at all, the signer looks for the key of None.
        except (AttributeError, ValueError, BotoCoreError, ClientError) as error:
            detail = "none were found" if isinstance(error, AttributeError) else error
            # Credentials that were there come from a service, which may be back in a moment.
            kind = Unavailable if self._has_signed else LoginRefused
            raise kind(
                "--sasl aws-msk-iam needs AWS credentials: give this machine a role, "
                f"or set AWS_PROFILE or AWS_ACCESS_KEY_ID ({detail})"
            ) from None
        self._has_signed = True
        return Token(value, expires_ms / 1000)
