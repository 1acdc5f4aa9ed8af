"""Why a server's certificate was not trusted, and what would mend that."""

import re

_REMEDIES = {
    "mismatch": "connect by a host name that it covers, or have it issued for this one",
    "expired|not yet valid": "renew it or its authority's, or else set this machine's clock",
    "(?i:key usage|key identifier|basic constraints)": (
        "it or its authority's lacks an extension that RFC 5280 requires, such as an authority's "
        "keyUsage. Have it issued again with that"
    ),
    "issuer|self.signed|signature failure|could not be verified": (
        "its authority is not among the trusted ones. The file of {flag} must hold that authority, "
        "and any intermediate one that the server does not send"
    ),
}
"""The advice for each fault of a certificate, by a pattern of OpenSSL's words for it."""


def certificate_remedy(fault: str, flag: str) -> str:
    """Advice for OpenSSL's words about a certificate. `flag` is the one that names authorities."""
    _, _, words = fault.rpartition("certificate verify failed")
    for pattern, remedy in _REMEDIES.items():
        if re.search(pattern, words):
            return remedy.format(flag=flag)
    return "have it issued again, without this fault"
