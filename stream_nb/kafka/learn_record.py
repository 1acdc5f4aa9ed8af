"""What HTTP and `stream-nb label` teach an app, as it travels on the relay."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

from stream_nb.errors import InputError, Reason
from stream_nb.messages import NOBODY, Author, Content, Document, Messages, Records, Scalar, text_of
from stream_nb.serde.decoder import Decoder
from stream_nb.serde.deserializer import Deserializer
from stream_nb.serde.values import Signs
from stream_nb.settings import InputSettings, ModelSettings, ReadingConfig


class LearnRecord(msgspec.Struct, kw_only=True):
    """The value of a LEARN record, as JSON: a labelled message, or without a text, a late label.

    Its names are fixed, since its sender need not know those of the app's input.
    """

    id: str | int
    text: str | msgspec.UnsetType = msgspec.UNSET
    label: str | None
    fields: dict[str, list[Scalar]] | msgspec.UnsetType = msgspec.UNSET
    signs: bytes | msgspec.UnsetType = msgspec.UNSET
    """Those of the vector in its `embedding_field`."""
    tenant: str | msgspec.UnsetType = msgspec.UNSET
    reporter: str | msgspec.UnsetType = msgspec.UNSET
    trusted: bool | msgspec.UnsetType = msgspec.UNSET
    only_for: int | msgspec.UnsetType = msgspec.UNSET
    """The fingerprint of the one message that a late label may reach."""

    @classmethod
    def of(
        cls,
        id: str | int,
        content: Content | None,
        label: str | None,
        tenant: str | None,
        author: Author = NOBODY,
    ) -> Self:
        """The record for one row of `Messages`."""
        record = cls(id=id, label=label, tenant=tenant or msgspec.UNSET)
        record.reporter = author.reporter or msgspec.UNSET
        record.trusted = author.trusted or msgspec.UNSET
        if content is not None:
            text = text_of(content)
            record.text = text if isinstance(text, str) else text.decode(errors="replace")
        if isinstance(content, Document) and content.signs:
            record.signs = content.signs
        if isinstance(content, Document) and content.fields:
            record.fields = {}
            for name, value in content.fields:
                record.fields.setdefault(name, []).append(value)
        return record


class _LearnRecordDeserializer(Deserializer):
    """Gives a record's fields, signs and tenant the app's names. No other name can clash."""

    NAMES = InputSettings(
        id_field="relayed id",
        text_field=("relayed text",),
        label_field="relayed label",
        reporter_field="relayed reporter",
        trusted_field="relayed trusted",
    )

    def __init__(self, model: ModelSettings) -> None:
        self._tenant_field = model.tenant_field
        self._embedding_field = model.embedding_field

    def parse(self, value: bytes) -> Mapping[str, Any]:
        try:
            record = msgspec.to_builtins(_decode_record(value), builtin_types=[bytes])
        except msgspec.DecodeError as error:
            raise InputError(f"the record is no relayed label: {error}", Reason.MALFORMED) from None
        document: dict[str, Any] = record.pop("fields", {})
        if self._tenant_field and "tenant" in record:
            document[self._tenant_field] = record["tenant"]
        if self._embedding_field and "signs" in record:
            document[self._embedding_field] = Signs(record["signs"])
        return document | {f"relayed {name}": value for name, value in record.items()}


class _LearnRecordDecoder(Decoder):
    """Also reads what no other kind of record can say."""

    def decode(self, records: Records) -> Messages:
        messages = super().decode(records)
        for i in messages.late:
            fingerprint = _decode_record(records.values[i] or b"").only_for
            if fingerprint is not msgspec.UNSET:
                messages.only_for[i] = fingerprint
        return messages


def learn_record_decoder(model: ModelSettings) -> Decoder:
    """The decoder of LEARN records, for an app whose model has these settings."""
    deserializer = _LearnRecordDeserializer(model)
    config = ReadingConfig(deserializer.NAMES, model)
    return _LearnRecordDecoder(config, feedback=True, deserializer=deserializer)


_decode_record = msgspec.json.Decoder(LearnRecord).decode
