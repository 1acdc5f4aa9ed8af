"""Moderators' labels. Each is trusted, and reaches only the message that its moderator saw."""

import threading
import time
from collections import OrderedDict
from typing import NamedTuple

from stream_nb.http.guard import Refusal
from stream_nb.http.learning import Learner
from stream_nb.http.shown import Shown
from stream_nb.http.unsure import UnsureQueue
from stream_nb.messages import Author

_REMEMBERED = 10_000
_TRUSTED = Author(trusted=True)


class _Given(NamedTuple):
    label: str | None
    page: str | None
    time: float


class Labeller:
    """Gives labels, and lets none replace one that its moderator has not seen."""

    def __init__(self, learner: Learner, unsure: UnsureQueue) -> None:
        self._learner = learner
        self._unsure = unsure
        self._lock = threading.Lock()
        self._given: OrderedDict[object, _Given] = OrderedDict()

    def label(self, message: Shown, label: str | None, page: str | None) -> bytes:
        """Label a message or, with None, put it back as it was shown. Returns the receipt.

        `page` tells one moderator from another. Theirs may be sent again, or changed.
        """
        with self._lock:
            self._refuse_if_overtaken(message, label, page)
            receipt = self._send(message, label, _TRUSTED)
            if label is None and message.label:
                receipt = self._send(message, *message.label)
            self._given.pop(message.identity, None)
            self._given[message.identity] = _Given(label, page, time.time())
            if len(self._given) > _REMEMBERED:
                self._given.popitem(last=False)
        return receipt

    def _refuse_if_overtaken(self, message: Shown, label: str | None, page: str | None) -> None:
        given = self._given.get(message.identity)
        if not given or given.label is None or given.time < message.time:
            return
        is_own = given.page == page and (page is not None or label is None)
        if not is_own:
            raise Refusal(
                409, f"someone else has labelled that message {given.label}, and theirs stands"
            )

    def _send(self, message: Shown, label: str | None, author: Author) -> bytes:
        with self._unsure.labelling(message, label):
            return self._learner.label(message, label, author)
