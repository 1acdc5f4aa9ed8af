"""Looking at the window in a state folder, and giving it commands, whether or not a stream runs."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from stream_nb.errors import SettingsError, StateError
from stream_nb.labels import LabelStore
from stream_nb.local.checkpoints import Checkpoints, StreamState, refuse_kafka_folder
from stream_nb.local.inbox import Inbox
from stream_nb.models.counting.model import CountingModel
from stream_nb.replay import holds_state, last_commit
from stream_nb.runtime import Engine, Monitor, StreamTask
from stream_nb.runtime.commands import Command
from stream_nb.runtime.folder import FolderInUse, StateFolder
from stream_nb.runtime.replica import Replica
from stream_nb.settings import DecisionSettings, StateSettings, resolve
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


def give(folder: Path, command: Command, model: Packet | None = None) -> None:
    """Return once a command is done: by the stream that runs in the folder, or else here."""
    path = Inbox(folder).add(command, model)
    with suppress(FolderInUse):
        _empty_inbox(folder)
    if path.exists():
        log.info("Waiting for the running stream to carry out %s.", path)
    while path.exists():
        time.sleep(_POLL_SECONDS)
        with suppress(FolderInUse):  # The stream may have stopped since.
            _empty_inbox(folder)
    if path.with_suffix(".refused").exists():
        raise StateError(
            f"the stream could not read {path}: give commands as the user that runs it"
        )


def forget_tenant(folder: Path, tenant: str) -> int:
    """Start a tenant's own layer afresh in a stopped stream, and return how many tokens it had."""
    _check(folder)
    with _standing_in(folder) as (checkpoints, state):
        if not state.model.settings.tenant_field:
            raise SettingsError(f"{folder} has no tenants: it has no --tenant-field")
        tokens = state.model.forget_tenant(tenant)
        checkpoints.commit(state, state.model.take_changes(), sync=True)
    return tokens


def _check(folder: Path) -> None:
    if not holds_state(folder):
        raise StateError(f"{folder} is not a state folder that a stream has used")
    refuse_kafka_folder(folder)


@contextmanager
def _standing_in(folder: Path) -> Iterator[tuple[Checkpoints, StreamState]]:
    """Hold a folder in place of its stream, and take a snapshot of what was committed meanwhile."""
    config = resolve({"state": str(folder)})
    with closing(StateFolder(config.state, Monitor())) as held:
        checkpoints = Checkpoints(held, sinks=[])
        state = checkpoints.restore(config, seed=None)
        checkpoints.resume(state)
        state.progress.replayable = False
        yield checkpoints, state
        checkpoints.snapshot(state)()


def _empty_inbox(folder: Path) -> None:
    """Carry out the commands. Nothing expires here, since the stream's window is not known."""
    with (
        _standing_in(folder) as (checkpoints, state),
        Engine(state.model, state.config.decisions) as engine,
    ):
        (folder / "recent").mkdir(mode=0o700, exist_ok=True)
        store = LabelStore(folder / "recent", state.progress.store_end, StateSettings())
        task = StreamTask(engine, store)

        def commit() -> None:
            work = task.checkpoint()
            store.syncer()()
            state.progress.store_end = work.store_end
            checkpoints.commit(state, work.changes, sync=True)

        while Inbox(folder).carry_on(task, commit):
            pass
