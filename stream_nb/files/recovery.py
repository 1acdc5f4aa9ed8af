"""Where a stream on files stands, and how that is found again after a stop or a crash."""

import logging
import os
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import msgspec

from stream_nb.container import Packet, validating
from stream_nb.engine.folder import StateFolder
from stream_nb.errors import StateError
from stream_nb.files.journal import Journal
from stream_nb.files.sinks import Sink, portable
from stream_nb.models import changes
from stream_nb.models.model import Model

log = logging.getLogger(__name__)
T = TypeVar("T")


class Read(NamedTuple):
    """How far a file has been read."""

    records: int = 0
    earlier: int = 0
    """A hash of all those records but the last,"""
    last: int = 0
    """and of that one, which may have been only half written."""


class Progress(msgspec.Struct):
    """Every journal entry and every snapshot has one. Files go by their absolute paths."""

    folder: str
    entry: int = 0
    ledger: int = 0
    inputs: dict[str, Read] = {}
    outputs: dict[str, int] = {}
    running: bool = False
    replayable: bool = False
    """Whether the input can be read again."""


def recover(folder: StateFolder, journal: Journal, sinks: Sequence[Sink]) -> tuple[Model, Progress]:
    """The newest sound snapshot, and the journal since."""
    starts = chain(folder.shelf.newest_first(), islice(journal.entries(0), 1))
    state = next((state for state in starts if "progress" in state.meta), None)
    if state is None:
        raise StateError(
            f"no snapshot in {folder.path} can be read, and its journal does not reach back to "
            "the start. Put a backup there, or begin again with another --state"
        )
    model, reached = Model.from_state(state), _progress_of(state, folder)
    for entry in journal.entries(reached.entry + 1):
        progress = _progress_of(entry, folder)
        torn = [s.name for s in sinks if s.existed and s.size < progress.outputs.get(s.name, 0)]
        if torn and progress.replayable:  # The power failed before the answers were on disk.
            log.warning("%s ends early, so part of the input will be read again.", torn[0])
            return model, reached
        model, reached = model.with_settings(entry.meta.get("settings", {})), progress
        for change in changes.from_packet(entry):
            model.apply(change)
    if any(int(path.stem) > reached.entry + 1 for path in journal.paths()):
        raise StateError(
            f"the journal in {folder.path} has a gap after its last sound snapshot. "
            "To go on from that snapshot, pass the folder as --model, with another --state"
        )
    return model, reached


def _progress_of(packet: Packet, folder: StateFolder) -> Progress:
    with validating():
        progress = msgspec.convert(packet.meta["progress"], Progress)
    then, now = progress.folder, portable(folder.path.resolve())

    def moved(files: dict[str, T]) -> dict[str, T]:
        """If the state folder has moved, its files may have moved with it, or stayed."""
        paths = (os.path.normpath(f"{now}/{os.path.relpath(path, then)}") for path in files)
        return files | dict(zip(paths, files.values(), strict=True))

    progress.folder, progress.inputs = now, moved(progress.inputs)
    progress.outputs = moved(progress.outputs)
    return progress
