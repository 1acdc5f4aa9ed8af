"""What HTTP and `stream-nb label` teach an app, as it travels on the relay."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import msgspec

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Content, Document, Messages, Records, Scalar, text_of
from stream_nb.serde.decoder import Decoder
from stream_nb.serde.deserializer import Deserializer
from stream_nb.settings import Config, InputSettings


class Lesson(msgspec.Struct, kw_only=True):
    """The value of a LEARN record, as JSON: a labelled message, or without a text, a late label.

    Its names are fixed, since its sender need not know those of the app's input.
    """

    id: str | int
    text: str | msgspec.UnsetType = msgspec.UNSET
    label: str | None
    fields: dict[str, list[Scalar]] | msgspec.UnsetType = msgspec.UNSET
    tenant: str | msgspec.UnsetType = msgspec.UNSET
    only_for: int | msgspec.UnsetType = msgspec.UNSET
    """The fingerprint of the one message that a late label may reach."""

    @classmethod
    def of(
        cls, id: str | int, content: Content | None, label: str | None, tenant: str | None
    ) -> Self:
        """The lesson for one row of `Messages`."""
        lesson = cls(id=id, label=label, tenant=tenant or msgspec.UNSET)
        if content is not None:
            text = text_of(content)
            lesson.text = text if isinstance(text, str) else text.decode(errors="replace")
        if isinstance(content, Document) and content.fields:
            lesson.fields = {}
            for name, value in content.fields:
                lesson.fields.setdefault(name, []).append(value)
        return lesson


class _LessonDeserializer(Deserializer):
    """Gives a lesson's fields and tenant the app's names, and the rest names that cannot clash."""

    NAMES = InputSettings(
        id_field="lesson id", text_field=("lesson text",), label_field="lesson label"
    )

    def __init__(self, tenant_field: str | None) -> None:
        self._tenant_field = tenant_field

    def parse(self, value: bytes) -> Mapping[str, Any]:
        try:
            lesson = msgspec.to_builtins(_decode_lesson(value))
        except msgspec.DecodeError as error:
            raise InputError(f"the record is no lesson: {error}", Reason.MALFORMED) from None
        document: dict[str, Any] = lesson.pop("fields", {})
        if self._tenant_field and "tenant" in lesson:
            document[self._tenant_field] = lesson["tenant"]
        return document | {f"lesson {name}": value for name, value in lesson.items()}


class _LessonDecoder(Decoder):
    """Also reads what no other kind of record can say."""

    def decode(self, records: Records) -> Messages:
        messages = super().decode(records)
        for i in messages.late:
            fingerprint = _decode_lesson(records.values[i] or b"").only_for
            if fingerprint is not msgspec.UNSET:
                messages.only_for[i] = fingerprint
        return messages


def lesson_decoder(config: Config) -> Decoder:
    """The decoder of LEARN records, for an app with these settings."""
    deserializer = _LessonDeserializer(config.model.tenant_field)
    config = replace(config, input=deserializer.NAMES)
    return _LessonDecoder(config, feedback=True, deserializer=deserializer)


_decode_lesson = msgspec.json.Decoder(Lesson).decode
