"""The work of one input partition, and of the relay and feedback partitions that go with it."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import partial

import msgspec

from stream_nb.jit.types import Indices
from stream_nb.kafka import relay
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.output_router import OutputRouter
from stream_nb.kafka.poll_sizer import in_parts
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.recovery.recent import Recent
from stream_nb.kafka.topology.app import PartitionCheckpoint
from stream_nb.kafka.topology.joining import Topology
from stream_nb.kafka.transaction import Transaction
from stream_nb.labels import LabelStore
from stream_nb.messages import Records, Rejection
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.runtime import Batch, BatchPipeline, Engine, Monitor, Outcome
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import InputSettings

_SWEPT_A_SECOND = 20_000
_RELAY_GRACE = 5.0  # Seconds for a question to be answered.


@dataclass(frozen=True)
class TaskContext:
    """What the partitions of a worker share."""

    layout: Topology
    replica: ModelStore
    engine: Engine
    lane: BatchPipeline
    outbox: OutputRouter
    decoder: Decoder
    feedback_decoder: Decoder
    monitor: Monitor


class Partition:
    def __init__(self, number: int, tools: TaskContext, recent: Recent | None) -> None:
        self.number, self.recent, self._tools = number, recent, tools
        self.ledger: LabelStore | None = recent.ledger if recent else None
        self.bookmark: PartitionCheckpoint = tools.replica.bookmarks[number]
        self._relay = tools.layout.app.topic("relay")
        self._others = [p for p in range(tools.layout.partitions) if p != number]
        self._rejections: list[Rejection] = []
        self._changes: list[changes.Change] = []
        self._swept_at = 0.0
        self._clocks = deque([(0.0, 0)])
        """When each sweep was, and how far the input had been read by then."""
        if self.ledger:
            self.ledger.clock = self.bookmark.clock

    @property
    def messages_elsewhere(self) -> int:
        return sum(self._tools.replica.bookmarks[p].messages for p in self._others)

    def take(self, fetched: Fetched, transaction: Transaction) -> None:
        tools = self._tools
        if fetched.topic == self._relay:
            self._take_relayed(relay.sort(fetched), transaction)
        elif fetched.topic == tools.layout.input:
            self._answer_all(in_parts(fetched), transaction)
        else:
            records = tools.outbox.records(fetched, f"{fetched.topic}:{fetched.partition}")
            records.origin = f"{fetched.topic}: "
            self._learn(records, tools.feedback_decoder)
        with tools.engine.lock:
            self._changes += tools.engine.model.take_changes()

    def tend(self, transaction: Transaction, clock: int) -> bool:
        """Expire labels, and ask again about those that wait. Returns whether it did either."""
        if (
            not self.ledger
            or time.monotonic() - self._swept_at < self.ledger.waiting / _SWEPT_A_SECOND
        ):
            return False
        self._swept_at = time.monotonic()
        grace = _RELAY_GRACE if self._others else 0
        # Old input passes a window in moments, so give up only on what has been asked about since.
        self._clocks.append((self._swept_at, clock))
        while len(self._clocks) > 1 and self._clocks[1][0] <= self._swept_at - grace:
            self._clocks.popleft()
        overdue = self.ledger.overdue(self._clocks[0][1], int(1000 * grace))
        self._rejections += self.ledger.expire(overdue)
        sweeps = self.ledger.waiting > 0 and self.bookmark.swept < self.messages_elsewhere
        if sweeps:
            self._ask(self.ledger.questions(), transaction)
            self.bookmark.swept = self.messages_elsewhere
        return sweeps or bool(self._rejections)

    def has_moved(self, positions: PartitionCheckpoint) -> bool:
        """With no record read, it may still have passed a marker or an aborted transaction."""
        own = self.bookmark
        same = (positions.input, positions.relay) == (own.input, own.relay)
        return not (same and positions.feedback.items() <= own.feedback.items())

    def seal(self, transaction: Transaction, positions: PartitionCheckpoint) -> int:
        """Add the journal entry and the offsets. Returns the size of the recent messages added."""
        tools, bookmark, size = self._tools, self.bookmark, 0
        if self._rejections:
            transaction.parcels.append(tools.outbox.errors(self.number, self._rejections))
            tools.monitor.rejected(self._rejections)
            self._rejections = []
        if self.ledger and self.recent:
            self._ask(self.ledger.questions(since=bookmark.ledger), transaction)
            if not bookmark.waiting:
                bookmark.swept = self.messages_elsewhere
            size = self.recent.add_to(transaction)
            bookmark.ledger, bookmark.clock = self.ledger.end, self.ledger.clock
        bookmark.waiting = self.ledger.waiting if self.ledger else 0
        bookmark.entry += 1
        bookmark.input, bookmark.relay = positions.input, positions.relay
        bookmark.feedback = bookmark.feedback | positions.feedback

        entry, self._changes = changes.to_packet(self._changes), []
        entry.meta["bookmark"] = msgspec.to_builtins(bookmark)
        transaction.add(tools.replica.topic, self.number, entry, self._journalled)
        transaction.offsets[tools.layout.input, self.number] = (
            bookmark.input,
            f"entry {bookmark.entry}",
        )
        for partition, key in tools.layout.feedback_of(self.number).items():  # For lag monitors.
            transaction.offsets[str(tools.layout.feedback), partition] = bookmark.feedback[key], ""
        return size

    def _journalled(self, offset: int, size: int) -> None:
        self.bookmark.journal = offset
        self.bookmark.journal_bytes += size

    def _answer_all(self, parts: list[Fetched], transaction: Transaction) -> None:
        engine, lane = self._tools.engine, self._tools.lane
        for part in parts:
            records = self._tools.outbox.records(part, str(self.number))
            messages = engine.decode(records, self._tools.decoder)
            batch = engine.prepare(records, messages, PREDICT | LEARN, self.ledger)
            lane.put(partial(self._answer, part, transaction), batch, wait=part is parts[-1])

    def _answer(self, part: Fetched, transaction: Transaction, batch: Batch) -> None:
        transaction.parcels += self._tools.outbox.answers(part, batch.records, self._process(batch))

    def _learn(self, records: Records, decoder: Decoder) -> None:
        engine = self._tools.engine
        self._process(engine.prepare(records, decoder.decode(records), LEARN, self.ledger))

    def _process(self, batch: Batch) -> Outcome:
        started = time.perf_counter()
        outcome = self._tools.engine.process(batch)
        self.bookmark.messages += len(outcome.answered)
        self._note(outcome, started)
        return outcome

    def _note(self, outcome: Outcome, started: float) -> None:
        self._rejections += outcome.rejections
        self._tools.monitor.processed(outcome, time.perf_counter() - started)

    def _take_relayed(self, relayed: relay.Relayed, transaction: Transaction) -> None:
        if relayed.lessons.values:
            self._learn(relayed.lessons, Decoder(InputSettings()))
        if not self.ledger:
            return
        if relayed.grants:
            started = time.perf_counter()
            self._note(self._tools.engine.grant(relayed.grants, self.ledger), started)
        for asker, questions in relayed.asks:
            claims = self.ledger.claims(questions)
            transaction.parcels += relay.pairs(
                self._relay, relay.CLAIM, self.number, [asker], claims
            )
        newest: dict[int, tuple[int, int]] = {}
        for claimant, claims in relayed.claims:
            for key, timestamp in claims.tolist():
                newest[key] = max(newest.get(key, (-1, -1)), (timestamp, claimant))
        granted = defaultdict(list)
        for late in self.ledger.release(newest):
            granted[newest[late.key][1]].append(late)
        transaction.parcels += [relay.grants(self._relay, *grant) for grant in granted.items()]

    def _ask(self, questions: Indices, transaction: Transaction) -> None:
        transaction.parcels += relay.pairs(
            self._relay, relay.ASK, self.number, self._others, questions
        )
