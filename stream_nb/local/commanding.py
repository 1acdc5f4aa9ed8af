"""Looking at the window in a state folder, and giving it commands, whether or not a stream runs."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from stream_nb.errors import StateError
from stream_nb.labels import LabelStore
from stream_nb.local.checkpoints import Checkpoints, refuse_kafka_folder
from stream_nb.local.inbox import Inbox
from stream_nb.models.counting.model import CountingModel
from stream_nb.replay import holds_state, last_commit
from stream_nb.runtime import Engine, Monitor, StreamTask
from stream_nb.runtime.commands import Command
from stream_nb.runtime.folder import FolderInUse, StateFolder
from stream_nb.runtime.replica import Replica
from stream_nb.settings import Config, DecisionSettings, StateSettings
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


@contextmanager
def open_replica(folder: Path) -> Iterator[Replica]:
    """Read a state folder as of its last commit. It takes no lock, and changes no file."""
    _check(folder)
    model, decisions, progress = last_commit(folder)
    store = LabelStore(folder / "recent", progress.store_end, StateSettings(), read_only=True)
    with Engine(model, decisions or DecisionSettings()) as engine:
        yield Replica(engine, [store])


def model_of(folder: Path) -> CountingModel:
    """Read a state folder's model, without its window."""
    _check(folder)
    return last_commit(folder)[0]


def lasting_copies() -> list[str]:
    """Where the text of an erased message may stay."""
    return ["in the stream's input, output and error files, which are yours"]


def give(config: Config, command: Command, model: Packet | None = None) -> None:
    """Return once a command is done: by the stream that runs in the folder, or else here."""
    path = Inbox(Path(str(config.state.state))).add(command, model)
    with suppress(FolderInUse):
        _empty_inbox(config)
    if path.exists():
        log.info("Waiting for the running stream to carry out %s.", path)
    while path.exists():
        time.sleep(_POLL_SECONDS)
        with suppress(FolderInUse):  # The stream may have stopped since.
            _empty_inbox(config)
    if path.with_suffix(".refused").exists():
        raise StateError(
            f"the stream could not read {path}: give commands as the user that runs it"
        )


def _check(folder: Path) -> None:
    if not holds_state(folder):
        raise StateError(f"{folder} is not a state folder that a stream has used")
    refuse_kafka_folder(folder)


def _empty_inbox(config: Config) -> None:
    """Stand in for the stream. Nothing expires here, since the stream's window is not known."""
    with closing(StateFolder(config.state, Monitor())) as folder:
        checkpoints = Checkpoints(folder, sinks=[])
        state = checkpoints.restore(config, seed=None)
        store = LabelStore(folder.subfolder("recent"), state.progress.store_end, StateSettings())
        checkpoints.resume(state)
        state.progress.replayable = False
        with Engine(state.model, state.config.decisions) as engine:
            task = StreamTask(engine, store)

            def commit() -> None:
                work = task.checkpoint()
                store.syncer()()
                state.progress.store_end = work.store_end
                checkpoints.commit(state, work.changes, sync=True)

            while Inbox(folder.path).carry_on(task, commit):
                pass
        checkpoints.snapshot(state)()
