"""One input partition, with its relay and feedback partitions: bytes in and out of its task."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial

from stream_nb.errors import RegistryUnavailable
from stream_nb.kafka import relay
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.recovery.label_cache import LabelCache
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.recovery.partition_recovery import ENTRY_NOTE
from stream_nb.kafka.recovery.published import uploaded
from stream_nb.kafka.rereading.input_log import Rereading
from stream_nb.kafka.topology.app import Topology
from stream_nb.kafka.topology.checkpoint import JournalHeader, PartitionCheckpoint
from stream_nb.kafka.transaction import Transaction
from stream_nb.kafka.worker.label_exchange import LabelExchange
from stream_nb.kafka.worker.output_router import OutputRouter
from stream_nb.labels.erasure import Erasure
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import LEARN
from stream_nb.runtime import Batch, BatchPipeline, Engine, Monitor, Outcome, StreamTask
from stream_nb.runtime.bursts import Bursts
from stream_nb.runtime.commands import carry_on
from stream_nb.runtime.quarantine import Quarantine
from stream_nb.runtime.text_field_check import TextFieldCheck
from stream_nb.serde.decoder import Decoder
from stream_nb.text import RECIPE


@dataclass(frozen=True)
class TaskContext:
    """What the partitions of a worker share."""

    worker: str
    """Its name in the group, which is its transactional id too."""
    topology: Topology
    model_store: ModelStore
    engine: Engine
    pipeline: BatchPipeline
    router: OutputRouter
    input_decoder: Decoder
    feedback_decoder: Decoder | None
    """None if the app has no feedback topic."""
    learn_record_decoder: Decoder
    text_field_check: TextFieldCheck
    monitor: Monitor
    quarantine: Quarantine
    rereading: Rereading


class Postponed(Exception):
    """The records from `offset` on cannot be decoded yet. Those before it have been taken."""

    def __init__(self, offset: int, cause: RegistryUnavailable) -> None:
        super().__init__(cause)
        self.offset = offset


class Partition:
    """Feeds a stream task from Kafka, and puts what comes of that into transactions.

    It has no label cache if the window is 0.
    """

    def __init__(self, number: int, context: TaskContext, cache: LabelCache | None) -> None:
        self.number = number
        self.checkpoint = context.model_store.checkpoints[number]
        store = cache.store if cache else None
        self.task = StreamTask(
            context.engine,
            store,
            context.monitor,
            decoder=context.input_decoder,
            quarantine=context.quarantine,
            text_field_check=context.text_field_check,
        )
        self.task.swaps = self.checkpoint.swaps
        self._context = context
        self._cache = cache
        self._bursts = Bursts(self.checkpoint.bursts)
        self._exchange = None
        if cache:
            self._exchange = LabelExchange(context.topology, number, cache.store, self.checkpoint)
            log = context.rereading.log_of(number, self.checkpoint, cache.store)
            cache.store.input_log = log
        answered = context.topology.manifest.answered_before
        self._first_to_answer = answered[number] if number < len(answered) else 0

    def take(self, fetched: Fetched, transaction: Transaction, *, wait: bool) -> None:
        """Answer and learn the records of one poll. May raise Postponed.

        Unless it is told to `wait`, the pipeline may still be at work on them when it returns.
        """
        topology = self._context.topology
        self.task.follow_swaps(self._context.model_store.swaps)
        if fetched.topic in topology.inputs:
            self._take_input(fetched, transaction, wait=wait)
            return
        self._context.pipeline.drain()
        if fetched.topic == topology.feedback:
            self._take_feedback(fetched)
        else:
            for run in topology.app.foreign.skip("relay", fetched):
                self._take_relayed(relay.read(run), transaction)

    def tend(self) -> bool:
        """Do what time alone calls for, and a part of any command.

        Returns whether there is now something to commit.
        """
        has_obeyed = self._carry_on_command()
        if not self._cache or not self._exchange:
            return has_obeyed
        checkpoints = self._context.model_store.checkpoints
        store = self._cache.store
        store.share_room(other.kept_bytes for other in checkpoints if other is not self.checkpoint)
        has_expired = self.task.expire()
        has_shrunk = store.size != self.checkpoint.kept_bytes
        return has_obeyed or has_expired or has_shrunk or self._exchange.is_announcement_due()

    def has_moved(self, positions: PartitionCheckpoint) -> bool:
        """With no record read, it may still have passed a marker or an aborted transaction."""
        checkpoint = self.checkpoint
        return (
            positions.input != checkpoint.input
            or positions.relay != checkpoint.relay
            or not positions.feedback.items() <= checkpoint.feedback.items()
        )

    def seal(self, transaction: Transaction, positions: PartitionCheckpoint) -> int:
        """Add the errors, the kept messages, the journal entry and the offsets.

        Returns the size of the kept messages.
        """
        topology = self._context.topology
        checkpoint = self.checkpoint
        work = self.task.checkpoint()
        if work.rejections:
            transaction.records.append(self._context.router.errors(self.number, work.rejections))
        checkpoint.waiting = 0
        if self._cache and self._exchange:
            transaction.records += self._exchange.seal()
            self._cache.add_to(transaction, work.blocks)
            checkpoint.label_store = work.store_end
            checkpoint.kept_bytes = self._cache.store.size
            checkpoint.waiting = self._cache.store.waiting
        checkpoint.bursts = self._bursts.leaders(fewest=2)  # Other partitions may have more.
        checkpoint.entry += 1
        checkpoint.swaps = self.task.swaps
        checkpoint.owner = self._context.worker
        checkpoint.recipe = RECIPE
        checkpoint.input = positions.input
        checkpoint.relay = positions.relay
        checkpoint.feedback |= positions.feedback

        entry = changes.to_packet(work.changes).with_header(JournalHeader(checkpoint))
        transaction.add_packet(topology.app.topic("journal"), self.number, entry, self._journalled)
        note = f"{ENTRY_NOTE}{checkpoint.entry}"
        transaction.offsets[topology.places[self.number]] = checkpoint.input, note
        for number, key in topology.feedback_of(self.number).items():  # Only for lag monitors.
            transaction.offsets[str(topology.feedback), number] = checkpoint.feedback[key], ""
        return sum(map(len, work.blocks))

    def _carry_on_command(self) -> bool:
        """Do a part of the oldest command. Returns whether there was one."""
        commands = self.checkpoint.commands
        if not commands:
            return False
        self.task.follow_swaps(self._context.model_store.swaps)
        self.checkpoint.has_erased |= isinstance(commands[0], Erasure)
        left = carry_on(self.task, commands[0], partial(uploaded, self._context.topology.app))
        self.checkpoint.swaps = self.task.swaps
        commands[:1] = [left] if left else []
        return True

    def _journalled(self, offset: int, size: int) -> None:
        self.checkpoint.journal = offset
        self.checkpoint.journal_bytes += size

    def _take_input(self, fetched: Fetched, transaction: Transaction, *, wait: bool) -> None:
        parts = [fetched]
        handover = bisect_left(fetched.offsets, self._first_to_answer)
        if 0 < handover < len(fetched.offsets):
            parts = [fetched.part(slice(handover)), fetched.part(slice(handover, None))]
        for part in parts:
            try:
                batch = self.task.prepare(self._context.router.records(part))
            except RegistryUnavailable as error:
                raise Postponed(part.offsets[0], error) from None
            self._context.pipeline.put(partial(self._answer, transaction), batch, wait=wait)

    def _answer(self, transaction: Transaction, batch: Batch) -> None:
        outcome = self.task.process(batch)
        self._note(outcome)
        if batch.records.offsets[0] >= self._first_to_answer:  # Else the replaced app has answered.
            transaction.records += self._context.router.answers(batch.records, outcome)

    def _note(self, outcome: Outcome) -> None:
        checkpoint = self.checkpoint
        checkpoint.messages += len(outcome.answered)
        self._bursts.add(outcome.first_labels.complaints())
        if outcome.disputers:
            ranked = self._context.engine.rank(checkpoint.disputers, outcome.disputers)
            checkpoint.disputers = ranked.names

    def _take_feedback(self, fetched: Fetched) -> None:
        try:
            assert self._context.feedback_decoder
            self._learn(fetched, self._context.feedback_decoder)
        except RegistryUnavailable as error:
            raise Postponed(fetched.offsets[0], error) from None

    def _learn(self, fetched: Fetched, decoder: Decoder) -> None:
        outcome = self.task.handle(self._context.router.records(fetched), LEARN, decoder)
        self._note(outcome)

    def _take_relayed(self, relayed: relay.Relayed, transaction: Transaction) -> None:
        self.checkpoint.commands += relayed.commands
        for run in relayed.teaching:
            if run.keys[0] == relay.LEARN:
                self._learn(run, self._context.learn_record_decoder)
                continue
            with self._context.engine.lock:
                for tenant in filter(None, run.values):
                    self._context.engine.model.forget_tenant(tenant.decode(errors="replace"))
        if self._exchange:
            if relayed.grants:
                self._note(self.task.grant(relayed.grants))
            transaction.records += self._exchange.answer(relayed)
