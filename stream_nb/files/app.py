"""A stream without Kafka: an engine, its ledger and its outputs, kept in step on local disk."""

import logging
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import msgspec

from stream_nb import snapshot
from stream_nb.container import Packet
from stream_nb.engine import Engine, Monitor, Outcome
from stream_nb.engine.folder import StateFolder
from stream_nb.errors import StateError
from stream_nb.files.journal import Journal
from stream_nb.files.recovery import Progress, Read, recover
from stream_nb.files.sinks import Sink, portable
from stream_nb.labels import LateLabel, Ledger
from stream_nb.messages import Decoder, Messages, Records, Rejection
from stream_nb.models import changes
from stream_nb.models.layout import LEARN, PREDICT
from stream_nb.models.model import Model
from stream_nb.settings import Given, ModelSettings, StateSettings, StreamSettings

log = logging.getLogger(__name__)


class LocalApp:
    """Without a state folder, it keeps recent messages in a temporary one, and nothing else.

    Any thread may submit. With `durable`, what was submitted outlasts a power failure too.
    """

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
        self._kept = settings.state is not None
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._failure: BaseException | None = None
        self._unsaved = 0
        with ExitStack() as resources:
            path = settings.state or resources.enter_context(TemporaryDirectory(prefix="stream-nb"))
            self._folder = StateFolder(Path(path), settings.snapshot_every, self.monitor)
            resources.callback(self._folder.close)
            if app := self._folder.identity({"app": None}).get("app"):
                raise StateError(f"{path} belongs to the Kafka app {app}: use another --state")
            self._output = Sink(stream.output, sys.stdout.buffer) if stream.output else None
            self._errors = Sink(stream.errors, sys.stderr.buffer)
            self._sinks = [sink for sink in (self._output, self._errors) if sink]
            for sink in self._sinks:
                resources.callback(sink.close)
            resources.callback(self._folder.wait)
            self._journal = Journal(self._folder.subfolder("journal"))
            self._begin(given, seed, settings)
            self._resources = resources.pop_all()
        self._ticker = threading.Thread(target=self._tick, name="upkeep", daemon=True)
        self._ticker.start()

    def submit(self, records: Records, decoder: Decoder) -> Outcome:
        """Answer, learn and commit records that cannot be read again."""
        messages = decoder.decode(records)
        self.engine.trial.check(messages, decoder)
        return self.submit_messages(messages, records, PREDICT | LEARN)

    def submit_messages(
        self,
        messages: Messages,
        records: Records,
        action: int,
        read: tuple[str, Read] | None = None,
    ) -> Outcome:
        """`read` names the records' file, and how far it has now been read."""
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                started = time.perf_counter()
                outcome = self.engine.process(messages, records, self._ledger, action)
                self.monitor.processed(outcome, time.perf_counter() - started)
                self.progress.inputs.update([read] if read else [])
                self.progress.replayable = read is not None
                self._commit(outcome.answers, outcome.rejections + self._expired())
            except BaseException as error:  # Memory is ahead of the disk, and there is no undo.
                self._failure = error
                raise
            return outcome

    def relabel(self, choose: Callable[[Ledger], list[LateLabel]]) -> None:
        """Apply the labels that `choose` takes from the ledger."""
        with self._lock:
            if self._ledger:
                self._commit(b"", self.engine.grant(choose(self._ledger), self._ledger).rejections)

    def close(self) -> None:
        self._closing.set()
        self._ticker.join()
        with self._resources, self._lock:
            self.monitor.ready = False
            if self._failure is None:
                self.progress.running = False
                self._commit(b"", self._ledger.give_up() if self._ledger and not self._kept else [])
                if self._kept:
                    self._snapshot()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, given: Given, seed: Packet | None, settings: StateSettings) -> None:
        fresh = not self._folder.shelf.paths() and not self._journal.paths()
        if fresh:
            model = Model.from_state(seed, given) if seed else Model(ModelSettings.pick(given))
            self.progress = Progress(portable(self._folder.path.resolve()))
        else:
            model, self.progress = recover(self._folder, self._journal, self._sinks)
            model = model.with_settings(given)
            log.info("Going on from the model in %s.", self._folder.path)
        self.engine = Engine(model, given, on_trial=not self.progress.ledger)
        self._ledger = None
        if settings.window_days:
            self._ledger = Ledger(self._folder.subfolder("recent"), self.progress.ledger, settings)
        else:
            shutil.rmtree(self._folder.subfolder("recent"))
        if self._kept:
            model.track_changes()
            if fresh:  # The journal starts with a snapshot, so that it needs no other.
                self._journal.start_file(0)
                self._journal.append(self._state(), sync=True)
            self._journal.start_file(self.progress.entry + 1)
        for sink in self._sinks:
            if fresh:
                sink.cut()
            sink.resume(self.progress.outputs.get(sink.name), crashed=self.progress.running)
        self.progress.running, self.progress.replayable = True, False
        self._commit(b"", [], settings=model.settings.as_given())
        self.monitor.engine, self.monitor.ready = self.engine, True

    def _commit(self, answers: bytes, rejections: list[Rejection], **meta: object) -> None:
        started = time.perf_counter()
        # 1. Write the answers. A file is cut back after a crash, and a pipe gets them again.
        #    But from pipe to pipe they go last, so that an answer shows that its label was kept.
        self._errors.reject(rejections)
        self.monitor.rejected(rejections)
        early = self._output and (self._output.name or self.progress.replayable)
        if self._output and early:
            self._output.write(answers)
        # 2. The journal entry is the commit.
        self.progress.entry += 1
        self.progress.outputs.update({sink.name: sink.size for sink in self._sinks if sink.name})
        if self._ledger:
            self._unsaved += sum(map(len, self._ledger.take_blocks()))
            self.progress.ledger = self._ledger.end
            if self._durable and self._kept:
                self._ledger.syncer()()
        if self._kept:
            entry = changes.to_packet(self.engine.model.take_changes())
            entry.meta.update(meta, progress=msgspec.to_builtins(self.progress))
            self._unsaved += self._journal.append(entry, sync=self._durable)
        if self._output and not early:
            self._output.write(answers)
        # 3. Erase what has expired, and take a snapshot if one is due.
        if self._ledger:
            self._ledger.erase()
        self.monitor.committed(time.perf_counter() - started)
        if self.progress.running and self._folder.snapshot_due(self._unsaved):
            self._snapshot()

    def _expired(self) -> list[Rejection]:
        return self._ledger.expire() if self._ledger else []

    def _tick(self) -> None:
        """Expire, erase and take snapshots while no input comes."""
        while not self._closing.wait(0.5):
            with self._lock:
                if self._failure:
                    return
                try:
                    if expired := self._expired():
                        self._commit(b"", expired)
                    elif self._folder.snapshot_due(self._unsaved):
                        self._snapshot()
                    elif self._ledger:
                        self._ledger.erase()
                except OSError as error:
                    self._failure = error

    def _state(self) -> Packet:
        with self.engine.lock:
            state = self.engine.model.state()
        state.meta["progress"] = msgspec.to_builtins(self.progress)
        return state

    def _snapshot(self) -> None:
        syncs = [self._ledger.syncer()] if self._ledger else []
        self._unsaved = 0
        if not self._kept:  # Syncing also moves the ledger's full indexes out of memory.
            return self._folder.save(syncs[0]) if syncs else None
        state, entry = self._state(), self.progress.entry
        self._journal.start_file(entry + 1)

        def write() -> None:
            for sync in (*syncs, *(sink.sync for sink in self._sinks)):
                sync()
            self._folder.shelf.add(state, entry)
            if len(numbers := self._folder.shelf.numbers()) >= snapshot.KEPT:
                self._journal.trim(numbers[snapshot.KEPT - 1])

        return self._folder.save(write)
