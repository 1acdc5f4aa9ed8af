"""The features of raw mail: each field is scanned as a text, with hashes of its own."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_nb.text.scanner import Scanner, Tokens, not_text


class MailScanner:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def scan(self, texts: Sequence[str | bytes]) -> Tokens:
        mails = [_fields(text) for text in texts]
        hashes, bounds = self._scanner.scan([text for mail in mails for text in mail.values()])
        salts = np.array([_salt(name) for mail in mails for name in mail], np.uint64)
        hashes = np.maximum(hashes ^ np.repeat(salts, np.diff(bounds)), 1)
        return Tokens(hashes, bounds[np.cumsum([0, *map(len, mails)])])

    def scan_one(self, text: str | bytes) -> NDArray[np.uint64]:
        return self.scan([text]).hashes

    def spell(self, text: str | bytes) -> dict[int, str]:
        return {
            max(feature ^ _salt(name), 1): f"{name}: {words}" if name else words
            for name, field in _fields(text).items()
            for feature, words in self._scanner.spell(field).items()
        }


def _fields(mail: object) -> dict[str, str]:
    from stream_nb.text.mail import read_mail  # its parsers are slow to import

    if not isinstance(mail, str | bytes):
        raise not_text(mail)
    return read_mail(mail)


def _salt(field: str) -> int:
    """The body has no name and no salt: its words are those of a plain text."""
    return xxh3_64_intdigest(field.encode()) if field else 0
