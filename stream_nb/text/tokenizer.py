"""Which features each variant takes from a message."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_nb.settings import ModelSettings
from stream_nb.text.features import Recipe
from stream_nb.text.mail_scanner import MailScanner
from stream_nb.text.scanner import Scanner, Tokens
from stream_nb.text.words import LETTER, PUNCTUATION, SYMBOL, UNSPACED

FEATURES_VERSION = 1
"""Hashes are a stored format: this goes up whenever a message's hashes change."""

_ALL = 1 << 62


class Tokenizer:
    """Turns messages into the hashes of their features, for one thread at a time.

    >>> tokenizer = Tokenizer(ModelSettings(variant="multinomial"))
    >>> list(tokenizer.spell("Win £5 at www.example.com!").values())
    ['Win', '£', '5', 'at', 'www', 'example.com', 'example', 'com']
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, recipe = settings, _recipe(settings)
        self._scanner = MailScanner(recipe) if settings.mail else Scanner(recipe)

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[ModelSettings]]:
        """Copy only the settings: machine code cannot be pickled, and the rest is scratch."""
        return Tokenizer, (self._settings,)

    def scan(self, texts: Sequence[str | bytes]) -> Tokens:
        """Hash a batch. Only raw mail may be bytes."""
        return self._scanner.scan(texts)

    def scan_one(self, text: str | bytes) -> NDArray[np.uint64]:
        """Hash one message, into an array that is valid until the next call."""
        return self._scanner.scan_one(text)

    def spell(self, text: str | bytes) -> dict[int, str]:
        """Map each feature's hash to the message's own words. Features may share their words."""
        return self._scanner.spell(text)


def _recipe(settings: ModelSettings) -> Recipe:
    single_words = Recipe(
        kept=LETTER | SYMBOL | UNSPACED | PUNCTUATION,
        limit=_ALL,
        stem=_ALL,
        ngrams=1,
        phrased=_ALL,
        opening=0,
        digit_runs=False,
        distinct=False,
        stop_words=np.empty(0, np.uint64),
    )
    stop_words = np.sort(Scanner(single_words).scan(settings.stop_words).hashes)
    if settings.variant == "adaptive":
        return single_words._replace(
            limit=8000,
            stem=6,
            ngrams=settings.longest_ngram,
            phrased=200,
            opening=8,
            digit_runs=True,
            distinct=True,
            stop_words=stop_words,
        )
    return single_words._replace(
        kept=LETTER | SYMBOL | UNSPACED,
        ngrams=settings.longest_ngram,
        distinct=settings.variant == "bernoulli",
        stop_words=stop_words,
    )
