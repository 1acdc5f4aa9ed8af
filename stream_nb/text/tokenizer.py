"""Turn messages into the hashes of their features."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_nb.errors import InputError
from stream_nb.settings import ModelSettings

FEATURES_VERSION = 1


class Tokens(NamedTuple):
    """The features of message `i` are `hashes[bounds[i] : bounds[i + 1]]`."""

    hashes: NDArray[np.uint64]
    bounds: NDArray[np.int64]


class Tokenizer:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings

    def scan(self, texts: Sequence[str | bytes]) -> Tokens:
        found = [self._features(text) for text in texts]
        hashes = np.array([_hash(feature) for feature in chain(*found)], np.uint64)
        return Tokens(hashes, np.cumsum([0, *map(len, found)], dtype=np.int64))

    def scan_one(self, text: str | bytes) -> NDArray[np.uint64]:
        return self.scan([text]).hashes

    def spell(self, text: str | bytes) -> dict[int, str]:
        return {_hash(feature): feature for feature in self._features(text)}

    def _features(self, text: str | bytes) -> list[str]:
        if isinstance(text, bytes) and self._settings.mail:
            text = text.decode(errors="replace")
        if not isinstance(text, str):
            raise InputError(f"a text must be a string, not {type(text).__name__}")
        text = unicodedata.normalize("NFKC", text).casefold()
        if self._settings.variant == "adaptive":
            words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\S", text[:8000])
            return list(dict.fromkeys(words + [" ".join(pair) for pair in pairwise(words)]))
        words = re.findall(r"[\u3040-\u9fff$£]|[^\W\u3040-\u9fff]+", text)
        return list(dict.fromkeys(words)) if self._settings.variant == "bernoulli" else words


def _hash(feature: str) -> int:
    return xxh3_64_intdigest(feature.encode(errors="surrogatepass")) or 1
