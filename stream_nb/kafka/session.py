"""The worker's loop, for as long as one set of clients lasts.

There is no undo code. After any failure the session is dropped, model and all, and the next one
starts from a snapshot and the journal.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress

from stream_nb.kafka.clients import Fenced, Fetched, Generation, Membership, Unavailable
from stream_nb.kafka.lag_monitor import LagMonitor
from stream_nb.kafka.output_router import OutputRouter
from stream_nb.kafka.partition import Partition, TaskContext
from stream_nb.kafka.poll_sizer import PollSizer
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.recovery.partition_recovery import Interrupted, PartitionRecovery
from stream_nb.kafka.recovery.recent import Recent
from stream_nb.kafka.recovery.snapshot_manager import SnapshotManager
from stream_nb.kafka.topology.app import PartitionCheckpoint
from stream_nb.kafka.topology.joining import Topology
from stream_nb.kafka.transaction import Transaction
from stream_nb.runtime import BatchPipeline, Engine, Monitor
from stream_nb.runtime.folder import StateFolder
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import AppSettings, Given, InputSettings, StateSettings

log = logging.getLogger(__name__)

TEND_EVERY = 0.5
_IDLE_WAIT, _LIVELY_WAIT = 0.1, 0.01
_BACKLOG = 1000  # A batch this large has more behind it: learn that while this one commits.


class Session:
    def __init__(
        self,
        layout: Topology,
        given: Given,
        folder: StateFolder,
        monitor: Monitor,
        stop: threading.Event,
    ) -> None:
        self._settings, self._state = AppSettings.pick(given), StateSettings.pick(given)
        self._layout, self._folder, self._monitor, self._stop = layout, folder, monitor, stop
        self._relay = layout.app.topic("relay")
        replica = self._replica = ModelStore(
            layout.app, layout.manifest, folder.shelf.newest_first()
        )
        fresh = not any(bookmark.messages for bookmark in replica.bookmarks)
        engine = self._engine = Engine(replica.model, given, on_trial=fresh)
        replica.lock = engine.lock
        replica.model.track_changes()
        decoding = InputSettings.pick(given)
        json = Decoder(InputSettings.pick({**given, "format": "json"}))
        self._tools = TaskContext(
            layout,
            replica,
            engine,
            BatchPipeline(),
            OutputRouter(layout, given),
            Decoder(decoding),
            json,
            monitor,
        )
        self._keeper = SnapshotManager(layout, replica, folder, stop)
        self._lookout = LagMonitor(layout, replica)
        failed = monitor.engine is not None
        self._pace, self._side_pace = (
            PollSizer(after_failure=failed),
            PollSizer(after_failure=failed),
        )
        self._generation: Generation | None = None
        self._partitions: dict[int, Partition] = {}
        self._held: dict[int, Recent] = {}
        self._committing: Future[Transaction] | None = None
        self._tended_at = self._side_at = 0.0

    def run(self, name: str) -> None:
        """Work until asked to stop or, with `until_end`, until nothing is left to do."""
        app, timeout = self._layout.app, self._settings.session_timeout
        with ExitStack() as clients:
            clients.callback(self._folder.wait)
            clients.enter_context(self._tools.lane)
            self._committer = clients.enter_context(ThreadPoolExecutor(1, "commit"))
            # The writer comes first: it aborts the transaction that a crash may have left open.
            batch_bytes = self._tools.outbox.batch_bytes
            self._writer = clients.enter_context(
                app.client.writer(name, timeout=0.75 * timeout, batch_bytes=batch_bytes)
            )
            clients.callback(self._committer.shutdown)
            self._reader = clients.enter_context(app.reader())
            stable = app.admin.offsets(self._replica.topic, self._replica.partitions, "stable")
            self._replica.catch_up(self._reader, stable)
            self._engine.warm_up(self._folder.path)
            self._monitor.engine = self._engine
            headers = self._tools.outbox.needs_headers
            terms = Membership(app.name, name, self._layout.input, timeout, 4 * timeout, headers)
            self._member = clients.enter_context(app.client.member(terms))
            try:
                while not self._stop.is_set():
                    self._turn()
            except Fenced:
                self._await_namesake()
                raise
            self._snapshot()

    def _await_namesake(self) -> None:
        """Let one join, so that a poll raises NameTaken. Two that restart at once fence each other
        for ever."""
        deadline = time.monotonic() + self._settings.session_timeout
        while self._member.generation() and time.monotonic() < deadline and not self._stop.is_set():
            self._member.poll(1, _IDLE_WAIT)
            self._stop.wait(_LIVELY_WAIT)

    def _turn(self) -> None:
        """One transaction: poll, learn, and commit while the next turn polls and learns."""
        quiet_for = time.monotonic() - self._side_at
        wait = 0 if quiet_for < _LIVELY_WAIT else _LIVELY_WAIT if quiet_for < 1 else _IDLE_WAIT
        polled = self._pace.poll(self._member, self._engine.batch_limit, wait)
        generation = self._member.generation()
        if not generation or not self._generation or generation.serial != self._generation.serial:
            self._change_hands(generation)  # What was polled will be read again.
            return

        side = self._side_pace.poll(self._reader, self._engine.batch_limit, 0)
        work, transaction = self._share_out(polled + side), Transaction(generation)
        tending = time.monotonic() - self._tended_at >= TEND_EVERY
        for number, batches in work.items():
            for fetched in batches:
                self._partitions[number].take(fetched, transaction)
        self._settle()
        self._seal(transaction, work, tending=tending)
        if transaction.offsets:
            self._committing = self._committer.submit(self._commit, transaction)
        if sum(len(fetched.values) for fetched in polled) < _BACKLOG:
            self._settle()
        if tending:
            self._look_around(idle=not transaction.offsets)
        if side:
            self._side_at = time.monotonic()

    def _share_out(self, polled: list[Fetched]) -> dict[int, list[Fetched]]:
        """Fold other workers' journal entries in, and sort the rest by the partition to take it."""
        work = defaultdict[int, list[Fetched]](list)
        for fetched in polled:
            if fetched.topic == self._replica.topic:
                self._replica.fold(fetched)
            elif fetched.topic == self._layout.feedback:
                work[fetched.partition % len(self._layout.manifest.starts)].append(fetched)
            else:
                work[fetched.partition].append(fetched)
        return work

    def _seal(self, transaction: Transaction, worked: Collection[int], *, tending: bool) -> None:
        """With the last transaction committed, add each partition that has moved to this one."""
        for recent in self._held.values():
            recent.ledger.erase()
        for number in self._partitions if tending else worked:
            partition = self._partitions[number]
            tended = tending and partition.tend(transaction, self._lookout.clock())
            positions = self._positions(number)
            if number in worked or tended or partition.has_moved(positions):
                self._keeper.recent_bytes += partition.seal(transaction, positions)

    def _positions(self, number: int) -> PartitionCheckpoint:
        layout, position = self._layout, self._reader.position
        return PartitionCheckpoint(
            input=self._member.position(layout.input, number),
            relay=position(self._relay, number),
            feedback={
                key: position(str(layout.feedback), p)
                for p, key in layout.feedback_of(number).items()
            },
        )

    def _commit(self, transaction: Transaction) -> Transaction:
        started = time.perf_counter()
        transaction.commit(self._writer)
        self._monitor.committed(time.perf_counter() - started)
        return transaction

    def _settle(self) -> None:
        """Wait for the commit in flight."""
        committing, self._committing = self._committing, None
        if committing:
            committing.result().acknowledge()

    def _look_around(self, *, idle: bool) -> None:
        """Take a snapshot if one is due, and see whether the work is done."""
        if self._keeper.due():
            self._snapshot()
        finishing = idle and self._settings.until_end
        self._lookout.look(at_once=finishing)
        self._monitor.lag = self._lookout.lag(self._partitions)
        if finishing and self._lookout.all_done(self._reader, self._partitions):
            self._stop.set()
        self._tended_at = time.monotonic()

    def _snapshot(self) -> None:
        self._settle()  # A snapshot holds only what is committed.
        syncs = [recent.syncer() for recent in self._held.values()]
        self._keeper.snapshot(syncs, may_publish=0 in self._partitions)

    def _change_hands(self, generation: Generation | None) -> None:
        self._settle()
        for number in self._partitions:
            self._reader.drop(self._relay, number)
            for own in self._layout.feedback_of(number):
                self._reader.drop(str(self._layout.feedback), own)
            self._replica.follow(self._reader, number)
        self._partitions, self._generation, self._monitor.ready = {}, None, False
        self._lookout.look(at_once=generation is not None)
        if generation is None:
            return
        if max(generation.partitions, default=0) >= self._layout.partitions:
            raise Unavailable(f"{self._layout.input} has new partitions")
        if self._lookout.suspects_orphans(generation.partitions):
            self._member.rebalance()
            return
        clients, settings = (self._member, self._reader), (self._state, self._settings)
        takeover = PartitionRecovery(
            self._tools, *clients, self._folder, *settings, generation, self._stop.is_set
        )
        with suppress(Interrupted):
            self._partitions = takeover.run(self._held)
            self._generation, self._monitor.ready = generation, True
            log.info("Answering partitions %s of %s.", sorted(self._partitions), self._layout.input)
