"""From records to messages: which of their fields are the text, the label and the id."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import MAX_RECORD_BYTES, Author, Messages, Problems, Records
from stream_nb.serde import columns, debezium, parts, paths, raw
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.formats import deserializer_for
from stream_nb.serde.framing import name_framings
from stream_nb.serde.learned import LearnedFields
from stream_nb.serde.limits import MAX_PART_BYTES, BatchTooLarge
from stream_nb.serde.paths import ABSENT
from stream_nb.serde.values import clean_id, clean_reporter, clean_tenant, is_trusted
from stream_nb.settings import ReadingConfig
from stream_nb.settings.config import ROLES

ROW_FIELD = "features"
"""The object that holds the row of a tabular model."""
TOPIC_FIELD = "topic"
"""As a feature field or the source field, it is the Kafka topic of each record that has no field
of this name."""


class Decoder:
    """Decodes batches of records, parsing each record once. A bad record spoils no other.

    `takes_rows` is for a tabular model. `feedback` is for records that get no answer, as on a
    feedback topic: they are never raw, and their id is first looked for in their value.
    `replies_to_each` is for requests: a change event with no message is then an error, rather
    than passed over. A `deserializer` takes the place of the one that the format calls for.
    """

    def __init__(
        self,
        config: ReadingConfig,
        takes_rows: bool = False,
        *,
        feedback: bool = False,
        replies_to_each: bool = False,
        deserializer: Deserializer | None = None,
    ) -> None:
        self._input = config.input
        self._takes_rows = takes_rows
        self._feedback = feedback
        self._replies_to_each = replies_to_each
        self._is_mail = config.model.mail
        self._feature_fields = config.model.feature_field
        self._tenant_field = config.model.tenant_field
        self._embedding_field = config.model.embedding_field
        self._copied = () if feedback else config.output.copy_field
        self.deserializer = deserializer or deserializer_for(
            "json" if feedback else config.input.format
        )
        self.id_field = config.input.id_field or "id"
        self.label_field = config.input.label_field or "label"
        self.text_fields = (ROW_FIELD,) if takes_rows else config.input.text_field or ("text",)
        if self.deserializer.is_raw:
            self.text_fields = (raw.TEXT,)
        roles = ("label", "id") if takes_rows else ROLES
        self._learned = LearnedFields(config, () if self.deserializer.is_raw else roles)
        self.operation_field = debezium.operation_field(self.text_fields)
        """Where a record says what has happened to its row, if the records are change events."""
        self.field_names = self._field_names()

    def decode(self, records: Records) -> Messages:
        """Say what each record is: a message, a late label, an error, or one to pass over.

        It raises only for a fault that is no record's, such as RegistryUnavailable.
        """
        self.deserializer.topic = records.topic
        return parts.contained(self._decode, records)

    def _decode(self, records: Records) -> Messages:
        problems = dict(records.problems)
        fields = self._learned.fill(self._read(records, problems), problems)
        passed_over = self._sort_out_changes(fields)
        if self._replies_to_each:
            problems |= dict.fromkeys(passed_over, debezium.NO_MESSAGE)
        contents, tenants = self._contents(fields, problems)
        named_ids = columns.names(clean_id, self._ids(fields, records, problems), problems)
        written_labels = self._labels(fields, records)
        messages = Messages(
            ids=named_ids if all(named_ids) else parts.default_ids(named_ids, records),
            texts=contents,
            labels=columns.labels(written_labels, problems),
            errors=problems,
            tenants=tenants,
        )
        if self._input.reporter_field or self._input.trusted_field:
            messages.authors = self._authors(fields, written_labels, problems)
        if self._copied:
            messages.copies = columns.copies(fields, self._copied, contents, problems)
        if not all(contents):
            textless = [index for index, text in enumerate(contents) if text is None]
            if passed_over:
                textless = [index for index in textless if index not in passed_over]
            self._sort_out_textless(textless, messages, records, fields, named_ids, written_labels)
        for index, problem in problems.items():
            messages.reject(index, problem)
        return messages

    def decode_again(self, records: Records) -> list[Any]:
        """Return what the model reads of records that were messages once, or None for any other.

        It needs only their values: ids, labels and headers are not looked at.
        """
        self.deserializer.topic = records.topic
        return parts.contained(self._decode_contents, records).texts

    def _decode_contents(self, records: Records) -> Messages:
        problems = Problems()
        fields = self._learned.fill(self._read(records, problems), problems)
        self._sort_out_changes(fields)
        contents, _ = self._contents(fields, problems)
        return Messages([0] * len(contents), contents, [None] * len(contents))

    def contents(self, documents: Sequence[Mapping[str, Any]]) -> list[Any]:
        """Return what the model reads of dicts that are parsed already. A bad one raises."""
        problems = Problems()
        fields = self._learned.fill(paths.columns(documents, self.field_names), problems)
        contents, _ = self._contents(fields, problems)
        for index, content in enumerate(contents):
            if index in problems:
                raise InputError(problems[index].words, problems[index].reason)
            if content is None:
                raise InputError(f"the message has no {self._text_names}", Reason.NO_TEXT)
        return contents

    @property
    def _text_names(self) -> str:
        return " or ".join([*self._learned.by_role.get("text", ()), *self.text_fields])

    def _field_names(self) -> tuple[str, ...]:
        """List all that is read. Of a raw record, only what the user named: never a label."""
        names = [*self.text_fields, *self._feature_fields, *self._copied, self._tenant_field]
        names += [self._embedding_field, self._input.source_field, self.operation_field]
        names += [self._input.reporter_field, self._input.trusted_field]
        if self.deserializer.is_raw:
            names += [self._input.id_field]
        else:
            names += [self.id_field, self.label_field, "id" if self._has_two_id_fields else None]
        return tuple(dict.fromkeys(filter(None, [*names, *self._learned.names])))

    @property
    def _has_two_id_fields(self) -> bool:
        """Whether the id field is a mail's header, so that its feedback may say `id` as well."""
        return self._feedback and self._input.holds_mail and self.id_field != "id"

    def _read(self, records: Records, problems: Problems) -> Columns:
        if (parsed := records.columns) is None:
            fields = self.deserializer.columns(
                _usable(records, problems), self.field_names, problems
            )
            name_framings(records, problems)
            names_topic = TOPIC_FIELD in (*self._feature_fields, self._input.source_field)
            if records.topic and names_topic and not self._feedback:
                topics = [records.topic] * len(records.offsets)
                fields[TOPIC_FIELD] = columns.first_present(fields[TOPIC_FIELD], topics)
            return fields
        absent = [ABSENT] * len(records.offsets)

        def top_level(key: str) -> list[Any]:
            return list(parsed.get(key, absent))

        return {name: paths.column(name, top_level) for name in self.field_names}

    def _sort_out_changes(self, fields: Columns) -> set[int]:
        """Take out what Debezium writes in place of a text. Returns the records to pass over."""
        if self.operation_field:
            operations = fields[self.operation_field]
            return debezium.sort_out_events(fields, operations, self.text_fields, self.label_field)
        if not self.deserializer.is_raw:
            debezium.sort_out_rows(fields, self.text_fields, self.label_field)
        return set()

    def _contents(
        self, fields: Columns, problems: Problems
    ) -> tuple[list[Any], list[str | None] | None]:
        """Return what the model reads of each record, and the tenants if there is such a field."""
        if self._takes_rows:
            return columns.rows(ROW_FIELD, fields[self.text_fields[0]], problems), None
        is_mail = self._is_mail or self._input.holds_mail
        texts = columns.texts(fields, self.text_fields, problems, is_mail=is_mail)
        tenants = None
        if self._tenant_field:
            tenants = columns.names(clean_tenant, fields[self._tenant_field], problems)
        if self._tenant_field or self._feature_fields or self._embedding_field:
            texts = columns.documents(
                texts, fields, self._feature_fields, tenants, self._embedding_field, problems
            )
        return texts, tenants

    def _ids(self, fields: Columns, records: Records, problems: Problems) -> list[Any]:
        in_value = fields.get(self.id_field) or [ABSENT] * len(records.offsets)
        if self._has_two_id_fields:
            in_value = columns.first_present(in_value, fields["id"])
        sources = fields[self._input.source_field] if self._input.source_field else None
        if sources:
            in_value = columns.with_sources(in_value, sources, problems)
        beside = _header(records, self._input.id_header)
        if self._input.id_from_key:
            beside = records.keys
        if beside is None:
            return in_value
        if in_header := _header(records, self._input.source_header):
            sources = columns.first_present(in_header, sources)
        if sources:
            beside = columns.with_sources(beside, sources, problems)
        if self._feedback:
            return columns.first_present(in_value, beside)
        return columns.first_present(beside, in_value)

    def _labels(self, fields: Columns, records: Records) -> list[Any]:
        beside = records.labels or _header(records, self._input.label_header)
        if self.deserializer.is_raw:
            return list(beside or [None] * len(records.offsets))
        in_value = fields[self.label_field]
        return columns.first_present(in_value, beside) if beside else in_value

    def _authors(self, fields: Columns, labels: list[Any], problems: Problems) -> list[Author]:
        """Say who gave each label. A record without a label is not at fault for these fields."""

        def cleaned(name: str | None, clean: Callable[[Any], Any]) -> list[Any]:
            if not name:
                return [None] * len(labels)
            pairs = zip(fields[name], labels, strict=True)
            of_labels = [ABSENT if label is ABSENT else value for value, label in pairs]
            return columns.convert(clean, of_labels, problems)

        reporters = cleaned(self._input.reporter_field, clean_reporter)
        return list(
            map(Author, reporters, map(bool, cleaned(self._input.trusted_field, is_trusted)))
        )

    def _sort_out_textless(
        self,
        textless: list[int],
        messages: Messages,
        records: Records,
        fields: Columns,
        named_ids: list[Any],
        written_labels: list[Any],
    ) -> None:
        """Take each record without a text as a late label, or else as an error."""
        names = self._text_names
        are_labels = all(map(messages.labels.__getitem__, textless))
        are_named = None not in map(named_ids.__getitem__, textless)
        if are_labels and are_named and not messages.errors and not self._takes_rows:
            messages.late = textless
            return
        for index in textless:
            is_tombstone = records.columns is None and records.values[index] is None
            if is_tombstone or index in messages.errors:
                continue
            label = written_labels[index]
            if label is ABSENT:
                words = f"the record has neither {names} nor {self.label_field}"
                messages.reject(index, Problem(Reason.NO_TEXT, words))
            elif self._takes_rows:
                words = f"a label without {names}: put a row's values in an object of that name"
                messages.reject(index, Problem(Reason.BAD_FIELD, words))
            elif label is None and self._has_null_text(fields, index):
                words = f"the record has no text: {names} is null. To unlearn, leave {names} out"
                messages.reject(index, Problem(Reason.NO_TEXT, words))
            elif named_ids[index] is None:
                words = f"a label without {names} needs the {self.id_field} of a message"
                messages.reject(index, Problem(Reason.BAD_FIELD, words))
            elif label is not None and messages.labels[index] is None:
                words = "the label is empty; to unlearn a message, send null"
                messages.reject(index, Problem(Reason.BAD_FIELD, words))
            else:
                messages.late.append(index)

    def _has_null_text(self, fields: Columns, index: int) -> bool:
        """Whether a record is a message with a null text, whose sender waits for an answer."""
        if self._feedback:
            return False
        return any(fields[name][index] is not ABSENT for name in self.text_fields)


def _usable(records: Records, problems: Problems) -> Values:
    """Return the records' values, with None for each that is too large or has a problem.

    Raises BatchTooLarge if they are too many bytes to be read together.
    """
    values = records.values
    size = sum(map(len, filter(None, values)))
    if size > MAX_PART_BYTES and len(values) > 1:
        raise BatchTooLarge
    if size > MAX_RECORD_BYTES:
        words = f"the record is over the limit of {MAX_RECORD_BYTES >> 20} MiB"
        problems.setdefault(0, Problem(Reason.TOO_LARGE, words))
    if not problems:
        return values
    return [None if index in problems else value for index, value in enumerate(values)]


def _header(records: Records, name: str | None) -> Sequence[bytes | None] | None:
    """Return each record's last Kafka header of that name."""
    if not name or not records.headers:
        return None
    return [dict(headers or ()).get(name) for headers in records.headers]
