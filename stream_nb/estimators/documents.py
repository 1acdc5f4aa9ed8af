"""From the messages that Python callers pass to what a text model reads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any

from stream_nb.errors import InputError
from stream_nb.estimators import inputs
from stream_nb.messages import Content, Document
from stream_nb.models.tabular import rows
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import ModelSettings, resolve
from stream_nb.state.packet import Packet, validating

Message = str | bytes | Mapping[Any, Any]
"""A string, a dict of fields, or with `mail` a raw e-mail's bytes."""

NOT_TEXT = (
    "the message has only numbers, and TextClassifier reads raw text: leave out BagOfWords or "
    "any other vectorizer, or give its counts to MultinomialNB"
)


def stored_text_fields(state: Packet) -> Any:
    """The `text_fields` that a classifier was saved with, if any. They are not yet validated."""
    with validating():
        return state.meta.get("keywords", {}).get("text_field", ())


class MessageReader:
    """Reads a dict as the commands read a record, if any field is named in the settings.

    If none is, a dict's text is all of its values, joined in the order of their names.
    """

    def __init__(self, settings: ModelSettings, text_fields: Sequence[str] = ()) -> None:
        self._tenant_field = settings.tenant_field
        self._decoder: Decoder | None = None
        if text_fields or settings.feature_field or settings.tenant_field:
            self._decoder = Decoder(replace(resolve({"text_field": text_fields}), model=settings))

    def read_all(self, messages: list[Any]) -> list[Content]:
        """Read a batch. An error says which message was refused."""
        if set(map(type, messages)) <= {str, bytes, Document}:
            return messages
        if self._decoder and all(isinstance(message, Mapping) for message in messages):
            with suppress(InputError):  # One by one, below, finds the message that is at fault.
                return self._decoder.contents([*map(self._as_record, messages)])
        return rows.encode_all(self.read, messages)

    def read(self, message: Message) -> Content:
        if not isinstance(message, Mapping):
            if rows.is_missing(message):
                raise InputError("the message is missing; give an empty string if it has no text")
            return message
        if self._decoder:
            content: Content = self._decoder.contents([self._as_record(message)])[0]
            return content
        values = [message[name] for name in sorted(rows.present(message), key=str)]
        if len(values) == 1 and type(values[0]) is bytes:
            return values[0]
        if _are_counts(message):
            raise InputError(NOT_TEXT)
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


def _are_counts(message: Mapping[Any, Any]) -> bool:
    """Whether a dict is what a vectorizer makes. A field `text` alone is a text of digits."""
    is_numeric = (isinstance(v, Number) and not rows.is_missing(v) for v in message.values())
    return bool(message) and all(is_numeric) and message.keys() != {"text"}
