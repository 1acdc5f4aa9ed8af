"""The state folder: private to its owner, and used by one process at a time."""

import fcntl
import logging
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import orjson

from stream_nb.errors import StateError
from stream_nb.runtime.monitor import Monitor
from stream_nb.runtime.quarantine import Quarantine
from stream_nb.settings import StateSettings
from stream_nb.state import files, snapshot

log = logging.getLogger(__name__)

_IDENTITY = "identity.json"
MOST_REPLAYED_BYTES = 512 << 20
"""A snapshot comes early rather than let a restart replay more than this."""


class FolderInUse(StateError):
    """Another process holds the lock of a state folder."""


class StateFolder:
    """Holds the folder's lock, and writes its snapshots. Without --state, it is a temporary one."""

    def __init__(self, settings: StateSettings, monitor: Monitor) -> None:
        self.is_temporary = not settings.state
        path = Path(settings.state or mkdtemp(prefix="stream-nb"))
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(path.iterdir()):
            with suppress(PermissionError):  # A mounted volume may be someone else's.
                path.chmod(0o700)
        self.path = path
        self.snapshots = snapshot.SnapshotStore(path)
        self.quarantine = Quarantine(path / "under-way")
        self._lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise FolderInUse(
                f"another process is using {path}, or another Stream: give each its own --state"
            ) from None
        self._every = settings.snapshot_every
        self._monitor = monitor
        self._saver = ThreadPoolExecutor(1, "snapshot")
        self._saving: Future[None] | None = None
        self._saved_at = time.monotonic()
        if paths := self.snapshots.paths():
            monitor.snapshot_at = paths[0].stat().st_mtime

    def subfolder(self, name: str) -> Path:
        """A private folder, even where the user made the state folder and left it open."""
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    def identity(self, fresh: dict[str, Any]) -> dict[str, Any]:
        """Whose folder this is. A new one takes `fresh`."""
        path = self.path / _IDENTITY
        if not path.exists():
            files.write_atomically(path, [orjson.dumps(fresh)])
        return identity_of(self.path)

    def snapshot_due(self, unsaved_bytes: int) -> bool:
        """Whether to take a snapshot now, with so much written since the last one."""
        if not unsaved_bytes or (self._saving and not self._saving.done()):
            return False
        late = time.monotonic() - self._saved_at >= self._every
        return late or unsaved_bytes >= MOST_REPLAYED_BYTES

    def save(self, *steps: Callable[[], None]) -> None:
        """Write a snapshot in the background. The journal covers for one that fails."""

        def attempt() -> None:
            try:
                for step in steps:
                    step()
                self._monitor.snapshot_at = time.time()
            except OSError as error:
                log.error("Could not write a snapshot in %s: %s. Will try again.", self.path, error)

        self.wait()
        self._saved_at = time.monotonic()
        self._saving = self._saver.submit(attempt)

    def wait(self) -> None:
        """Wait for the snapshot that is being written, if any."""
        saving = self._saving
        self._saving = None
        if saving:
            saving.result()

    def close(self) -> None:
        """Unlock the folder, and delete it if it is temporary."""
        self._saver.shutdown()
        fcntl.flock(self._lock, fcntl.LOCK_UN)  # A forked child's copy would keep it locked.
        os.close(self._lock)
        if self.is_temporary:
            shutil.rmtree(self.path, ignore_errors=True)


def identity_of(folder: Path) -> dict[str, Any]:
    """Whose a state folder is. That of one which nobody has used is empty."""
    path = folder / _IDENTITY
    try:
        return dict(orjson.loads(path.read_bytes())) if path.exists() else {}
    except (TypeError, ValueError):
        raise StateError(f"{path} is damaged: delete it, and start again") from None
