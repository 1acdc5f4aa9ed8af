"""How a stream on files commits, and how it is found again after a stop or a crash."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from stream_nb.errors import StateError
from stream_nb.local.sinks import Sink
from stream_nb.models import loading
from stream_nb.models.counting import changes
from stream_nb.models.counting.changes import Change
from stream_nb.models.counting.model import CountingModel
from stream_nb.replay import holds_state, last_commit, snapshots_of
from stream_nb.runtime.folder import StateFolder, identity_of
from stream_nb.settings import Config, ReadingConfig
from stream_nb.state import snapshot
from stream_nb.state.files import portable
from stream_nb.state.journal import Journal
from stream_nb.state.packet import Packet
from stream_nb.state.progress import Progress, StreamHeader

log = logging.getLogger(__name__)


class StreamState(NamedTuple):
    """All that a stream needs to go on, but its kept messages."""

    model: CountingModel
    config: Config
    """The settings that the user stated, and else those that are stored with the model."""
    progress: Progress


class NoCheckpoints:
    """What a stream does without --state: it keeps nothing, and starts afresh each time."""

    def __init__(self, folder: StateFolder, sinks: Sequence[Sink]) -> None:
        self._folder = folder
        self._sinks = sinks

    def restore(self, config: Config, seed: Packet | None) -> StreamState:
        """Find out where the stream stands. It changes no file."""
        model = (
            CountingModel.from_state(seed, config.model) if seed else CountingModel(config.model)
        )
        return StreamState(model, config, Progress(portable(self._folder.path.resolve())))

    def resume(self, state: StreamState) -> None:
        """Make the files ready to be written from there."""
        for sink in self._sinks:
            sink.cut()

    def commit(self, state: StreamState, learned: Sequence[Change], *, sync: bool) -> int:
        """Keep all that was learned and written so far. Returns how many bytes that took.

        With `sync`, it outlasts a power failure too.
        """
        return 0

    def snapshot(self, state: StreamState) -> Callable[[], None]:
        """Copy the state at a commit, and return a function, for any thread, that writes it."""
        return lambda: None


class Checkpoints(NoCheckpoints):
    """A journal entry is the commit. A snapshot spares a restart from replaying them all."""

    def __init__(self, folder: StateFolder, sinks: Sequence[Sink]) -> None:
        super().__init__(folder, sinks)
        self._journal = Journal(folder.subfolder("journal"))
        self._is_new = not holds_state(folder.path)
        self._has_written_settings = False
        if not self._is_new:
            log.info("Going on from the model in %s.", folder.path)

    def restore(self, config: Config, seed: Packet | None) -> StreamState:
        if self._is_new:
            state = super().restore(config, seed)
            state.progress.seed = state.model.digest()
            return state
        model, decisions, progress = last_commit(self._folder.path, self._has_torn_output)
        if seed and Path(str(config.model_file.model)).resolve() != self._folder.path.resolve():
            self._check_seed(seed, progress)
        config = config.with_stored(model.settings, decisions or config.decisions)
        progress.move_to(self._folder.path)
        return StreamState(model.with_settings(config.model), config, progress)

    def resume(self, state: StreamState) -> None:
        state.model.track_changes()
        if self._is_new:  # The journal starts with a snapshot, so that it needs no other.
            super().resume(state)
            self._journal.start_with(_as_snapshot(state))
            self._is_new = False
        self._journal.start_file(state.progress.entry + 1)
        self._has_written_settings = False
        progress = state.progress
        if progress.running:
            progress.uncut = dict(progress.outputs)
        for sink in self._sinks:
            crashed = progress.uncut.pop(sink.name, None) is not None
            sink.resume(progress.outputs.get(sink.name), crashed=crashed)

    def commit(self, state: StreamState, learned: Sequence[Change], *, sync: bool) -> int:
        state.progress.entry += 1
        state.progress.outputs.update({sink.name: sink.size for sink in self._sinks if sink.name})
        header = StreamHeader(state.progress)
        if not self._has_written_settings:
            header.settings = state.model.settings.as_dict()
            header.decisions = state.config.decisions.as_dict()
            self._has_written_settings = True
        if sync:  # A restart stops at an entry whose answers are missing.
            self._sync_sinks()
        size = self._journal.append(changes.to_packet(learned).with_header(header))
        if sync:
            self._journal.sync()
        return size

    def snapshot(self, state: StreamState) -> Callable[[], None]:
        packet = _as_snapshot(state)
        entry = state.progress.entry
        self._journal.start_file(entry + 1)

        def write() -> None:
            self._sync_sinks()
            self._folder.snapshots.add(packet, entry)
            if len(numbers := self._folder.snapshots.numbers()) >= snapshot.KEPT:
                self._journal.trim(numbers[snapshot.KEPT - 1])

        return write

    def _check_seed(self, seed: Packet, progress: Progress) -> None:
        """Refuse a `--model` that the stream did not begin with, since it would have no effect."""
        if progress.seed not in (None, CountingModel.from_state(seed).digest()):
            raise StateError(
                f"{self._folder.path} did not begin with this --model, and keeps its own. To go "
                "on with that, leave --model out. To swap it, use `stream-nb swap-model`"
            )

    def _sync_sinks(self) -> None:
        for sink in self._sinks:
            sink.sync()

    def _has_torn_output(self, progress: Progress) -> bool:
        """Whether the power failed before a commit's answers were on the disk."""
        progress.move_to(self._folder.path)
        for sink in self._sinks:
            if sink.existed and sink.size < progress.outputs.get(sink.name, 0):
                log.warning("%s ends early, so part of the input will be read again.", sink.name)
                return True
        return False


def reading_of(config: Config) -> ReadingConfig:
    """Which fields to read, for an input that is opened before its stream.

    A used state folder has stored them with its model.
    """
    folder = config.state.state
    if folder and (stored := next(snapshots_of(Path(folder)), None)):
        return config.with_stored(loading.stored_settings(stored)).reading
    return config.reading


def refuse_kafka_folder(folder: Path) -> None:
    """A Kafka worker's folder is only a cache, so nothing else may write to it."""
    if app := identity_of(folder).get("app"):
        remedy = f"give --bootstrap and --app {app}, or use another --state"
        raise StateError(f"{folder} belongs to the Kafka app {app}: {remedy}")


def _as_snapshot(state: StreamState) -> Packet:
    packet = loading.with_decisions(state.model.state(), state.config.decisions)
    return packet.with_header(StreamHeader(state.progress))
