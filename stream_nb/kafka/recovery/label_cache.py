"""A partition's label store on disk, as a cache of its partition of `<app>-recent`."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from stream_nb.errors import DamagedError
from stream_nb.kafka import wire
from stream_nb.kafka.topology.app import Topology
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint
from stream_nb.kafka.transaction import Transaction
from stream_nb.labels import LabelStore
from stream_nb.labels.erasure import blank_erased
from stream_nb.labels.log import SEGMENTS
from stream_nb.settings import StateSettings
from stream_nb.state import files, snapshot
from stream_nb.state.packet import Packet, validating

Mark = tuple[int, int]
"""A position in the label store, and the offset in the topic at which that begins."""


class _BlockHeader(msgspec.Struct):
    """The header of a packet on `<app>-recent`."""

    end: int
    """The label store's position after the packet's block."""


class _Head(msgspec.Struct):
    """The `head` file."""

    end: Mark = msgspec.field(default=(0, 0), name="head")
    marks: list[Mark] = []
    """Some earlier ones, in order, at which the topic can be trimmed."""


def discard(folder: Path) -> None:
    """Delete a cache. The head goes first, or what a crash left would pass for a whole store."""
    (folder / "head").unlink(missing_ok=True)
    shutil.rmtree(folder)


class LabelCache:
    """Keeps a label store and its topic in step.

    The disk is trusted only as far as the `head` file says, which is written between transactions.
    """

    def __init__(
        self, topology: Topology, partition: int, folder: Path, settings: StateSettings
    ) -> None:
        self._topology = topology
        self._topic = topology.app.topic("recent")
        self._partition = partition
        self._folder = folder
        self._settings = settings
        self._mark_spacing = settings.window_gb * 1e9 / topology.partitions / SEGMENTS
        self._open()
        if self.store.end and not self.store.is_whole():
            self._start_afresh()

    def catch_up(
        self, checkpoint: PartitionCheckpoint, offsets: range, keep_alive: Callable[[], None]
    ) -> None:
        """Bring the store to a checkpoint, from the `offsets` that the topic holds."""
        self._restore(checkpoint.label_store, offsets, keep_alive)
        if checkpoint.has_erased:
            blank_erased(self.store)  # The topic still has those texts.

    def _restore(self, end: int, offsets: range, keep_alive: Callable[[], None]) -> None:
        if self.store.end >= end:
            return
        if self.store.end and self._offset < offsets.start:
            self._start_afresh()  # What it holds may have been overridden in the deleted records.
        assembler = wire.Assembler()
        start = max(self._offset, offsets.start)
        app = self._topology.app
        for fetched in app.read_through("recent", self._partition, start, offsets.stop, keep_alive):
            for packet, _, offset in assembler.feed(fetched):
                position = packet.header(_BlockHeader).end
                with validating():
                    self.store.restore(packet.arrays["block"].data, position)
                self._reached(position, offset)
            if self.store.end >= end:
                break
        self.store.skip_to(end)  # Past whatever the topic's retention has erased.
        self.store.recall_waits()

    def add_to(self, transaction: Transaction, blocks: list[bytes]) -> None:
        """Send the blocks that the store has just written."""
        position = self.store.end - sum(map(len, blocks))
        for block in blocks:
            position += len(block)
            packet = Packet.of(_BlockHeader(position), {"block": np.frombuffer(block, np.uint8)})
            on_commit = partial(self._reached, position)
            transaction.add_packet(self._topic, self._partition, packet, on_commit)

    def expired_before(self) -> int:
        """The offset before which the topic holds only what the store has erased."""
        while len(self._marks) > 1 and self._marks[1][0] <= self.store.start:
            del self._marks[0]
        return self._marks[0][1] if self._marks and self._marks[0][0] <= self.store.start else 0

    def syncer(self) -> Callable[[], None]:
        """Return a function, for any thread, that makes the cache durable as far as it is now."""
        sync = self.store.syncer()
        head = Packet.of(_Head((self.store.end, self._offset), self._marks))

        def save() -> None:
            sync()
            snapshot.save(self._folder / "head", head, files.PRIVATE)

        return save

    def _open(self) -> None:
        head = _Head()
        with suppress(FileNotFoundError, DamagedError):
            head = snapshot.load(self._folder / "head").header(_Head)
        end, self._offset = head.end
        self._marks = head.marks
        self.store = LabelStore(self._folder, end, self._settings, self._topology.partitions)

    def _start_afresh(self) -> None:
        discard(self._folder)
        self._open()

    def _reached(self, position: int, offset: int, _size: int = 0) -> None:
        """Note that the topic has the store up to `position`, before `offset`."""
        self._offset = offset
        if not self._marks or position - self._marks[-1][0] >= self._mark_spacing:
            self._marks.append((position, offset))
