"""The worker's loop, for as long as one set of clients lasts.

There is no undo code. After any failure the session is dropped, model and all, and the next one
starts from a snapshot and the journal.
"""

import logging
import threading
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple

from stream_nb.kafka.clients import Fenced, Fetched, Generation, Membership
from stream_nb.kafka.learn_record import learn_record_decoder
from stream_nb.kafka.recovery.label_cache import LabelCache
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.recovery.partition_recovery import Interrupted, PartitionRecovery
from stream_nb.kafka.recovery.snapshot_manager import SnapshotManager
from stream_nb.kafka.rereading.decoding import Decoders
from stream_nb.kafka.rereading.input_log import Rereading
from stream_nb.kafka.topology.app import Topology, describe_places
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint
from stream_nb.kafka.transaction import Transaction
from stream_nb.kafka.worker.lag_monitor import LagMonitor
from stream_nb.kafka.worker.output_router import OutputRouter
from stream_nb.kafka.worker.partition import Partition, Postponed, TaskContext
from stream_nb.kafka.worker.poll_sizer import BatchBudget, PollSizer
from stream_nb.kafka.worker.turn import Turn
from stream_nb.runtime import BatchPipeline, Monitor
from stream_nb.runtime.folder import StateFolder
from stream_nb.runtime.text_field_check import TextFieldCheck
from stream_nb.runtime.wiring import open_engine, topic_decoder
from stream_nb.settings import AppSettings, Config

log = logging.getLogger(__name__)

TEND_SECONDS = 0.5
"""How often a worker sees to expiry, snapshots and lag."""
_IDLE_WAIT = 0.1
_LIVELY_WAIT = 0.01
_REGISTRY_WAIT = 1.0
_REGISTRY_WARNING_SECONDS = 30
_LARGE_BYTES = 300_000  # A turn this large has more behind it: learn that while this one commits.


def transaction_timeout(settings: AppSettings) -> float:
    """By default this outlasts a quota's window, for which a broker may stall any batch.

    A takeover need not wait that long, since it aborts the transaction of a dead worker.
    """
    return 3 * settings.session_timeout


class _InFlight(NamedTuple):
    """A transaction that the commit thread is writing."""

    transaction: Transaction
    commit_seconds: Future[float]
    learn_seconds: float
    size: int


