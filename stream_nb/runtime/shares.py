"""Sharing the tokenising of a batch out among threads."""

import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, NamedTuple

from stream_nb.text import Tokens


class Scanned(NamedTuple):
    """Some messages as the tokenizer took them, which for raw mail is parsed, and their tokens."""

    contents: list[Any]
    tokens: Tokens


def contents_of(shares: list[Scanned]) -> list[Any]:
    """Join the messages of several shares."""
    if len(shares) == 1:
        return shares[0].contents
    return [content for share in shares for content in share.contents]


class Scanning:
    """A batch's texts, in shares that any thread may tokenise. Each is tokenised once."""

    def __init__(self, texts: list[Any], scan: Callable[[list[Any]], Scanned], size: int) -> None:
        """Each share has `size` texts."""
        starts = range(0, len(texts) or 1, size)
        self._shares = [(threading.Lock(), texts[start : start + size]) for start in starts]
        self._scan = scan
        self._scanned: dict[int, Scanned] = {}

    def help(self) -> None:
        """Tokenise the shares that nobody has started on, from the last one back."""
        self._take(reversed(range(len(self._shares))), wait=False)

    def finish(self) -> list[Scanned]:
        """Return each share, and tokenise now those that no helper has got to."""
        numbers = range(len(self._shares))
        self._take(numbers, wait=False)
        self._take(numbers, wait=True)
        return [self._scanned[number] for number in numbers]

    def _take(self, numbers: Iterable[int], *, wait: bool) -> None:
        for number in numbers:
            lock, texts = self._shares[number]
            if number not in self._scanned and lock.acquire(wait):
                try:  # If this fails, another thread starts the share again.
                    if number not in self._scanned:
                        self._scanned[number] = self._scan(texts)
                finally:
                    lock.release()


Offers = SimpleQueue[Scanning | None]
