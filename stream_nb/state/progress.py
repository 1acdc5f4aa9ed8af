"""Where a stream without Kafka stands: what each snapshot and journal entry says of that."""

import os
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from stream_nb.state.files import portable

T = TypeVar("T")


class Read(NamedTuple):
    """How far a file has been read."""

    records: int = 0
    earlier: int = 0
    """A hash of all the records that were read but the last."""
    last: int = 0
    """A hash of the last record that was read, which may have been only half written."""


class Progress(msgspec.Struct):
    """How far a stream has read and written. Files go by their absolute paths."""

    folder: str
    entry: int = 0
    """The number of the last journal entry."""
    store_end: int = msgspec.field(default=0, name="ledger")
    """The position of the label store."""
    inputs: dict[str, Read] = msgspec.field(default_factory=dict)
    outputs: dict[str, int] = msgspec.field(default_factory=dict)
    """The size of each output file, in bytes."""
    running: bool = False
    """False once the stream has stopped in good order."""
    replayable: bool = False
    """Whether the last input can be read again."""
    seed: str | None = None
    """The digest of the model that the stream began with. An earlier release noted none."""
    position: str | None = None
    """As JSON, how far the program that uses a `Stream` has read its queue."""
    last_batch: str | None = None
    """A hash of the last batch that came to a `Stream` with a position, and of that position."""
    uncut: dict[str, int] = msgspec.field(default_factory=dict)
    """The `outputs` that a crash may have left too long, and that no run has opened since."""

    def move_to(self, folder: Path) -> None:
        """If the state folder has moved, its files may have moved with it, or stayed."""
        new_folder = portable(folder.resolve())

        def at_both_places(files: dict[str, T]) -> dict[str, T]:
            relative = (os.path.relpath(path, self.folder) for path in files)
            moved = (os.path.normpath(f"{new_folder}/{path}") for path in relative)
            return files | dict(zip(moved, files.values(), strict=True))

        self.inputs = at_both_places(self.inputs)
        self.outputs = at_both_places(self.outputs)
        self.uncut = at_both_places(self.uncut)
        self.folder = new_folder


class StreamHeader(msgspec.Struct, omit_defaults=True):
    """A stream's keys in the header of a snapshot or a journal entry.

    An entry has the settings only if it is the first of a run, which may have changed them.
    """

    progress: Progress
    settings: dict[str, Any] | None = None
    decisions: dict[str, Any] | None = msgspec.field(default=None, name="keywords")
