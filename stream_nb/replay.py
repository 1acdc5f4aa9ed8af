"""Reading a stored model: a model file, or a state folder with its journal replayed.

Nothing here takes a lock or changes a file, so a stream may be running in the folder.
"""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from stream_nb.errors import StateError
from stream_nb.models import loading
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.state import snapshot
from stream_nb.state.journal import Journal
from stream_nb.state.packet import Packet, validating
from stream_nb.state.progress import Progress, StreamHeader

log = logging.getLogger(__name__)


class Commit(NamedTuple):
    """Where a stream without Kafka stood after one of its commits."""

    model: CountingModel
    decisions: DecisionSettings | None
    """The folders of the first release have stored none."""
    progress: Progress


def read_model(source: snapshot.File) -> Packet:
    """Read a model file, a file object, or a state folder as of its last commit.

    A Kafka worker's journal is in Kafka, so its folder gives its newest snapshot.
    """
    if not isinstance(source, str | os.PathLike) or not _journal_of(Path(source)).paths():
        return snapshot.load(source)
    commit, has_gap = _replay_steadily(Path(source), lambda _: False)
    if has_gap:
        log.warning("Warning: the journal in %s has a gap, so later labels are left out.", source)
    return loading.with_decisions(commit.model.state(), commit.decisions or DecisionSettings())


def last_commit(folder: Path, is_torn: Callable[[Progress], bool] = lambda _: False) -> Commit:
    """Find where a folder's stream has to go on from.

    It stops before a commit whose input can be read again, if that commit `is_torn`.
    """
    commit, has_gap = _replay_steadily(folder, is_torn)
    if has_gap:
        raise StateError(
            f"the journal in {folder} has a gap after its last sound snapshot. "
            "To go on from that snapshot, pass the folder as --model, with another --state"
        )
    return commit


def holds_state(folder: Path) -> bool:
    """Whether a stream has used this folder."""
    return bool(snapshot.SnapshotStore(folder).paths() or _journal_of(folder).paths())


def snapshots_of(folder: Path) -> Iterator[Packet]:
    """A stream's sound snapshots, newest first. The last may be the first entry of its journal."""
    first_entry = islice(_journal_of(folder).entries(0), 1)
    packets = chain(snapshot.SnapshotStore(folder).newest_first(), first_entry)
    return (packet for packet in packets if "progress" in packet.meta)


def _replay_steadily(folder: Path, is_torn: Callable[[Progress], bool]) -> tuple[Commit, bool]:
    """Replay, and begin again if a running stream has deleted what was still to be read.

    It deletes files only after a new snapshot, so without one, what is missing is really lost.
    """
    snapshots = snapshot.SnapshotStore(folder)
    while True:
        before = snapshots.paths()
        try:
            commit, has_gap = _replay(folder, is_torn)
            if not has_gap or snapshots.paths() == before:
                return commit, has_gap
        except (FileNotFoundError, StateError):
            if snapshots.paths() == before:
                raise


def _replay(folder: Path, is_torn: Callable[[Progress], bool]) -> tuple[Commit, bool]:
    """Replay the journal on the newest snapshot, and say whether a gap cut that short."""
    start = next(snapshots_of(folder), None)
    if start is None:
        raise StateError(
            f"no snapshot in {folder} can be read, and its journal does not reach back "
            "to the start. Put a backup there, or begin again with another --state"
        )
    journal = _journal_of(folder)
    model = CountingModel.from_state(start)
    header = start.header(StreamHeader)
    reached = header.progress
    decisions = header.decisions
    has_gap = False
    files_before = journal.paths()  # A stream that runs meanwhile may start another.
    for entry in journal.entries(reached.entry + 1):
        header = entry.header(StreamHeader)
        if header.progress.replayable and is_torn(header.progress):
            break
        reached = header.progress
        decisions = header.decisions or decisions
        if header.settings:
            with validating():
                model = model.with_settings(ModelSettings.pick(header.settings))
        for change in changes.from_packet(entry):
            model.apply(change)
    else:
        has_gap = any(int(path.stem) > reached.entry + 1 for path in files_before)
    with validating():
        stored = DecisionSettings.pick(decisions) if decisions else None
    return Commit(model, stored, reached), has_gap


def _journal_of(folder: Path) -> Journal:
    return Journal(folder / "journal")
