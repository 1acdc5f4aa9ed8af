"""The settings that say what a record holds, and what goes into its answer."""

from typing import Annotated, Literal

from stream_nb.settings.base import Settings, about

Format = Literal["json", "text", "email"]


class InputSettings(Settings, frozen=True):
    format: Annotated[
        Format | None, about("What a record holds: json on Kafka, and as found in files.")
    ] = None
    text_field: Annotated[
        tuple[str, ...], about("A field or column with text, such as payload.body.", "NAME")
    ] = ()
    label_field: Annotated[str | None, about("The field or column with the label.", "NAME")] = None
    id_field: Annotated[str | None, about("The field or column with the id.", "NAME")] = None
    label_header: Annotated[str | None, about("A Kafka header with the label.", "NAME")] = None
    encoding: Annotated[str | None, about("The encoding of input files.", "NAME")] = None


class OutputSettings(Settings, frozen=True):
    explain: Annotated[bool, about("Add the words that weighed most to each answer.")] = False
    copy_field: Annotated[
        tuple[str, ...], about("An input field to copy into the answer.", "NAME")
    ] = ()
