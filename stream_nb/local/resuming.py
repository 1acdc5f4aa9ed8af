"""Feeding a file to a stream, from where an earlier run stopped."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import xxhash

from stream_nb.errors import StateError
from stream_nb.local.app import LocalApp
from stream_nb.messages import Records
from stream_nb.runtime import BatchPipeline
from stream_nb.sources import Source
from stream_nb.state.files import portable
from stream_nb.state.progress import Read


def answer(
    app: LocalApp, source: Source, batches: Iterable[Records], stopped: Callable[[], bool]
) -> None:
    """Answer and learn the source's `batches`, past those that an earlier run did."""
    path = Path(source.name)
    replayable = source.name != "-" and (path.is_file() or path.is_dir())
    name = portable(path.resolve()) if replayable else ""
    done = app.progress.inputs.get(name, Read())
    parts = _in_parts(batches, done.records, app)
    if replayable and app.config.state.state:
        unread = _unread(_counted(parts), done, source, stopped)
    else:  # No later run will ask how far this one got.
        unread = ((records, Read()) for records in parts)
    decoder = source.decoder(app.config.reading)
    with BatchPipeline() as pipeline:
        for records, read in unread:
            app.task.decoder = decoder
            submit = partial(app.submit, read=(name, read) if replayable else None)
            pipeline.put(submit, app.task.prepare(records), wait=not source.is_ready())


def _in_parts(batches: Iterable[Records], cut: int, app: LocalApp) -> Iterator[Records]:
    """The batches in parts that the engine can take, one of which ends after `cut` records."""
    count = 0
    for batch in batches:
        start = 0
        while start < len(batch.offsets):
            size = cut - count if count < cut else app.engine.batch_limit
            records = batch.sliced(start, start + size)
            start += size
            count += len(records.offsets)
            yield records


def _counted(parts: Iterable[Records]) -> Iterator[tuple[Records, Read]]:
    """Each part, and how far the file has been read with it."""
    count = 0
    earlier = xxhash.xxh3_64()
    for records in parts:
        count += len(records.values)
        last = records.values[-1] or b""
        earlier.update(b"".join(filter(None, records.values[:-1])))
        yield records, Read(count, earlier.intdigest(), xxhash.xxh3_64_intdigest(last))
        earlier.update(last)


def _unread(
    parts: Iterable[tuple[Records, Read]], done: Read, source: Source, stopped: Callable[[], bool]
) -> Iterator[tuple[Records, Read]]:
    """The parts past `done`, which has to be how the file starts.

    If only the last record that was done has changed, it was half written, and is read again.
    """
    read = Read()
    for records, read in parts:
        if read.records > done.records:
            yield records, read
        elif read.records == done.records and read.earlier != done.earlier:
            raise _changed(source, done)
        elif read.records == done.records and read.last != done.last:
            count = len(records.values)
            yield records.sliced(count - 1, count), read
    if read.records < done.records and not stopped():
        raise _changed(source, done)


def _changed(source: Source, done: Read) -> StateError:
    return StateError(
        f"{source.name} no longer starts with the {done.records} records that this --state has "
        "read from it. If it is a new file, give it a new name"
    )
