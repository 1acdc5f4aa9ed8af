"""Stopping a new stream whose first records all keep their text somewhere else."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from stream_nb.errors import SettingsError
from stream_nb.messages import Messages, Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import InputSettings

RECORDS = 100
_DEPTH = 4


class TextFieldCheck:
    """Watches a stream until its first text, so that a wrong --text-field rejects no backlog.

    `is_new` marks a stream that has had no message yet. Any other has passed already, as has one
    whose user has said that the field is `text`.
    """

    def __init__(self, settings: InputSettings, *, is_new: bool) -> None:
        self._passed = settings.text_field == ("text",) or not is_new
        self._suspects: list[list[str]] = []

    def check(self, records: Records, messages: Messages, decoder: Decoder) -> None:
        """Raise once RECORDS records have had strings in other fields, and none a text."""
        if self._passed or decoder.deserializer.is_raw:
            return
        for index, (value, text) in enumerate(zip(records.values, messages.texts, strict=True)):
            if text is not None:
                self._passed = True
                return
            if decoder.operation_field and index not in messages.errors:
                continue  # A delete, or an update without its text, says nothing of the field.
            (document,) = decoder.deserializer.documents([value], {})
            names = [name for name in _string_fields(document) if name not in decoder.field_names]
            if names:
                self._suspects.append(names)
            if len(self._suspects) == RECORDS:
                raise self._failure(decoder)

    def _failure(self, decoder: Decoder) -> SettingsError:
        seen = Counter(name for names in self._suspects for name in names).most_common(10)
        return SettingsError(
            f"none of the first {RECORDS} records has a text under "
            f"{' or '.join(decoder.text_fields)}. Name its field with --text-field, "
            "or if these are late labels, say --text-field text. "
            f"Fields seen: {', '.join(repr(name[:100]) for name, _ in seen)}"
        )


def _string_fields(document: Mapping[str, Any], depth: int = _DEPTH) -> list[str]:
    """List the names, as --text-field takes them, of the fields that hold a string."""
    names = [name for name, value in document.items() if isinstance(value, str)]
    for name, value in document.items() if depth else ():
        inner = {"*": value[0]} if isinstance(value, list) and value else value
        if isinstance(inner, dict):
            names += [f"{name}.{rest}" for rest in _string_fields(inner, depth - 1)]
    return names
