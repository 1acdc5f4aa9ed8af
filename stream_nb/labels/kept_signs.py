"""The signs that kept messages were counted by.

Two processors may embed one text a little differently. So once a message's signs have been counted,
a note keeps them, and a later label takes back those very signs.
"""

import numpy as np

from stream_nb.jit.types import Hashes, Indices
from stream_nb.labels import bodies
from stream_nb.labels.blocks import SIGNS, Draft
from stream_nb.labels.store import LabelStore
from stream_nb.text import Tokens
from stream_nb.text.signs import are_signs


class KeptSigns:
    """The notes on one batch's messages, which have these keys and fingerprints."""

    def __init__(self, store: LabelStore, keys: Indices, fingerprints: Hashes) -> None:
        self._message_keys = keys
        self._note_keys = keys ^ fingerprints.view(np.int64)
        noted = enumerate(store.noted_bodies(self._note_keys))
        self._signs = {i: signs for i, signs in noted if are_signs(signs)}

    def restore(self, tokens: Tokens) -> None:
        """Give each message that has a note its signs, so that it is not embedded again."""
        for message, signs in self._signs.items():
            tokens.set_signs(message, signs)

    def notes(self, tokens: Tokens, counted: list[int], arrived: int) -> Draft:
        """Note the signs that were first `counted` in this batch.

        The first `arrived` messages are kept for a new window, so any notes of theirs are renewed.
        """
        renewed = (message for message in self._signs if message < arrived)
        messages = sorted({*counted}.difference(self._signs).union(renewed))
        draft = bodies.draft_of(list(map(tokens.signs_of, messages)))
        draft.entries["kind"] = SIGNS
        draft.entries["key"] = self._note_keys[messages]
        draft.entries["timestamp"] = self._message_keys[messages]
        return draft
