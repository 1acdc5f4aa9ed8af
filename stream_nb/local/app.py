"""A stream without Kafka: an engine, its ledger and its outputs, kept in step on local disk."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Self

from stream_nb.errors import StateError
from stream_nb.labels import LabelStore, LateLabel
from stream_nb.local.checkpoints import Checkpoints, Read, Recovery
from stream_nb.local.sinks import Sink
from stream_nb.messages import Messages, Records, Rejection
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.runtime import Batch, Engine, Monitor, Outcome
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import Given, StateSettings, StreamSettings
from stream_nb.state.packet import Packet

COMMIT_EVERY = 0.5
"""Seconds between commits from file to file. A stream with a pipe commits each batch."""
_TICK = 0.5


class LocalApp:
    """Any thread may submit. With `durable`, what was submitted outlasts a power failure too."""

    def __init__(
        self,
        given: Given,
        seed: Packet | None = None,
        monitor: Monitor | None = None,
        *,
        durable: bool = False,
    ) -> None:
        settings, stream = StateSettings.pick(given), StreamSettings.pick(given)
        self.monitor, self._durable = monitor or Monitor(), durable
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._failure: BaseException | None = None
        self._unsaved, self._committed_at, self._pending = 0, 0.0, False
        with ExitStack() as resources:
            folder = resources.enter_context(closing(StateFolder(settings, self.monitor)))
            if app := folder.identity({"app": None}).get("app"):
                raise StateError(
                    f"{folder.path} belongs to the Kafka app {app}: use another --state"
                )
            self._output = Sink(stream.output, sys.stdout.buffer) if stream.output else None
            self._errors = Sink(stream.errors, sys.stderr.buffer)
            sinks = [resources.enter_context(closing(s)) for s in (self._output, self._errors) if s]
            resources.callback(folder.wait)
            self._folder = folder
            self._recovery = (Checkpoints if settings.state else Recovery)(folder, sinks)
            self._begin(given, seed, settings)
            self._resources = resources.pop_all()
        self._ticker = threading.Thread(target=self._tick, name="upkeep", daemon=True)
        self._ticker.start()

    def prepare(self, records: Records, messages: Messages, action: int = PREDICT | LEARN) -> Batch:
        return self.engine.prepare(records, messages, action, self._ledger)

    def submit(self, batch: Batch, read: tuple[str, Read] | None = None) -> Outcome:
        """`read` names the records' file, and how far it has now been read."""
        with self._exclusively():
            started = time.perf_counter()
            outcome = self.engine.process(batch)
            self.monitor.processed(outcome, time.perf_counter() - started)
            self.progress.inputs.update([read] if read else [])
            self.progress.replayable = read is not None
            self._reject(outcome.rejections + self._expired())
            self._take_blocks()
            self._deliver(outcome.answers)
            return outcome

    def relabel(self, choose: Callable[[LabelStore], list[LateLabel]]) -> None:
        """Apply the labels that `choose` takes from the ledger."""
        with self._exclusively():
            if self._ledger:
                self._reject(self.engine.grant(choose(self._ledger), self._ledger).rejections)
                self._commit()

    def close(self) -> None:
        self._closing.set()
        self._ticker.join()
        with self._resources, self._lock:
            self.monitor.ready = False
            if self._failure is None:
                self.progress.running = False
                if self._ledger and self._folder.is_temporary:
                    self._reject(self._ledger.give_up())
                self._commit()
                if not self._folder.is_temporary:
                    self._snapshot()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.close()
        if self._failure and not failure:  # The ticker's, which no later batch has reported.
            raise self._failure

    def _begin(self, given: Given, seed: Packet | None, settings: StateSettings) -> None:
        model, self.progress = self._recovery.restore(given, seed)
        self.engine = Engine(model, given, on_trial=not self.progress.ledger)
        self._ledger, recent = None, self._folder.subfolder("recent")
        if settings.window_days:
            self._ledger = LabelStore(recent, self.progress.ledger, settings)
        else:
            shutil.rmtree(recent)
        self._recovery.resume(model, self.progress)
        self.progress.running, self.progress.replayable = True, False
        self._commit(settings=model.settings.as_given())
        self._keep_up()  # A crash may have come between a commit and its erasing.
        self.monitor.engine, self.monitor.ready = self.engine, True

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """After a failure, memory is ahead of the disk, and there is no undo."""
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                yield
            except BaseException as error:
                self._failure = error
                raise

    def _reject(self, rejections: list[Rejection]) -> None:
        self._errors.reject(rejections)
        self.monitor.rejected(rejections)

    def _deliver(self, answers: bytes) -> None:
        """Write a batch's answers and commit it, in the order that a crash harms least."""
        output, replayable = self._output, self.progress.replayable
        if output and output.name:  # A crash cuts the file back to the last commit.
            output.write(answers)
            self._pending = replayable and not self._is_commit_due()
            if not self._pending:
                self._commit()
        elif output and replayable:  # The pipe gets this batch's answers again.
            output.write(answers)
            self._commit()
        else:  # An answer shows that its label was kept.
            self._commit()
            if output:
                output.write(answers)

    def _is_commit_due(self) -> bool:
        if self._ledger and self._ledger.has_expired_blocks:
            return True  # A commit erases them, and the clock must not decide when that is.
        is_late = time.monotonic() - self._committed_at >= COMMIT_EVERY
        return is_late or self.engine.model.has_cut_changes  # Those would only pile up.

    def _commit(self, **meta: object) -> None:
        started = time.perf_counter()
        self._take_blocks()
        if self._ledger and self._durable:
            self._ledger.syncer()()
        model = self.engine.model
        self._unsaved += self._recovery.commit(model, self.progress, meta, sync=self._durable)
        self._committed_at, self._pending = time.monotonic(), False
        self.monitor.committed(time.perf_counter() - started)
        self._tidy()

    def _take_blocks(self) -> None:
        """They are on disk already, so only their size and their end matter here."""
        if self._ledger:
            self._unsaved += sum(map(len, self._ledger.take_blocks()))
            self.progress.ledger = self._ledger.end

    def _tidy(self) -> None:
        """With all committed, erase what has expired, and take a snapshot if one is due."""
        if self._ledger:
            self._ledger.erase()
        if self.progress.running and self._folder.snapshot_due(self._unsaved):
            self._snapshot()

    def _expired(self) -> list[Rejection]:
        return self._ledger.expire() if self._ledger else []

    def _tick(self) -> None:
        """Keep up while no input comes. A failure is raised to whoever submits next."""
        while not self._closing.wait(_TICK) and not self._failure:
            with suppress(Exception), self._exclusively():
                self._keep_up()

    def _keep_up(self) -> None:
        self._reject(expired := self._expired())
        if expired or self._pending:
            self._commit()
        else:
            self._tidy()

    def _snapshot(self) -> None:
        self._unsaved = 0
        with self.engine.lock:
            write = self._recovery.snapshot(self.engine.model, self.progress)
        self._folder.save(*([self._ledger.syncer()] if self._ledger else []), write)
