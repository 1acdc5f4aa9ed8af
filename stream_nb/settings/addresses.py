"""Checks on the addresses that settings name, so that no secret crosses a network in the clear."""

import ipaddress
from urllib.parse import urlsplit

from stream_nb.errors import SettingsError


def is_this_machine(host: str) -> bool:
    """Whether a host is surely loopback. No name is looked up, since the answer could change."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_url(option: str, url: str, *, keeps_secret: bool) -> None:
    """Refuse what is no plain HTTP address. To keep a secret, it must be HTTPS or this machine."""
    if "@" in url:
        raise SettingsError(f"{option} cannot hold a login, since it appears in errors and logs")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not parts.hostname or not all("!" <= letter <= "~" for letter in url):
        raise SettingsError(f"{option} takes an address that starts with https:// or http://")
    if keeps_secret and parts.scheme == "http" and not is_this_machine(parts.hostname):
        raise SettingsError(
            f"{option} {url} would get its password in the clear: use https://, "
            "or give --no-tls if you trust the network"
        )
