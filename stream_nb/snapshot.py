"""Snapshots on disk: written atomically, thinned out with age, and passed over if damaged."""

import logging
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from stream_nb.container import Bytes, Packet, pack, unpack
from stream_nb.errors import DamagedError, InputError

log = logging.getLogger(__name__)

KEPT = 3
DAYS_KEPT = 7
_DAY = 86_400
_UNFINISHED = ".unfinished"


def write_atomically(path: Path, pieces: Iterable[Bytes]) -> None:
    """Leave either the old file or the whole new one, whenever the power fails."""
    handle, temporary = tempfile.mkstemp(_UNFINISHED, dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(handle)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def save(path: str | os.PathLike[str], state: Packet) -> None:
    write_atomically(Path(path), pack(state))


def load(path: str | os.PathLike[str]) -> Packet:
    """Read a model file, or the newest sound snapshot of a state folder."""
    path = Path(path)
    if path.is_dir():
        for state in Shelf(path).newest_first():
            return state
        raise InputError(f"{path} holds no snapshot that can be read")
    try:
        return unpack(path.read_bytes())
    except DamagedError as error:
        raise DamagedError(f"{path} cannot be loaded: {error}") from None


class Shelf:
    """The snapshots of a state folder: the last few, and one a day for a week."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "snapshots"

    def paths(self) -> list[Path]:
        """Newest first."""
        return sorted(self._folder.glob("[0-9]*-*Z.snb"), reverse=True)

    def newest_first(self) -> Iterator[Packet]:
        for path in self.paths():
            try:
                yield load(path)
            except DamagedError as error:
                log.warning("%s. Falling back to what came before it.", error)
            except FileNotFoundError:  # A running worker has just thinned it out.
                continue

    def add(self, state: Packet) -> None:
        self._folder.mkdir(exist_ok=True)
        for leftover in self._folder.glob(f"*{_UNFINISHED}"):
            leftover.unlink()
        number = max((int(path.name.partition("-")[0]) for path in self.paths()), default=0) + 1
        save(self._folder / f"{number:010}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.snb", state)
        self._thin()

    def _thin(self) -> None:
        paths, today = self.paths(), time.time() // _DAY
        first_of_day = {path.stat().st_mtime // _DAY: path for path in paths}
        daily = {path for day, path in first_of_day.items() if today - day <= DAYS_KEPT}
        for path in paths[KEPT:]:
            if path not in daily:
                path.unlink()
