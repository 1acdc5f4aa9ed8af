"""The commands that wait in a state folder, a file each, until its stream has carried them out."""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from stream_nb.runtime import StreamTask, commands
from stream_nb.runtime.commands import Command, Swap
from stream_nb.state import files, snapshot
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


class Inbox:
    """The folder `commands` in a state folder. Any process may add to it."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "commands"

    def add(self, command: Command, model: Packet | None = None) -> Path:
        """Leave a command, and the `model` of a swap. Its file is deleted once it is done."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        path = self._folder / f"{time.time_ns()}.json"
        if model:
            snapshot.save(path.with_suffix(".snb"), model, files.PRIVATE)
        files.write_atomically(path, [msgspec.json.encode(command)])
        return path

    def carry_on(self, task: StreamTask, commit: Callable[[], None]) -> bool:
        """Do a part of the oldest command, between two calls of `commit`. Returns if there was one.

        A file that cannot be read is set aside.
        """
        for path in sorted(self._folder.glob("[0-9]*.json")):
            try:
                command = msgspec.json.decode(path.read_bytes(), type=Command)
            except (msgspec.DecodeError, PermissionError) as error:
                log.warning("Warning: %s cannot be carried out: %s", path, error)
                path.rename(path.with_suffix(".refused"))
                continue
            commit()
            left = commands.carry_on(task, command, partial(_model_beside, path))
            commit()
            if left:
                files.write_atomically(path, [msgspec.json.encode(left)])
            else:
                path.unlink()
                path.with_suffix(".snb").unlink(missing_ok=True)
            return True
        return False


def _model_beside(command_file: Path, _: Swap) -> Packet:
    return snapshot.load(command_file.with_suffix(".snb"))
