"""Where a stream on files stands, and how that is found again after a stop or a crash."""

import logging
import os
from collections.abc import Callable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from stream_nb.errors import StateError
from stream_nb.local.journal import Journal
from stream_nb.local.sinks import Sink, portable
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import Given
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet, validating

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


class Recovery:
    """How a stream comes back after a stop. This one, for no --state, starts afresh each time."""

    def __init__(self, folder: StateFolder, sinks: Sequence[Sink]) -> None:
        self._folder, self._sinks = folder, sinks

    def restore(self, given: Given, seed: Packet | None) -> tuple[CountingModel, Progress]:
        """The model, and where the stream stands. Changes no file."""
        return CountingModel.begin(seed, given), Progress(portable(self._folder.path.resolve()))

    def resume(self, model: CountingModel, progress: Progress) -> None:
        """Make the files ready to be written from there."""
        for sink in self._sinks:
            sink.cut()

    def commit(self, model: CountingModel, progress: Progress, meta: Given, *, sync: bool) -> int:
        """Keep all that was learned and written so far. Returns how many bytes that took."""
        return 0

    def snapshot(self, model: CountingModel, progress: Progress) -> Callable[[], None]:
        """Copy the state at a commit, and return a function, for any thread, that writes it."""
        return lambda: None


class Checkpoints(Recovery):
    """A journal entry is the commit. A snapshot spares a restart from replaying them all."""

    def __init__(self, folder: StateFolder, sinks: Sequence[Sink]) -> None:
        super().__init__(folder, sinks)
        self._journal = Journal(folder.subfolder("journal"))
        self._fresh = not holds_state(folder.path)

    def restore(self, given: Given, seed: Packet | None) -> tuple[CountingModel, Progress]:
        if self._fresh:
            return super().restore(given, seed)
        model, progress = self._replay(self._newest())
        model = model.with_settings(given)
        log.info("Going on from the model in %s.", self._folder.path)
        return model, progress

    def resume(self, model: CountingModel, progress: Progress) -> None:
        model.track_changes()
        if self._fresh:  # The journal starts with a snapshot, so that it needs no other.
            super().resume(model, progress)
            self._journal.start_file(0)
            self._journal.append(_marked(model.state(), progress), sync=True)
        self._journal.start_file(progress.entry + 1)
        for sink in self._sinks:
            sink.resume(progress.outputs.get(sink.name), crashed=progress.running)

    def commit(self, model: CountingModel, progress: Progress, meta: Given, *, sync: bool) -> int:
        progress.entry += 1
        progress.outputs.update({sink.name: sink.size for sink in self._sinks if sink.name})
        entry = _marked(changes.to_packet(model.take_changes()), progress)
        entry.meta.update(meta)
        return self._journal.append(entry, sync=sync)

    def snapshot(self, model: CountingModel, progress: Progress) -> Callable[[], None]:
        state, entry, shelf = _marked(model.state(), progress), progress.entry, self._folder.shelf
        self._journal.start_file(entry + 1)

        def write() -> None:
            for sink in self._sinks:
                sink.sync()
            shelf.add(state, entry)
            if len(numbers := shelf.numbers()) >= snapshot.KEPT:
                self._journal.trim(numbers[snapshot.KEPT - 1])

        return write

    def _newest(self) -> Packet:
        for state in chain(self._folder.shelf.newest_first(), islice(self._journal.entries(0), 1)):
            if "progress" in state.meta:
                return state
        raise StateError(
            f"no snapshot in {self._folder.path} can be read, and its journal does not reach back "
            "to the start. Put a backup there, or begin again with another --state"
        )

    def _replay(self, state: Packet) -> tuple[CountingModel, Progress]:
        model, reached = CountingModel.from_state(state), _progress_of(state, self._folder)
        for entry in self._journal.entries(reached.entry + 1):
            progress = _progress_of(entry, self._folder)
            torn = [
                s for s in self._sinks if s.existed and s.size < progress.outputs.get(s.name, 0)
            ]
            if torn and progress.replayable:  # The power failed before the answers were on disk.
                log.warning("%s ends early, so part of the input will be read again.", torn[0].name)
                return model, reached
            with validating():
                model, reached = model.with_settings(entry.meta.get("settings", {})), progress
            for change in changes.from_packet(entry):
                model.apply(change)
        if any(int(path.stem) > reached.entry + 1 for path in self._journal.paths()):
            raise StateError(
                f"the journal in {self._folder.path} has a gap after its last sound snapshot. "
                "To go on from that snapshot, pass the folder as --model, with another --state"
            )
        return model, reached


def holds_state(folder: Path) -> bool:
    return bool(snapshot.SnapshotStore(folder).paths() or Journal(folder / "journal").paths())


def _marked(packet: Packet, progress: Progress) -> Packet:
    packet.meta["progress"] = msgspec.to_builtins(progress)
    return packet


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
