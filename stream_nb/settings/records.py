"""The settings that say what a record holds, and what goes into its answer."""

from typing import Annotated, Literal

from stream_nb.errors import SettingsError
from stream_nb.settings.base import Settings, about

Format = Literal["json", "text", "email", "jsonl", "csv", "tsv", "xlsx", "parquet", "mbox"]
RECORD_FORMATS = ("json", "text", "email")
"""What one record can hold. The other formats are those of whole files."""


class InputSettings(Settings, frozen=True):
    """Where in a record its text, label and id are."""

    format: Annotated[
        Format | None,
        about("What the input holds: json on Kafka, and as found in files."),
    ] = None
    text_field: Annotated[
        tuple[str, ...], about("A field or column with text, such as payload.body.", "NAME")
    ] = ()
    label_field: Annotated[str | None, about("The field or column with the label.", "NAME")] = None
    id_field: Annotated[str | None, about("The field or column with the id.", "NAME")] = None
    label_header: Annotated[str | None, about("A Kafka header with the label.", "NAME")] = None
    id_header: Annotated[str | None, about("A Kafka header with the id.", "NAME")] = None
    id_from_key: Annotated[bool, about("Take the id from the Kafka key.")] = False
    source_field: Annotated[
        str | None, about("A field with the id's source, if ids differ only within one.", "NAME")
    ] = None
    source_header: Annotated[
        str | None, about("A Kafka header with the source of an id in a header or key.", "NAME")
    ] = None
    reporter_field: Annotated[
        str | None, about("The field that says who gave a record's label.", "NAME")
    ] = None
    trusted_field: Annotated[
        str | None, about("The field that is true on a label which must be believed.", "NAME")
    ] = None
    encoding: Annotated[str | None, about("The encoding of input files.", "NAME")] = None

    def __post_init__(self) -> None:
        if self.id_header and self.id_from_key:
            raise SettingsError("give either --id-header or --id-from-key, not both")
        if self.source_header and not (self.id_header or self.id_from_key):
            raise SettingsError("--source-header needs --id-header or --id-from-key")

    @property
    def holds_mail(self) -> bool:
        """Whether the format is one of raw mail."""
        return self.format in ("email", "mbox")


class OutputSettings(Settings, frozen=True):
    """What an answer has beside its verdict."""

    explain: Annotated[bool, about("Add the words that weighed most to each answer.")] = False
    copy_field: Annotated[
        tuple[str, ...], about("An input field to copy into the answer.", "NAME")
    ] = ()