class Session:
    """Polls, learns and commits, until it is stopped or something fails.

    The `member` reads the inputs, as one of the app's group. The `consumer` reads the other
    partitions' journal, and the relay and feedback partitions that go with this worker's input.
    `config` is the one that `join` returned, which has the app's stored settings.
    """

    def __init__(
        self,
        name: str,
        topology: Topology,
        config: Config,
        folder: StateFolder,
        monitor: Monitor,
        budget: BatchBudget,
        stop: threading.Event,
    ) -> None:
        manifest = topology.manifest
        self._topology = topology
        self._app_settings = config.app
        self._state_settings = config.state
        self._folder = folder
        self._monitor = monitor
        self._budget = budget
        self._stop = stop
        self._relay = topology.app.topic("relay")

        self._model_store = ModelStore(topology.app, manifest, folder.snapshots.newest_first())
        is_new = not any(checkpoint.messages for checkpoint in self._model_store.checkpoints)
        self._engine = open_engine(self._model_store.model, config)
        self._model_store.lock = self._engine.lock
        self._model_store.model.track_changes()
        input_decoder = topic_decoder(config)
        decoders = Decoders(topology.app, config.reading, input_decoder)
        self._rereading = Rereading(
            topology, decoders, config.state, transaction_timeout(config.app)
        )
        self._context = TaskContext(
            name,
            topology,
            self._model_store,
            self._engine,
            BatchPipeline(),
            OutputRouter(topology, config.app),
            input_decoder,
            topic_decoder(config, feedback=True) if topology.feedback else None,
            learn_record_decoder(config.model),
            TextFieldCheck(config.input, is_new=is_new),
            monitor,
            folder.quarantine,
            self._rereading,
        )
        self._snapshots = SnapshotManager(topology, self._model_store, folder, stop)
        self._lag_monitor = LagMonitor(topology, self._model_store)
        self._member_sizer = PollSizer(budget, in_parts=True)
        self._consumer_sizer = PollSizer(budget)

        self._generation: Generation | None = None
        self._partitions: dict[int, Partition] = {}
        self._caches: dict[int, LabelCache] = {}
        self._in_flight: _InFlight | None = None
        self._tended_at = 0.0
        self._consumed_at = 0.0
        self._registry_warned_at: float | None = None

    def run(self) -> None:
        """Work until asked to stop or, with `until_end`, until nothing is left to do."""
        app = self._topology.app
        name = self._context.worker
        with ExitStack() as resources:
            resources.callback(self._folder.wait)
            resources.callback(self._rereading.close)
            resources.enter_context(self._engine)
            resources.enter_context(self._context.pipeline)
            # The producer comes first: it aborts the transaction that a crash may have left open.
            self._producer = resources.enter_context(
                app.client.producer(
                    name,
                    timeout=transaction_timeout(self._app_settings),
                    batch_bytes=self._context.router.batch_bytes,
                )
            )
            self._committer = resources.enter_context(ThreadPoolExecutor(1, "commit"))
            self._consumer = resources.enter_context(app.consumer())
            journal_ends = self._topology.offsets(self._model_store.topic, "stable")
            self._model_store.catch_up(self._consumer, journal_ends)
            self._engine.warm_up(self._folder.path)
            self._monitor.engine = self._engine
            timeout = self._app_settings.session_timeout
            terms = Membership(app.name, name, self._topology.inputs, timeout, 4 * timeout)
            self._member = resources.enter_context(app.client.group_consumer(terms))
            try:
                while not self._stop.is_set():
                    self._turn()
            except Fenced:
                self._await_namesake()
                raise
            self._folder.quarantine.clear()
            self._snapshot()

    def _await_namesake(self) -> None:
        """Give a worker with the same name time to join, so that a poll here raises NameTaken.

        If both started again at once, they would fence each other for ever.
        """
        deadline = time.monotonic() + self._app_settings.session_timeout
        while self._member.generation() and time.monotonic() < deadline and not self._stop.is_set():
            self._member.poll(1, _IDLE_WAIT)
            self._stop.wait(_LIVELY_WAIT)

    def _turn(self) -> None:
        """Make one transaction. Under a backlog, it commits while the next turn learns."""
        limit = self._engine.batch_limit
        polled = self._member_sizer.poll(self._member, limit, self._poll_wait())
        if not self._generation or self._has_changed_hands():
            self._change_hands(self._member.generation())  # What was polled will be read again.
            return
        if consumed := self._consumer_sizer.poll(self._consumer, limit, 0):
            self._consumed_at = time.monotonic()
        work = self._share_out(polled + consumed)

        turn = Turn(self._generation, self._context.pipeline)
        self._take(work, turn)
        self._take_backlog(turn)
        learn_seconds = turn.finish()
        is_tending = turn.started - self._tended_at >= TEND_SECONDS
        is_tending = is_tending and not self._has_changed_hands()
        self._await_commit()
        self._seal(turn, is_tending=is_tending)
        transaction = turn.transaction
        if transaction.offsets:
            committing = self._committer.submit(self._commit, transaction)
            self._in_flight = _InFlight(transaction, committing, learn_seconds, turn.bytes)
        if turn.bytes < _LARGE_BYTES:
            self._await_commit()
        if is_tending:
            self._look_around(is_idle=not transaction.offsets)
        if turn.is_postponed:
            self._stop.wait(_REGISTRY_WAIT)

    def _take_backlog(self, turn: Turn) -> None:
        """Poll on while the pipeline learns, until the input runs dry or the turn is full."""
        sizer = self._member_sizer
        while sizer.has_backlog and not turn.is_postponed and turn.bytes < self._budget.bytes:
            room = self._engine.batch_limit - turn.records
            if room <= 0:
                return
            polled = sizer.poll(self._member, room, 0, turn.bytes)
            if self._has_changed_hands():
                return  # The turn ends where it stood, and the broker decides if it may commit.
            self._take(self._share_out(polled), turn)

    def _has_changed_hands(self) -> bool:
        """Whether the last poll has ended the generation that this session works in."""
        now = self._member.generation()
        return not now or not self._generation or now.serial != self._generation.serial

    def _poll_wait(self) -> float:
        """How long to wait for input. The less, the more lately the other consumer had records."""
        quiet_seconds = time.monotonic() - self._consumed_at
        if quiet_seconds < _LIVELY_WAIT:
            return 0
        return _LIVELY_WAIT if quiet_seconds < 1 else _IDLE_WAIT

    def _share_out(self, polled: list[Fetched]) -> dict[int, list[Fetched]]:
        """Replay other workers' journal entries, and sort the rest by the partition to take it."""
        work = defaultdict[int, list[Fetched]](list)
        for fetched in polled:
            if fetched.topic == self._model_store.topic:
                self._model_store.replay(fetched)
            elif fetched.topic == self._topology.feedback:
                work[self._topology.feedback_reader(fetched.partition)].append(fetched)
            elif fetched.topic == self._relay:
                work[fetched.partition].append(fetched)
            else:
                work[self._topology.numbers[fetched.topic, fetched.partition]].append(fetched)
        return work

    def _take(self, work: dict[int, list[Fetched]], turn: Turn) -> None:
        """Hand the records to their partitions, or put them back.

        Once the schema registry has failed, all that may need it is put back untried, so that
        the next poll comes in time to keep the worker in its group.
        """
        wait = not self._member_sizer.has_backlog
        for number, polls in work.items():
            for fetched in polls:
                if turn.is_postponed and fetched.topic != self._relay:
                    self._put_back(fetched, fetched.offsets[0])
                    continue
                try:
                    turn.take(self._partitions[number], fetched, wait=wait)
                except Postponed as postponed:
                    turn.is_postponed = True
                    self._put_back(fetched, postponed.offset)
                    self._warn_of_registry(postponed)
            turn.positions[number] = self._positions(number)

    def _put_back(self, fetched: Fetched, offset: int) -> None:
        if fetched.topic in self._topology.inputs:
            self._member.resume(fetched.topic, fetched.partition, offset)
        else:
            self._consumer.follow(fetched.topic, fetched.partition, offset)

    def _warn_of_registry(self, postponed: Postponed) -> None:
        last = self._registry_warned_at
        if last is None or time.monotonic() - last >= _REGISTRY_WARNING_SECONDS:
            log.warning("Waiting for the schema registry: %s", postponed)
            self._registry_warned_at = time.monotonic()

    def _seal(self, turn: Turn, *, is_tending: bool) -> None:
        """With the last transaction committed, add each partition that has moved to this one."""
        for number in self._partitions if is_tending else turn.positions:
            partition = self._partitions[number]
            partition.task.committed()
            has_news = is_tending and partition.tend()
            positions = turn.positions.get(number) or self._positions(number)
            if number in turn.positions or has_news or partition.has_moved(positions):
                self._snapshots.unsaved_label_bytes += partition.seal(turn.transaction, positions)

    def _positions(self, number: int) -> PartitionCheckpoint:
        """Where the consumers stand in a partition's topics."""
        topology = self._topology
        return PartitionCheckpoint(
            input=self._member.position(*topology.places[number]),
            relay=self._consumer.position(self._relay, number),
            feedback={
                key: self._consumer.position(str(topology.feedback), p)
                for p, key in topology.feedback_of(number).items()
            },
        )

    def _commit(self, transaction: Transaction) -> float:
        started = time.perf_counter()
        transaction.commit(self._producer)
        seconds = time.perf_counter() - started
        self._monitor.committed(seconds)
        return seconds

    def _await_commit(self) -> None:
        in_flight = self._in_flight
        self._in_flight = None
        if in_flight:
            seconds = max(in_flight.commit_seconds.result(), in_flight.learn_seconds)
            self._budget.committed(in_flight.size, seconds)
            in_flight.transaction.acknowledge()

    def _look_around(self, *, is_idle: bool) -> None:
        """Take a snapshot if one is due, update the gauges, and see whether the work is done."""
        if self._snapshots.is_due():
            self._snapshot()
        may_be_done = is_idle and self._app_settings.until_end
        self._lag_monitor.refresh(at_once=may_be_done)
        self._rereading.refresh()
        self._monitor.lag = self._lag_monitor.lag(self._partitions)
        self._monitor.waiting = sum(p.checkpoint.waiting for p in self._partitions.values())
        if may_be_done and self._lag_monitor.all_done(self._consumer, self._partitions):
            self._stop.set()
        self._tended_at = time.monotonic()

    def _snapshot(self) -> None:
        self._await_commit()  # A snapshot holds only what is committed.
        self._snapshots.snapshot(self._partitions, self._caches)

    def _change_hands(self, generation: Generation | None) -> None:
        """Let go of all partitions, and take over those of a new generation, if there is one."""
        self._await_commit()
        self._release_partitions()
        self._lag_monitor.refresh(at_once=generation is not None)
        if generation is None:
            return
        assigned = self._topology.assigned(generation)
        if self._lag_monitor.suspects_orphans(assigned):
            self._member.rebalance()
            return
        recovery = PartitionRecovery(
            self._topology,
            self._app_settings,
            self._state_settings,
            self._model_store,
            self._folder,
            self._member,
            self._consumer,
            generation,
            self._stop.is_set,
        )
        with suppress(Interrupted):
            recovery.run(self._caches)
            checkpoints = self._model_store.checkpoints
            self._monitor.reassigned(
                [p for p in assigned if checkpoints[p].owner == self._context.worker]
            )
            self._rereading.refresh()
            if any(checkpoint.has_schemas for checkpoint in self._model_store.checkpoints):
                self._rereading.decoders.load_schemas()
            self._partitions = {
                p: Partition(p, self._context, self._caches.get(p)) for p in assigned
            }
            self._generation = generation
            self._monitor.ready = True
            log.info("Answering %s.", describe_places(generation.places))

    def _release_partitions(self) -> None:
        for number in self._partitions:
            self._consumer.drop(self._relay, number)
            for feedback_partition in self._topology.feedback_of(number):
                self._consumer.drop(str(self._topology.feedback), feedback_partition)
            self._model_store.follow(self._consumer, number)
        self._partitions = {}
        self._generation = None
        self._monitor.ready = False
