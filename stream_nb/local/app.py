"""A stream without Kafka: a stream task, whose commits go to a folder and its answers to a file."""

import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Self, TypeVar

from stream_nb.errors import StateError, StreamNBError
from stream_nb.labels import LabelStore
from stream_nb.local.checkpoints import Checkpoints, NoCheckpoints, refuse_kafka_folder
from stream_nb.local.inbox import Inbox
from stream_nb.local.sinks import Sink
from stream_nb.messages import Messages, Records
from stream_nb.models.counting.arrays import LEARN
from stream_nb.runtime import Batch, Engine, Monitor, Outcome, StreamTask
from stream_nb.runtime.folder import StateFolder
from stream_nb.runtime.text_field_check import TextFieldCheck
from stream_nb.runtime.wiring import open_engine
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import Config
from stream_nb.state.packet import Packet
from stream_nb.state.progress import Progress, Read
from stream_nb.watchdog import busy

log = logging.getLogger(__name__)

T = TypeVar("T")

COMMIT_EVERY = 0.5
"""Seconds between commits from file to file. A stream with a pipe commits each batch."""
_TICK = 0.5
_REST_AFTER_A_RETRY = 4  # Times as long as it took.


class LocalApp:
    """Runs a `StreamTask` on local disk. Any thread may call it.

    The stream's own input goes through `task.prepare` and `submit`. Work whose caller waits to hear
    that it is safe goes through `transact`. After a failure, memory is ahead of the disk. If the
    disk was at fault or a transaction failed, and no input would be lost, the app starts again
    from its last commit as soon as it can. Otherwise every later call raises that failure.
    """

    task: StreamTask
    """The stream's task. A new one takes its place when the app starts again."""

    def __init__(
        self,
        config: Config,
        seed: Packet | None = None,
        monitor: Monitor | None = None,
        *,
        errors: Sink | None = None,
    ) -> None:
        """A new folder starts from the model `seed`, whose settings `config` has taken already.

        `errors` takes the error records, in place of the file or the stderr that `config` names.
        """
        self.monitor = monitor or Monitor()
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._closing = threading.Event()
        self._is_closed = False
        self._may_start_again = False
        self._failure: BaseException | None = None
        self._retry_at = 0.0
        self._committed_at = 0.0
        self._unsaved_bytes = 0
        self._has_uncommitted_input = False
        with ExitStack() as resources:
            self._folder = resources.enter_context(closing(StateFolder(config.state, self.monitor)))
            self._folder.identity({"app": None})
            refuse_kafka_folder(self._folder.path)
            output = config.stream.output
            self._output = Sink(output, sys.stdout.buffer) if output else None
            self._errors = errors or Sink(config.stream.errors)
            sinks = [resources.enter_context(closing(s)) for s in (self._output, self._errors) if s]
            resources.callback(self._folder.wait)
            kind = NoCheckpoints if self._folder.is_temporary else Checkpoints
            self._checkpoints = kind(self._folder, sinks)
            self._open_engine = resources.enter_context(ExitStack())
            self._start(config, seed)
            self._resources = resources.pop_all()
        self._ticker = threading.Thread(target=self._tick, name="upkeep", daemon=True)
        self._ticker.start()

    @property
    def config(self) -> Config:
        """The stream's settings: those that the user stated, and else those that are stored."""
        return self._state.config

    @property
    def engine(self) -> Engine:
        """The engine of the app's task."""
        return self.task.engine

    @property
    def progress(self) -> Progress:
        """How far the stream has read and written."""
        return self._state.progress

    def submit(self, batch: Batch, read: tuple[str, Read] | None = None) -> Outcome:
        """Process a batch of the input, and write its answers.

        `read` names the records' file, and how far it has now been read.
        """
        return self._exclusively(lambda: self._submit(batch, read))

    def transact(self, work: Callable[[StreamTask, Progress], T]) -> T:
        """Do some work and commit it, all or nothing. Once it returns, no power failure loses it.

        Its answers do not go to the output.
        """
        return self._exclusively(lambda: self._transact(work), survives=BaseException)

    def learn(self, records: Records, messages: Messages, action: int = LEARN) -> Outcome:
        """Process messages that the caller has decoded, as one transaction."""
        return self.transact(
            lambda task, _: task.process(task.prepare_decoded(records, messages, action))
        )

    def committed_position(self) -> str | None:
        """The position that the last transaction to succeed left in the progress."""
        return self._exclusively(lambda: self.progress.position, survives=BaseException)

    def close(self, *, failed: bool = False) -> None:
        """Commit, take a snapshot, and release the folder, unless that has been done.

        If the caller has `failed`, the last records stay under suspicion of being poison.
        """
        if os.getpid() != self._process:
            return
        self._closing.set()
        self._ticker.join()
        with self._lock, self._resources:
            was_closed = self._is_closed
            self._is_closed = True
            self.monitor.ready = False
            if self._failure is None and not was_closed:
                if not failed:
                    self._folder.quarantine.clear()
                self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.close(failed=bool(failure))
        if self._failure and not failure:  # The ticker's, which no later batch has reported.
            raise self._failure

    def _submit(self, batch: Batch, read: tuple[str, Read] | None) -> Outcome:
        self._has_uncommitted_input = True
        if batch.plan.store is not self.task.store:  # The app has started again since.
            batch.offers.put(None)
            batch = self.task.prepare_decoded(batch.records, batch.messages, batch.action)
        outcome = self.task.process(batch)
        self.progress.inputs.update([read] if read else [])
        self.progress.replayable = read is not None
        self.task.expire()
        with busy("writing answers", waits=True):
            self._deliver(outcome.lines)
        return outcome

    def _transact(self, work: Callable[[StreamTask, Progress], T]) -> T:
        result = work(self.task, self.progress)
        self.task.expire()
        with busy("writing labels", waits=True):
            self._commit_for_good()
        return result

    def _stop(self) -> None:
        self.progress.running = False
        if self.task.store and self._folder.is_temporary:
            self.task.reject(self.task.store.give_up())
        self._commit()
        if not self._folder.is_temporary:
            self._snapshot()

    def _start(self, config: Config, seed: Packet | None = None) -> None:
        """Go on from the last commit."""
        self._state = self._checkpoints.restore(config, seed)
        self._open_engine.close()
        engine = self._open_engine.enter_context(open_engine(self._state.model, self.config))
        self.task = StreamTask(
            engine,
            self._open_store(),
            self.monitor,
            decoder=Decoder(self.config.reading),
            quarantine=self._folder.quarantine,
            text_field_check=TextFieldCheck(self.config.input, is_new=not self.progress.store_end),
        )
        self._checkpoints.resume(self._state)
        self.progress.running = True
        self._commit_for_good()  # What a crash left may not be on the disk yet.
        self._keep_up()  # A crash may have come between a commit and its erasing.
        self.monitor.engine = engine
        self.monitor.ready = True

    def _open_store(self) -> LabelStore | None:
        settings = self.config.state
        folder = self._folder.subfolder("recent")
        if not settings.window_days:
            shutil.rmtree(folder)
            return None
        store = LabelStore(folder, self.progress.store_end, settings)
        if store.size and not store.is_whole():
            log.warning("Warning: some of the kept messages in %s are missing or damaged.", folder)
        return store

    def _exclusively(self, action: Callable[[], T], survives: type[BaseException] = OSError) -> T:
        """Act under the lock. After a failure of the kind that it `survives`, it starts again."""
        if os.getpid() != self._process:
            raise StateError("a stream cannot be used in a forked process: open it after the fork")
        with self._lock:
            if self._is_closed:
                raise StateError(f"the stream in {self._folder.path} is closed")
            if self._failure:
                self._start_again_if_possible()
            if self._failure:
                raise self._failure.with_traceback(None)
            try:
                return action()
            except BaseException as error:
                self._failure = error
                self._may_start_again = isinstance(error, survives)
                self.monitor.ready = False
                raise

    def _start_again_if_possible(self) -> None:
        loses_nothing = not (self._has_uncommitted_input or self._folder.is_temporary)
        started = time.monotonic()
        if not (self._may_start_again and loses_nothing and started >= self._retry_at):
            return
        try:
            self._folder.wait()
            self._start(self.config)
        except (OSError, StreamNBError) as error:
            self._failure = error
            self._may_start_again = isinstance(error, OSError)
            self._retry_at = started + (time.monotonic() - started) * (1 + _REST_AFTER_A_RETRY)
        else:
            if isinstance(self._failure, OSError):
                log.warning("%s can be written again.", self._folder.path)
            self._failure = None

    def _deliver(self, answers: bytes) -> None:
        """Write a batch's answers and commit it, in the order that a crash harms least."""
        output = self._output
        replayable = self.progress.replayable
        if output and output.name:  # A crash cuts the file back to the last commit.
            output.write(answers)
            if replayable and not self._is_commit_due():
                self._errors.reject(self.task.take_rejections())
                self._count_blocks(self.task.store.take_blocks() if self.task.store else [])
            else:
                self._commit()
        elif output and replayable:  # The pipe gets this batch's answers again.
            output.write(answers)
            self._commit()
        else:  # An answer shows that its label was kept.
            self._commit()
            if output:
                output.write(answers)

    def _is_commit_due(self) -> bool:
        if self.task.store and self.task.store.has_expired_blocks:
            return True  # A commit erases them, and the clock must not decide when that is.
        is_late = time.monotonic() - self._committed_at >= COMMIT_EVERY
        return is_late or self.engine.model.has_cut_changes  # Those would only pile up.

    def _commit(self, *, sync: bool = False) -> None:
        started = time.perf_counter()
        store = self.task.store
        checkpoint = self.task.checkpoint()
        self._errors.reject(checkpoint.rejections)
        self._count_blocks(checkpoint.blocks)
        sync = sync and not self._folder.is_temporary
        if store:
            self.progress.store_end = checkpoint.store_end
            self.monitor.waiting = store.waiting
            if sync:
                store.syncer()()
        self._unsaved_bytes += self._checkpoints.commit(self._state, checkpoint.changes, sync=sync)
        self._committed_at = time.monotonic()
        self._has_uncommitted_input = False
        self.monitor.committed(time.perf_counter() - started)
        self._tidy()

    def _commit_for_good(self) -> None:
        """Commit work that no input would bring again, so that no power failure loses it."""
        self.progress.replayable = False
        self._commit(sync=True)

    def _count_blocks(self, blocks: list[bytes]) -> None:
        """The store has written them already, so only their size matters here."""
        self._unsaved_bytes += sum(map(len, blocks))

    def _tidy(self) -> None:
        """With all committed, erase what has expired, and take a snapshot if one is due."""
        self.task.committed()
        if self.progress.running and self._folder.snapshot_due(self._unsaved_bytes):
            self._snapshot()

    def _tick(self) -> None:
        """Keep up while no input comes. A failure is raised to whoever calls next."""
        while not self._closing.wait(_TICK):
            with suppress(BaseException):
                self._exclusively(self._do_upkeep)

    def _do_upkeep(self) -> None:
        self._keep_up()
        Inbox(self._folder.path).carry_on(self.task, self._commit_for_good)

    def _keep_up(self) -> None:
        if self.task.expire() or self._has_uncommitted_input:
            self._commit()
        else:
            self._tidy()

    def _snapshot(self) -> None:
        self._unsaved_bytes = 0
        with self.engine.lock:
            write = self._checkpoints.snapshot(self._state)
        self._folder.save(*([self.task.store.syncer()] if self.task.store else []), write)
