"""From the messages that Python callers pass to what a text model reads."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from stream_nb.errors import InputError
from stream_nb.estimators import inputs
from stream_nb.messages import Content, Document
from stream_nb.models.tabular import rows
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import InputSettings, ModelSettings, ReadingConfig
from stream_nb.state.packet import Packet, validating

Message = str | bytes | Mapping[Any, Any]
"""A string, a dict of fields, or with `mail` a raw e-mail's bytes."""


def stored_text_fields(state: Packet) -> Any:
    """The `text_fields` that a classifier was saved with, if any. They are not yet validated."""
    with validating():
        return state.meta.get("keywords", {}).get("text_field", ())


class MessageReader:
    """Reads a dict as the commands read a record, if any field is named in the settings.

    If none is, a dict's text is all of its values, joined in the order of their names. But
    if it is a bag of words, its text is those words.
    """

    def __init__(self, settings: ModelSettings, text_fields: Sequence[str] = ()) -> None:
        self._tenant_field = settings.tenant_field
        self._decoder: Decoder | None = None
        if (
            text_fields
            or settings.feature_field
            or settings.tenant_field
            or settings.embedding_field
        ):
            named = InputSettings.pick({"text_field": text_fields})
            self._decoder = Decoder(ReadingConfig(named, settings))
        self._of_table: MessageReader | None = None
        """For a model that a command trained on a table: reads the dicts that have its columns."""
        if not text_fields and (columns := settings.columns.get("text")):
            self._of_table = MessageReader(settings, columns)

    @property
    def text_fields(self) -> tuple[str, ...]:
        """The fields that hold a dict's text, or none if all of them do."""
        return self._decoder.text_fields if self._decoder else ()

    def read_all(self, messages: list[Any]) -> list[Content]:
        """Read a batch. An error says which message was refused."""
        if set(map(type, messages)) <= {str, bytes, Document}:
            return messages
        are_dicts = all(isinstance(message, Mapping) for message in messages)
        if self._decoder and are_dicts and not self._of_table:
            with suppress(InputError):  # One by one, below, finds the message that is at fault.
                return self._decoder.contents([*map(self._as_record, messages)])
        return rows.encode_all(self.read, messages)

    def read(self, message: Message) -> Content:
        if not isinstance(message, Mapping):
            if rows.is_missing(message):
                raise InputError("the message is missing; give an empty string if it has no text")
            return message
        if self._of_table and not message.keys().isdisjoint(self._of_table.text_fields):
            return self._of_table.read(message)
        if self._decoder:
            content: Content = self._decoder.contents([self._as_record(message)])[0]
            return content
        if inputs.is_bag_of_words(message):
            return _as_text(message)
        values = [message[name] for name in sorted(rows.present(message), key=str)]
        if len(values) == 1 and type(values[0]) is bytes:
            return values[0]
        return "\n".join(map(str, values))

    def _as_record(self, message: Mapping[Any, Any]) -> dict[str, Any]:
        """A message as JSON would have it: with no NumPy types, and no marks of missing values."""
        assert self._decoder
        record = {str(name): inputs.plain(value) for name, value in rows.present(message).items()}
        texts = self._decoder.text_fields
        if record.keys().isdisjoint(texts) and not message.keys().isdisjoint(texts):
            record[texts[0]] = ""
        tenant = record.get(self._tenant_field or "")
        if isinstance(tenant, float) and tenant.is_integer():
            # pandas turns a column of whole numbers into floats as soon as one is missing.
            record[self._tenant_field or ""] = int(tenant)
        return record


def _as_text(bag: Mapping[Any, Any]) -> str:
    """Write out a bag of words, each as often as it counts. Tuples only repeat its words."""
    words = sorted(word for word in bag if isinstance(word, str))
    return "\n".join(word for word in words for _ in range(math.ceil(bag[word])))
