"""The settings that name a command's files, and shape its log."""

from typing import Annotated

from stream_nb.settings.base import Settings, about


class StreamSettings(Settings, frozen=True):
    """Where a stream reads and writes."""

    input: Annotated[
        tuple[str, ...], about("An input topic, or the one input file; - is a pipe.", "TOPIC|FILE")
    ] = ()
    output: Annotated[str | None, about("Where predictions go.", "TOPIC|FILE")] = None
    errors: Annotated[
        str | None, about("A file for unusable records, in place of stderr.", "FILE")
    ] = None


class ModelFileSettings(Settings, frozen=True):
    """The stored model that a command reads or writes."""

    model: Annotated[str | None, about("A model file, a snapshot, or a state folder.", "PATH")] = (
        None
    )


class LogSettings(Settings, frozen=True):
    """What goes to stderr, and in what form."""

    log_json: Annotated[bool, about("Write logs as JSON lines.")] = False
    quiet: Annotated[bool, about("Log only warnings and errors.")] = False
