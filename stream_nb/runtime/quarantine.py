"""Finding the *poison* record that keeps ending the process, so that the stream can get past it.

A file names the last runs of records that were begun. Once two processes have died in the same
run, the next one tries each of its records in a sandbox first. So a record is set aside only for
failing by itself, and never for being there at a `kill -9`.
"""

import logging
import os
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from stream_nb.errors import Problem, Reason, StreamNBError
from stream_nb.messages import Records
from stream_nb.sandbox import Caps, Failed, Sandbox
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import ModelSettings
from stream_nb.state.files import PRIVATE
from stream_nb.text import Tokenizer

log = logging.getLogger(__name__)

DEATHS = 2
CAPS = Caps(seconds=5, bytes=1 << 30)
"""Several times what the largest record that is allowed takes."""
_RUNS_UNDER_WAY = 2  # One is being decoded while the one before it is being learned.
_FILE_BYTES = 256


class _Run(NamedTuple):
    """Some consecutive records, and how many processes have begun on them."""

    source: int
    first: int
    last: int
    attempts: int

    def overlaps(self, other: "_Run") -> bool:
        return self.source == other.source and self.first <= other.last and other.first <= self.last


class Quarantine:
    """Keeps that file at `path`, for one thread. If the file is lost, it takes two more deaths."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._inherited: list[_Run] = []
        with suppress(OSError, msgspec.DecodeError):
            self._inherited = msgspec.json.decode(path.read_bytes(), type=list[_Run])
        self._under_way: deque[_Run] = deque(maxlen=_RUNS_UNDER_WAY)
        self._tried: dict[tuple[int, int], Problem | None] = {}
        """By source and offset. A worker that starts a new session need not try them again."""

    def screen(self, records: Records, decoder: Decoder, settings: ModelSettings) -> None:
        """Note that these records are about to be read, and give a poison one its problem."""
        if not len(records.offsets):
            return
        source = xxhash.xxh3_64_intdigest(os.fsencode(records.source))
        run = _Run(source, int(records.offsets[0]), int(records.offsets[-1]), 0)
        fatal = list(filter(run.overlaps, self._inherited))
        deaths = max((each.attempts for each in fatal), default=0)
        self._note(run._replace(attempts=deaths + 1))
        if deaths >= DEATHS:
            self._try_each(records, source, decoder, settings)

    def clear(self) -> None:
        """Note that the process is ending in good order."""
        with suppress(OSError):
            self._path.unlink()

    def _note(self, run: _Run) -> None:
        self._under_way.append(run)
        written = msgspec.json.encode(list(self._under_way)).ljust(_FILE_BYTES)
        with suppress(OSError):  # A full disk is for the commit to report.
            handle = os.open(self._path, os.O_WRONLY | os.O_CREAT, PRIVATE)
            try:
                os.write(handle, written)
            finally:
                os.close(handle)

    def _try_each(
        self, records: Records, source: int, decoder: Decoder, settings: ModelSettings
    ) -> None:
        log.warning("Warning: two processes have died on the next records, so each is tried first.")
        with closing(Sandbox(f"{__name__}:get_ready", decoder, settings)) as sandbox:
            for index, offset in enumerate(records.offsets):
                if (source, offset) not in self._tried and index not in records.problems:
                    self._tried[source, offset] = _problem_of(_alone(records, index), sandbox)
                if problem := self._tried.get((source, offset)):
                    records.problems[index] = problem


def _alone(records: Records, index: int) -> Records:
    """Return one record, without the lazy columns that would not survive pickling."""
    return replace(
        records.sliced(index, index + 1),
        values=[records.values[index]],
        timestamps=None,
        headers=records.headers and [records.headers[index]],
    )


def _problem_of(record: Records, sandbox: Sandbox) -> Problem | None:
    try:
        error = sandbox.call(record, CAPS)
    except Failed:
        try:
            error = sandbox.call(record, CAPS)
        except Failed as failure:
            return Problem(Reason.POISON, f"reading the record stops a worker: {failure}")
    if error:
        raise error
    return None


def get_ready(
    decoder: Decoder, settings: ModelSettings
) -> Callable[[Records], StreamNBError | None]:
    """Return what the sandbox calls. That gives back an error which is no record's fault."""
    tokenizer = Tokenizer(msgspec.structs.replace(settings, mail=False))

    def read(records: Records) -> StreamNBError | None:
        try:
            texts = decoder.decode(records).texts
        except StreamNBError as error:
            return error
        if not settings.mail:  # Mail has a sandbox of its own.
            tokenizer.scan([text for text in texts if text is not None])
        return None

    return read
