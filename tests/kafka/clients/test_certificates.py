"""A certificate that is not trusted is refused with its own fault, and the remedy for that."""

import ssl
import subprocess
from contextlib import contextmanager

import pytest

from stream_nb.kafka.clients import Refused, connect
from stream_nb.kafka.clients.tokens import OidcTokens
from stream_nb.settings import ClusterSettings
from tests.kafka.clients.issuer import CLIENT_SECRET, Issuer

FAULTS = {
    "expired": ("ca", "renew it.*certificate has expired"),
    "elsewhere": ("ca", "a host name that it covers.*mismatch"),
    "sound": ("lax", "not among the trusted ones.*unable to get local issuer"),
}
"""For each server's certificate, the authority that the client trusts and what it is told."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Generated certificates. The authority `lax` has no keyUsage."""
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    openssl("genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out key")
    openssl("req -x509 -key key -subj /CN=ca -addext keyUsage=keyCertSign -out ca")
    openssl("req -x509 -key key -subj /CN=lax -out lax")
    openssl("genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out server.key")
    for name, (authority, days, address) in {
        "sound": ("ca", 2, "127.0.0.1"),
        "expired": ("ca", -1, "127.0.0.1"),
        "elsewhere": ("ca", 2, "127.0.0.2"),
        "of-lax": ("lax", 2, "127.0.0.1"),
    }.items():
        openssl(
            f"req -new -key server.key -subj /CN=a -addext subjectAltName=IP:{address} -out csr"
        )
        openssl(
            f"x509 -req -in csr -CA {authority} -CAkey key -days {days} -copy_extensions copy "
            f"-out {name}"
        )
    return folder


@contextmanager
def serving(folder, certificate):
    """Yield the address of a server that shows this certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / certificate, folder / "server.key")
    server = Issuer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        yield f"127.0.0.1:{server.server_port}"


def ask_for_a_token(address, authority):
    OidcTokens(f"https://{address}/token", "root", CLIENT_SECRET, None, str(authority)).token()


@pytest.mark.parametrize("certificate", FAULTS)
def test_a_brokers_certificate(folder, client, certificate):
    authority, words = FAULTS[certificate]
    with serving(folder, certificate) as address:
        settings = ClusterSettings(bootstrap=address, client=client, tls_ca=str(folder / authority))
        with pytest.raises(Refused, match=words), connect(settings).admin() as admin:
            admin.describe(["topic"])


@pytest.mark.parametrize("certificate", FAULTS)
def test_a_token_endpoints_certificate(folder, certificate):
    authority, words = FAULTS[certificate]
    with serving(folder, certificate) as address, pytest.raises(Refused, match=words):
        ask_for_a_token(address, folder / authority)


def test_an_authority_without_key_usage_under_the_strict_rules_of_python_3_13(folder, monkeypatch):
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda: context)
    with serving(folder, "of-lax") as address, pytest.raises(Refused, match="keyUsage") as raised:
        ask_for_a_token(address, folder / "lax")
    assert "--tls-ca" not in str(raised.value)
