"""The features of raw mail: each field is scanned as a text, with hashes of its own."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_nb.text.features import Recipe
from stream_nb.text.scanner import Scanner, Tokens, not_text
from stream_nb.text.words import PUNCTUATION, Array


class MailScanner:
    def __init__(self, recipe: Recipe) -> None:
        self._prose = Scanner(recipe)
        # Programs write the other fields, so their punctuation and phrasing only repeat evidence.
        self._data = Scanner(recipe._replace(kept=recipe.kept & ~PUNCTUATION, ngrams=1, opening=0))

    def scan(self, texts: Sequence[object]) -> Tokens:
        found = [self.scan_one(text) for text in texts]
        return Tokens(_join(found), np.cumsum([0, *map(len, found)], dtype=np.int64))

    def scan_one(self, text: object) -> NDArray[np.uint64]:
        found = [scanner.scan_one(field) ^ _salt(name) for name, field, scanner in self._read(text)]
        return np.maximum(_join(found), 1)

    def spell(self, text: object) -> dict[int, str]:
        return {
            max(feature ^ _salt(name), 1): f"{name}: {words}" if name else words
            for name, field, scanner in self._read(text)
            for feature, words in scanner.spell(field).items()
        }

    def _read(self, mail: object) -> Iterator[tuple[str, str, Scanner]]:
        from stream_nb.text.mail import (
            BODY,  # its parsers are slow to import
            read_mail,  # its parsers are slow to import
        )

        if not isinstance(mail, str | bytes):
            raise not_text(mail)
        for name, field in read_mail(mail).items():
            yield name, field, self._prose if name in (BODY, "subject") else self._data


def _salt(field: str) -> int:
    """The body has no name and no salt: its words are those of a plain text."""
    return xxh3_64_intdigest(field.encode()) if field else 0


def _join(arrays: list[Array]) -> NDArray[np.uint64]:
    return np.concatenate([np.empty(0, np.uint64), *arrays])
