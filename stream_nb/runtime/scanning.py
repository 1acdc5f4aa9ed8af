"""Sharing the tokenising of a batch out among threads and, for raw mail, among processes."""

import logging
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import closing
from queue import SimpleQueue
from typing import Any

from stream_nb.processes import mail_readers
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokens
from stream_nb.text.tokenizer_process import GONE, TokenizerProcess

log = logging.getLogger(__name__)

Scan = Callable[[list[Any]], Tokens]

BACKLOG_MAILS = 64
"""A batch of so many mails shows a backlog, which is worth the start of more processes."""

MAILS_A_SHARE = 48


class Scanning:
    """A batch's texts, in shares that any thread may tokenise. Each is tokenised once."""

    def __init__(self, texts: list[Any], scan: Scan, size: int) -> None:
        """Each share has `size` texts."""
        starts = range(0, len(texts) or 1, size)
        self._shares = [(threading.Lock(), texts[start : start + size]) for start in starts]
        self._scan = scan
        self._scanned: dict[int, Tokens] = {}

    def help(self, scan: Scan | None = None) -> None:
        """Tokenise the shares that nobody has started on, from the last one back."""
        self._take(reversed(range(len(self._shares))), scan or self._scan, wait=False)

    def tokens(self) -> list[Tokens]:
        """Return the tokens of each share, and make now those that no helper has got to."""
        numbers = range(len(self._shares))
        self._take(numbers, self._scan, wait=False)
        self._take(numbers, self._scan, wait=True)
        return [self._scanned[number] for number in numbers]

    def _take(self, numbers: Iterable[int], scan: Scan, *, wait: bool) -> None:
        for number in numbers:
            lock, texts = self._shares[number]
            if number not in self._scanned and lock.acquire(wait):
                try:  # If this fails, another thread starts the share again.
                    if number not in self._scanned:
                        self._scanned[number] = scan(texts)
                finally:
                    lock.release()


class MailProcesses:
    """A process for each spare core, to help with backlogs of mail. No result depends on them."""

    def __init__(self, settings: ModelSettings) -> None:
        self._queues: list[Offers] = []
        for _ in range(mail_readers()):
            queue = Offers()
            threading.Thread(target=_help, args=(settings, queue), name="mail", daemon=True).start()
            weakref.finalize(self, queue.put, None)
            self._queues.append(queue)

    def offer(self, scanning: Scanning) -> None:
        """Let each process take shares of a batch, unless it is still behind with another."""
        for queue in self._queues:
            if queue.empty():
                queue.put(scanning)


Offers = SimpleQueue[Scanning | None]


def _help(settings: ModelSettings, offers: Offers) -> None:
    try:
        with closing(TokenizerProcess(settings)) as process:
            while scanning := offers.get():
                scanning.help(process.scan)
    except GONE:
        log.warning("Warning: a process that read mail has ended. The stream goes on without it.")
