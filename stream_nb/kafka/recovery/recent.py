"""A partition's ledger, as a local cache of its partition of `<app>-recent`."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from stream_nb.errors import DamagedError
from stream_nb.kafka import wire
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.transaction import Transaction
from stream_nb.labels import LabelStore
from stream_nb.settings import StateSettings
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet, validating


def discard(folder: Path) -> None:
    """The head goes first: after a crash, what is left would pass for a log that had expired."""
    (folder / "head").unlink(missing_ok=True)
    shutil.rmtree(folder)


class Recent:
    """The disk is trusted only as far as its `head` file, which is written between transactions."""

    def __init__(
        self, app: App, partition: int, folder: Path, settings: StateSettings, shares: int
    ):
        self._app, self._topic, self._partition = app, app.topic("recent"), partition
        self._head, end, self._offset = folder / "head", 0, 0
        with suppress(FileNotFoundError, DamagedError):
            end, self._offset = snapshot.load(self._head).meta["head"]
        self.ledger = LabelStore(folder, end, settings, shares)
        if end and not self.ledger.is_whole():
            discard(folder)
            self.ledger, self._offset = LabelStore(folder, 0, settings, shares), 0

    def catch_up(self, end: int, offsets: tuple[int, int], keep_alive: Callable[[], None]) -> None:
        """Bring the ledger to the position `end`, from the topic's first and last `offsets`."""
        if self.ledger.end >= end:
            return
        assembler, start = wire.Assembler(), max(self._offset, offsets[0])
        for fetched in self._app.read_through(
            "recent", self._partition, start, offsets[1], keep_alive
        ):
            for packet, _, offset in assembler.feed(fetched):
                with validating():
                    self.ledger.restore(packet.arrays["block"].data, packet.meta["end"])
                self._offset = offset
            if self.ledger.end >= end:
                break
        self.ledger.skip_to(end)  # Past whatever the topic's retention has erased.
        self.ledger.recall_waits()

    def add_to(self, transaction: Transaction) -> int:
        """Send what the ledger has written. Returns its size."""
        blocks = self.ledger.take_blocks()
        end = self.ledger.end - (size := sum(map(len, blocks)))
        for block in blocks:
            end += len(block)
            packet = Packet({"end": end}, {"block": np.frombuffer(block, np.uint8)})
            transaction.add(self._topic, self._partition, packet, self._written)
        return size

    def syncer(self) -> Callable[[], None]:
        sync, head = self.ledger.syncer(), Packet({"head": [self.ledger.end, self._offset]}, {})

        def save() -> None:
            sync()
            snapshot.save(self._head, head, snapshot.PRIVATE)

        return save

    def _written(self, offset: int, _size: int) -> None:
        self._offset = offset
