"""Stopping a new stream whose first records all keep their text somewhere else."""

from collections import Counter
from typing import Any

from stream_nb.errors import SettingsError
from stream_nb.messages import Messages
from stream_nb.serde import fields
from stream_nb.serde.decoder import Decoder

RECORDS = 100


class TextFieldCheck:
    def __init__(self, *, passed: bool) -> None:
        self._passed = passed
        self._suspects: list[list[str]] = []

    def check(self, messages: Messages, decoder: Decoder) -> None:
        """The first text passes the trial. A record with no other string in it says nothing."""
        own = {decoder.id_field, decoder.label_field}
        for text, value in zip(messages.texts, messages.json, strict=True):
            self._passed = self._passed or text is not None
            if self._passed:
                return
            (document,) = fields.documents([value], {})
            if names := [name for name in _string_fields(document) if name not in own]:
                self._suspects.append(names)
            if len(self._suspects) == RECORDS:
                seen = Counter(name for names in self._suspects for name in names).most_common(10)
                raise SettingsError(
                    f"none of the first {RECORDS} records has a text under "
                    f"{' or '.join(decoder.text_fields)}. Name its field with --text-field, "
                    "or if these are late labels, say --text-field text. "
                    f"Fields seen: {', '.join(repr(name[:100]) for name, _ in seen)}"
                )


def _string_fields(document: dict[str, Any], depth: int = 4) -> list[str]:
    names = [name for name, value in document.items() if isinstance(value, str)]
    for name, value in document.items():
        if isinstance(value, dict) and depth:
            names += [f"{name}.{inner}" for inner in _string_fields(value, depth - 1)]
    return names
