"""From an engine's messages to tokens, on as many threads and processes as are worth having."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from stream_nb.messages import text_of
from stream_nb.processes import spare_cores
from stream_nb.runtime.mail import MailReader
from stream_nb.runtime.shares import Scanned, Scanning
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer

MAILS_A_SHARE = 48
_LEAST_SHARE = 200


class Tokenizing:
    """Gives each thread a tokenizer, and has raw mail parsed first. Whoever opens it closes it."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._of_thread = threading.local()
        self._mail = MailReader() if settings.mail else None
        self._helper_count = spare_cores()
        self._helpers = self._new_helpers()

    def tokenizer(self) -> Tokenizer:
        """Return the calling thread's tokenizer."""
        if not hasattr(self._of_thread, "tokenizer"):
            self._of_thread.tokenizer = Tokenizer(self._settings)
        tokenizer: Tokenizer = self._of_thread.tokenizer
        return tokenizer

    def parsed(self, contents: list[Any], *, again: bool = False) -> list[Any]:
        """Return messages in a form that is safe to give to a tokenizer."""
        return self._mail.read(contents, again=again) if self._mail else contents

    def start(self, texts: list[Any], shares: int, *, again: bool = False) -> Scanning:
        """Cut texts into about so many shares. Raw mail has small ones, which helpers take.

        `again` says that they are kept messages.
        """
        scan = partial(self._scan, again=again)
        if not self._mail:
            return Scanning(texts, scan, max(len(texts) // shares + 1, _LEAST_SHARE))
        scanning = Scanning(texts, scan, MAILS_A_SHARE)
        for _ in range(min(self._helper_count, len(texts) // MAILS_A_SHARE)):
            self._helpers.submit(scanning.help)
        return scanning

    def read_plainly(self, contents: Iterable[Any]) -> list[int]:
        """Say which of some parsed messages are mails that were read plainly."""
        if not self._mail:
            return []
        mails: Iterable[Any] = map(text_of, contents)
        return [i for i, mail in enumerate(mails) if mail.is_plain]

    def close(self) -> None:
        """End the threads and the processes."""
        helpers = self._helpers
        self._helpers = self._new_helpers()
        helpers.shutdown(cancel_futures=True)
        if self._mail:
            self._mail.close()

    def _new_helpers(self) -> ThreadPoolExecutor:
        """Return a pool that has no thread until it is used."""
        return ThreadPoolExecutor(self._helper_count or 1, "mail")

    def _scan(self, texts: list[Any], *, again: bool) -> Scanned:
        contents = self.parsed(texts, again=again)
        return Scanned(contents, self.tokenizer().scan(contents))
